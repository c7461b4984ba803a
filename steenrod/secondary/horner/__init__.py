"""A(d, d d) by Horner's rule, with each differential lifted to B0 by its PBW monomials."""
