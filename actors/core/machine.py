"""`Core.handle(event) -> commands`: every decision that a coordinator makes."""

from collections.abc import Callable
from typing import Any

from actors.core import events, retries, sweeps
from actors.core.board import Board
from actors.core.commands import (
    Advertise,
    Command,
    Commit,
    Dismiss,
    Ignore,
    Merge,
    Outcome,
    Parting,
)
from actors.core.policy import Policy
from actors.core.state import Attempt, Standing, Sweep, Worker
from actors.core.tasks import Cause, Kind, Task
from actors.core.trust import Trust

WITHOUT_RANKS = frozenset((Kind.MASK, Kind.SOLVE, Kind.CONTRACT))


class Core:
    """Make it from a Started event, and pass that event to `handle` first."""

    def __init__(self, started: events.Started, policy: type[Policy] | None = None) -> None:
        self.board = Board(started, policy)
        self.trust = Trust(self.board)
        self.servers: dict[str, events.ServerJoined] = {}
        self.drain_until: float | None = None
        self._handlers: dict[type, Callable[[Any], None]] = {
            events.Started: lambda event: None,
            events.Tick: self._tick,
            events.Drain: self._drain,
            events.Joined: self._joined,
            events.ServerJoined: self._server_joined,
            events.Left: self._left,
            events.Retiring: self._retiring,
            events.Done: self._answered,
            events.Failed: self._answered,
            events.ResidualTested: self._residual_tested,
            events.Inspected: self.trust.inspected,
        }

    def handle(self, event: events.Event) -> list[Command]:
        board = self.board
        if board.stopped:
            return []
        board.now = event.now
        if type(event) is events.Heartbeat:
            if worker := board.workers.get(event.worker):
                worker.heard = event.now
            return []
        self._handlers[type(event)](event)
        if not self.trust.uninspected:
            if not board.dag.remaining and not self.trust.checks:
                board.stop(Outcome.DONE)
            elif self.drain_until is not None:
                if not board.attempts or board.now >= self.drain_until:
                    board.stop(Outcome.DRAINED)
            elif (board.free or board.takes_one_ahead) and not board.stopped:
                board.policy.schedule()
        if board.stopped:
            board.commands.append(board.stopped)
        commands, board.commands = board.commands, []
        return commands

    # Coming and going.

    def _tick(self, event: events.Tick) -> None:
        board = self.board
        for worker in list(board.workers.values()):
            if event.now - worker.heard > board.settings.lease_seconds:
                silence = f"no heartbeat for {event.now - worker.heard:.0f} s"
                self._dismiss(worker, Parting.EXPIRED, silence)
            elif worker.standing is Standing.QUARANTINED and not worker.attempts:
                self.trust.admit(worker)

    def _drain(self, event: events.Drain) -> None:
        """Asking twice ends the wait."""
        patience = self.board.settings.drain_seconds if self.drain_until is None else 0
        self.drain_until = event.now + patience

    def _joined(self, event: events.Joined) -> None:
        board = self.board
        if event.worker in board.workers:
            self._remove(board.workers[event.worker])
        worker = board.workers[event.worker] = Worker(
            event.worker,
            event.device,
            event.build,
            event.slots,
            event.memory,
            event.threads,
            heard=event.now,
        )
        if not worker.relays:
            board.older_workers += 1
            for sweep in [sweep for sweep in board.sweeps.values() if sweep.relayed and sweep.jobs]:
                board.abandon(sweep)
        board.policy.joined(worker)
        if self.servers:
            self._advertise([worker.name])
        self.trust.admit(worker)

    def _server_joined(self, event: events.ServerJoined) -> None:
        self.servers[event.server] = event
        self._advertise(list(self.board.workers))

    def _advertise(self, workers: list[str]) -> None:
        addresses = tuple(server.address for server in self.servers.values())
        self.board.commands.extend(Advertise(name, addresses) for name in workers)

    def _left(self, event: events.Left) -> None:
        if self.servers.pop(event.name, None):
            self._advertise(list(self.board.workers))
        elif worker := self.board.workers.get(event.name):
            self._remove(worker)

    def _retiring(self, event: events.Retiring) -> None:
        if worker := self.board.workers.get(event.worker):
            self.board.set_standing(worker, Standing.RETIRING)
            self._retire_if_idle(worker)

    def _retire_if_idle(self, worker: Worker) -> None:
        if not worker.attempts:
            self._dismiss(worker, Parting.RETIRED, "its work is in")

    def _dismiss(self, worker: Worker, parting: Parting, reason: str) -> None:
        if self.board.workers.get(worker.name) is worker:
            self.board.commands.append(Dismiss(worker.name, parting, reason))
            self._remove(worker)

    def _remove(self, worker: Worker) -> None:
        board = self.board
        board.set_standing(worker, Standing.RETIRING)
        del board.workers[worker.name]
        board.older_workers -= not worker.relays
        for attempt in list(worker.attempts.values()):
            live = attempt.live
            board.settle(attempt)
            if live:
                retries.lost(self.trust, attempt.job, worker)
        board.policy.left(worker)

    # Answers.

    def _answered(self, event: events.Done | events.Failed) -> None:
        board = self.board
        attempt = board.attempts.get(event.attempt)
        if attempt is None or attempt.worker.name != event.worker:
            board.commands.append(Ignore(event.attempt))
            return
        worker, live = attempt.worker, attempt.live
        worker.heard = event.now
        board.policy.answered(attempt, event)
        board.settle(attempt)
        if not live:
            board.commands.append(Ignore(event.attempt))
        elif attempt.job.task.kind is Kind.CALIBRATE:
            self._calibrated(worker, event)
        elif type(event) is events.Done:
            self._done(attempt, event)
        elif type(event) is events.Failed:
            self._failed(attempt, event)
        if worker.standing is Standing.RETIRING:
            self._retire_if_idle(worker)

    def _calibrated(self, worker: Worker, event: events.Done | events.Failed) -> None:
        known = self.board.settings.known_digest
        if isinstance(event, events.Failed):
            self._dismiss(worker, Parting.REFUSED, f"it failed on the known range: {event.detail}")
        elif event.digest != known:
            reason = f"its digest of the known range is {event.digest}, not {known}"
            self._dismiss(worker, Parting.REFUSED, reason)
        else:
            self.trust.approve(worker)

    def _failed(self, attempt: Attempt, event: events.Failed) -> None:
        job = attempt.job
        if job.task.kind is Kind.CHECK and event.cause is Cause.WRONG:
            self.trust.refuted(job.task, event.worker, event.detail)
        else:
            retries.failed(self.trust, job, attempt.worker, event)

    def _done(self, attempt: Attempt, event: events.Done) -> None:
        board, worker, job = self.board, attempt.worker, attempt.job
        task, sweep = job.task, job.sweep
        worker.tasks_done += 1
        worker.errors_in_a_row = 0
        worker.busy_seconds += event.seconds
        worker.shipped += event.shipped
        board.withdraw(job)  # from here on, any other answer to this task is ignored
        if sweep is None:
            self.trust.passed(task)
            return
        sweep.seconds += event.seconds
        if worker.name in sweep.authors:
            sweep.authors.remove(worker.name)
        sweep.authors.append(worker.name)
        if task.kind is Kind.IMAGE:
            sweeps.note_ranks(sweep, task, event.ranks)
        elif task.kind not in WITHOUT_RANKS:
            assert len(event.ranks) == task.stop - task.start, "a rank for each degree"
            sweep.ranks = event.ranks
            if task.kind is not Kind.LEAD or event.levels is None:
                self._commit(sweep, task, worker)
                return
            sweep.levels = list(event.levels)
        board.commands.append(Merge(task))
        sweeps.advance(board, sweep, task)

    def _commit(self, sweep: Sweep, task: Task, worker: Worker) -> None:
        board = self.board
        del board.sweeps[sweep.s, sweep.start], board.setbacks[sweep.s, sweep.start]
        board.dag.finish(sweep.s, sweep.start, sweep.ranks)
        board.commands.append(Commit(task, worker.name, worker.device, sweep.seconds))
        board.policy.committed(sweep)
        self.trust.committed(sweep, worker)

    def _residual_tested(self, event: events.ResidualTested) -> None:
        sweep = self.board.sweeps[event.s, event.start]
        if event.zero:
            sweeps.begin_stage(self.board, sweep, Kind.FINISH)
        else:
            retries.bad_residual(self.trust, sweep, None, "the merged residual is not zero")
