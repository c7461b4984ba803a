"""Many linear maps into one free module, each applied to its own elements, by Horner's rule.

All the maps share the lanes of each block. So the stages are as few, and as wide, as those of one
large map. Only the seeding goes map by map:

    images f(x) → lanes → multiples v f(x) → rows of a table → seeds → lanes → stages → rows f(g)
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steenrod.arrays import WORD_BYTES, Ints, cut_by_size, row_starts, starts
from steenrod.device.views import lane_strides
from steenrod.jit.records import table_of
from steenrod.maps.many.coefficients import PbwElements
from steenrod.maps.many.kernels import MapKernels, SeedCounts
from steenrod.maps.many.pbw import PbwBasis
from steenrod.maps.many.rows import (
    DeviceRows,
    GeneratorRange,
    Matrices,
    convolved,
    rounded,
    run_stages,
    transpose_each,
    turn,
    words_of,
)
from steenrod.maps.many.seeding import WIDE_WORDS, ManySeeds
from steenrod.resolution.tables import AlgebraTables

SCRATCH_SHARE = 1 / 6  # of the backend's memory


class ManyMaps(NamedTuple):
    """Maps whose images lie in one `DeviceRows`, map after map within each degree.

    A map has either all or none of its images of one degree, and likewise of its results.
    """

    sources: Sequence[PbwElements]  # the lists of elements to which maps are applied
    source_numbers: Ints  # by map
    shifts: Ints  # by map: the degree of an element less that of its image
    held: Ints  # [degree, map]: how many images there are. The other generators go to zero.
    wanted: Ints  # [degree, map]: how many results


class _Counted(NamedTuple):
    """Some of `ManyMaps`, with the tables that `ManySeeds` names."""

    records: Ints
    first_held: Ints
    first_image: Ints
    first_term: Ints
    first_result: Ints


class Composer:
    """Applies maps over the algebra of `tables`, on their backend."""

    def __init__(self, tables: AlgebraTables, kernels: MapKernels) -> None:
        self.tables, self.kernels, self.backend = tables, kernels, tables.backend
        self._basis: PbwBasis | None = None

    def basis(self, top: int) -> PbwBasis:
        """The PBW monomials, at least through this degree."""
        if self._basis is None or self._basis.top < top:
            self._basis = None  # frees the old one first
            self._basis = PbwBasis(self.tables, min(top | 7, self.tables.top))
        return self._basis

    def compose(self, images: DeviceRows, maps: ManyMaps) -> DeviceRows:
        """The results, in the same module as the images. Those must have as many degrees."""
        size, ranks = len(maps.wanted), images.ranks[: len(maps.wanted)]
        results = DeviceRows(self.tables, ranks, maps.wanted.sum(axis=1), zero=False)
        whole, basis = self._count(maps), self.basis(size - 1)
        used, heights = np.diff(whole.first_image), convolved(ranks, self.tables.dimensions)
        weights = self._scratch_bytes(basis, heights + 64 * (heights > 0), used, maps.wanted)
        most = min(self.kernels.piece_bytes, SCRATCH_SHARE * self.backend.memory)
        for run in cut_by_size(weights, most):
            start, stop = run.start, run.stop
            piece = _Counted(
                whole.records[start:stop], *(x[:, start : stop + 1] for x in whole[1:])
            )
            bands = [GeneratorRange.whole(ranks)]
            if weights[start] > most:
                bands = self._bands(basis, ranks, used[:, start], maps.wanted[:, start], most)
            for band in bands if piece.records[:, -1].max() >= 0 else ():
                self._compose_piece(piece, band, images.matrices, results.matrices)
        return results

    def _count(self, maps: ManyMaps) -> _Counted:
        sources, numbers, size = maps.sources, maps.source_numbers, len(maps.wanted)
        degrees = np.arange(size)[:, None]
        last = np.where(maps.wanted > 0, degrees, -1).max(axis=0)
        # Column 0 of these tables stands for all the degrees that a source lacks.
        tables = np.zeros((3, len(sources), max(len(x.terms) for x in sources) + 2), np.int64)
        for i, source in enumerate(sources):
            tables[:, i, 1 : len(source.terms) + 1] = source.terms, source.counts, source.tops
        own = (degrees + maps.shifts + 1).clip(0, tables.shape[2] - 1)
        terms, counts, tops = tables.reshape(3, -1).take(numbers * tables.shape[2] + own, axis=1)
        if ((maps.wanted > 0) & ((maps.wanted != counts) | (tops < degrees))).any():
            raise ValueError("the elements do not have the coefficients that these maps need")
        fields = np.array([(x.table_address, x.columns, x.ranks_address) for x in sources])
        is_used, held = degrees <= last, maps.held[:size]
        return _Counted(
            np.column_stack([fields[numbers], maps.shifts, last]),
            *map(row_starts, (held, held * is_used, rounded(terms, 64) * is_used, maps.wanted)),
        )

    def _scratch_bytes(
        self, basis: PbwBasis, heights: Ints, images: Ints, results: Ints
    ) -> NDArray[np.float64]:
        """About what each map takes, if the blocks have these heights."""
        for_image = convolved(heights[::-1], basis.inner_counts)[::-1]
        for_result = convolved(heights, basis.outer_counts)
        return np.maximum(for_image / 4 @ images, for_result / 4 @ results)

    def _bands(
        self, basis: PbwBasis, ranks: Ints, images: Ints, results: Ints, most: float
    ) -> list[GeneratorRange]:
        """Cut the generators of the target, for a map that is too large by itself."""
        size, present = len(ranks), np.flatnonzero(ranks)
        padded = np.append(np.zeros(size, np.int64), self.tables.dimensions[:size])
        heights = (padded[size - lower :][:size] for lower in present)
        weights = np.array([self._scratch_bytes(basis, each, images, results) for each in heights])
        degrees, bands = present.repeat(ranks[present]), []
        for run in cut_by_size(weights.repeat(ranks[present]), most):
            own, skipped = (
                np.bincount(degrees[x], minlength=size) for x in (run, slice(run.start))
            )
            bands.append(GeneratorRange(own, skipped, ranks))
        return bands

    def _compose_piece(
        self, piece: _Counted, band: GeneratorRange, held: Matrices, all_results: Matrices
    ) -> None:
        """Write the blocks of some generators in the results of some maps."""
        tables, backend = self.tables, self.backend
        count, size = len(piece.records), int(piece.records[:, -1].max()) + 1
        basis, results = self.basis(size - 1), all_results.of_degrees(slice(size))
        results = results.part(piece.first_result[:size, 0], piece.first_result[:size, -1])
        first_image, first_term, first_result = (x[:size] - x[:size, :1] for x in piece[2:])
        images = held.of_degrees(slice(size))._replace(rows=first_image[:, -1].copy())
        growing, horner = basis.multiples(images.rows, basis.depth), basis.horner(results.rows)
        multiples, seeds = growing.lanes[-1], horner.lanes[0]
        heights = convolved(band.ranks[:size], tables.dimensions)
        words = words_of(heights)
        strides = np.where(words <= 2, words, rounded(words, WIDE_WORDS))

        # Each of these four is made from the one before, so two places serve them in turn.
        lanes, lane_words = Matrices.from_zero(heights, lane_strides(multiples))
        table, table_words = Matrices.from_zero(first_term[:, -1] + 1, strides)
        sums, sum_words = Matrices.from_zero(seeds, strides)
        blocks, block_words = Matrices.from_zero(heights, lane_strides(seeds))
        sizes = np.r_[max(lane_words, sum_words), max(table_words, block_words), images.rows]
        first = starts(np.append(sizes, multiples))
        with backend.scratch(int(first[-1])) as scratch:
            places = scratch + WORD_BYTES * first[:-1]
            lanes, sums = lanes.at(scratch), sums.at(scratch)
            table, blocks = table.at(places[1]), blocks.at(places[1])
            image_lists, term_lists = places[2:].reshape(2, size)
            described = np.stack(
                [image_lists, term_lists, table.addresses, sums.addresses, strides]
            )
            firsts = piece.first_held[:size].copy(), first_image, first_term, first_result
            _buffer, addresses = backend.upload_together(
                piece.records, described.T.copy(), *firsts, horner.lanes
            )
            task = ManySeeds._make([size, count, *addresses, *basis.on_device])
            record = backend.upload(table_of([task], ManySeeds))
            self.kernels.list_terms(record.address, size * count)
            backend.zero(scratch, lane_words)
            backend.zero(int(places[1]), table_words)
            turn(tables, band, images, lanes, True, image_lists)
            run_stages(tables, growing, band.ranks, lanes)
            transpose_each(backend, table._replace(rows=multiples), lanes, term_lists)
            counts = SeedCounts(first_result, basis.outer_counts[:size], table, heights)
            self.kernels.seed(record.address, counts)
            transpose_each(backend, blocks, sums)
            run_stages(tables, horner, band.ranks, blocks)
            turn(tables, band, results, blocks, False)
