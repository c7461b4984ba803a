"""The planners of steenrod/resolution/algorithm.py for an algebra that is graded by pieces.

They send the jobs of device/residue_jobs.py to a backend. Each line imports only from those below.

    lifting            solves d u = y, for chain maps
    engine             what windows share
    window             runs a window: which pieces, under which subalgebra, in what order
    parts, saved       which generators one part of a split window sweeps; the finished ones
    sweep              the state of one sweep
    matrices           all that a window knows of one differential under one subalgebra
    corrections, psi   the solves of a level, and the change to the Milnor basis
    horner, factors    the contraction of a level; the eliminations and the zero step
    tables             what is tabulated about the algebra
    multiples          the products u d(g)
    actions, free      action tables, and the generators and rows of a free module
"""
