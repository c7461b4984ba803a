"""The basis u g of B\\F_s, and the expansion of d on it, over any algebra.

Here g is a generator of F_s, and u is a PBW monomial in the algebra generators outside B. Those are
listed from the innermost, and each is a *stage*. The u g of one piece have two orders.

As the *rows* of a matrix they go by g, and then by the falling May weight of u. ψ is triangular in
that order, so a matrix has the same pivot rows in the PBW basis as in the Milnor basis.

As *lanes* the g of the piece itself come first. Then, for each stage P in turn, come the u g whose
outermost factor is P. Those are P times the first lanes of a lower piece, and d(P u g) = P d(u g).
So the products u d(g) of a piece, its *block*, take one multiplication for each stage. A block of
*depth* k has only the lanes of the first k stages.

Every function here reads a table `starts`. Its entry (k, column, place) counts the lanes of that
piece before stage k, so row 0 holds the ranks of F_s.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from steenrod.algebra.algebra import Algebra
from steenrod.arrays import Ints
from steenrod.device.tuning import MULTIPLES_SHARE
from steenrod.jit.decorators import brief_kernel, kernel, portable
from steenrod.jit.memory import lowest_bit
from steenrod.jit.records import reader

COLUMN, PLACE = range(2)  # every table of pieces starts with these
Starts = Any  # an array of int32s or int64s


class PbwStage(NamedTuple):
    """An algebra generator as a factor of PBW monomials. The fields are as in `Algebra`."""

    generator: int
    column: int
    place: int
    height: int
    level: int  # 0 outside B


class PbwBasis(NamedTuple):
    """The monomials u in some stages, numbered in the order of the rows of a matrix."""

    stages: Ints  # [PbwStage]
    exponents: Ints  # from `exponent_words`
    shift: int  # the algebra's `exponent_shift`
    first: Ints  # [column, place]: the number of the first monomial
    dimensions: Ints  # [column, place]


class LaneProducts(NamedTuple):
    """`lanes` lanes from `first` on, which are a generator times the first lanes of a piece."""

    first: int
    lanes: int
    generator: int
    column: int
    place: int


read_pbw_stage = reader(PbwStage)


def stage_table(algebra: Algebra, generators: Ints, with_levels: bool = False) -> Ints:
    """The [PbwStage] table of some algebra generators."""
    fields = algebra.columns, algebra.places, algebra.heights, algebra.levels * with_levels
    return np.stack([generators, *(field[generators] for field in fields)], axis=1)


def exponent_words(algebra: Algebra, generators: Ints, monomials: Ints) -> Ints:
    """For each monomial, a word with the exponents of these generators, from its lowest bits."""
    units = np.zeros_like(algebra.heights)
    units[generators] = 1 << (np.arange(len(generators)) << algebra.exponent_shift)
    return algebra.total_weights(monomials, units)


def row_order(algebra: Algebra, monomials: Ints, first: Ints) -> Ints:
    """The order that sorts each piece by falling May weight. The pieces start at `first`."""
    weights = -algebra.total_weights(monomials, algebra.may_weights).astype(np.int16)  # sorts fast
    order = np.arange(len(monomials))
    for start, stop in pairwise(np.unique(np.append(first, len(monomials))).tolist()):
        order[start:stop] = start + weights[start:stop].argsort(stable=True)
    return order


def tabulated_depth(sizes: Ints, working_bytes: int) -> int:
    """The depth of the multiples u d(g) that are kept to seed contractions.

    Those of depth k would take sizes[k] bytes. The choice changes the cost, and not the result.
    """
    return int(np.count_nonzero(sizes[1:] <= working_bytes * MULTIPLES_SHARE))


@portable
def innermost(exponents: int, shift: int) -> tuple[int, int]:
    """The stage of the innermost factor of a monomial, and the exponents of the rest."""
    number = lowest_bit(exponents) >> shift
    return number, exponents - (1 << (number << shift))


@portable
def count_lanes(stages: Ints, starts: Starts, column: int, first: int, stop: int) -> None:
    """Complete `starts` from its row 0 in some places of a column, once the lower pieces are."""
    for number in range(len(stages)):
        _, across, along, height, _ = read_pbw_stage(stages, number)
        for place in range(first, stop):
            count = starts[number, column, place]
            if column >= across and place >= along:
                count += starts[number + 1, column - across, place - along]
                # Those in which this stage has its highest exponent are not multiplied again.
                if column >= height * across and place >= height * along:
                    count -= starts[number, column - height * across, place - height * along]
            starts[number + 1, column, place] = count


@portable
def products_at(stages: Ints, starts: Starts, number: int, column: int, place: int) -> LaneProducts:
    """The lanes of a piece whose outermost factor is the stage with this number."""
    stage, first = read_pbw_stage(stages, number), np.int64(starts[number, column, place])
    lanes = starts[number + 1, column, place] - first
    return LaneProducts(
        int(first), lanes, stage.generator, column - stage.column, place - stage.place
    )


@brief_kernel
def deepen_sources(stages: Ints, least: Ints, depths: Ints, whole: Ints, known: Ints) -> None:
    """Raise the depths of blocks, or the -1 of none, until each can be made from lower ones.

    Where `whole` is not 0, so can all the lanes of a piece. The blocks of a place get their first
    known[place] stages from elsewhere, and a column has no lanes below its `least` place.
    """
    for c in range(len(depths) - 1, -1, -1):
        for a in range(depths.shape[1] - 1, least[c] - 1, -1):
            first, stop = (0, len(stages)) if whole[c, a] else (known[a], depths[c, a])
            for number in range(first, stop):
                _, across, along, height, _ = read_pbw_stage(stages, number)
                if c >= across and a - along >= least[c - across]:
                    needed = number + (height > 2)
                    depths[c - across, a - along] = max(depths[c - across, a - along], needed)


@portable
def lane_of(
    stages: Ints, starts: Starts, exponents: int, shift: int, piece: tuple[int, int]
) -> int:
    """The lane of u g, for the u with these exponents and the first generator g of a piece."""
    (column, place), lane = piece, 0
    while exponents:
        number, exponents = innermost(exponents, shift)
        stage = read_pbw_stage(stages, number)
        column, place = column + stage.column, place + stage.place
        lane += starts[number, column, place]
    return lane


@kernel
def list_row_lanes(basis: PbwBasis, starts: Starts, column: int, place: int, lanes: Starts) -> None:
    """Write the lane of each row of a piece's matrix. The piece's own generators are the last."""
    (stages, exponents, shift, first, dimensions), row = basis, 0
    for c in range(max(column + 1 - len(dimensions), 0), column + 1):
        for a in range(max(place + 1 - dimensions.shape[1], 0), place + 1):
            rank = starts[0, c, a]
            if rank:
                count, u = dimensions[column - c, place - a], first[column - c, place - a]
                for k in range(count):
                    lane = lane_of(stages, starts, exponents[u + k], shift, (c, a))
                    for generator in range(rank):
                        lanes[row + generator * count + k] = lane + generator
                row += rank * count
