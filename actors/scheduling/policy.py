"""Longest remaining chain first, each task on the worker where it costs the run least."""

import heapq

from actors.core.board import Board
from actors.core.dag import Opening
from actors.core.events import Done, Failed
from actors.core.policy import Policy
from actors.core.state import Attempt, Job, Sweep, Worker
from actors.core.tasks import Kind, Task
from actors.scheduling.outlook import Outlook
from actors.scheduling.placement import Round
from actors.scheduling.seats import Seat
from actors.scheduling.splitting import MOST_PARTS, best_parts, pays_to_split
from actors.scheduling.survey import Survey

LOOKAHEAD = 24  # so many windows may wait for a busy worker before the rest are left unseen
WORTH_ITS_OVERHEAD = 1  # the head of a window runs early if it costs this many overheads
CRITICAL = 0.8  # a chain that fills this much of the time left is shortened by splitting
STRAGGLER_FACTOR, STRAGGLER_SECONDS = 3, 5.0  # past its due time, in estimates and in seconds


class LongestChain(Policy):
    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self.survey = Survey(board)
        self.roster = self.survey.roster
        self._leaders: dict[Sweep, Seat] = {}  # kept free, since the solves come back to them
        self._next_patrol = 0.0

    def joined(self, worker: Worker) -> None:
        self.survey.join(worker)

    def left(self, worker: Worker) -> None:
        self.roster.remove(worker.name)

    def answered(self, attempt: Attempt, answer: Done | Failed) -> None:
        seconds = answer.seconds if isinstance(answer, Done) else 0.0
        self.roster.settle(attempt.worker.name, attempt.id, seconds)

    def committed(self, sweep: Sweep) -> None:
        self.survey.note_commit(sweep)

    def discarded(self) -> None:
        self.survey.forget()

    def forecast(self) -> float | None:
        return self.survey.forecast()

    def parts(self, sweep: Sweep, kind: Kind, level: int) -> int:
        leader = self._leaders.get(sweep)
        if kind is not Kind.CONTRACT or leader is None:
            return 1
        window = Task(Kind.FUSED, sweep.s, sweep.start, sweep.stop, sweep.span.subalgebra)
        return best_parts(window, self._idle_with(leader))[1]

    def schedule(self) -> None:
        board = self.board
        if board.ready or board.dag.openings:
            self._start_work()
        if board.free and board.now >= self._next_patrol:
            self._rerun_stragglers()

    def _start_work(self) -> None:
        board, outlook = self.board, self.survey.outlook()
        self._leaders = {
            sweep: seat
            for sweep, seat in self._leaders.items()
            if board.sweeps.get((sweep.s, sweep.start)) is sweep
        }
        urgent = [(-self._chain(outlook, o.s, o.start), s) for s, o in board.dag.openings.items()]
        heapq.heapify(urgent)
        round_ = Round(self.survey, -urgent[0][0] if urgent else 0, self._leaders.values())

        # Stages, retries and checks come first: other work is held up by them, or rests on them.
        jobs = sorted(
            board.ready.values(), key=lambda j: -self._chain(outlook, j.task.s, j.task.start)
        )
        for job in jobs:
            if not board.free:
                return
            if job.sweep is None:
                self._start_anywhere(job)
            elif seat := round_.place(job.task, job):
                self._start(job, seat)

        heads, waiting = [], 0
        while urgent and board.free and waiting < LOOKAHEAD:
            opening = board.dag.openings[heapq.heappop(urgent)[1]]
            stop = self._stop_of(outlook, opening)
            if stop > opening.available:
                heads.append(opening)
            elif not self._try(round_, opening, stop):
                waiting += 1
            elif following := board.dag.openings.get(opening.s):
                chain = self._chain(outlook, following.s, following.start)
                heapq.heappush(urgent, (-chain, following.s))
        for opening in heads[:LOOKAHEAD]:
            if board.free and (self._head_is_worth_running(outlook, opening) or not board.attempts):
                self._try(round_, opening, opening.available)

    def _chain(self, outlook: Outlook, s: int, t: int) -> float:
        return outlook.chains[s][t - s - self.board.plan.bottom]

    def _stop_of(self, outlook: Outlook, opening: Opening) -> int:
        origin = self.board.plan.bottom + opening.s
        return origin + outlook.cut(opening.s, opening.start - origin, opening.stop - origin)

    def _head_is_worth_running(self, outlook: Outlook, opening: Opening) -> bool:
        s, origin = opening.s, self.board.plan.bottom + opening.s
        start, stop = opening.start - origin, opening.available - origin
        overhead = outlook.overheads[s][stop - 1]
        return sum(outlook.seconds[s][start:stop]) > WORTH_ITS_OVERHEAD * overhead

    def _try(self, round_: Round, opening: Opening, stop: int) -> bool:
        """Open the window and start it, unless it should wait for a better worker."""
        board, survey = self.board, self.survey
        window = Task(Kind.FUSED, opening.s, opening.start, stop, opening.span.subalgebra)
        seat = round_.place(window)
        if seat is None:
            return False
        chain = survey.fastest * self._chain(survey.outlook(), window.s, window.start)
        split = (
            len(board.free) > 1
            and chain > CRITICAL * (round_.deadline - board.now)
            and pays_to_split(window, seat, self._idle_with(seat))
        )
        self._start(board.open(window.s, stop, split), seat)
        return True

    def _idle_with(self, leader: Seat) -> list[Seat]:
        return [leader, *self.roster.some_idle(MOST_PARTS, {leader, *self._leaders.values()})]

    def _start(self, job: Job, seat: Seat) -> None:
        self.roster.start(job, seat)
        if job.sweep and job.task.kind is Kind.LEAD:
            self._leaders[job.sweep] = seat

    def _start_anywhere(self, job: Job) -> None:
        """A check is short, so it waits for no worker, but prefers one that has its rows."""
        if seats := self.roster.free_for(job):
            s = job.task.s
            self._start(job, max(seats, key=lambda seat: seat.held.received.get(s - 1, 0)))

    def _is_idle_for(self, job: Job, seat: Seat) -> bool:
        board, worker = self.board, seat.worker
        return not seat.bookings and worker.name in board.free and board.may_run(job, worker)

    def _rerun_stragglers(self) -> None:
        board = self.board
        self._next_patrol = board.now + STRAGGLER_SECONDS / 5
        for attempt in list(board.attempts.values()):
            job = attempt.job
            booking = self.roster.seats[attempt.worker.name].bookings.get(attempt.id)
            if booking is None or not attempt.live or len(job.attempts) > 1 or job.sweep is None:
                continue
            late = board.now - booking.due
            if late > STRAGGLER_FACTOR * booking.quote.seconds + STRAGGLER_SECONDS:
                seats = [*self.roster.holders[job.task.s], *self.roster.some_idle(1, ())]
                idle = [s for s in seats if self._is_idle_for(job, s)]
                seat = min(idle, key=lambda seat: seat.quote(job.task).seconds, default=None)
                if seat and seat.quote(job.task).seconds < late:
                    self._start(job, seat)
