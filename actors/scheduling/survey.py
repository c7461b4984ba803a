"""The policy's picture of the run: the fleet, the prices and the work that is left."""

import msgspec

from actors.core.board import Board
from actors.core.state import Sweep, Worker
from actors.planning.device import SPILL_SHARE
from actors.planning.model import THREAD_SCALING, DeviceKind, kind_of, models_from_json, threads_of
from actors.planning.prices import Prices
from actors.planning.work import Work
from actors.scheduling.outlook import Outlook
from actors.scheduling.roster import Roster
from actors.scheduling.seats import TRUST_SECONDS, Pool, Seat

ATTEMPTS_PER_LOOK = 32
PLENTY = 32  # idle workers of the fastest kind
CROWDED = 0.2  # of the fleet's memory, in factorisations
SURPRISE = 1.25  # a factor in the generators found that calls for new prices
FEWEST_GENERATORS = 200  # from which a surprise is believed
SETTLING_SHARE = 0.05  # of the work that is left: how much must be seen before a pace is believed


class Survey:
    """All prices are of one kind of device: a card, if there is one. Paces make up the rest."""

    prices: Prices  # these are there once a worker has joined
    outlook: Outlook
    best: Pool  # the fastest, as of the last look

    def __init__(self, board: Board) -> None:
        self.board = board
        self.roster = Roster(board)
        self.fastest = 1.0  # seconds that the best worker takes for one second of the prices
        self.speed = 1.0  # of the whole fleet, in such workers
        self.memory = 0.0  # of the whole fleet, in bytes; a slow worker's counts for less
        self.next_look = 0
        self._models = models_from_json(board.settings.cost_models)
        self._kind: DeviceKind | None = None
        self._found = self._expected = 0.0  # generators, since the last pricing
        self._believed = FEWEST_GENERATORS
        self._last_commit = board.now
        self._spent = self._ideal = 0.0  # seconds, and those that a perfect schedule would spend

    def join(self, worker: Worker) -> Seat:
        roster, kind = self.roster, kind_of(worker.device)
        if self._kind is None or (kind, self._kind) == ("cuda", "cpu"):
            self._kind = kind
            self._price()
            for (device, _), pool in roster.pools.items():
                pool.start_afresh(self._prior(device))
        if not roster.seats:
            self._last_commit = self.board.now
        if (key := (worker.device, worker.memory)) not in roster.pools:
            budget = self.prices.room_in(worker.memory or float("inf"))
            spill = SPILL_SHARE * (worker.memory or 0) if kind == "cuda" else 0
            roster.pools[key] = Pool(budget, spill, self._prior(worker.device))
            roster.resize(self.prices)
        pool = roster.pools[key]
        seat = roster.seats[worker.name] = Seat(worker, pool)
        pool.seats[seat] = pool.idle[seat] = None
        self.next_look = min(self.next_look, self.board.attempts_made + len(roster.seats) // 16)
        return seat

    def forget(self) -> None:
        """Finished work was undone, and all caches emptied."""
        self.roster.forget()
        if self._kind:
            self.outlook = Outlook(self.prices, self.board.dag)
            self.next_look = 0

    def note_commit(self, sweep: Sweep) -> None:
        s, now = sweep.s, self.board.now
        origin = self.board.plan.bottom + s
        start, stop = sweep.start - origin, sweep.stop - origin
        self._ideal += self.outlook.finished(s, start, stop) * self.fastest / self.speed
        self._spent += now - self._last_commit
        self._last_commit = now
        self._found += sum(sweep.ranks)
        self._expected += self.prices.generators[s][stop] - self.prices.generators[s][start]

    def look(self) -> bool:
        """Catch up with the paces and the ranks. Returns whether windows are now cut otherwise."""
        seats = self.roster.seats.values()
        self.next_look = self.board.attempts_made + max(ATTEMPTS_PER_LOOK, 4 * len(seats))
        fewer, more = sorted((self._found, self._expected))
        if more > self._believed and more > SURPRISE * fewer:
            self._believed = 4 * int(more)  # so that a run is priced only a few times
            self._price()
        for seat in seats:
            seat.pace = seat.overall.or_else(seat.pool.pace, TRUST_SECONDS)
        self.best = min(self.roster.pools.values(), key=lambda pool: pool.pace)
        self.fastest = min(seat.pace for seat in seats)
        self.speed = sum(self.fastest / seat.pace for seat in seats)
        self.memory = sum(seat.pool.budget * self.fastest / seat.pace for seat in seats)
        return self.outlook.suit(self.speed)

    def has_plenty(self) -> bool:
        return len(self.best.idle) >= PLENTY

    def is_crowded(self) -> bool:
        return self.roster.nbytes > CROWDED * self.memory

    def forecast(self) -> float | None:
        """The lower bound on what is left, times how far the run has kept from that bound."""
        if not (self.roster.seats and self._ideal):
            return None
        left = self.outlook.remaining * self.fastest / self.speed
        benefit = SETTLING_SHARE * left
        slowness = (self._spent + benefit) / (self._ideal + benefit)
        chains, rows = self.outlook.chains, self.board.dag.rows
        chain = max(chains[s][row.frontier - row.first] for s, row in enumerate(rows))
        return max(left * slowness, chain * self.fastest)

    def _price(self) -> None:
        assert self._kind
        ranks = [row.ranks for row in self.board.dag.rows]
        work = Work.of(msgspec.structs.replace(self.board.plan, ranks=ranks), self._kind)
        model = self._models[self._kind]
        self.prices = Prices(work, model.seconds, model.overheads)
        self.outlook = Outlook(self.prices, self.board.dag)
        self.roster.resize(self.prices)
        self._found = self._expected = 0.0

    def _prior(self, device: str) -> float:
        model = self._models[kind_of(device)]
        pace = (threads_of(model.device) / threads_of(device)) ** THREAD_SCALING
        if model.kind != self._kind:
            pace *= Prices(self.prices.work, model.seconds).whole_box / self.prices.whole_box
        return pace
