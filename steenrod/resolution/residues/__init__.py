"""The layout of the odd primes and A/τ, in which a vector is a row of residues in one piece.

These files give the steps of ../algorithm.py their memory, and write the jobs of
device/residue_jobs.py for them. Each line imports only from those below it.

    lifting            solves d u = y, for chain maps
    engine             what windows share
    window             the pieces of a window, and the order of those under different subalgebras
    parts, saved       which generators one part of a split window sweeps; the finished ones
    sweep              the memory of one sweep
    matrices           all that a window knows of one differential under one subalgebra
    corrections, psi   the jobs of a level's solves, and of the change to the Milnor basis
    contraction        the jobs of ../horner.py
    factors            the jobs of ../zero_step.py
    tables             what is tabulated about the algebra
    multiples          the jobs of ../pbw.py
    free               the generators and the rows of a free module
"""
