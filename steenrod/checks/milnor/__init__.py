"""Maps composed by the Milnor product. This shares nothing with Horner's rule, and checks it."""
