"""Maps in PBW coordinates, by inverting ψ. All their coefficients are lanes of one contraction."""

from collections.abc import Sequence

import numpy as np

from steenrod.arrays import Ints, Words
from steenrod.errors import ResidualError
from steenrod.jit.decorators import kernel
from steenrod.resolution.tables import unit_ranks
from steenrod.secondary.horner.contraction import Contraction, Shape
from steenrod.secondary.horner.layout import Columns, MapLayout, PlacedMap
from steenrod.secondary.horner.left import LeftFactor, PbwAlgebra, coefficient_places
from steenrod.secondary.horner.spaces import RowRange

DEPTH = 8  # the generators that ψ tabulates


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


def convert_to_pbw(
    algebra: PbwAlgebra, maps: Sequence[tuple[MapLayout, Words]], most_words: int
) -> None:
    """Change these maps in place from Milnor coordinates, with about so much scratch."""
    listed = [(words, *coefficient_places(layout)[:2]) for layout, words in maps]
    counts = np.sum([np.diff(first) for _, _, first in listed], axis=0)
    layout = MapLayout.of(counts, unit_ranks(algebra.top), algebra.positive)
    grouped, ends = np.empty(layout.words, np.uint64), layout.starts.copy()
    for each in listed:
        _regroup(*each, layout.widths, grouped, ends, False)
    grouped, ends = _inverse_of_psi(algebra, layout, grouped, most_words), layout.starts.copy()
    for each in listed:
        _regroup(*each, layout.widths, grouped, ends, True)


def _inverse_of_psi(algebra: PbwAlgebra, layout: MapLayout, given: Words, most_words: int) -> Words:
    """Solve ψ x = a by adding ψ x - a to x, which raises the May weight of the error each time."""
    backend, unit, space = algebra.backend, layout.targets, algebra.space
    one, wanted = backend.upload(np.ones(1, np.uint64)), backend.upload(given)
    identity = PlacedMap(MapLayout.of(unit, unit, RowRange(0 * unit, unit)), one.address, True)
    x, error = LeftFactor(algebra, layout), backend.allocate(layout.words)
    x.add(wanted.address)
    shape = Shape(algebra, space.rows, unit, layout.sources, reach=0, span=len(unit))
    depth = min(DEPTH, len(algebra.generators))
    psi = Contraction(x, space, shape, depth, Columns.between(unit, 0, 1), most_words)
    with psi.planned(identity, [PlacedMap(layout, error.address, True)]) as planned:
        steps = list(planned)
        for _ in range(algebra.top + 1):
            backend.copy(error.address, wanted.address, layout.words)
            for step in steps:
                step()
            if backend.is_zero(error.address, layout.words):
                x.store(error.address)
                return backend.download(error.address, layout.words)
            x.add(error.address)
    raise ResidualError("ψ came out wrong")
