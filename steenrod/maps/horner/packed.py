"""The elements to which many maps are applied: PBW coordinates, in a row of bits for each seed."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steenrod.algebra.basis import positions
from steenrod.arrays import WORD_BYTES, Ints, Words, starts
from steenrod.maps.horner.basis import MapBasis
from steenrod.maps.horner.kernels import MapKernels
from steenrod.maps.horner.layout import MapLayout, RowRange
from steenrod.maps.horner.many_jobs import CoefficientPacking
from steenrod.maps.horner.matrices import Matrices, convolved, words_of
from steenrod.maps.horner.psi import ListedMap, inverse_of_psi
from steenrod.resolution.cosets import Cosets
from steenrod.resolution.tables import AlgebraTables


class SplitMonomials(NamedTuple):
    """The addresses of the tables by which kernels write a PBW monomial as outer times inner."""

    inner_degrees: int  # of each inner monomial v
    inner_count: int
    outer_degrees: int  # of each outer generator
    outer_words: int  # of each outer monomial w, with a bit for each outer generator
    outer_first: int  # [degree]: the first w
    places: int  # [w, v]: the place of w v within its degree


class ManyMapsBasis(MapBasis):
    """A `MapBasis` whose first `depth` generators are the inner ones, with tables on the device."""

    def __init__(self, tables: AlgebraTables, kernels: MapKernels, top: int, depth: int) -> None:
        super().__init__(tables, kernels, top)
        (inner, inner_degrees), outer = self.inner_monomials(depth), self.outer_monomials(depth)
        self.depth, self.inner_counts = depth, np.bincount(inner_degrees)
        self.outer_counts = outer.dimensions
        places = positions(tables.algebra.index_table, (outer.monomials[:, None] | inner).ravel())
        self._buffer, (at_inner, *others) = tables.backend.upload_together(
            inner_degrees, outer.generator_degrees, outer.outside, outer.first, places
        )
        self.on_device = SplitMonomials(at_inner, len(inner), *others)

    @cached_property
    def monomials(self) -> Cosets:
        """All the PBW monomials: by degree, and then in the order of lanes."""
        return self.outer_monomials(0)


class MilnorRows(NamedTuple):
    """Elements of the free module with these ranks, by degree, in Milnor coordinates."""

    ranks: Ints
    rows: Mapping[int, Words]
    top: int  # the highest degree of a coefficient that is wanted
    has_units: bool  # or else a row has no blocks for the generators of its own degree

    def layout(self, dimensions: Ints) -> MapLayout:
        """How the wanted coefficients lie, which are the end of each row."""
        counts, degrees = np.zeros_like(self.ranks), np.arange(len(dimensions))
        counts[list(self.rows)] = [len(each) for each in self.rows.values()]
        is_kept = (degrees <= self.top) & (degrees >= 1 - self.has_units)
        return MapLayout.of(counts, self.ranks, RowRange.leading(dimensions * is_kept))


class SeedCoefficients:
    """Elements whose coefficients through degree `top` are laid out as `SeededMap` says.

    They are read from the `lanes` of a `PbwFactor`. Those of degree e, on the generators of degree
    n, start at the lane first_lanes[n, e].
    """

    def __init__(
        self, basis: ManyMapsBasis, layout: MapLayout, top: int, lanes: Matrices, first_lanes: Ints
    ) -> None:
        backend, ranks, size = basis.backend, layout.targets, len(layout.targets)
        self.counts, self.top = layout.sources, top
        self.terms = convolved(ranks, basis.inner_counts)
        self.columns = columns = min(top + 1, len(lanes.rows))
        own = np.arange(columns)
        lower = np.arange(size)[:, None] - own
        words = np.where(lower >= 0, words_of(self.terms)[lower.clip(0)], 0)
        pairs = self.counts[:, None] * basis.outer_counts[:columns] * (words > 0)
        first_word = starts((pairs * words).ravel())
        self._memory = backend.allocate(int(first_word[-1]))
        self._index, (self.table_address, self.ranks_address) = backend.upload_together(
            self._memory.address + WORD_BYTES * first_word, ranks
        )
        is_held = (lower >= 0) & (ranks[lower.clip(0)] * layout.rows.heights[:columns] > 0)
        first_lane = np.where(is_held, first_lanes[lower.clip(0), own], -1)
        arrays = starts(pairs.ravel()), first_lane, self.counts, self.terms, lanes.addresses
        _buffer, (threads, at_lane, at_counts, at_terms, blocks, strides) = backend.upload_together(
            *arrays, lanes.strides
        )
        task = CoefficientPacking(
            *(size, columns, threads, self.table_address, at_lane, at_counts),
            *(self.ranks_address, at_terms, blocks, strides, *basis.on_device),
        )
        record = backend.upload(np.array(task, np.int64))
        basis.kernels.pack_coefficients(record.address, int(pairs.sum()))


def pack_elements(
    basis: ManyMapsBasis, lists: Sequence[MilnorRows], most_words: int
) -> list[SeedCoefficients]:
    """Convert several lists of elements together, with about so much scratch."""
    top = min(max(each.top for each in lists), int(basis.degrees.sum()))
    own, maps = MapBasis(basis.tables, basis.kernels, top), []
    layouts = [each.layout(own.dimensions) for each in lists]
    for (_, rows, _, _), layout in zip(lists, layouts, strict=True):
        ends = (rows[q][:, rows[q].shape[1] - layout.widths[q] :].ravel() for q in sorted(rows))
        words = np.concatenate([np.zeros(0, np.uint64), *ends])
        maps.append(ListedMap.of(layout, words, by_source=True))
    x, earlier, packed = inverse_of_psi(own, maps, most_words), np.zeros(top + 1, np.int64), []
    for each, layout, listed in zip(lists, layouts, maps, strict=True):
        first_lanes = listed.first_lanes + earlier
        packed.append(SeedCoefficients(basis, layout, each.top, x.lanes, first_lanes))
        earlier += np.diff(listed.first)
    return packed
