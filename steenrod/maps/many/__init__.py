"""Thousands of linear maps applied and lifted at once, on the device. docs/products.md explains it.

    rows            elements on the device, and the same elements turned into lanes
    pbw             the PBW monomials, and the matrices of ψ and of its inverse
    coefficients    the elements to which maps are applied, in PBW coordinates
    seeding         what the kernels read, and the steps that a CPU and a card share
    kernels         those kernels on a CPU
    compose         Horner's rule, in which all the maps share the lanes
    inverses        solving d u = y by one matrix product, where that is quicker than a sweep
    lifter          the chain maps of many classes, and their unit coefficients

A degree here is relative: it is counted from the lowest that its free module can have.
"""
