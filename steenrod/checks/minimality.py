"""Whether a bidegree's differentials could be those of a minimal resolution."""

from collections.abc import Callable, Iterator

import numpy as np

from steenrod.algebra.monomials import GENERATOR_DEGREE
from steenrod.arrays import Words, word_count
from steenrod.checks.ranks import known_rank
from steenrod.grading import Bidegree, Box
from steenrod.linalg.span import Span
from steenrod.maps.free import FreeModule
from steenrod.modules.module import Module
from steenrod.resolution.finished import Finished, block_starts, generator_degrees
from steenrod.save.faults import WrongBidegree

NO_DEGREES = np.zeros(0, np.int64)
FOLDED_WORDS = 61
ParallelFor = Callable[[int, Callable[[int], None]], None]


def _in_turn(count: int, function: Callable[[int], None]) -> None:
    for number in range(count):
        function(number)


def minimality_faults(
    finished: Finished, module: Module, box: Box, parallel_for: ParallelFor = _in_turn
) -> Iterator[WrongBidegree]:
    """Yield the first fault of each filtration, short of what rests on a fault or a hole."""
    last = box.stem - 1  # the degree through which the filtration below is finished and passes
    for s in range(box.max_s + 1):
        degrees = range(module.bottom + s, last + 2)
        holes = (t for t in degrees if known_rank(finished, module, s, t) is None)
        last = next(holes, degrees.stop) - 1
        if faults := _faults_through(finished, module, s, last, parallel_for):
            yield min(faults)
            last = min(faults).bidegree.t - 1


def _faults_through(
    finished: Finished, module: Module, s: int, last: int, parallel_for: ParallelFor
) -> list[WrongBidegree]:
    degrees = [t for t in range(module.bottom + s, last + 1) if s == 0 or finished.rank(s, t)]
    lower = generator_degrees(finished, module.bottom, s - 1, last - 1) if s else NO_DEGREES
    below, faults = FreeModule(module.profile, lower), []

    def check(number: int) -> None:
        t = degrees[number]
        rows = finished.differentials(s, t)
        if fault := minimality_fault(below, t, rows) if s else cover_fault(module, t, rows):
            faults.append(WrongBidegree(Bidegree(s, t), fault))

    (parallel_for if s else _in_turn)(len(degrees), check)
    return faults


def _as_integers(rows: Words) -> list[int]:
    return [int.from_bytes(row.tobytes(), "little") for row in rows]


def cover_fault(module: Module, t: int, rows: Words) -> str | None:
    """Check filtration 0, whose images must be a basis of the module modulo its decomposables."""
    cells = module.cells(t)
    images = _as_integers(rows)
    if images and (rows.shape[1] != word_count(len(cells)) or max(images) >> len(cells)):
        return "its generators map outside the module"
    decomposable = Span(
        action.get(cell, 0) >> cells.start
        for bit, action in module.generator_actions.items()
        for cell in module.cells(t - int(GENERATOR_DEGREE[bit]))
    )
    covered = Span([*decomposable.basis.values(), *images])
    if len(covered) < len(cells):
        return "its generators do not cover the module"
    if len(decomposable) + len(images) > len(cells):
        return "it has more generators than the module needs"
    return None


def minimality_fault(target: FreeModule, t: int, rows: Words) -> str | None:
    """Check a later filtration, whose differentials must be independent and have no unit in them.

    Only a differential that is too long has room for a unit coefficient. A generator that is
    redundant in some other way is found by the check of exactness.
    """
    if not len(rows):
        return None
    below = target.degrees[: target.count_below(t)]
    blocks = block_starts(target.profile, below, t)
    if rows.shape[1] != blocks[-1]:
        return f"its differentials have {rows.shape[1]} words, where minimal ones have {blocks[-1]}"
    used = target.profile.dimensions[t - below] % 64
    if (rows[:, blocks[1:][used > 0] - 1] >> used[used > 0].astype(np.uint64)).any():
        return "its differentials have bits that stand for no monomial"
    return None if _are_independent(rows) else "its differentials are linearly dependent"


def _are_independent(rows: Words) -> bool:
    """Long rows are first folded into short ones. If those are independent, so are they."""
    folds = rows.shape[1] // FOLDED_WORDS
    if folds > 1:
        end = rows[:, -folds * FOLDED_WORDS :].reshape(len(rows), folds, FOLDED_WORDS)
        if len(Span(_as_integers(np.bitwise_xor.reduce(end, axis=1)))) == len(rows):
            return True
    return len(Span(_as_integers(rows))) == len(rows)
