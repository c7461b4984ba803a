"""Choosing a worker for one job.

A choice is scored in seconds: until the job would be done, and for the work that it would cause.
"""

from collections.abc import Iterable, Iterator
from heapq import nlargest
from operator import attrgetter

from actors.core.state import Job, Standing
from actors.planning.prices import BUILDING
from actors.scheduling.offers import MESSAGE_SECONDS, Offer
from actors.scheduling.seats import Booking, Seat
from actors.scheduling.survey import Survey

HOLDERS = 2  # of a row, so many of the latest are asked, besides an idle one and those it needs
# What a second of repeated work weighs, on a worker that has other work and on one that has none.
THRIFT, SPARE = 2.0, 1.0
NEARLY_FASTEST = 1.5  # such a worker is not left for a faster one
SLIGHT = 2  # messages: a loss for which no other worker is priced
LARGE, ROOMIEST = 1 / 32, 8  # for a matrix of this share of their memory, so many workers are asked
LONG_SECONDS = 0.3  # such a task keeps a device busy by itself, so it leaves a slot for brief ones
NEGLIGIBLE = 1 / 8  # of a worker's backlog: a task that may run beside anything
NEARLY_DONE = 0.1  # seconds: beside a longer task, a round trip is nothing
IMPOSSIBLE = 100  # times the task's seconds, on a worker that has no room for it

_ROOM = attrgetter("room")


class Placer:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._board, self._roster = survey, survey.board, survey.roster

    def choose(self, offer: Offer, among: Iterable[Seat] | None = None) -> Booking | None:
        """A job whose best worker is busy waits for it: so critical ones stay off slow cards."""
        if among is None:
            among, job = self._candidates(offer), offer.job
            if job.setbacks.avoid or job.attempts:
                among = self._allowed(job, among) or self._allowed(job, self._roster.seats.values())
        survey, free, now = self._survey, self._board.free, self._board.now
        best, least, busy = None, float("inf"), []
        ideal = offer.seconds * survey.fastest
        good_enough = NEARLY_FASTEST * ideal + SLIGHT * MESSAGE_SECONDS
        for seat in among:
            if seat.name not in free:
                busy.append(seat)
            elif offer.seconds * seat.pace < least:
                booking = offer.quote(seat)
                if (score := self._score(offer, booking, least)) < least:
                    best, least = booking, score
                    if score < good_enough and booking.started is not None:
                        return best
        for seat in busy:
            soonest = offer.seconds * seat.pace + (seat.next_slot(now) if seat.bookings else 0)
            if soonest < least and seat.worker.standing is Standing.ACTIVE:
                booking = offer.quote(seat)
                if (score := self._score(offer, booking, least)) < least:
                    best, least = booking, score
        return best

    def may_send_ahead(self, seat: Seat) -> bool:
        """It hides a round trip. But no other worker could then take the job, so none may idle."""
        board = self._board
        may_queue = seat.worker.takes_one_ahead and not board.free
        return may_queue and seat.backlog(board.now) < NEARLY_DONE

    def _allowed(self, job: Job, seats: Iterable[Seat]) -> list[Seat]:
        active = (seat for seat in seats if seat.worker.standing is Standing.ACTIVE)
        return [seat for seat in active if self._board.may_run(job, seat.worker)]

    def _candidates(self, offer: Offer) -> Iterator[Seat]:
        """Those that hold the rows, then of each kind of worker the one that is free soonest."""
        roster, largest, seen = self._roster, 0.0, []
        latest = HOLDERS if len(offer.needs) == 1 else 1
        for need in offer.needs:
            # The row's own matrices are best made beside the one before them.
            wanted, idler = need.stems >> 1 & ~need.stems if need.own else need.stems, False
            for i, (seat, kept) in enumerate(reversed(roster.holders.get(need.key, {}).items())):
                if i < latest or kept.stems & wanted or not (idler or seat.bookings):
                    wanted, idler = wanted & ~kept.stems, idler or not seat.bookings
                    if seat not in seen:
                        seen.append(seat)
                        yield seat
                if idler and not wanted and i + 1 >= latest:
                    break
            if need.stems and (wanted or need.own):
                largest = offer.cached.largest(need.key[0], need.stems)
        for pool in roster.pools.values():
            if largest > LARGE * pool.budget:
                yield from nlargest(ROOMIEST, pool.seats, key=_ROOM)
            elif idle := roster.idle_in(pool):
                if idle not in seen:
                    yield idle
            elif active := [s for s in pool.seats if s.worker.standing is Standing.ACTIVE]:
                yield min(active, key=lambda seat: seat.due + sum(seat.queue.values()))

    def _score(self, offer: Offer, booking: Booking, to_beat: float) -> float:
        """This also decides whether the job could start now."""
        seat, now = booking.seat, self._board.now
        weight = (THRIFT if seat.queue else SPARE) * self._survey.fastest
        score = booking.seconds + weight * (booking.predicted - offer.seconds)
        if offer.most_bytes > seat.pool.budget and offer.working_bytes > seat.pool.budget:
            score += IMPOSSIBLE * weight * booking.predicted
        if booking.nbytes and score < to_beat:
            score += weight * self._harm(offer, booking)
        if score >= to_beat:
            return score
        wait = 0.0
        for other, seconds in seat.queue.items():
            if other.order < offer.order:
                wait += seconds
        is_free = seat.name in self._board.free
        if not seat.bookings:
            booking.started = now if is_free and not wait else None
            return score + wait
        backlog = seat.backlog(now)
        if seat.worker.slots == 1 or not self._may_share(booking, backlog, wait):
            booking.started = now if not wait and self.may_send_ahead(seat) else None
            return score + wait + backlog
        booking.started = now if is_free else None
        sharing = min(backlog, 2 * booking.seconds)
        return score + sharing + (0 if is_free else seat.next_slot(now))

    def _may_share(self, booking: Booking, backlog: float, ahead: float) -> bool:
        """Whether the job may run beside those that the worker has."""
        seat, others = booking.seat, booking.seat.bookings.values()
        if (booking.nbytes + sum(b.nbytes for b in others)) * (1 + BUILDING) > seat.capacity:
            return not booking.nbytes
        if booking.seconds < NEGLIGIBLE * backlog:
            return True
        long = sum(other.seconds > LONG_SECONDS for other in others)
        leaves_a_slot = booking.seconds <= LONG_SECONDS or not long or long + 1 < seat.worker.slots
        return leaves_a_slot and not ahead

    def _harm(self, offer: Offer, booking: Booking) -> float:
        """The seconds that later tasks lose, if the job's factorisations are made here."""
        seat, need = booking.seat, offer.needs[-1]
        if booking.nbytes * (1 + BUILDING) <= seat.room:
            return 0.0
        largest = max(
            offer.cached.largest(need.key[0], need.stems), booking.nbytes / need.stems.bit_count()
        )
        # Earlier tasks are to blame for what is on the host already.
        pushed_out = max(booking.nbytes + BUILDING * largest - max(seat.room, 0), 0)
        rebuilding = (booking.predicted - offer.own_seconds) * pushed_out / booking.nbytes
        cannot_build = largest * (1 + BUILDING) > seat.pool.budget
        return rebuilding + IMPOSSIBLE * cannot_build * booking.predicted
