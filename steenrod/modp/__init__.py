"""The algebras with the Milnor basis Q(E) P(R): those of the odd primes, and C-motivic A/τ.

docs/algebras.md describes them. Each line imports only from those below it. Only the first two
lines need the compiler.

    piece_algebra, actions     what the resolver reads: the generators, and their action tables
    composing, coproduct       applying maps of free modules, for checks and products
    lookup, files, builtin     the MODULE argument
    listed, presented          modules from the actions or the relations that a user wrote
    rows, subalgebras          how a differential is laid out, and the choice of B
    lazy                       modules that may be infinite
    module                     the class `ModpModule`
    grading, operators         the pieces of a degree, and how any monomial acts on a module
    milnor, names, linear      Milnor's product, the names of algebras, and small matrices
    algebra                    monomials as words, and the class `ModpAlgebra`
"""
