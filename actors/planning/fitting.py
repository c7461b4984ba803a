"""Fitting a cost model's constants to a census."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from actors.core.plan import UNKNOWN, Plan, Span
from actors.core.tasks import Kind, Task
from actors.planning.census import Entry
from actors.planning.device import Device
from actors.planning.growth import Floats
from actors.planning.model import CostModel, builtin_model, kind_of, threads_of
from actors.planning.prices import Prices
from actors.planning.work import TERMS, Work
from steenrod.errors import InputError
from steenrod.grading import Box
from steenrod.modules.module import Module

FEWEST_WINDOWS = 20
PRIOR_SHARE = 0.003  # a term that takes much less of the census's time keeps its built-in constant
OUTLIER_RATIO, OUTLIER_SECONDS = 4, 0.05  # such a window was compiling, or the machine was busy
ROUNDS, STEPS = 4, 300


class Timed(NamedTuple):
    task: Task
    worker: str
    device: str
    seconds: float


def known_ranks(module: Module, box: Box, census: Sequence[Entry]) -> list[list[int]]:
    ranks = [[UNKNOWN] * max(box.stem - module.bottom + 1, 0) for _ in range(box.max_s + 1)]
    for entry in census:
        if entry.s <= box.max_s and module.bottom <= entry.n <= box.stem:
            ranks[entry.s][entry.n - module.bottom] = entry.generators
    return ranks


def fit(module: Module, census: Sequence[Entry], prior: CostModel | None = None) -> CostModel:
    """For the device that spent the most time in the census."""
    timed = _windows(module, census)
    if census:
        _box_of(module, census)  # refuses a range beyond the limits, whatever the timings
    spent: Counter[str] = Counter()
    for window in timed:
        spent[window.device] += window.seconds  # type: ignore[assignment]
    device = max(spent, key=spent.__getitem__, default="")
    ours = [i for i, window in enumerate(timed) if window.device == device and window.seconds]
    if len(ours) < FEWEST_WINDOWS:
        raise InputError(
            f"the census times only {len(ours)} windows on one device, and a fit needs "
            f"{FEWEST_WINDOWS}. Resolve to a higher stem first."
        )
    prior = prior or builtin_model(kind_of(device)).with_threads(threads_of(device))
    work = Work.of(_plan_of(module, census, timed), prior.kind)
    amounts = np.array([_amounts(work, timed, term) for term in TERMS]).T[ours]
    seconds = np.array([timed[i].seconds for i in ours])
    constants = regress(amounts, seconds, np.array([prior.seconds[term] for term in TERMS]))
    return msgspec.structs.replace(
        prior,
        device=device,
        source=f"fitted to {module.name} through stem {work.plan.stem} on {device}",
        seconds={term: float(f"{c:.4g}") for term, c in zip(TERMS, constants, strict=True)},
    )


def regress(amounts: Floats, seconds: Floats, prior: Floats) -> Floats:
    """Positive constants with amounts @ constants close to seconds, by Poisson regression.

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


def _windows(module: Module, census: Sequence[Entry]) -> list[Timed]:
    """Row by row, which is the order in which one worker meets what it has cached."""
    groups: dict[tuple[int, int, str], list[Entry]] = defaultdict(list)
    for entry in census:
        if entry.n < module.bottom:
            raise InputError(f"the census has stem {entry.n}, so it is not one of {module.name}")
        if entry.subalgebra and entry.window is not None and entry.seconds is not None:
            groups[entry.s, entry.window, entry.subalgebra].append(entry)
    timed = []
    for (s, _, subalgebra), entries in sorted(groups.items()):
        stems = [entry.n for entry in entries]
        task = Task(Kind.FUSED, s, s + min(stems), s + max(stems) + 1, subalgebra)
        seconds = sum(entry.seconds or 0 for entry in entries)
        timed.append(Timed(task, entries[0].worker or "", entries[0].device or "", seconds))
    return timed


def _box_of(module: Module, census: Sequence[Entry]) -> Box:
    return Box.checked(max(e.n for e in census), max(e.s for e in census), module.bottom)


def _plan_of(module: Module, census: Sequence[Entry], timed: list[Timed]) -> Plan:
    """With the census's own subalgebras, whatever rule chose them."""
    box = _box_of(module, census)
    spans: list[list[Span]] = [[] for _ in range(box.max_s + 1)]
    for task, *_ in timed:
        spans[task.s].append(Span(task.start, task.stop, task.subalgebra, 1, 0.0))
    ranks = known_ranks(module, box, census)
    return Plan(module.to_json(), "", module.bottom, box.stem, spans, ranks)


def _amounts(work: Work, timed: list[Timed], term: str) -> list[float]:
    """How much of one term each window paid for."""
    prices = Prices(work, dict.fromkeys(TERMS, 0.0) | {term: 1.0})
    devices: dict[str, Device] = defaultdict(lambda: Device(prices))
    return [devices[window.worker].run(window.task).total for window in timed]
