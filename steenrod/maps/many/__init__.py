"""Thousands of chain maps lifted at once, on the device. docs/products.md explains it.

    lifter      the chain maps of many classes, and their unit coefficients
    inverses    solving d u = y by one matrix product, where that is quicker than a sweep

A degree here is relative: it is counted from the lowest that its free module can have.
"""
