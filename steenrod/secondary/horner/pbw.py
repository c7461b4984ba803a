"""ψ, which multiplies out PBW monomials: its inverse in A, and ψ itself in B0.

All the coefficients of a map are the lanes of one column.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from steenrod.arrays import Ints, Words
from steenrod.device.backend import Buffer
from steenrod.errors import ResidualError
from steenrod.jit.decorators import kernel
from steenrod.resolution.tables import unit_ranks
from steenrod.secondary.horner.contraction import MapContraction, Shape, Step
from steenrod.secondary.horner.layout import Columns, MapLayout, PlacedMap
from steenrod.secondary.horner.left import PbwAlgebra, PbwFactor, coefficient_places
from steenrod.secondary.horner.spaces import RowRange, Space

DEPTH = 8  # the generators that ψ tabulates

# The words of a map, and the first two results of `coefficient_places`.
Listed = tuple[Words, Ints, Ints]


@kernel
def _regroup(
    words: Words, places: Ints, first: Ints, sizes: Ints, grouped: Words, ends: Ints, is_back: bool
) -> None:
    """Copy the coefficients of each degree e to `grouped` from ends[e] on, or back from there.

    `places` and `first` are from `coefficient_places`. This advances `ends`.
    """
    for e in range(len(sizes)):
        for place in places[first[e] : first[e + 1]]:
            for i in range(sizes[e]):
                if is_back:
                    words[place + i] = grouped[ends[e] + i]
                else:
                    grouped[ends[e] + i] = words[place + i]
            ends[e] += sizes[e]


def _grouped(algebra: PbwAlgebra, listed: Sequence[Listed]) -> tuple[MapLayout, Words]:
    """All the coefficients of some maps by degree, as one map that has a single target."""
    counts = np.sum([np.diff(first) for _, _, first in listed], axis=0)
    layout = MapLayout.of(counts, unit_ranks(algebra.top), algebra.positive)
    grouped, ends = np.empty(layout.words, np.uint64), layout.starts.copy()
    for each in listed:
        _regroup(*each, layout.widths, grouped, ends, False)
    return layout, grouped


@contextmanager
def _psi(x: PbwFactor, space: Space, result: PlacedMap, most_words: int) -> Iterator[list[Step]]:
    """The steps that apply x to the 1 of a space, and add that to the result."""
    algebra, unit = x.algebra, x.middles
    one = algebra.backend.upload(np.ones(1, np.uint64))
    identity = PlacedMap(
        MapLayout.of(unit, unit, RowRange(space.head.first, unit)), one.address, True
    )
    shape = Shape(algebra, space.rows, unit, x.sources, reach=0, span=len(unit))
    depth = min(DEPTH, len(algebra.generators))
    psi = MapContraction(x, space, shape, depth, Columns.between(unit, 0, 1), most_words)
    with psi.planned(identity, [result]) as steps:
        yield list(steps)


def convert_to_pbw(
    algebra: PbwAlgebra, maps: Sequence[tuple[MapLayout, Words]], most_words: int
) -> None:
    """Change these maps in place from Milnor coordinates, with about so much scratch."""
    listed = [(words, *coefficient_places(layout)[:2]) for layout, words in maps]
    layout, grouped = _grouped(algebra, listed)
    grouped, ends = _inverse_of_psi(algebra, layout, grouped, most_words), layout.starts.copy()
    for each in listed:
        _regroup(*each, layout.widths, grouped, ends, True)


def _inverse_of_psi(algebra: PbwAlgebra, layout: MapLayout, given: Words, most_words: int) -> Words:
    """Solve ψ x = a by adding ψ x - a to x, which raises the May weight of the error each time."""
    backend, x = algebra.backend, PbwFactor(algebra, layout)
    wanted, error = backend.upload(given), backend.allocate(layout.words)
    x.add(wanted.address)
    with _psi(x, algebra.space, PlacedMap(layout, error.address, True), most_words) as steps:
        for _ in range(algebra.top + 1):
            backend.copy(error.address, wanted.address, layout.words)
            for step in steps:
                step()
            if backend.is_zero(error.address, layout.words):
                x.store(error.address)
                return backend.download(error.address, layout.words)
            x.add(error.address)
    raise ResidualError("ψ came out wrong")


def lift_to_b0(
    algebra: PbwAlgebra, pbw: tuple[MapLayout, Words], b0: Space, part: RowRange, most_words: int
) -> tuple[Buffer, PlacedMap]:
    """The lift of a map that is given in PBW coordinates, or some rows of that, and its memory."""
    (given, words), backend = pbw, algebra.backend
    places, first, first_lanes = coefficient_places(given)
    layout, grouped = _grouped(algebra, [(words, places, first)])
    x, uploaded = PbwFactor(algebra, layout), backend.upload(grouped)
    x.add(uploaded.address)
    part = part._replace(heights=np.append(0, part.heights[1:]))
    lifted = MapLayout.of(layout.sources, layout.targets, part)
    buffer = backend.allocate(lifted.words, zero=True)
    with _psi(x, b0, PlacedMap(lifted, buffer.address, True), most_words) as steps:
        for step in steps:
            step()
    by_degree = lifted.starts[:-1] + first_lanes * lifted.widths
    whole = MapLayout.of(given.sources, given.targets, part)
    return buffer, PlacedMap(whole, buffer.address, True, by_degree)
