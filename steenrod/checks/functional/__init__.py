"""d∘d = 0 in every bidegree, tested by a random linear functional φ on the algebra.

docs/verify.md has the mathematics, and the chance of a miss. `field` draws φ, `plan` lists the
partial results of evaluating it, `tables` puts that plan on a device, and `check` streams a
resolution through the `kernels`.
"""
