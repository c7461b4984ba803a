"""Seeding a large contraction by matrix products on the tensor cores. docs/gpu.md explains it.

Fix the degree m of a block, and the degree of the target generators h. Each lane (w, x, h) is then
a sum over the same multiples v d(g), so all of those lanes are one product of two matrices: the
coefficients, with a row for each pair (w, x), times the part of the multiples that lies on those h.

    contractor    runs a contraction, a band of target generators at a time
    plan          lists the products of one band and one level
    table         tabulates the multiples for one band
    depths        chooses the bands, and how deeply each degree is tabulated
    rows          the kernels that collect the coefficients, and find the lane of each row
    product       the kernel that multiplies, and the one that turns its result into lanes
"""
