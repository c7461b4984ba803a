"""The arrays of split sweeps, which the coordinator merges by XOR, and the shape of results."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from actors.core.dag import Dag
from actors.core.tasks import Kind, Task
from actors.net.link import TRUSTED
from protocol.frames import Packet
from protocol.messages import Result, Run
from steenrod.arrays import Words, word_count
from steenrod.modules.module import Module
from steenrod.resolution.finished import block_starts


@dataclass
class Sheet:
    ranks: tuple[int, ...]
    corrections: dict[int, Words]  # by level
    residual: Words

    def target(self, task: Task) -> Words:
        return self.residual if task.kind is Kind.CONTRACT else self.corrections[task.level]


class Ledger:
    def __init__(self, module: Module, dag: Dag) -> None:
        self._module, self._dag = module, dag
        self.sheets: dict[tuple[int, int], Sheet] = {}

    def order(self, attempt: int, task: Task) -> Packet:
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
        place = task.s, task.start, task.stop, task.subalgebra, task.level, task.part, task.parts
        return Packet(Run(attempt, task.kind.value, *place, ranks, levels), arrays)

    def merge(self, task: Task, result: Result, arrays: Sequence[Words]) -> None:
        (words,) = arrays
        if task.kind is Kind.LEAD:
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

    def fits(self, task: Task, result: Result, arrays: Sequence[Words]) -> bool:
        """Whether the result has the shape that the task calls for."""
        flat = len(arrays) == 1 and arrays[0].ndim == 1
        if task.kind in (Kind.CHECK, Kind.CALIBRATE):
            return not arrays
        if task.kind in (Kind.CONTRACT, Kind.SOLVE):
            target = self.sheets[task.s, task.start].target(task)
            return flat and result.offset + len(arrays[0]) <= len(target)
        if result.levels is not None:
            return (
                task.kind is Kind.LEAD
                and flat
                and len(result.ranks) == task.stop - task.start
                and len(set(result.levels) - {0}) == len(result.levels) == len(result.level_words)
                and 8 * (result.residual_words + sum(result.level_words)) <= TRUSTED.payload_bytes
            )
        if len(arrays) != task.stop - task.start or any(rows.ndim != 2 for rows in arrays):
            return False
        ranks = tuple(map(len, arrays))
        if task.kind is Kind.FINISH and ranks != self.sheets[task.s, task.start].ranks:
            return False
        return all(
            0 < rows.shape[1] == self._row_words(task.s, t)
            for t, rows in enumerate(arrays, task.start)
            if len(rows)
        )

    def _row_words(self, s: int, t: int) -> int:
        if s == 0:
            return word_count(self._module.dimension(t))
        below = self._dag.rows[s - 1]
        degrees = np.repeat(np.arange(below.first, t), below.ranks[: t - below.first])
        return int(block_starts(self._module.profile, degrees, t)[-1])
