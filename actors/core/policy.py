"""The seam for scheduling, and the two simplest policies.

A policy must be deterministic, or its log will not replay: it reads no clock but `board.now`,
draws no random numbers and never iterates over a set. It cannot make a result wrong.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from actors.core.events import Done, Failed
from actors.core.state import Attempt, Job, Sweep, Worker
from actors.core.tasks import Kind
from steenrod.errors import InputError

if TYPE_CHECKING:
    from actors.core.board import Board

POLICIES = {
    "longest-chain": "actors.scheduling.policy:LongestChain",
    "first-come": "actors.core.policy:FirstCome",
    "row-by-row": "actors.core.policy:RowByRow",
    "erratic": "actors.testing.policy:Erratic",
}
DEFAULT_POLICY = "longest-chain"  # of `actors coordinator`


class Policy:
    """Decides what runs where. Only `schedule` must be written."""

    VERSION = 1  # raised whenever a change, to its prices too, could alter a decision

    def __init__(self, board: "Board") -> None:
        self.board = board

    def schedule(self) -> None:
        """Call `board.open`, `sweeps.relay` and `board.start` at will.

        Runs after each event but a heartbeat, if some worker is free or takes one ahead.
        """
        raise NotImplementedError

    def parts(self, sweep: Sweep, kind: Kind, level: int) -> int:
        """Into how many tasks to cut the solve or contract stage that is about to begin."""
        return 1

    def shares(self, sweep: Sweep, kind: Kind, level: int) -> list[tuple[int, ...]]:
        """For a stage of a relayed window, the degrees of the matrices that each task is to use.

        Masks, images and leads must cover the window, and solves all that their level reads. To
        give no leads is to ask for the whole sweep in one task.
        """
        raise NotImplementedError

    def forecast(self) -> float | None:
        """Seconds until the run ends. This is not in the log, so it must change nothing."""
        return None

    def joined(self, worker: Worker) -> None:
        """It can be given tasks whenever it is in `board.free`."""

    def left(self, worker: Worker) -> None:
        """Its attempts have been taken back."""

    def ready(self, job: Job) -> None:
        """The job has entered `board.ready`, perhaps not for the first time."""

    def answered(self, attempt: Attempt, answer: Done | Failed) -> None:
        """Called for cancelled attempts too, and before the core acts on the answer."""

    def committed(self, sweep: Sweep) -> None:
        """Its ranks are in `board.dag`."""

    def discarded(self) -> None:
        """Finished work was undone, and every worker's caches are empty."""


class FirstCome(Policy):
    """Whole windows in the order they became ready, to the worker that has waited longest."""

    def schedule(self) -> None:
        board = self.board
        self.start_waiting_jobs()
        while board.free and board.dag.whole:
            self.offer(board.open(self.next_row()))

    def next_row(self) -> int:
        return next(iter(self.board.dag.whole))

    def start_waiting_jobs(self) -> None:
        for job in list(self.board.ready.values()):
            if not self.board.free:
                return
            self.offer(job)

    def offer(self, job: Job) -> None:
        for worker in self.board.free.values():
            if self.board.may_run(job, worker):
                self.board.start(job, worker)
                return


class RowByRow(FirstCome):
    """The lowest row first. On one machine each row then finds the last one's factorisations."""

    def next_row(self) -> int:
        return min(self.board.dag.whole)


def policy_named(name: str) -> type[Policy]:
    if name not in POLICIES:
        raise InputError(f"there is no policy {name!r}: choose from {', '.join(POLICIES)}")
    module, _, attribute = POLICIES[name].partition(":")
    return getattr(import_module(module), attribute)
