"""Composing maps of free modules by Horner's rule, for chain maps and d2 alike.

docs/composing.md explains the method. A contraction tabulates, seeds and evaluates, and only the
seeding comes in two kinds.

    contraction      tabulating and evaluating
    plan             their job tables
    basis            the PBW monomials, and the order of the lanes
    psi              between PBW and Milnor coordinates
    layout           how spaces, blocks and maps lie in memory
    matrices         a matrix for each degree

    one_map          seeding one map at many elements, by matrix products
    factor           the coefficients that those products read
    jobs             the four kinds of job that the resolver lacks

    many_maps        seeding many maps, each at a few elements
    packed           the coefficients that it reads
    many_jobs        what its kernels read
    multiplier       the same for maps and elements that lie on the host

    kernels          what a device must provide. A CPU has `cpu_kernels` and `four_russians`.
"""
