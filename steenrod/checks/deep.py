"""Checks that a whole resolution is minimal and has d∘d = 0. Exactness has a file of its own."""

from collections.abc import Iterator
from contextlib import ExitStack, closing

from steenrod.checks.composite import NOT_ZERO, FiltrationCheck, failures_in_full
from steenrod.checks.functional.check import FunctionalCheck
from steenrod.checks.functional.field import Functional
from steenrod.checks.functional.launching import CheckKernels, CpuCheckKernels
from steenrod.checks.milnor.multiplier import CpuMultiplier
from steenrod.checks.minimality import minimality_faults
from steenrod.checks.ranks import known_rank
from steenrod.checks.report import DeepReport, OnProgress
from steenrod.cpu.backend import CpuBackend
from steenrod.grading import Bidegree, Box
from steenrod.maps.free import Multiplier
from steenrod.modules.module import Module
from steenrod.resolution.finished import Finished
from steenrod.save.faults import Dependents, WrongBidegree

BATCH_WORDS = 1 << 24


def verify_deep(
    finished: Finished,
    module: Module,
    box: Box,
    *,
    full: bool = False,
    effort: float = 1.0,
    seed: int | None = None,
    multiplier: Multiplier | None = None,
    kernels: CheckKernels | None = None,
    on_progress: OnProgress = lambda *_: None,
) -> DeepReport:
    """Check minimality and d∘d = 0 in every bidegree.

    If `full`, the multiplier computes all of d∘d. Otherwise the kernels test it with `effort`
    random functionals, which are fresh unless there is a `seed`. Both default to one CPU thread.
    """
    report = DeepReport.start(full, effort, seed)
    with ExitStack() as opened:
        kernels = kernels or CpuCheckKernels(opened.enter_context(closing(CpuBackend(1))))
        on_progress(0, 1, "minimality")
        report.problems += minimality_faults(finished, module, box, kernels.backend.parallel_for)
        ends = _sound_ends(finished, module, box, report.problems)
        for s, end in ends.items():
            for t in box.degrees(s, module.bottom):
                if known_rank(finished, module, s, t):
                    report.skipped += t > end
                    report.checked += t <= end
        wrong = set(_augmentation_failures(finished, module, ends.pop(1, module.bottom)))
        if full:
            checks = (FiltrationCheck(finished, module, *each) for each in ends.items())
            for batch in _batches(checks):
                on_progress(batch[0].s, box.max_s, "d∘d in full")
                wrong.update(failures_in_full(batch, multiplier or CpuMultiplier()))
        else:
            check = FunctionalCheck(finished, module.profile, module.bottom, ends)
            wrong.update(
                report.run_rounds(
                    lambda random, show: check.failures(Functional.draw(random), kernels, show),
                    check.miss_chance,
                    on_progress,
                )
            )
    report.problems += [WrongBidegree(bidegree, NOT_ZERO) for bidegree in sorted(wrong)]
    return report


def _augmentation_failures(finished: Finished, module: Module, through: int) -> Iterator[Bidegree]:
    """Yield the bidegrees of F_1 whose differentials do not map to zero in the module."""
    if degrees := range(module.bottom + 1, through + 1):
        check = FiltrationCheck(finished, module, 1, through)
        wrong = (t for t in degrees if finished.rank(1, t) and not check.augmentation_vanishes(t))
        yield from (Bidegree(1, t) for t in wrong)


def _sound_ends(
    finished: Finished, module: Module, box: Box, faults: list[WrongBidegree]
) -> dict[int, int]:
    """For each s >= 1, the last degree that rests on nothing missing or malformed."""
    missing = (
        Bidegree(s, t)
        for s in range(box.max_s + 1)
        for t in box.degrees(s, module.bottom)
        if known_rank(finished, module, s, t) is None
    )
    unusable = Dependents([*missing, *(fault.bidegree for fault in faults)])
    return {s: unusable.last_degree_outside(s, box.stem + s) for s in range(1, box.max_s + 1)}


def _batches(checks: Iterator[FiltrationCheck]) -> Iterator[list[FiltrationCheck]]:
    """Group the filtrations, since those of one batch share the enumeration of each product."""
    batch, words = [], 0
    for check in checks:
        if len(check.middle.degrees):
            batch.append(check)
            words += len(check.lower.words) + check.target.offsets(check.through).size
        if words > BATCH_WORDS:
            yield batch
            batch, words = [], 0
    if batch:
        yield batch
