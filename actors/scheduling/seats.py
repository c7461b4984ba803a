"""What the policy believes about one worker: its speed, its caches and its backlog."""

from typing import TYPE_CHECKING

from msgspec import Struct

from actors.core.state import Worker
from actors.core.tasks import Kind
from actors.planning.holdings import Key
from actors.planning.prices import TABLE_SHARE

if TYPE_CHECKING:
    from actors.scheduling.offers import Offer

MEMORY = 0.9  # the weight that all earlier tasks keep, when one more has been timed
TRUST_SECONDS = 0.02  # a prior counts for as much as tasks of this length
SLIGHT_SETUP = 0.25  # of a task: with more, its time says little of the device
WORST_SURPRISE = 4  # one task may have been compiling, or have straggled

Sort = tuple[Kind, bool]  # and whether elimination takes most of its time


class Pace(Struct, gc=False):
    """Seconds taken for each second that the cost model predicts. Long tasks count for more."""

    taken: float = 0.0
    predicted: float = 0.0

    def observe(self, taken: float, predicted: float, prior: float) -> float:
        """Returns the new pace, which is near `prior` until enough has been timed."""
        self.taken = MEMORY * self.taken + taken
        self.predicted = MEMORY * self.predicted + predicted
        return (self.taken + prior * TRUST_SECONDS) / (self.predicted + TRUST_SECONDS)

    def or_else(self, prior: float, weight: float) -> float:
        return (self.taken + prior * weight) / (self.predicted + weight)


class Pool:
    """The workers with one device and one budget."""

    def __init__(self, budget: float, spill: float, prior: float) -> None:
        self.budget = budget
        self.spill = spill  # what a card's host is taken to keep of the inverses that it evicts
        self.seats: dict[Seat, None] = {}
        self.idle: dict[Seat, None] = {}  # longest idle first
        self.start_afresh(prior)

    def start_afresh(self, prior: float) -> None:
        self.prior, self.pace, self.timed = prior, prior, Pace()
        for seat in self.seats:
            seat.start_afresh()


class Kept(Struct, gc=False):
    """Of one row under one subalgebra: the factorisations, and the products below a stem."""

    stems: int = 0
    tabulated: int = 0
    unmasked: int = 0  # the stems that were made without a mask
    kernels: int = 0  # and those that no sweep has reached
    nbytes: float = 0.0


class Booking(Struct):
    """A job on a worker, as it is expected to go."""

    sort: Sort | None  # None if its time says nothing of the worker's speed
    seat: "Seat"
    predicted: float  # by the cost model
    seconds: float  # on this worker, transfers included
    nbytes: float  # of the factorisations that it makes
    started: float | None  # None if it must wait for the worker
    alarm: float = float("inf")  # when it becomes a straggler


class Seat:
    def __init__(self, worker: Worker, pool: Pool) -> None:
        self.worker, self.name, self.pool = worker, worker.name, pool
        # For factorisations, beside the tabulated products of two rows.
        self.room = self.capacity = pool.budget * (1 - 2 * TABLE_SHARE / worker.slots)
        self.kept: dict[Key, Kept] = {}
        self.bookings: dict[int, Booking] = {}  # by attempt
        self.queue: dict[Offer, float] = {}  # what waits for it, and the seconds of each
        self.due = 0.0  # when its bookings should all be done
        self.action_seconds = 0.0  # that it has spent on its action tables
        self.start_afresh()

    def add_action_tables(self, booking: Booking, seconds: float) -> None:
        """No placement is charged for them, since every worker that is used will need them."""
        more, self.action_seconds = seconds - self.action_seconds, seconds
        if more > SLIGHT_SETUP * booking.seconds:
            booking.sort = None
        booking.seconds += more

    def start_afresh(self) -> None:
        self.by_sort: dict[Sort, Pace] = {}
        self.overall, self.pace = Pace(), self.pool.pace

    def learn(self, booking: Booking, seconds: float) -> None:
        predicted, sort, pool = booking.predicted, booking.sort, self.pool
        if sort is None or seconds <= 0:
            return
        seconds = min(seconds, WORST_SURPRISE * booking.seconds)
        if sort not in self.by_sort:
            self.by_sort[sort] = Pace()
        self.by_sort[sort].observe(seconds, predicted, self.pace)
        pool.pace = pool.timed.observe(seconds, predicted, pool.prior)
        self.pace = self.overall.observe(seconds, predicted, pool.pace)

    def backlog(self, now: float) -> float:
        """A task that is late is expected to take half as long again as it is late."""
        if not self.bookings:
            return 0.0
        return self.due - now if self.due > now else (now - self.due) / 2

    def next_slot(self, now: float) -> float:
        """Until the first of its tasks ends, if they share the device equally."""
        bookings = self.bookings.values()
        if len(bookings) == 1:
            return self.backlog(now)
        return min(abs((b.started or 0) + len(bookings) * b.seconds - now) for b in bookings)
