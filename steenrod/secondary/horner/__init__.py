"""Composites with d by Horner's rule, in A and in B0, on the resolver's kinds of job.

A PBW monomial lifts to the product in B0 of its generators.

    terms          A(d, d d), and h d
    pbw            d in PBW coordinates, and its lift to B0
    contraction    one contraction, for some target generators
    left           the coefficients of d, as the matrices that seed a contraction
    layout         how blocks and maps lie in memory
    plan           the job tables of a contraction
    spaces         the action tables of A, and of the space of rules.py
    rules          how each algebra generator acts on B0 and on pairs
    operators      the sparse maps on A of which those actions are made
    jobs, kernels  the four kinds of job that the resolver lacks, and how a CPU runs them
"""
