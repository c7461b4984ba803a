"""The elements to which maps are applied, in the PBW coordinates that Horner's rule wants."""

from collections.abc import Mapping

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints, Words, starts
from steenrod.device.jobs import JobKind, Transpose
from steenrod.device.views import matrix_strides
from steenrod.jit.decorators import kernel
from steenrod.maps.many.kernels import MapKernels
from steenrod.maps.many.pbw import PbwBasis, add_products
from steenrod.maps.many.rows import Matrices, convolved, job_table, words_of
from steenrod.maps.many.seeding import CoefficientPacking
from steenrod.resolution.tables import AlgebraTables


@kernel
def _list_coefficients(
    entries: Ints, ranks: Ints, block_words: Ints, ends: Ints, widths: Ints, counts: Ints
) -> Ints:
    """The word at which each coefficient starts: by its degree, the degree of g, g, and x.

    The last rows of degree q end at the word ends[q], after the coefficients of the lowest degree.
    """
    places, listed, ends = np.empty(entries.sum(), np.int64), 0, ends.copy()
    for e in range(entries.shape[1]):
        for q in range(e, len(entries)):
            if entries[q, e]:
                ends[q] -= ranks[q - e] * block_words[e]
                for g in range(counts[q]):
                    for x in range(ranks[q - e]):
                        places[listed] = ends[q] + g * widths[q] + x * block_words[e]
                        listed += 1
    return places


def _pair_counts(basis: PbwBasis, terms: Ints, counts: Ints, tops: Ints) -> tuple[Ints, Ints]:
    """By the degrees of g and w: how many pairs (w, g) are kept, and the words of each."""
    own = np.arange(min(int(tops.max(initial=0)), int(basis.degrees.sum())) + 1)
    lower = np.arange(len(counts))[:, None] - own
    words = np.where((lower >= 0) & (own <= tops[:, None]), words_of(terms)[lower.clip(0)], 0)
    return counts[:, None] * basis.outer_counts[: len(own)] * (words > 0), words


class PbwElements:
    """Elements of the free module with these ranks, laid out as `SeededMap` says.

    `rows` has them by degree. In degree q only the coefficients through degree tops[q] are kept.
    Unless `with_units`, the rows have no blocks for generators of their own degree.
    """

    def __init__(
        self,
        tables: AlgebraTables,
        kernels: MapKernels,
        basis: PbwBasis,
        ranks: Ints,
        rows: Mapping[int, Words],
        tops: Ints,
        with_units: bool,
    ) -> None:
        backend, size = tables.backend, len(ranks)
        self.counts, self.tops = np.zeros(size, np.int64), tops
        self.counts[list(rows)] = [len(each) for each in rows.values()]
        self.terms = convolved(ranks, basis.inner_counts)
        pairs, words = _pair_counts(basis, self.terms, self.counts, tops)
        self.columns = columns = pairs.shape[1]
        first_word = starts((pairs * words).ravel())
        self._memory = backend.allocate(int(first_word[-1]))
        self._index, (self.table_address, self.ranks_address) = backend.upload_together(
            self._memory.address + WORD_BYTES * first_word, ranks
        )

        own, dimensions = np.arange(columns), tables.dimensions[:columns]
        lower = np.arange(size)[:, None] - own
        is_kept = (lower >= 0) & (own <= tops[:, None]) & (own >= 1 - with_units) & (dimensions > 0)
        generators = np.where(is_kept, ranks[lower.clip(0)], 0)
        entries, widths = generators * self.counts[:, None], generators @ words_of(dimensions)
        tails = (rows[q][:, rows[q].shape[1] - widths[q] :].ravel() for q in sorted(rows))
        given = backend.upload(np.concatenate([np.zeros(1, np.uint64), *tails]))
        ends = 1 + starts(widths * self.counts)[:-1] + widths
        places = _list_coefficients(entries, ranks, tables.block_words, ends, widths, self.counts)
        listed, lanes = backend.upload(places), entries.sum(axis=0)
        layout, words_each = Matrices.from_zero(dimensions * (lanes > 0), matrix_strides(lanes))
        inverse = basis.inverse_of_psi
        with backend.scratch(2 * words_each) as scratch:
            backend.zero(scratch, 2 * words_each)
            milnor, pbw = layout.at(scratch), layout.at(scratch + WORD_BYTES * words_each)
            jobs = job_table(
                Transpose,
                lanes,
                copies=1,
                target=milnor.addresses,
                target_rows=dimensions,
                target_stride=milnor.strides,
                target_index=inverse.column_lists[:columns],
                source=given.address,
                source_rows=lanes,
                source_stride=1,
                source_index=listed.address + WORD_BYTES * starts(lanes)[:-1],
            )
            backend.run(JobKind.TRANSPOSE, jobs)
            add_products(backend, pbw, inverse.owned.matrices, milnor, kernels.product_rows)
            first_lane = np.where(entries > 0, entries.cumsum(axis=0) - entries, -1)
            arrays = starts(pairs.ravel()), first_lane, self.counts, self.terms, pbw.addresses
            _buffer, (threads, at_lane, at_counts, at_terms, blocks, strides) = (
                backend.upload_together(*arrays, pbw.strides)
            )
            task = CoefficientPacking(
                *(size, columns, threads, self.table_address, at_lane, at_counts),
                *(self.ranks_address, at_terms, blocks, strides, *basis.on_device),
            )
            record = backend.upload(np.array(task, np.int64))
            kernels.pack_coefficients(record.address, int(pairs.sum()))
