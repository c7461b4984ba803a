"""Lanes of bits: the matrix of d on B\\F_s, and the table of multiples from which it starts."""
