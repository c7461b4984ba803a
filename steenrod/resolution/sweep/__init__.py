"""Lanes of bits: the memory and the jobs of a sweep's solves, its contractions and ψ."""
