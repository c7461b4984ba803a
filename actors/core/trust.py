"""Wrong answers: calibration, second checks, quarantine, and discarding what was built on them."""

from collections import Counter
from enum import IntEnum
from zlib import crc32

from msgspec import Struct

from actors.core.board import Board
from actors.core.commands import Discard, Flag, Outcome, Quarantine
from actors.core.events import Inspected
from actors.core.plan import UNKNOWN, Span
from actors.core.state import Job, Setbacks, Standing, Sweep, Worker
from actors.core.tasks import Kind, Task

LONGEST_QUARANTINE = 4**6  # in units of the first


class Scrutiny(IntEnum):
    NONE = 0
    SPOT = 1  # d∘d at random coordinates, by the independent kernel
    REDO = 2  # that, and the window computed again and compared


class Finished(Struct):
    """A finished window, and how well it has been checked."""

    s: int
    start: int
    stop: int
    subalgebra: str
    authors: list[str]  # the last wrote the differentials; none if an earlier life saved them
    wanted: Scrutiny = Scrutiny.NONE
    passed: Scrutiny = Scrutiny.NONE


class Reputation(Struct):
    """Of a worker that has been suspected. All that it finishes is checked from then on."""

    scrutiny: Scrutiny = Scrutiny.NONE
    offences: int = 0
    until: float | None = None  # the end of its quarantine; None once it has recalibrated


class Trust:
    def __init__(self, board: Board) -> None:
        self.board = board
        self.proven: set[tuple[str, str]] = set()
        self.suspects: dict[str, Reputation] = {}
        self.windows: dict[tuple[int, int], Finished] = {}
        self.checks: dict[tuple[int, int], Job] = {}  # waiting or running
        self.checks_passed = 0
        self.held: list[Sweep] = []  # until their inputs have been checked
        self.uninspected = 0
        self.discards: Counter[tuple[int, int]] = Counter()
        self.disputed: dict[tuple[int, int], tuple[int, str]] = {}  # an old rank and its author
        for s, spans in enumerate(board.plan.spans):
            for span in spans:
                self._note_saved(s, span)

    def _note_saved(self, s: int, span: Span) -> None:
        """Imported work is left out: it was verified on import, and cannot be redone."""
        imported, run = self.board.plan.imported, None
        first = max(span.start, imported[s] + 1) if s < len(imported) else span.start
        for t in range(first, span.stop):
            if self.board.dag.rank(s, t) == UNKNOWN:
                run = None
            elif run is None:
                run = self.windows[s, t] = Finished(s, t, t + 1, span.subalgebra, [])
            else:
                run.stop += 1

    # Workers.

    def admit(self, worker: Worker) -> None:
        """Put a worker to work, or first to the test, or back into quarantine."""
        board = self.board
        reputation = self.suspects.get(worker.name)
        until = reputation.until if reputation else None
        if until is not None and board.now < until:
            board.set_standing(worker, Standing.QUARANTINED)
        elif board.settings.known_digest is None or (until is None and worker.kind in self.proven):
            self.approve(worker)
        else:
            board.set_standing(worker, Standing.CALIBRATING)
            board.assign(Job(Task(Kind.CALIBRATE), Setbacks(), None, board.now), worker)

    def approve(self, worker: Worker) -> None:
        self.proven.add(worker.kind)
        if worker.name in self.suspects:
            self.suspects[worker.name].until = None
        if worker.standing is not Standing.RETIRING:
            self.board.set_standing(worker, Standing.ACTIVE)

    def suspect(self, name: str, scrutiny: Scrutiny = Scrutiny.SPOT) -> Reputation:
        reputation = self.suspects.setdefault(name, Reputation())
        if reputation.scrutiny < scrutiny:
            reputation.scrutiny = scrutiny
            for window in self.windows.values():
                if name in window.authors:
                    self.check(window, scrutiny)
        return reputation

    def quarantine(self, name: str, reason: str, scrutiny: Scrutiny = Scrutiny.SPOT) -> None:
        board = self.board
        reputation = self.suspect(name, scrutiny)
        if reputation.until is not None and board.now < reputation.until:
            return
        factor = min(4**reputation.offences, LONGEST_QUARANTINE)
        reputation.offences += 1
        reputation.until = board.now + factor * board.settings.quarantine_seconds
        board.commands.append(Quarantine(name, reputation.until, reason))
        worker = board.workers.get(name)
        if worker is None:
            return
        if worker.standing is not Standing.RETIRING:
            board.set_standing(worker, Standing.QUARANTINED)
        for attempt in worker.attempts.values():
            if attempt.live:
                board.cancel(attempt)
                board.requeue(attempt.job)

    def pardon(self, name: str) -> None:
        """Its residual came of bad input. The next tick lets it recalibrate."""
        reputation = self.suspects[name]
        reputation.offences = max(reputation.offences - 1, 0)
        if reputation.until is not None:
            reputation.until = self.board.now

    # Windows.

    def committed(self, sweep: Sweep, worker: Worker) -> None:
        settings = self.board.settings
        window = Finished(sweep.s, sweep.start, sweep.stop, sweep.span.subalgebra, sweep.authors)
        self.windows[sweep.s, sweep.start] = window
        self.uninspected += settings.inspect
        for name in sweep.authors if self.suspects else ():
            if name in self.suspects:
                self.check(window, self.suspects[name].scrutiny)
        if any(sweep.ranks):
            worker.windows_done += 1
            share = 1.0 if worker.windows_done <= settings.check_first else settings.check_fraction
            if share and crc32(b"%d %d" % (sweep.s, sweep.start)) / 2**32 < share:
                self.check(window, Scrutiny.SPOT)
        if self.disputed:
            self._settle_disputes(sweep)

    def _settle_disputes(self, sweep: Sweep) -> None:
        for t, rank in enumerate(sweep.ranks, sweep.start):
            old_rank, author = self.disputed.pop((sweep.s, t), (rank, ""))
            if old_rank != rank:
                reason = f"it gave rank {old_rank} at s={sweep.s}, t={t}, not {rank}"
                self.quarantine(author, reason, Scrutiny.REDO)

    def check(self, window: Finished, scrutiny: Scrutiny) -> None:
        s, dag = window.s, self.board.dag
        window.wanted = max(window.wanted, scrutiny)
        if window.wanted <= window.passed or (s, window.start) in self.checks:
            return
        if not window.authors and any(
            dag.rows[s - i].frontier < window.stop - i for i in range(min(s, 2) + 1)
        ):
            return  # damage to the save has left a hole beneath it
        redo = window.wanted is Scrutiny.REDO
        if redo or any(dag.rank(s, t) for t in range(window.start, window.stop)):
            task = Task(Kind.CHECK, s, window.start, window.stop, window.subalgebra if redo else "")
            setbacks = Setbacks(avoid=set(window.authors))
            self.checks[s, window.start] = self.board.post(task, setbacks, None)

    def check_inputs(self, sweep: Sweep) -> None:
        """Hold a window that keeps failing until the rows it reads have been checked."""
        for window in self.windows.values():
            if sweep.s - 2 <= window.s <= sweep.s and window.start < sweep.stop:
                self.check(window, Scrutiny.REDO)
        self.board.halt(sweep)
        self.held.append(sweep)
        self._release_held()

    def _release_held(self) -> None:
        while self.held and not self.checks:
            self.board.abandon(self.held.pop())

    def passed(self, task: Task) -> None:
        del self.checks[task.s, task.start]
        window = self.windows[task.s, task.start]
        window.passed = Scrutiny.REDO if task.subalgebra else Scrutiny.SPOT
        self.check(window, window.wanted)
        self.checks_passed += 1
        self._release_held()

    def refuted(self, task: Task, checker: str, detail: str) -> None:
        authors = self.windows[task.s, task.start].authors
        reason = f"{task.id} failed on {checker}: {detail}"
        self.discard(task.s, task.start, 1, reason)
        for name in authors:
            self.suspect(name)
        if authors:
            self.quarantine(authors[-1], reason, Scrutiny.REDO)

    def inspected(self, report: Inspected) -> None:
        board = self.board
        self.uninspected -= 1
        for t in report.outliers:
            where = f"n={t - report.s}, s={report.s}"
            rank = board.dag.rank(report.s, t)
            board.commands.append(Flag(f"rank {rank} at {where} is far above its neighbours'"))
        if report.outliers:
            self.check(self.windows[report.s, report.start], Scrutiny.REDO)
        if report.unbalanced is not None:
            t = report.unbalanced
            # Nothing says which row is wrong. Whoever is contradicted by the new ranks was.
            for window in self.windows.values():
                if window.start <= t < window.stop and window.authors:
                    self.disputed[window.s, t] = board.dag.rank(window.s, t), window.authors[-1]
                    redo = board.setbacks.setdefault((window.s, t), Setbacks())
                    redo.avoid.update(window.authors)
            self.discard(0, t, 0, f"the Euler characteristic of degree t={t} is wrong")

    def discard(self, s: int, t: int, slope: int, reason: str) -> None:
        board = self.board

        def cut(row: int) -> float:
            return t + slope * (row - s) if row >= s else float("inf")

        for sweep in list(board.sweeps.values()):
            if sweep.stop > cut(sweep.s):
                if sweep in self.held:
                    self.held.remove(sweep)
                while sweep.setbacks.blamed:
                    self.pardon(sweep.setbacks.blamed.pop())
                sweep.setbacks.failures = 0
                board.abandon(sweep)
        board.dag.discard(s, t, slope)
        board.commands.append(Discard(s, t, slope, reason))
        for key, window in list(self.windows.items()):
            if window.stop <= cut(window.s):
                continue
            window.stop = int(cut(window.s))
            if job := self.checks.pop(key, None):
                board.withdraw(job)
            if window.stop <= window.start:
                del self.windows[key]
            else:
                self.check(window, window.wanted)
        self._release_held()
        board.policy.discarded()
        self.discards[s, t] += 1
        if self.discards[s, t] >= board.settings.max_failures:
            board.stop(Outcome.FAILED, f"{reason}, each of {self.discards[s, t]} times")
