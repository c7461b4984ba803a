"""A policy that takes every liberty the core allows, so that tests reach every path."""

from zlib import crc32

from actors.core import sweeps
from actors.core.policy import FirstCome
from actors.core.state import Sweep
from actors.core.tasks import Kind

FURTHEST_SOLVE = 72  # below its window, for A(3)


class Erratic(FirstCome):
    """Cuts and relays windows, splits sweeps and doubles running tasks, by a hash of the state."""

    def roll(self, sides: int, *salt: object) -> int:
        return crc32(repr((self.board.attempts_made, salt)).encode()) % sides

    def schedule(self) -> None:
        board = self.board
        self.start_waiting_jobs()
        for s in list(board.dag.openings):
            opening = board.dag.openings[s]
            if board.free and (s in board.dag.whole or not self.roll(8, s, "early")):
                length = opening.available - opening.start
                length = length if self.roll(6, s, "cut") else (length + 1) // 2
                stop = opening.start + length
                if board.may_relay(s) and not self.roll(3, s, "relay"):
                    sweeps.relay(board, s, stop)
                    self.start_waiting_jobs()
                else:
                    self.offer(board.open(s, stop, not self.roll(4, s, "split")))
        for attempt in list(board.attempts.values()):
            job = attempt.job
            alone = attempt.live and len(job.attempts) == 1
            if alone and job.task.kind is not Kind.CALIBRATE and not self.roll(8, attempt.id):
                self.offer(job)

    def parts(self, sweep: Sweep, kind: Kind, level: int) -> int:
        return 1 + self.roll(3, level)

    def shares(self, sweep: Sweep, kind: Kind, level: int) -> list[tuple[int, ...]]:
        degrees = range(sweep.start - FURTHEST_SOLVE * (kind is Kind.SOLVE), sweep.stop)
        parts = 0 if kind is Kind.LEAD and self.roll(2, "whole") else self.parts(sweep, kind, level)
        return [tuple(degrees[part::parts]) for part in range(min(parts, len(degrees)))]
