"""A large sweep in one pass over the degrees of its corrections. docs/gpu.md explains it.

The correction at a signature σ is σ·c, for an element c of B\\F_s in some degree e. All corrections
with one e are sums over the same table of products u·d(g), so that table is made, used and dropped.
Then σ·c·d is found without forming c·d: see coproduct.py.

    sweep         solves and contracts one degree after another
    layout        where the residual and the corrections of each degree lie
    table         makes the products u·d(g) of one degree, for a band of target generators
    contraction   multiplies them by the corrections, and adds the results to the residual
    coproduct     which corrections meet which rows of the table
    lists         the kernels that list the rows of those products
    product       the kernel that multiplies
    selection     the kernel that drops the lanes that no correction uses
"""
