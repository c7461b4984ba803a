"""The policy's picture of the run: the fleet, the prices and the work that is left."""

from collections import defaultdict

import msgspec

from actors.core.board import Board
from actors.core.state import Sweep, Worker
from actors.core.tasks import Task
from actors.planning.model import THREAD_SCALING, DeviceKind, kind_of, models_from_json, threads_of
from actors.planning.prices import Prices
from actors.planning.work import Work
from actors.scheduling.outlook import Outlook
from actors.scheduling.roster import Roster
from actors.scheduling.seats import Pace, Seat

ATTEMPTS_PER_LOOK = 32
FLEET_CHANGE = 1.4  # a factor in its speed that calls for other windows
REPRICE_SECONDS = 30  # pricing takes about a second at stem 400
SETTLING_SHARE = 0.05  # of the work that is left: how much must be seen before a pace is believed


class Survey:
    def __init__(self, board: Board) -> None:
        self.board = board
        self.roster = Roster(board)
        self.fastest = 1.0  # seconds that the best worker takes for one second of the outlook
        self.speed = 1.0  # of the whole fleet, in such workers
        self._models = models_from_json(board.settings.cost_models)
        self._peers: dict[str, Pace] = defaultdict(Pace)
        self._work: Work | None = None
        self._prices: dict[DeviceKind, Prices] = {}
        self._outlook: Outlook | None = None
        self._next_look = 0
        self._priced_at = self._last_commit = board.now
        self._spent = self._ideal = 0.0  # seconds, and those that a perfect schedule would spend

    def join(self, worker: Worker) -> None:
        kind = kind_of(worker.device)
        prior = (
            threads_of(self._models[kind].device) / threads_of(worker.device)
        ) ** THREAD_SCALING
        if not self.roster.seats:
            self._last_commit = self.board.now
        self.roster.add(Seat(worker, self._priced(kind), prior, self._peers[worker.device]))
        soon = self.board.attempts_made + len(self.roster.seats) // 16
        self._next_look = min(self._next_look, soon)

    def forget(self) -> None:
        """Finished work was undone, and all caches emptied."""
        self._outlook = None
        for seat in self.roster.seats.values():
            seat.held.rows.clear()
            seat.held.received = dict.fromkeys(seat.held.received, 0)
            seat.update()

    def note_commit(self, sweep: Sweep) -> None:
        if self._outlook:
            origin = self.board.plan.bottom + sweep.s
            seconds = self._outlook.finished(sweep.s, sweep.start - origin, sweep.stop - origin)
            self._ideal += seconds * self.fastest / self.speed
            self._spent += self.board.now - self._last_commit
        self._last_commit = self.board.now

    def stems_of(self, task: Task) -> tuple[int, int]:
        origin = self.board.plan.bottom + task.s
        return task.start - origin, task.stop - origin

    def in_outlook_seconds(self, seat: Seat, predicted: float) -> float:
        """CPUs and cards have cost models of their own."""
        assert self._outlook
        return predicted * self._outlook.prices.whole_box / seat.prices.whole_box

    def outlook(self) -> Outlook:
        """Brought up to date, if it is time to. There must be a worker."""
        if self._outlook is None or self.board.attempts_made >= self._next_look:
            self._look()
        assert self._outlook
        return self._outlook

    def forecast(self) -> float | None:
        """The lower bound on what is left, times how far the run has kept from that bound."""
        if not (self.roster.seats and self._outlook and self._ideal):
            return None
        left = self._outlook.remaining * self.fastest / self.speed
        benefit = SETTLING_SHARE * left
        slowness = (self._spent + benefit) / (self._ideal + benefit)
        chains, bottom = self._outlook.chains, self.board.plan.bottom
        chain = max(
            chains[s][row.frontier - bottom - s] for s, row in enumerate(self.board.dag.rows)
        )
        return max(left * slowness, chain * self.fastest)

    def _priced(self, kind: DeviceKind) -> Prices:
        if self._work is None:
            self._work = Work.of(msgspec.structs.replace(self.board.plan, ranks=self._ranks()))
            self._priced_at = self.board.now
        if kind not in self._prices:
            self._prices[kind] = Prices(self._work, self._models[kind].seconds)
        return self._prices[kind]

    def _ranks(self) -> list[list[int]]:
        return [row.ranks for row in self.board.dag.rows]

    def _look(self) -> None:
        board, old, seats = self.board, self._outlook, list(self.roster.seats.values())
        self._next_look = board.attempts_made + max(ATTEMPTS_PER_LOOK, len(seats))
        # New ranks are worth pricing when the run is twice as old as it was the last time.
        stale = old is not None and board.now > 2 * self._priced_at + REPRICE_SECONDS
        if stale:
            self._work, self._prices = None, {}
        for seat in seats:
            seat.prices = self._priced(seat.kind)
            seat.update()
        best = min(seats, key=lambda seat: seat.pace * seat.prices.whole_box)
        alone = best.pace * best.prices.whole_box
        self.fastest = best.pace
        self.speed = sum(alone / (seat.pace * seat.prices.whole_box) for seat in seats)
        if (
            old is None
            or old.prices is not best.prices
            or max(self.speed / old.speed, old.speed / self.speed) > FLEET_CHANGE
        ):
            budget = max(seat.held.budget for seat in seats)
            self._outlook = Outlook(best.prices, self._ranks(), self.speed, budget)
