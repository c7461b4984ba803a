"""The arrays of split and relayed windows, which are merged here, and the shape of results."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import mul

import numpy as np

from actors.core.dag import Dag
from actors.core.tasks import Kind, Task
from actors.net.link import TRUSTED
from protocol.frames import Packet
from protocol.messages import Result, Run
from steenrod.arrays import Words, word_count
from steenrod.modules.module import Module
from steenrod.resolution.subalgebra import subalgebra_named


@dataclass
class Sheet:
    ranks: tuple[int, ...]
    corrections: dict[int, Words]  # by level
    residual: Words

    def target(self, task: Task) -> Words:
        return self.residual if task.kind is Kind.CONTRACT else self.corrections[task.level]


@dataclass
class Relay:
    """By degree."""

    masks: dict[int, Words]
    columns: dict[int, Words]  # that name the new generators


class Ledger:
    def __init__(self, module: Module, dag: Dag) -> None:
        self._module, self._dag = module, dag
        self._block_words = [word_count(size) for size in module.profile.dimensions.tolist()]
        self.sheets: dict[tuple[int, int], Sheet] = {}
        self.relays: dict[tuple[int, int], Relay] = {}
        # By row and subalgebra, then degree: kept until the row above has passed, for rebuilding.
        self.masks: dict[tuple[int, str], dict[int, Words]] = {}

    def order(self, attempt: int, task: Task, frontiers: tuple[tuple[int, int], ...]) -> Packet:
        """The message that has a worker run the task."""
        arrays: list[Words] = []
        ranks: tuple[int, ...] = ()
        levels: tuple[int, ...] = ()
        if task.kind in (Kind.CONTRACT, Kind.SOLVE, Kind.FINISH):
            sheet = self.sheets[task.s, task.start]
            ranks = sheet.ranks
            if task.kind is Kind.FINISH:
                levels, arrays = tuple(sheet.corrections), list(sheet.corrections.values())
            else:
                solving = task.kind is Kind.SOLVE
                arrays = [sheet.residual if solving else sheet.corrections[task.level]]
        elif task.kind is Kind.SWEEP or (task.kind is Kind.LEAD and task.degrees):
            arrays = self._columns(task)
        place = task.s, task.start, task.stop, task.subalgebra, task.level, task.part, task.parts
        masks = self._masks_for(task)
        relay = task.degrees, tuple(masks), frontiers
        run = Run(attempt, task.kind.value, *place, ranks, levels, *relay)
        return Packet(run, [*masks.values(), *arrays])

    def merge(self, task: Task, result: Result, arrays: Sequence[Words]) -> None:
        if task.kind is Kind.MASK:
            relay = self.relays.setdefault((task.s, task.start), Relay({}, {}))
            relay.masks.update(zip(task.degrees, arrays, strict=True))
            return
        if task.kind is Kind.IMAGE:
            self.relays[task.s, task.start].columns.update(zip(task.degrees, arrays, strict=True))
            self.masks.setdefault((task.s, task.subalgebra), {}).update(self._masks_for(task))
            return
        (words,) = arrays
        if task.kind is Kind.LEAD and (sheet := self.sheets.get((task.s, task.start))):
            sheet.corrections[0] = sheet.corrections[0] ^ words
        elif task.kind is Kind.LEAD:
            sizes = zip(result.levels or (), result.level_words, strict=True)
            corrections = {0: words} | {level: np.zeros(n, np.uint64) for level, n in sizes}
            residual = np.zeros(result.residual_words, np.uint64)
            self.sheets[task.s, task.start] = Sheet(result.ranks, corrections, residual)
        else:
            target = self.sheets[task.s, task.start].target(task)
            target[result.offset : result.offset + len(words)] ^= words

    def is_settled(self, s: int, start: int) -> bool:
        return not self.sheets[s, start].residual.any()

    def forget(self, s: int, start: int) -> None:
        self.sheets.pop((s, start), None)
        self.relays.pop((s, start), None)

    def release(self, s: int) -> None:
        """Row s has come further, so it needs fewer masks of the row below."""
        row = self._dag.rows[s]
        for key, masks in list(self.masks.items()):
            if key[0] == s - 1 and row.frontier == row.stop:
                del self.masks[key]
            elif key[0] == s - 1:
                spent = row.frontier - self._top(key[1])
                self.masks[key] = {t: mask for t, mask in masks.items() if t >= spent}

    def fits(self, task: Task, result: Result, arrays: Sequence[Words]) -> bool:
        """Whether the result has the shape that the task calls for."""
        flat = len(arrays) == 1 and arrays[0].ndim == 1
        if task.kind in (Kind.CHECK, Kind.CALIBRATE):
            return not arrays
        if task.kind in (Kind.MASK, Kind.IMAGE):
            lists = len(arrays) == len(task.degrees) and all(each.ndim == 1 for each in arrays)
            return lists and result.levels is None
        if task.kind in (Kind.CONTRACT, Kind.SOLVE):
            target = self.sheets[task.s, task.start].target(task)
            return flat and result.offset + len(arrays[0]) <= len(target)
        if result.levels is not None:
            return (
                task.kind is Kind.LEAD
                and flat
                and len(result.ranks) == task.stop - task.start
                and len(result.levels) == len(result.level_words)
                and self._has_levels(task.subalgebra, result.levels)
                and 8 * (result.residual_words + sum(result.level_words)) <= TRUSTED.payload_bytes
                and (not task.degrees or self._agrees(task, result, arrays[0]))
            )
        if task.degrees:
            return False
        if len(arrays) != task.stop - task.start or any(rows.ndim != 2 for rows in arrays):
            return False
        ranks = tuple(map(len, arrays))
        if task.kind is Kind.FINISH and ranks != self.sheets[task.s, task.start].ranks:
            return False
        if task.kind is Kind.SWEEP and ranks != tuple(map(len, self._columns(task))):
            return False
        return all(
            0 < rows.shape[1] == self._row_words(task.s, t)
            for t, rows in enumerate(arrays, task.start)
            if len(rows)
        )

    def _masks_for(self, task: Task) -> dict[int, Words]:
        degrees: Sequence[int] = task.degrees
        if task.kind is Kind.SWEEP:
            degrees = range(task.start - self._top(task.subalgebra), task.stop)
        known = self.masks.get((task.s - 1, task.subalgebra), {})
        if task.kind is Kind.IMAGE:
            known = self.relays[task.s, task.start].masks
        return {t: known[t] for t in degrees if t in known}

    def _top(self, subalgebra: str) -> int:
        return subalgebra_named(subalgebra, self._module.profile).top

    def _has_levels(self, subalgebra: str, levels: Sequence[int]) -> bool:
        """Whether these are levels of the subalgebra after level 0, in order."""
        known = subalgebra_named(subalgebra, self._module.profile).level_degrees
        return list(levels) == [level for level in known if level and level in levels]

    def _columns(self, task: Task) -> list[Words]:
        return [self.relays[task.s, task.start].columns[t] for t in range(task.start, task.stop)]

    def _agrees(self, task: Task, lead: Result, corrections: Words) -> bool:
        """Whether one part of a lead fits the images, and the parts that came before it."""
        sheet = self.sheets.get((task.s, task.start))
        sizes = [(0, len(corrections)), *zip(lead.levels or (), lead.level_words, strict=True)]
        return lead.ranks == tuple(map(len, self._columns(task))) and (
            sheet is None or sizes == [(i, len(words)) for i, words in sheet.corrections.items()]
        )

    def _row_words(self, s: int, t: int) -> int:
        if s == 0:
            return word_count(self._module.dimension(t))
        below = self._dag.rows[s - 1]
        return sum(map(mul, below.ranks, self._block_words[t - below.first : 0 : -1]))
