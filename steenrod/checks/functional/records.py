"""What the kernels are told. A field that names an array or a record holds its address."""

from typing import NamedTuple


class Renumbering(NamedTuple):
    """Tabulate the numbers of monomials after a shift of their exponents, for several shifts."""

    shifts: int  # how many there are
    firsts: int  # the first entry of each
    words: int  # what each adds to a monomial,
    degrees: int  # and to its degree
    before: int  # a numbering
    after: int
    within_degree: int  # 1 to give only the place within the degree
    table: int


class PairTable(NamedTuple):
    """φ(Sq(P) Sq(S)) for the monomials of stage 0. It has a vector over the P for each S."""

    top: int
    depth: int
    numbering: int
    starts: int  # the first tile, by the degree of S
    tiles: int  # of a vector, by its last degree
    weights: int
    modulus: int  # without its leading term
    table: int


class StageTables(NamedTuple):
    """A `PlannedStage`, and how it comes from the one before."""

    top: int
    groups: int
    reserves: int
    first_vectors: int
    degrees: int  # of each vector's Q
    tiles: int
    layouts: int
    summands: int  # how many the factor has
    summand_table: int  # of SummandTables
    sources: int  # for each vector and summand, the name of a vector of the stage before
    weight: int


class SummandTables(NamedTuple):
    xi_degree: int
    eta_degree: int
    quotients: int  # for each entry ξ^P, the entry of the stage before that the summand takes to it


class Blocks(NamedTuple):
    """The blocks of a differential whose coefficients have one degree."""

    start: int
    blocks: int
    words: int  # of each
    generator: int  # that owns the first


class FirstPass(NamedTuple):
    """Stage 0 for a batch of generators g. Its arrays have an item for each."""

    stage: int
    generators: int
    degrees: int  # the highest that a coefficient of d(g) can have
    firsts: int  # the first tile of g in `target`
    target: int
    rows: int  # the address of d(g)
    blocks: int  # the address of its `Blocks` for each degree
    last: int  # the last of those degrees
    pairs: int
    first_places: int  # for each vector, its first entry in `places`
    places: int  # for each vector Q and each S of stage 0, where Q + S stands in its degree


class LaterPass(NamedTuple):
    """A later stage, for the same batch."""

    stage: int
    generators: int
    degrees: int
    firsts: int
    target: int
    earlier_stage: int
    earlier_firsts: int
    source: int


class Pairing(NamedTuple):
    """φ(d d x) for some generators x. Each has `shares` threads, and a word of `sums` for each."""

    shares: int  # a power of 2
    rows: int
    blocks: int
    last: int
    numbering: int
    vectors: int  # for each g, the address of its values φ(Sq(R) d g), or 0 to leave it out
    sums: int
