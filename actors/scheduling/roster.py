"""The workers, indexed so that a placement need not look at them all."""

from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import islice

from actors.core.board import Board
from actors.core.state import Job
from actors.core.tasks import Kind
from actors.scheduling.seats import Seat

HOLDERS, HELPERS = 3, 8  # that are remembered for each row

Pool = tuple[str, int | None]  # the workers with one device and one budget


class Roster:
    def __init__(self, board: Board) -> None:
        self._board = board
        self.seats: dict[str, Seat] = {}
        self.pools: dict[Pool, dict[Seat, None]] = {}
        self._idle: dict[Pool, dict[Seat, None]] = {}  # longest idle first
        self.holders: dict[int, list[Seat]] = defaultdict(list)  # of a row's factorisations
        self.helpers: dict[int, list[Seat]] = defaultdict(list)  # with its contractions

    def add(self, seat: Seat) -> None:
        self.seats[seat.worker.name] = seat
        for index in (self.pools, self._idle):
            index.setdefault(_pool_of(seat), {})[seat] = None

    def remove(self, name: str) -> None:
        seat = self.seats.pop(name)
        pool = _pool_of(seat)
        del self.pools[pool][seat]
        self._idle[pool].pop(seat, None)
        if not self.pools[pool]:
            del self.pools[pool], self._idle[pool]
        for s in seat.held.received:
            for seats in (self.holders[s], self.helpers[s]):
                if seat in seats:
                    seats.remove(seat)

    def start(self, job: Job, seat: Seat) -> None:
        task = job.task
        seat.book(self._board.start(job, seat.worker).id, task, self._board.now)
        self._idle[_pool_of(seat)].pop(seat, None)
        if task.kind in (Kind.FUSED, Kind.LEAD):
            _remember(self.holders[task.s], seat, HOLDERS)
        elif task.kind is Kind.CONTRACT:
            _remember(self.helpers[task.s], seat, HELPERS)

    def settle(self, name: str, attempt: int, seconds: float) -> None:
        seat = self.seats[name]
        seat.settle(attempt, seconds)
        if not seat.bookings:
            self._idle[_pool_of(seat)][seat] = None

    def idle_in(self, pool: Pool, taken: Container[Seat]) -> Iterator[Seat]:
        free = self._board.free
        return (seat for seat in self._idle[pool] if seat.worker.name in free and seat not in taken)

    def some_idle(self, most: int, taken: Container[Seat]) -> list[Seat]:
        """Up to so many of each pool."""
        return [seat for pool in self.pools for seat in islice(self.idle_in(pool, taken), most)]

    def free_for(self, job: Job) -> list[Seat]:
        board = self._board
        return [self.seats[w.name] for w in board.free.values() if board.may_run(job, w)]


def _pool_of(seat: Seat) -> Pool:
    return seat.worker.device, seat.worker.memory


def _remember(seats: list[Seat], seat: Seat, most: int) -> None:
    if seat in seats:
        seats.remove(seat)
    seats.append(seat)
    del seats[:-most]
