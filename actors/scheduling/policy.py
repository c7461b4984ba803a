"""Longest remaining chain first, each task on the worker where it costs the run least.

A job is placed when it becomes ready. If it then waits for a busy worker, it is looked at again
only when that worker answers, or when another would otherwise idle.
"""

from itertools import count
from operator import attrgetter

from actors.core.board import Board
from actors.core.events import Done, Failed
from actors.core.policy import Policy
from actors.core.state import Attempt, Job, Sweep, Worker
from actors.core.tasks import Kind
from actors.planning.holdings import Need
from actors.planning.prices import CONTRACTING
from actors.scheduling.offers import Offer
from actors.scheduling.placement import NEARLY_FASTEST, Placer
from actors.scheduling.seats import Booking, Seat
from actors.scheduling.sharing import Sharing
from actors.scheduling.shortcuts import Shortcuts
from actors.scheduling.survey import Survey
from actors.scheduling.windows import Opener

# A worker that answers is offered so many of the jobs that wait for it, and that wait for others.
OWN_JOBS, OTHER_JOBS = 4, 24
STRAGGLER_FACTOR, STRAGGLER_SECONDS = 3, 5.0  # past its due time, in estimates and in seconds
PATROL_SECONDS = 2.0
SOLVING = frozenset((Kind.SOLVE, Kind.SWEEP))

_ORDER = attrgetter("order")


class LongestChain(Policy):
    VERSION = 5

    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self.survey = Survey(board)
        self.roster = self.survey.roster
        self._opener, self._sharing = Opener(self.survey), Sharing(self.survey)
        self._placer, self._shortcuts = Placer(self.survey), Shortcuts(self.survey)
        self._fresh: dict[Job, None] = {}  # not yet priced, or held back
        self._waiting: dict[Offer, Booking | None] = {}
        self._woken: dict[Seat, None] = {}  # that have joined or answered since the last round
        self._next_patrol = 0.0
        self._numbers = count()

    def joined(self, worker: Worker) -> None:
        self._woken[self.survey.join(worker)] = None

    def left(self, worker: Worker) -> None:
        seat = self.roster.remove(worker.name)
        self._woken.pop(seat, None)
        for offer in seat.queue:
            del self._waiting[offer]
            self.ready(offer.job)

    def ready(self, job: Job) -> None:
        self._fresh[job] = None

    def answered(self, attempt: Attempt, answer: Done | Failed) -> None:
        seat, task = self.roster.seats[attempt.worker.name], attempt.job.task
        booking = seat.bookings.pop(attempt.id, None)
        self._woken[seat] = None
        if not seat.bookings:
            seat.pool.idle[seat], seat.due = None, self.board.now
        if booking and type(answer) is Done:
            if booking.sort:
                seat.learn(booking, answer.seconds)
            if task.kind is Kind.IMAGE:
                self._opener.note_image(task)

    def committed(self, sweep: Sweep) -> None:
        self.survey.note_commit(sweep)
        self._opener.note_commit(sweep.s)
        row, survey, roster = self.board.dag.rows[sweep.s], self.survey, self.roster
        if row.frontier == row.stop:
            for name in roster.cached:
                roster.release((sweep.s - 1, name))
        # While room abounds this can wait for a later commit.
        elif roster.held[sweep.s - 1] and (survey.is_crowded() or not survey.has_plenty()):
            roster.note_swept((sweep.s - 1, sweep.span.subalgebra), row.frontier - row.first)

    def discarded(self) -> None:
        self.survey.forget()
        self._opener.reconsider()

    def forecast(self) -> float | None:
        return self.survey.forecast()

    def parts(self, sweep: Sweep, kind: Kind, level: int) -> int:
        return self._sharing.best_parts(sweep)[1] if kind is Kind.CONTRACT else 1

    def shares(self, sweep: Sweep, kind: Kind, level: int) -> list[tuple[int, ...]]:
        return self._sharing.shares(sweep, kind, level)

    def schedule(self) -> None:
        board, opener, woken = self.board, self._opener, self._woken
        quiet = not (woken and board.attempts)  # a tick, or nothing else is about to happen
        if board.dag.changed:
            if board.attempts_made >= self.survey.next_look and self.survey.look():
                opener.reconsider()
            opener.open_whole_windows()
        if quiet:
            self._place(self._priced() + list(self._waiting))
        elif self._waiting and (hungry := [s for s in woken if s.queue or self._may_take_over(s)]):
            self._feed(hungry)
        elif self._fresh and (offers := self._priced()):
            self._place(offers)
        woken.clear()
        while opener.heads and (self._has_idle_speed() or not board.attempts):
            opener.open_a_head()
            self._place(self._priced())
        if board.now >= self._next_patrol:
            self._patrol()

    def _priced(self) -> list[Offer]:
        """The new jobs, less those that are held back and those that a shortcut starts."""
        offers, plenty, ready = [], self.survey.has_plenty(), self.board.ready
        fresh, self._fresh = self._fresh, {}
        for job in fresh:
            is_plain = plenty and not job.setbacks.avoid and ready.get(job.task) is job
            if job.task.kind in SOLVING and self._opener.would_overtake(job.task):
                self._fresh[job] = None
            elif is_plain and (shortcut := self._shortcuts.find(job.task)):
                self._start(job, *shortcut)
            else:
                offers.append(self._offer(job))
        return offers

    def _offer(self, job: Job) -> Offer:
        survey, task = self.survey, job.task
        urgency = survey.outlook.urgency(task.s, task.start - task.s - self.board.plan.bottom)
        # Only a row that ends gives memory back, so once that is short the lowest goes first.
        row = task.s if survey.is_crowded() else len(self.board.dag.rows)
        return Offer(job, survey.prices, self.roster.masks, (row, -urgency, next(self._numbers)))

    def _place(self, offers: list[Offer]) -> None:
        offers.sort(key=_ORDER)
        for offer in offers:
            self._settle(offer, None)

    def _may_take_over(self, seat: Seat) -> bool:
        """If others like it are idle, the jobs that wait have been offered to them."""
        return not seat.bookings and len(seat.pool.idle) <= len(self._woken)

    def _feed(self, seats: list[Seat]) -> None:
        """Place the new jobs, and in their turn offer these workers the jobs that wait."""
        offers = dict.fromkeys(self._priced())
        if self.survey.has_plenty() and len(seats) == 1 and not offers and self._serve(seats[0]):
            return
        for seat in seats:
            offers.update(dict.fromkeys(sorted(seat.queue, key=_ORDER)[:OWN_JOBS]))
        if takers := list(filter(self._may_take_over, seats)):
            offers.update(dict.fromkeys(sorted(self._waiting, key=_ORDER)[:OTHER_JOBS]))
        for offer in sorted(offers, key=_ORDER):
            home = offer.seat
            if home is None or offer.job.setbacks.avoid:
                self._settle(offer, None)
            elif home in seats and home.bookings:
                is_late = home.due > offer.patience and not self.survey.has_plenty()
                if is_late or home.name in self.board.free or self._placer.may_send_ahead(home):
                    self._settle(offer, None)
            elif home in seats:
                self._settle(offer, [home] if home.name in self.board.free else None)
            elif idle := [seat for seat in takers if not seat.bookings]:
                self._settle(offer, [home, *idle])

    def _serve(self, seat: Seat) -> bool:
        """Start the first job in an idle worker's queue, as it was quoted."""
        if seat.bookings or not seat.queue or seat.name not in self.board.free:
            return False
        offer = min(seat.queue, key=_ORDER)
        if offer.job.setbacks.avoid or self.board.ready.get(offer.job.task) is not offer.job:
            return False
        del seat.queue[offer]
        booking = self._waiting.pop(offer)
        assert booking
        self._start(offer.job, booking, offer.needs)
        return True

    def _settle(self, offer: Offer, among: list[Seat] | None) -> None:
        """Start the job, or have it wait for its best worker."""
        if offer.seat:
            del offer.seat.queue[offer]
        self._waiting.pop(offer, None)
        if self.board.ready.get(offer.job.task) is not offer.job:
            return
        booking = self._placer.choose(offer, among)
        if booking is None:
            self._waiting[offer] = offer.seat = None
        elif booking.started is None:
            self._waiting[offer], offer.seat = booking, booking.seat
            seat, now = booking.seat, self.board.now
            seat.queue[offer] = booking.seconds
            offer.patience = now + seat.backlog(now) + sum(seat.queue.values())
        else:
            self._start(offer.job, booking, offer.needs)

    def _has_idle_speed(self) -> bool:
        slowest = NEARLY_FASTEST * self.survey.fastest
        for pool in self.roster.pools.values():
            if (seat := self.roster.idle_in(pool)) and min(pool.pace, seat.pace) <= slowest:
                return True
        return False

    def _start(self, job: Job, booking: Booking, needs: list[Need]) -> None:
        seat, now = booking.seat, self.board.now
        booking.started = now
        tables = self.survey.prices.action_tables(job.task) if job.sweep else 0.0
        if tables > seat.action_seconds:
            seat.add_action_tables(booking, tables)
        attempt = self.board.start(job, seat.worker).id
        seat.due = now + booking.seconds + (seat.backlog(now) if seat.bookings else 0)
        seat.bookings[attempt] = booking
        seat.pool.idle.pop(seat, None)
        if needs:
            self.roster.keep(seat, needs, job.task.kind in CONTRACTING)
        if job.sweep:
            booking.alarm = seat.due + STRAGGLER_FACTOR * booking.seconds + STRAGGLER_SECONDS

    def _patrol(self) -> None:
        """Run stragglers again."""
        board, seats = self.board, self.roster.seats
        self._next_patrol = board.now + PATROL_SECONDS
        for attempt in list(board.attempts.values()):
            late = seats[attempt.worker.name].bookings.get(attempt.id)
            if late and late.alarm < board.now and attempt.live and len(attempt.job.attempts) == 1:
                offer, taken = self._offer(attempt.job), board.now - attempt.started
                booking = self._placer.choose(offer)
                if booking and booking.started is not None and booking.seconds < taken:
                    self._start(offer.job, booking, offer.needs)
                else:
                    late.alarm = board.now + taken / 4
