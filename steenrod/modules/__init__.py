"""Modules over the Steenrod algebra and its sub-Hopf algebras.

Start at `module.py` for what a module is, and at `lookup.py` for how a user names one. Each line
imports only from those below it. Only `cofibres` needs the compiler.

    parts                        `skeleton`, `submodule` and `quotient`, for Python users
    lookup                       the MODULE argument
    expression                   its grammar, which is the same at every prime
    files/                       the module files of other programs
    builtin                      modules that are known by name
    bundles, brown_gitler        BO(n), MO(n) and their kin, and the Brown-Gitler modules
    rings, cofibres              modules from a cohomology ring, and from a class in Ext
    lazy, attaching              modules that are built as far as needed, and attaching a cell
    presentation, submodules     generators and relations, and submodules with their quotients
    module                       the class `Module`
    listed_actions, operations   actions that a user listed, and those on a sum, smash or dual
    cartan, stored               actions on polynomials, and actions as a save keeps them
    polynomials                  "w1^2 w2 + w4"
    notation                     "Sq2 a = b"
    algebras, operators          sub-Hopf algebras, and how any monomial acts
    cells                        what a module is at any prime, apart from its actions
    cell_names, limits, messages
"""
