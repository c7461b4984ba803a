"""Adding d of all the corrections of one degree to the residual."""

import numpy as np

from gpu.cuda.runtime import CudaDevice
from gpu.resolver.by_degree.layout import DegreeLayout
from gpu.resolver.by_degree.lists import (
    LIST_COLUMNS,
    LIST_ROWS,
    LIST_TILES,
    TILE_COLUMNS,
    TILE_ROWS,
    TILE_WORDS,
    PairRows,
    ShiftProduct,
    TableRows,
)
from gpu.resolver.by_degree.product import GATHERED_PRODUCT, STEP_BITS
from gpu.resolver.by_degree.selection import select_lanes
from gpu.resolver.by_degree.table import DegreeBand, DegreeTable, cut_into_bands, deep_multiples
from gpu.resolver.job_tables import Launch, groups, offsets_of
from steenrod.arrays import LINE_WORDS, WORD_BYTES, Bits, Ints, round_up, word_count
from steenrod.device.backend import Buffer
from steenrod.device.job_tables import job_table
from steenrod.device.jobs import JobKind
from steenrod.device.views import after
from steenrod.resolution.differential import Differential
from steenrod.resolution.expand.multiples import uploaded_differentials
from steenrod.resolution.subalgebra import Subalgebra

BAND_SHARE, MOST_BAND_BYTES = 1 / 6, 8 << 30  # of a task's memory, for the table of one band


class DegreeContractor:
    """The contractions of one sweep."""

    def __init__(
        self,
        device: CudaDevice,
        differential: Differential,
        subalgebra: Subalgebra,
        layout: DegreeLayout,
    ) -> None:
        self._device, self._differential, self._layout = device, differential, layout
        self._backend, self._tables = differential.backend, differential.tables
        self._uploaded = uploaded_differentials(differential)
        self._multiples = deep_multiples(differential, subalgebra)
        cosets, coproduct = layout.cosets, layout.coproduct
        self._buffer, addresses = self._backend.upload_together(
            coproduct.pairs,
            coproduct.combinations,
            layout.column_starts,
            self._tables.dimensions,
            cosets.first,
            cosets.monomials,
        )
        self._pairs, self._combinations, column_starts, *others = addresses
        index_table, degree_count = self._tables.index_addresses[0], layout.column_starts.shape[1]
        self._table_rows = TableRows(0, 0, 0, column_starts, degree_count, *others, index_table)  # type: ignore[call-arg]
        degrees = np.repeat(np.arange(len(cosets.dimensions)), cosets.dimensions)
        self._lane_degrees = degrees[np.argsort(cosets.outside)]  # of the u, as lanes have them

    def contract(self, degree: int, used: Bits) -> None:
        """`used` marks each u·g that any correction of this degree may have."""
        differential, layout = self._differential, self._layout
        sources = degree - self._lane_degrees[self._lane_degrees <= degree]
        sources = np.repeat(sources, differential.ranks[sources])
        most = min(int(self._tables.working_bytes * BAND_SHARE), MOST_BAND_BYTES)
        if bands := list(cut_into_bands(differential, degree, used, sources, most)):
            known = self._uploaded, self._multiples
            table = DegreeTable(self._device, differential, layout.cosets, *known, degree)
            _lists, products = self._list_rows(degree)
            for band in bands:
                with table.of_band(band) as address:
                    first_rows = table.first_rows(band, np.array([degree]))[0]
                    self._multiply(degree, band, address, first_rows, products)

    def _list_rows(self, degree: int) -> tuple[Buffer, dict[str, Ints]]:
        """The lists of rows, and those fields of each `ShiftProduct` that no band changes."""
        layout, coproduct = self._layout, self._layout.coproduct
        elements = layout.elements[degree]
        present = np.flatnonzero(elements)
        sizes = coproduct.pair_counts[:, present] * elements[present]
        shifts = np.flatnonzero(sizes.any(axis=1) & (coproduct.shift_degrees <= degree))
        sizes, lower = sizes[shifts], degree - coproduct.shift_degrees[shifts]
        rows = sizes.sum(axis=1)
        first_places, total = offsets_of(TILE_ROWS * groups(rows, TILE_ROWS))
        lists = self._backend.allocate(total, zero=True)
        lefts, results = lists.address, lists.address + 4 * total
        product, column = np.nonzero(sizes)
        shift, signature_degree = shifts[product], present[column]
        first_lefts = offsets_of(elements * np.diff(coproduct.first_combination))[0]
        jobs = job_table(
            PairRows,
            pairs=self._pairs + WORD_BYTES * coproduct.first_pair[shift, signature_degree],
            elements=elements[signature_degree],
            first_left=first_lefts[signature_degree],
            first_result=layout.first_rows[
                lower[product], signature_degree + coproduct.shift_degrees[shift]
            ],
            place=first_places[product] + (np.cumsum(sizes, axis=1) - sizes)[product, column],
        )
        Launch(jobs, sizes[product, column]).run(self._device, LIST_ROWS, lefts, results)
        return lists, {
            "shift": coproduct.shifts[shifts],
            "degree": lower,
            "rows": rows,
            "left_rows": lefts + 4 * first_places,
            "result_rows": results + 4 * first_places,
            "result": layout.addresses[lower],
            "result_stride": layout.strides[lower],
        }

    def _multiply(
        self, degree: int, band: DegreeBand, table: int, first_rows: Ints, products: dict[str, Ints]
    ) -> None:
        backend, device, layout = self._backend, self._device, self._layout
        cosets = layout.columns_each[: degree + 1, :degree]
        start, count = ((cosets @ each)[products["degree"]] for each in (band.skipped, band.counts))
        across = groups((start & 63) + count, TILE_COLUMNS) * (count > 0)
        tiles = across * groups(products["rows"], TILE_ROWS)
        first_columns, columns = offsets_of(TILE_COLUMNS * across)
        rows = int(layout.rows[degree])
        combined = int(layout.elements[degree] @ np.diff(layout.coproduct.first_combination))
        sizes = rows * band.stride, combined * band.stride, columns // 2, TILE_WORDS * tiles.sum()
        offsets, words = offsets_of(np.array(sizes))
        with backend.scratch(words + 2 * LINE_WORDS) as scratch:
            places = round_up(scratch, STEP_BITS // 8) + WORD_BYTES * offsets
            chosen, combinations, column_lists, tile_list = places.tolist()
            self._combine(degree, band, chosen, combinations)
            jobs = job_table(
                ShiftProduct,
                first_column=start & -64,
                start=start,
                stop=start + count,
                columns=column_lists + 4 * first_columns,
                **products,
            )
            described = backend.allocate(len(TableRows._fields) + degree)
            record = self._table_rows._replace(
                degree=degree,
                zero_row=first_rows[-1],
                first_rows=after(described.address, len(TableRows._fields)),
            )
            before = band.skipped * self._tables.dimensions[degree:0:-1]
            backend.write(described.address, np.append(record, first_rows[:-1] - before))
            Launch(jobs, TILE_COLUMNS * across).run(device, LIST_COLUMNS, described.address)
            Launch(jobs, tiles).run(device, LIST_TILES, tile_list)
            operands = (
                tile_list,
                int(tiles.sum()),
                combinations,
                table,
                64 * band.stride // STEP_BITS,
            )
            device.launch(GATHERED_PRODUCT, (device.processors, 1), *operands)

    def _combine(self, degree: int, band: DegreeBand, chosen: int, combinations: int) -> None:
        """Keep the band's lanes of the corrections, and add those up in each combination."""
        layout, runs = self._layout, self._layout.runs(degree)
        select_lanes(
            self._device,
            band.chosen,
            np.array([0, len(band.chosen)]),
            np.zeros_like(runs.rows),
            words=np.array([band.stride]),
            gaps=np.zeros(1, np.int64),
            rows=runs.rows,
            target=chosen + WORD_BYTES * band.stride * runs.first_rows,
            source=runs.corrections,
            source_stride=word_count(len(band.chosen)),
        )
        first_set = layout.coproduct.first_combination
        self._backend.zero(combinations, layout.elements[degree] @ np.diff(first_set) * band.stride)
        jobs = layout.sums(degree, self._combinations, first_set, chosen, combinations, band.stride)
        self._backend.run(JobKind.MULTIPLY, jobs)
