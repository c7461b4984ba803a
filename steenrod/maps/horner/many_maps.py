"""Many linear maps into one free module, each applied to its own few elements.

All the maps share the lanes of one contraction. So its stages are as few, and as wide, as those of
one large map. Only the seeding goes map by map, on the transposes of the table and of the state.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints, cut_by_size, row_starts, starts
from steenrod.device.views import lane_strides
from steenrod.jit.records import table_of
from steenrod.maps.horner.basis import MapBasis
from steenrod.maps.horner.contraction import MapContraction, run_steps
from steenrod.maps.horner.kernels import MapKernels, SeedCounts
from steenrod.maps.horner.layout import Columns, DeviceRows, PlacedMap, column_sizes, cut_columns
from steenrod.maps.horner.many_jobs import WIDE_WORDS, ManySeeds
from steenrod.maps.horner.matrices import Matrices, convolved, rounded, transpose_each, words_of
from steenrod.maps.horner.packed import ManyMapsBasis, MilnorRows, SeedCoefficients, pack_elements
from steenrod.resolution.tables import AlgebraTables

INNER_GENERATORS = 5  # then the table takes about as much room as the state
COPIES = 2  # of the larger of those two, since each has its transpose
SCRATCH_SHARE = 1 / 6  # of the backend's memory


class ManyMaps(NamedTuple):
    """Maps whose images lie in one `DeviceRows`, map after map within each degree.

    A map has either all or none of its images of one degree, and likewise of its results.
    """

    sources: Sequence[SeedCoefficients]  # the lists of elements to which maps are applied
    source_numbers: Ints  # by map
    shifts: Ints  # by map: the degree of an element less that of its image
    held: Ints  # [degree, map]: how many images there are. The other generators go to zero.
    wanted: Ints  # [degree, map]: how many results


class _Counted(NamedTuple):
    """Consecutive maps of a `ManyMaps`: their `SeededMap` records, and tables of `ManySeeds`."""

    records: Ints
    first_held: Ints
    first_image: Ints
    first_term: Ints
    first_result: Ints


class Composer:
    """Applies many maps at once, over the algebra of `tables` and on their backend."""

    def __init__(self, tables: AlgebraTables, kernels: MapKernels) -> None:
        self.tables, self.kernels, self.backend = tables, kernels, tables.backend
        self._inner_degrees = MapBasis(tables, kernels, tables.top).degrees[:INNER_GENERATORS]
        self._basis: ManyMapsBasis | None = None

    def basis(self, top: int) -> ManyMapsBasis:
        """The PBW monomials, at least through this degree."""
        if self._basis is None or self._basis.top < top:
            self._basis = None  # frees the old one first
            top = min(int(self._inner_degrees.max(initial=top)) | 7, self.tables.top)
            self._basis = ManyMapsBasis(self.tables, self.kernels, top, len(self._inner_degrees))
        return self._basis

    def pack(self, lists: Sequence[MilnorRows]) -> list[SeedCoefficients]:
        """Prepare elements for `compose`. One call for many lists is much quicker than many."""
        return pack_elements(self.basis(max(x.top for x in lists)), lists, self._most_words)

    def compose(self, images: DeviceRows, maps: ManyMaps) -> DeviceRows:
        """Apply the maps that have these images, which must reach the degree of every result."""
        size, ranks = len(maps.wanted), images.ranks[: len(maps.wanted)]
        results = DeviceRows(self.tables, ranks, maps.wanted.sum(axis=1), zero=False)
        whole, basis, dimensions = self._count(maps), self.basis(size - 1), self.tables.dimensions
        used, heights = np.diff(whole.first_image), convolved(ranks, dimensions)
        heights, most_bits = heights + 64.0 * (heights > 0), 64 * self._most_words // COPIES
        bits = np.maximum(  # of the table or the state of each map
            column_sizes(heights, basis.inner_counts) @ used,
            convolved(heights, basis.outer_counts) @ maps.wanted,
        )
        for run in cut_by_size(bits, most_bits):
            start, stop = run.start, run.stop
            piece = _Counted(
                whole.records[start:stop], *(x[:, start : stop + 1] for x in whole[1:])
            )
            bands = [range(ranks.sum())]
            if bits[start] > most_bits:  # this map is too large by itself
                lanes = (
                    basis.term_counts(used[:, start].copy()),
                    basis.lane_counts(maps.wanted[:, start]),
                )
                each = np.maximum(*(column_sizes(x[basis.depth], dimensions) for x in lanes))
                bands = cut_columns(ranks, each, most_bits, size)
            for band in bands if piece.records[:, -1].max() >= 0 else ():
                self._compose_piece(piece, band, images, results.matrices)
        return results

    @property
    def _most_words(self) -> int:
        most = min(self.kernels.many_maps_bytes, SCRATCH_SHARE * self.backend.memory)
        return int(most) // WORD_BYTES

    def _count(self, maps: ManyMaps) -> _Counted:
        sources, numbers, size = maps.sources, maps.source_numbers, len(maps.wanted)
        degrees = np.arange(size)[:, None]
        last = np.where(maps.wanted > 0, degrees, -1).max(axis=0)
        # Column 0 of these tables stands for all the degrees that a source lacks.
        tables = np.zeros((2, len(sources), max(len(x.terms) for x in sources) + 2), np.int64)
        for i, source in enumerate(sources):
            tables[:, i, 1 : len(source.terms) + 1] = source.terms, source.counts
        own = (degrees + maps.shifts + 1).clip(0, tables.shape[2] - 1)
        terms, counts = tables.reshape(2, -1).take(numbers * tables.shape[2] + own, axis=1)
        tops = np.array([x.top for x in sources])[numbers]
        if ((maps.wanted > 0) & ((maps.wanted != counts) | (tops < degrees))).any():
            raise ValueError("the elements do not have the coefficients that these maps need")
        fields = np.array([(x.table_address, x.columns, x.ranks_address) for x in sources])
        is_used, held = degrees <= last, maps.held[:size]
        return _Counted(
            np.column_stack([fields[numbers], maps.shifts, last]),
            *map(row_starts, (held, held * is_used, rounded(terms, 64) * is_used, maps.wanted)),
        )

    def _compose_piece(
        self, piece: _Counted, band: range, held: DeviceRows, all_results: Matrices
    ) -> None:
        """Write the results of some maps, in the columns that have these numbers."""
        backend, count, size = self.backend, len(piece.records), int(piece.records[:, -1].max()) + 1
        basis, ranks = self.basis(size - 1), held.ranks[:size]
        if band.start >= (stop := min(band.stop, int(ranks.sum()))):
            return
        columns = Columns.between(ranks, band.start, stop)
        contraction = MapContraction(basis, basis.space, columns, basis.depth, size)
        results = all_results.of_degrees(slice(size))
        results = results.part(piece.first_result[:size, 0], piece.first_result[:size, -1])
        first_image, first_term, first_result = (x[:size] - x[:size, :1] for x in piece[2:])
        images = held.matrices.of_degrees(slice(size))._replace(rows=first_image[:, -1].copy())
        multiples, words = convolved(images.rows, basis.inner_counts), words_of(contraction.heights)
        strides = np.where(words <= 2, words, rounded(words, WIDE_WORDS))

        # Each of these four is made from the one before, so two places serve them in turn.
        table, table_words = contraction.lay_out_table(lane_strides(multiples))
        terms, term_words = Matrices.from_zero(first_term[:, -1] + 1, strides)
        state = contraction.lay_out_state(results.rows)
        sums, sum_words = Matrices.from_zero(state.lanes[basis.depth], strides)
        sizes = max(table_words, sum_words), max(term_words, state.words)
        first = starts(np.concatenate([sizes, images.rows, multiples]))
        with backend.scratch(int(first[-1])) as scratch:
            places, second = scratch + WORD_BYTES * first[:-1], scratch + WORD_BYTES * sizes[0]
            table, terms, sums = table.at(scratch), terms.at(second), sums.at(scratch)
            image_lists, term_lists = places[2:].reshape(2, size)
            blocks = np.stack([image_lists, term_lists, terms.addresses, sums.addresses, strides])
            firsts = piece.first_held[:size].copy(), first_image, first_term, first_result
            _buffer, addresses = backend.upload_together(
                piece.records, blocks.T.copy(), *firsts, state.lanes[basis.depth :]
            )
            task = ManySeeds._make([size, count, *addresses, *basis.on_device])
            record = backend.upload(table_of([task], ManySeeds))
            self.kernels.list_terms(record.address, size * count)
            backend.zero(scratch, table_words)
            backend.zero(second, term_words)
            f, result = (
                PlacedMap.in_algebra(x, ranks, basis.dimensions) for x in (images, results)
            )
            contraction.tabulate(f._replace(row_lists=image_lists), table)
            transpose_each(backend, terms._replace(rows=multiples), table, term_lists)
            counts = SeedCounts(first_result, basis.outer_counts[:size], terms, contraction.heights)
            self.kernels.seed(record.address, counts)
            transpose_each(backend, state.blocks[basis.depth].at(second), sums)
            run_steps(contraction.evaluate(state, second, [result]))
