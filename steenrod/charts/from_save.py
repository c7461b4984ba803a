"""Gather a page from a save. No differential is read."""

from collections import Counter
from dataclasses import replace

import numpy as np

from steenrod.algebra.profile import STEENROD
from steenrod.arrays import Bits
from steenrod.charts.homology import next_page
from steenrod.charts.page import Page, Rows, target_of
from steenrod.errors import InputError, NotComputedError
from steenrod.modules.algebras import algebra_name
from steenrod.ring.store import stored_names
from steenrod.save.reader import Save
from steenrod.secondary.store import stored_d2

_WIDEST_MARGIN = 200  # empty stems below the bottom cell
_REACH = 4  # lines end, and d2 starts, within this distance of a class that is shown


def chart_range(
    save: Save, stem: int | None, max_s: int | None, min_stem: int | None, min_s: int
) -> tuple[range, range]:
    box = save.part(stem, max_s)
    min_stem = min(save.bottom, box.stem) if min_stem is None else min_stem
    for what, value, least, most in (
        ("stem", min_stem, min(save.bottom, box.stem) - _WIDEST_MARGIN, box.stem),
        ("filtration", min_s, 0, box.max_s),
    ):
        if not hasattr(value, "__index__") or not least <= value <= most:
            raise InputError(f"the first {what} must be between {least} and {most}, not {value!r}")
    return range(min_stem, box.stem + 1), range(min_s, box.max_s + 1)


def e2_page(save: Save, stems: range, filtrations: range) -> Page:
    """Ranks and products only."""
    everything = {(b.n, b.s): rank for b, rank in sorted(save.ranks().items())}
    ranks = {
        (n, s): rank
        for (n, s), rank in everything.items()
        if stems.start - _REACH <= n < stems.stop + _REACH
        and filtrations.start - _REACH <= s < filtrations.stop + _REACH
    }
    page = Page(_title(save, 2), stems, filtrations, save.bottom, ranks)
    so_far: Counter[int] = Counter()
    for (n, s), rank in everything.items():
        page.first_numbers[n, s] = so_far[s]
        so_far[s] += rank
    for i in range(min(save.profile.heights[0], 3)):
        page.maps[f"h{i}"] = {
            (n, s): _rows(save.h_product(i, s, n + s))
            for (n, s), rank in ranks.items()
            if rank and ranks.get(target_of(f"h{i}", (n, s)))
        }
    page.subalgebras = {(b.n, b.s): made.subalgebra for b, made in save.census().items() if made}
    return page


def add_names(page: Page, save: Save) -> None:
    names = stored_names(save)
    page.names = {(b.n, b.s): list(names[b]) for b in names if page.ranks.get((b.n, b.s))}


def add_d2(page: Page, save: Save) -> None:
    if matrices := stored_d2(save):
        page.maps["d2"] = {
            cell: _rows(matrix)
            for bidegree, matrix in matrices.items()
            if page.ranks.get(cell := (bidegree.n, bidegree.s))
            and target_of("d2", cell) in page.ranks
        }


def e3_page(page: Page, save: Save) -> Page:
    if "d2" not in page.maps:
        raise NotComputedError(
            f"the E3 page needs d2, which {save.directory} does not hold. Run `actors d2` on it."
        )
    return replace(next_page(page), title=_title(save, 3))


def _title(save: Save, number: int) -> str:
    over = "" if save.profile == STEENROD else f" over {algebra_name(save.profile)}"
    return f"{save.name}{over}: Adams E{'₂₃'[number - 2]} page"


def _rows(matrix: Bits) -> Rows:
    packed = np.packbits(matrix, axis=1, bitorder="little")
    return [int.from_bytes(row.tobytes(), "little") for row in packed]
