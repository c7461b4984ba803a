"""The quick checks at an odd prime or over A/τ. They multiply nothing, and do not load Numba."""

from collections.abc import Iterable, Iterator

import numpy as np

from steenrod.arrays import Ints, Words
from steenrod.grading import Bidegree
from steenrod.modp.module import ModpModule
from steenrod.modp.rows import coefficient_bits, columns_of, row_words
from steenrod.modp.subalgebras import lowest_degrees
from steenrod.save.faults import Dependents, WrongBidegree
from steenrod.save.modp_ext import ModpResolution
from steenrod.save.reader import Save


def piece_defects(save: Save) -> dict[int, int]:
    """For each degree t, how far the alternating sums of the ranks are off, over all its pieces.

    Exactness makes those sums the Poincaré series of the module over that of the algebra. A piece
    counts if a vanishing line says that it has no generator above the finished filtrations.
    """
    resolution, max_s = ModpResolution(save), save.box.max_s
    module, grading = resolution.module, resolution.module.grading
    count = save.complete_stem(max_s) + 1 - module.bottom
    columns = max_s + 1 if grading.is_split else grading.last_column(0) + 1
    if count <= 0:
        return {}
    cells = zip(grading.cell_columns, module.degrees, strict=True)
    series = _over_the_algebra(module, cells, columns, count)
    for (s, t), record in save.index.records.copy().items():
        if record.rank and s <= max_s and t < module.bottom + count:
            listed = resolution.columns(s, t)
            np.subtract.at(series[:, t - module.bottom], listed[listed < columns], (-1) ** s)
    above = np.minimum(*(lowest_degrees(module, max_s + k)[:columns] for k in (1, 2)))
    is_known = module.bottom + np.arange(count) < above[:, None]
    if (killed := module.killed) and (first := killed.t - module.bottom) < count:
        # The one piece that is off in the killed degree is that of the lowest further cell.
        off = np.flatnonzero(series[:, first] * is_known[:, first])[:1].tolist()
        moved = zip(grading.cell_columns, module.left_out, strict=True)
        further = [(c + column, cell.t) for column, cell in moved for c in off]
        series -= (-1) ** killed.s * _over_the_algebra(module, further, columns, count)
        is_known[:, first:] &= bool(off)
    defects = np.abs(series * is_known).sum(axis=0)
    return {
        module.bottom + t: int(defects[t]) for t in np.flatnonzero(is_known.any(axis=0)).tolist()
    }


def _over_the_algebra(
    module: ModpModule, cells: Iterable[tuple[int, int]], columns: int, count: int
) -> Ints:
    """The series of some (column, degree) over that of the algebra, from the bottom degree on."""
    series = np.zeros((columns, count), np.int64)
    for column, t in cells:
        series[column : column + 1, t - module.bottom : t - module.bottom + 1] += 1
    for g in module.algebra.generators:  # divide by 1 + x + ... + x^(height - 1)
        across, degree = module.grading.piece_of(g)[0], g.degree
        if degree < count:
            series[across:, degree:] -= series[: columns - across, :-degree].copy()
            across, degree = across * g.height, degree * g.height
            for t in range(degree, count if across < columns else 0):
                series[across:, t] += series[: columns - across, t - degree]
    return series


def bidegree_fault(resolution: ModpResolution, s: int, t: int, rows: Words) -> str | None:
    """Say why some rows cannot be the differentials of a bidegree, if they cannot."""
    grading, p, columns = resolution.module.grading, resolution.prime, columns_of(rows).tolist()
    if len(columns) < len(rows) or columns != sorted(columns):
        return "its generators are not in order"
    for c in set(columns):
        if not 0 <= c <= grading.last_column(s) or grading.degree(c, grading.place(c, t)) != t:
            return "a generator lies in a piece that its degree does not have"
    by_column = {c: resolution.length(s, c, t) for c in set(columns)}
    if rows.shape[1] != (needed := row_words(p, max(by_column.values()))):
        return f"its differentials have {rows.shape[1]} words, where minimal ones have {needed}"
    if not rows[:, 1:].any(axis=1).all():
        return "one of its differentials is zero"
    used = np.array([[by_column[c]] for c in columns]) * coefficient_bits(p) - 64 * np.arange(
        needed - 1
    )
    if (rows[:, 1:] >> used.clip(0, 64).astype(np.uint64)).any():
        return "its differentials have bits that stand for no monomial"
    return None


def layout_faults(save: Save) -> Iterator[WrongBidegree]:
    """Yield the bidegrees whose rows do not fit what lies below, short of what rests on one."""
    resolution, unusable = ModpResolution(save), Dependents(save.missing(save.hull))
    for (s, t), record in sorted(save.index.records.copy().items()):
        if record.rank and Bidegree(s, t) not in unusable:
            fault = bidegree_fault(resolution, s, t, rows := save.differentials(s, t))
            if not np.array_equal(resolution.columns(s, t), columns_of(rows)):
                fault = "its index entry and its differentials disagree"
            if fault:
                unusable.add(Bidegree(s, t))
                yield WrongBidegree(Bidegree(s, t), fault)
