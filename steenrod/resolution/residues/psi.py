"""ψ as a matrix for each piece of the algebra, and applying it to the elements of a sweep."""

import threading

import numpy as np

from steenrod.arrays import Ints
from steenrod.device.job_list import Arena, add_job, flush, job_list, upload_list
from steenrod.device.residue_jobs import ChangeBasis, PackRows, ResidueJobKind, stride_for
from steenrod.jit.decorators import kernel
from steenrod.modp.subalgebras import ModpSubalgebra
from steenrod.resolution.horner import COUNT
from steenrod.resolution.kept_tables import DeviceTable
from steenrod.resolution.pbw import COLUMN, PLACE, PbwBasis, list_row_lanes
from steenrod.resolution.residues.contraction import IN_PBW
from steenrod.resolution.residues.free import LAYOUT, PieceRegion, UnitModule
from steenrod.resolution.residues.multiples import (
    PieceMultiples,
    PieceRows,
    build_blocks,
    missing_blocks,
    no_lanes,
)
from steenrod.resolution.residues.tables import ModpTables


@kernel
def _list_images(
    jobs: Ints, multiples: PieceMultiples, basis: PbwBasis, pieces: Ints, images: int
) -> None:
    """Upload the address of the image of each monomial in some pieces."""
    for i in range(len(pieces)):
        c, a = pieces[i, COLUMN], pieces[i, PLACE]
        addresses = np.empty(basis.dimensions[c, a], np.int64)
        list_row_lanes(basis, multiples.lanes.starts, c, a, addresses)
        for k, lane in enumerate(addresses):
            addresses[k] = multiples.blocks[c, a] + lane * stride_for(len(addresses))
        upload_list(jobs, images + 8 * basis.first[c, a], addresses.view(np.int32))


class PsiTable(DeviceTable):
    """The PBW monomials of a subalgebra's order in the Milnor basis, as far as they are needed.

    They are the multiples of the identity. `on_quotient`, they are those of the quotient by B.
    """

    def __init__(self, tables: ModpTables, subalgebra: ModpSubalgebra, on_quotient: bool) -> None:
        backend, of_basis = tables.backend, subalgebra if on_quotient else None
        self._tables, self._lock = tables, threading.Lock()
        generators = subalgebra.outside + (() if on_quotient else subalgebra.inside[::-1])
        self._monomials, self._actions = tables.monomials(of_basis), tables.actions(of_basis)
        self._pbw = tables.pbw_basis(generators, self._monomials)
        self._images = backend.allocate(len(self._monomials.words))
        self._unit = UnitModule(backend, self._monomials.basis.dimensions.shape)
        self._built: tuple[Arena, PieceMultiples] | None = None

    def _empty(self, jobs: Ints) -> tuple[Arena, PieceMultiples]:
        arena, basis = Arena(self._tables.backend), self._monomials.basis
        (columns, places), stages = basis.dimensions.shape, self._pbw.stages
        region = PieceRegion(np.zeros(columns, np.int64), np.full(columns, places))
        rows = PieceRows(self._unit.space(jobs, arena, basis, region), self._actions, 0)
        depths, blocks = np.full((columns, places), len(stages)), np.zeros_like(basis.first)
        lanes = no_lanes(stages, self._unit, region.start)
        return arena, PieceMultiples(lanes, rows, rows.space, 0, depths, blocks, arena.state)

    def images(self, last_places: Ints | None = None) -> int:
        """The `images` of a `ChangeBasis`, through some place in each column, or everywhere."""
        tables, basis = self._tables, self._pbw
        is_wanted = basis.dimensions > 0
        if last_places is not None:
            is_wanted &= np.arange(is_wanted.shape[1]) <= last_places[:, None]
        with self._lock:
            if self._built and self._built[1].blocks[is_wanted].all():
                return self._images.address
            with (
                tables.backend.phase("tables"),
                job_list(tables.backend, tables.layout.prime) as jobs,
            ):
                self._built = self._built or self._empty(jobs)
                multiples, before = self._built[1], self._built[1].blocks.copy()
                try:
                    pieces = missing_blocks(multiples, np.argwhere(is_wanted).copy(), False)
                    build_blocks(jobs, multiples, pieces)
                    _list_images(jobs, multiples, basis, pieces, self._images.address)
                except BaseException:  # other tasks may be using what was there before
                    multiples.blocks[:] = before
                    raise
            self.nbytes = self._images.nbytes + self._built[0].nbytes
        return self._images.address


def psi_table(tables: ModpTables, subalgebra: ModpSubalgebra, on_quotient: bool) -> PsiTable:
    kind = f"psi {on_quotient}"
    return tables.memo(kind, subalgebra.name, lambda: PsiTable(tables, subalgebra, on_quotient))


@kernel
def apply_psi(
    jobs: Ints,
    elements: Ints,
    lengths: Ints,
    space: Ints,
    images: int,
    memory: int,
    saved: Ints,
    shift: int,
) -> None:
    """Write the elements in the Milnor basis to some memory, and pack them from there.

    `saved` has the address and the words of the packed rows of each piece.
    """
    for packs in (False, True):
        at = memory
        for i in range(len(elements)):
            c, a, rows = elements[i, COLUMN], elements[i, PLACE], elements[i, COUNT]
            if packs:
                packing = PackRows(saved[i, 0], saved[i, 1], shift, c, at, rows, lengths[i])
                add_job(jobs, ResidueJobKind.PACK_ROWS, packing)
            elif lengths[i]:
                source, layout = elements[i, IN_PBW], space[c, a, LAYOUT]
                change = ChangeBasis(at, source, rows, lengths[i], layout, images)
                add_job(jobs, ResidueJobKind.CHANGE_BASIS, change)
            at += rows * stride_for(lengths[i])
    flush(jobs)
