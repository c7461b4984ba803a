"""Fitting a cost model's constants to a census."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from actors.planning.algebras import counts_for, family_of
from actors.planning.census import CensusLine
from actors.planning.counts import TERMS, OperationCounts
from actors.planning.device import DeviceModel
from actors.planning.growth import Floats
from actors.planning.model import CostModel, builtin_model, cpu_threads_in
from actors.planning.prices import Prices
from actors.workloads.resolution.plan import UNKNOWN, FullWindow, ResolutionPlan
from actors.workloads.resolution.stages import FUSED, WindowTask
from steenrod.either import AnyModule, box_for
from steenrod.errors import InputError
from steenrod.grading import Box
from steenrod.modp.module import ModpModule
from steenrod.modp.subalgebras import BY_PIECE
from steenrod.resolution.skipping import SWEPT

FEWEST_WINDOWS = 20
PRIOR_SHARE = 0.03  # A term with much less of the census's time keeps its built-in constant.
OUTLIER_RATIO, OUTLIER_SECONDS = 4, 0.05  # Such a window was compiling, or the machine was busy.
ROUNDS, STEPS = 4, 300


class TimedWindow(NamedTuple):
    """A window of the census, with where it ran and how long it took."""

    task: WindowTask
    worker: str
    device: str
    seconds: float


def fit(module: AnyModule, *censuses: Sequence[CensusLine]) -> CostModel:
    """The model of the device that spent the most time in these runs of one module."""
    runs = [(census, _windows(module, census), _box_of(module, census)) for census in censuses]
    timed = [window for _, windows, _ in runs for window in windows]
    spent: dict[str, float] = defaultdict(float)
    for window in timed:
        spent[window.device] += window.seconds
    device = max(spent, key=spent.__getitem__, default="")
    ours = [i for i, window in enumerate(timed) if window.device == device and window.seconds]
    if len(ours) < FEWEST_WINDOWS:
        raise InputError(
            f"the census times only {len(ours)} windows on one device, and a fit needs "
            f"{FEWEST_WINDOWS}. Resolve to a higher stem first."
        )
    threads = cpu_threads_in(device)
    prior = builtin_model("cpu" if threads else "cuda", family_of(module)).with_threads(
        threads or 1
    )
    amounts = [
        _amounts(counts_for(_plan_of(module, *run), prior.kind), run[1]) for run in runs if run[1]
    ]
    seconds = np.array([timed[i].seconds for i in ours])
    constants = regress(
        np.concatenate(amounts)[ours], seconds, np.array([prior.seconds[term] for term in TERMS])
    )
    stem = max(box.stem for _, windows, box in runs if windows)
    return msgspec.structs.replace(
        prior,
        device=device,
        source=f"fitted to {module.name} through stem {stem} on {device}",
        seconds={term: float(f"{c:.4g}") for term, c in zip(TERMS, constants, strict=True)},
    )


def known_ranks(
    module: AnyModule, box: Box, ranks: Iterable[tuple[int, int, int]]
) -> list[list[int]]:
    """The table of a box, from some triples n, s and rank. It has UNKNOWN for the rest."""
    table = [[UNKNOWN] * max(box.stem - module.bottom + 1, 0) for _ in range(box.max_s + 1)]
    for n, s, rank in ranks:
        if s <= box.max_s and module.bottom <= n <= box.stem:
            table[s][n - module.bottom] = rank
    return table


def regress(amounts: Floats, seconds: Floats, prior: Floats) -> Floats:
    """Find positive constants with amounts @ constants close to seconds, by Poisson regression.

    That weighs a window by its time, and gets the total right. Each step shares out every window's
    seconds among the terms, in proportion to what they predict.
    """
    prior = prior * np.median(seconds / (amounts @ prior))
    constants = prior = np.maximum(prior, 1e-30)
    for _ in range(ROUNDS):
        usual = seconds <= OUTLIER_RATIO * (amounts @ constants) + OUTLIER_SECONDS
        x, y = amounts[usual], seconds[usual]
        prior = prior * y.sum() / (x @ prior).sum()
        imagined = PRIOR_SHARE * y.sum()  # seconds in which each term behaved as in the prior
        for _ in range(STEPS):
            explained = constants * (x.T @ (y / (x @ constants)))
            towards = np.sqrt(prior) * np.sqrt(constants)  # halfway, so a poor prior gives way
            constants = (explained + imagined) / (x.sum(axis=0) + imagined / towards)
    return constants


def _windows(module: AnyModule, census: Sequence[CensusLine]) -> list[TimedWindow]:
    """The timed windows, in the order in which one worker meets what it has cached."""
    groups: dict[tuple[int, int, str], list[CensusLine]] = defaultdict(list)
    for line in census:
        if line.n < module.bottom:
            raise InputError(f"the census has stem {line.n}, so it is not one of {module.name}")
        if line.subalgebra and (line.subalgebra == BY_PIECE) != isinstance(module, ModpModule):
            raise InputError(
                f"the census is over another algebra, so it is not one of {module.name}"
            )
        if line.subalgebra and line.window is not None and line.seconds is not None:
            groups[line.s, line.window, line.subalgebra].append(line)
    timed = []
    for (s, _, subalgebra), lines in sorted(groups.items()):
        stems = [line.n for line in lines]
        task = WindowTask(FUSED.kind, s, s + min(stems), s + max(stems) + 1, subalgebra)
        seconds = sum(line.seconds or 0 for line in lines)
        timed.append(TimedWindow(task, lines[0].worker or "", lines[0].device or "", seconds))
    return timed


def _box_of(module: AnyModule, census: Sequence[CensusLine]) -> Box:
    """The range of a census. One that is beyond the limits is refused, whatever its timings."""
    stem = max((line.n for line in census), default=module.bottom)
    box = box_for(module, stem, max((line.s for line in census), default=0))
    if isinstance(module, ModpModule):
        module.check_range(box)
    return box


def _plan_of(
    module: AnyModule, census: Sequence[CensusLine], timed: list[TimedWindow], box: Box
) -> ResolutionPlan:
    """The plan of the run that the census is of, whatever rule chose its subalgebras."""
    windows: list[list[FullWindow]] = [[] for _ in range(box.max_s + 1)]
    for task, *_ in timed:
        windows[task.s].append(FullWindow(task.start, task.stop, task.subalgebra, 1, 0.0))
    skipped = {line.s: line.subalgebra for line in census if line.swept == 0}
    ideals = tuple(skipped.get(s) or SWEPT for s in range(box.max_s + 1))
    ranks = known_ranks(module, box, (line[:3] for line in census))
    return ResolutionPlan(module.to_json(), "", module.bottom, box.stem, windows, ranks, (), ideals)


def _amounts(counts: OperationCounts, timed: list[TimedWindow]) -> Floats:
    """How much each window paid for of each term."""
    amounts = np.zeros((len(timed), len(TERMS)))
    for column, term in enumerate(TERMS):
        if counts.occurs(term):
            prices = Prices(counts, dict.fromkeys(TERMS, 0.0) | {term: 1.0})
            devices: dict[str, DeviceModel] = defaultdict(partial(DeviceModel, prices))
            amounts[:, column] = [devices[each.worker].run(each.task).total for each in timed]
    return amounts
