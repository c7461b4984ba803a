"""ψ, which multiplies out PBW monomials, and its inverse, which finds PBW coordinates.

ψ is a contraction with the map that sends a single generator to 1. Its elements are all the
coefficients of some maps.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints, Words
from steenrod.device.backend import Buffer
from steenrod.device.tuning import MB
from steenrod.errors import ResidualError
from steenrod.jit.decorators import kernel
from steenrod.maps.horner.basis import MapBasis
from steenrod.maps.horner.contraction import Step, run_steps
from steenrod.maps.horner.factor import PbwFactor, coefficient_places
from steenrod.maps.horner.layout import Columns, MapLayout, PlacedMap, RowRange, Space
from steenrod.maps.horner.one_map import OneMapComposite, Shape
from steenrod.resolution.tables import unit_ranks

DEPTH = 8  # the generators that ψ tabulates
# Differentials are best converted to PBW coordinates together, up to this size and share of memory.
CONVERTED_BYTES, CONVERTED_SHARE = 32 * MB, 1 / 64


class ListedMap(NamedTuple):
    """The words of a map on the host, and what `coefficient_places` says of them."""

    words: Words
    places: Ints
    first: Ints
    first_lanes: Ints

    @classmethod
    def of(cls, layout: MapLayout, words: Words, by_source: bool = False) -> "ListedMap":
        return cls(words, *coefficient_places(layout, by_source))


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


def _grouped(basis: MapBasis, maps: Sequence[ListedMap]) -> tuple[MapLayout, Buffer]:
    """All the coefficients of some maps by degree, as one map that has a single target."""
    counts = np.sum([np.diff(each.first) for each in maps], axis=0)
    layout = MapLayout.of(counts, unit_ranks(basis.top), RowRange.leading(basis.dimensions))
    grouped, ends = np.empty(layout.words, np.uint64), layout.starts.copy()
    for each in maps:
        _regroup(each.words, each.places, each.first, layout.widths, grouped, ends, False)
    return layout, basis.backend.upload(grouped)


@contextmanager
def _psi(x: PbwFactor, space: Space, result: PlacedMap, most_words: int) -> Iterator[list[Step]]:
    """The steps that apply x to the 1 of a space, and add that to the result but in degree 0."""
    basis, unit = x.basis, x.middles
    one = basis.backend.upload(np.ones(1, np.uint64))
    identity = MapLayout.of(unit, unit, RowRange(space.head.first, unit)).at(one.address)
    shape = Shape(basis, space.rows, unit, x.sources, reach=0, span=len(unit))
    depth = min(DEPTH, len(basis.generators))
    psi = OneMapComposite(x, space, shape, depth, Columns.every(unit), most_words)
    with psi.planned(identity, [result]) as steps:
        yield list(steps)


def inverse_of_psi(basis: MapBasis, maps: Sequence[ListedMap], most_words: int) -> PbwFactor:
    """The coefficients of these maps in PBW coordinates, found with about so much scratch.

    Those of one degree are lanes, map after map. This solves ψ x = a by adding ψ x - a to x, which
    raises the May weight of the error each time.
    """
    backend, (layout, wanted) = basis.backend, _grouped(basis, maps)
    x, error = PbwFactor(basis, layout), backend.allocate(layout.words, zero=True)
    x.add(wanted.address)
    units = int(layout.starts[1])  # these words are right already
    with _psi(x, basis.space, layout.at(error.address), most_words) as steps:
        for _ in range(basis.top + 1):
            backend.copy(error.at(units), wanted.at(units), layout.words - units)
            run_steps(steps)
            if backend.is_zero(error.address, layout.words):
                x.keep_only(0, range(0), [])
                return x
            x.add(error.address)
    raise ResidualError("ψ came out wrong, so this machine is faulty. Run `actors doctor`.")


def convert_to_pbw(basis: MapBasis, maps: Sequence[ListedMap], most_words: int) -> None:
    """Change these maps in place from Milnor coordinates, with about so much scratch."""
    backend, x = basis.backend, inverse_of_psi(basis, maps, most_words)
    layout = MapLayout.of(x.sources, x.middles, RowRange.leading(basis.dimensions))
    found = backend.allocate(layout.words)
    x.store(found.address)
    grouped, ends = backend.download(found.address, layout.words), layout.starts.copy()
    for each in maps:
        _regroup(each.words, each.places, each.first, layout.widths, grouped, ends, True)


def multiplied_out(
    basis: MapBasis, pbw: tuple[MapLayout, Words], space: Space, part: RowRange, most_words: int
) -> tuple[Buffer, PlacedMap]:
    """A part of ψ in some space, of a map in PBW coordinates with no units, and its memory."""
    given, listed = pbw[0], ListedMap.of(*pbw)
    layout, uploaded = _grouped(basis, [listed])
    x = PbwFactor(basis, layout)
    x.add(uploaded.address)
    part = part._replace(heights=np.append(0, part.heights[1:]))
    found = MapLayout.of(layout.sources, layout.targets, part)
    buffer = basis.backend.allocate(found.words, zero=True)
    with _psi(x, space, found.at(buffer.address), most_words) as steps:
        run_steps(steps)
    first_words = found.starts[:-1] + listed.first_lanes * found.widths
    whole = MapLayout.of(given.sources, given.targets, part).at(buffer.address)
    return buffer, whole._replace(by_degree=buffer.address + WORD_BYTES * first_words)
