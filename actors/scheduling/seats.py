"""What the policy believes about one worker: its speed, its caches and its backlog."""

from typing import NamedTuple

from actors.core.state import Worker
from actors.core.tasks import Kind, Task
from actors.planning.model import kind_of
from actors.planning.prices import Holdings, Prices

LINK_BYTES_PER_SECOND = 2e9  # 25 GbE, less framing and checksums
MESSAGE_SECONDS = 0.001
MEMORY = 0.9  # the weight that all earlier tasks keep, when one more has been timed
TRUST_SECONDS = 0.02  # a prior counts for as much as tasks of this length
WORST_SURPRISE = 4  # one task may have been compiling, or have straggled

Sort = tuple[Kind, bool]  # and whether elimination takes most of its time


class Pace:
    """Seconds taken for each second that the cost model predicts. Long tasks count for more."""

    __slots__ = ("predicted", "taken")

    def __init__(self) -> None:
        self.taken = self.predicted = 0.0

    def observe(self, taken: float, predicted: float) -> None:
        self.taken = MEMORY * self.taken + taken
        self.predicted = MEMORY * self.predicted + predicted

    def or_else(self, prior: float, weight: float = TRUST_SECONDS) -> float:
        """Near `prior`, until tasks worth more than `weight` seconds have been timed."""
        return (self.taken + prior * weight) / (self.predicted + weight)


class Quote(NamedTuple):
    predicted: float  # by the cost model
    sort: Sort
    seconds: float  # on this worker, transfers included
    nbytes: float  # of memory


class Booking(NamedTuple):
    quote: Quote
    due: float


class Seat:
    def __init__(self, worker: Worker, prices: Prices, prior: float, peers: Pace) -> None:
        """`peers` is shared by all the workers with the same device."""
        self.worker, self.prices, self.kind = worker, prices, kind_of(worker.device)
        self.held = Holdings(worker.memory or float("inf"))
        self.bookings: dict[int, Booking] = {}  # by attempt
        self.pace = self._prior = prior
        self._peers, self._overall = peers, Pace()
        self._by_sort: dict[Sort, Pace] = {}
        self._quotes: dict[Task, Quote] = {}
        self.update()

    def update(self) -> None:
        """Call this after any change to what quotes are made from."""
        self.pace = self._overall.or_else(self._peers.or_else(self._prior))
        self._quotes.clear()

    def quote(self, task: Task) -> Quote:
        if (quote := self._quotes.get(task)) is None:
            quote = self._quotes[task] = self._price(task)
        return quote

    def _price(self, task: Task) -> Quote:
        if task.kind is Kind.CHECK:
            return Quote(0.0, (task.kind, False), MESSAGE_SECONDS, 0.0)
        prices, held = self.prices, self.held
        sweeping, reducing = prices.seconds(task, held)
        predicted, sort = sweeping + reducing, (task.kind, reducing > sweeping)
        own = self._by_sort.get(sort)
        pace = own.or_else(self.pace, predicted / 4 + TRUST_SECONDS) if own else self.pace
        moved = prices.bytes_to_send(task, held) + prices.bytes_of_result(task)
        seconds = predicted * pace + MESSAGE_SECONDS + moved / LINK_BYTES_PER_SECOND
        return Quote(predicted, sort, seconds, prices.working_bytes(task))

    def book(self, attempt: int, task: Task, now: float) -> None:
        quote = self.quote(task)
        self.bookings[attempt] = Booking(quote, self.free_at(now) + quote.seconds)
        if task.kind is not Kind.CHECK:
            self.prices.hold(task, self.held)
            self._quotes.clear()

    def settle(self, attempt: int, seconds: float) -> None:
        """`seconds` is 0 if the attempt failed."""
        booking = self.bookings.pop(attempt, None)
        if booking and booking.quote.predicted and seconds > 0:
            quote = booking.quote
            seconds = min(seconds, WORST_SURPRISE * quote.seconds)
            for pace in (self._by_sort.setdefault(quote.sort, Pace()), self._overall, self._peers):
                pace.observe(seconds, quote.predicted)
            self.update()

    def free_at(self, now: float) -> float:
        """A task that is late is expected to take half as long again as it is late."""
        free = now
        for booking in self.bookings.values():
            free = max(free, booking.due, now + (now - booking.due) / 2)
        return free

    def has_room(self, quote: Quote) -> bool:
        """An idle worker takes anything: the engine then works in smaller pieces."""
        in_use = sum(booking.quote.nbytes for booking in self.bookings.values())
        return not self.bookings or in_use + quote.nbytes <= self.held.budget
