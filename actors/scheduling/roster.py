"""The workers, indexed by their kind and by the rows that they hold."""

from bisect import bisect

from actors.core.board import Board
from actors.planning.holdings import ALL, Key, Need, stems_between
from actors.planning.prices import CachedPrices, Prices
from actors.scheduling.seats import Kept, Pool, Seat

TRIFLE = 0.01  # of the least memory: so much of the start of each row is not counted


class Roster:
    def __init__(self, board: Board) -> None:
        self._board = board
        self.seats: dict[str, Seat] = {}
        self.pools: dict[tuple[str, int | None], Pool] = {}
        self.holders: dict[Key, dict[Seat, Kept]] = {}  # the latest to use the row comes last
        self.masks: dict[Key, int] = {}  # the stems whose images are in
        self.cached: dict[str, CachedPrices] = {}  # for the sizes of factorisations
        self.held = [0.0] * len(board.dag.rows)  # by row: the bytes of its factorisations
        self.nbytes = 0.0  # of all rows
        self._sizeable: dict[str, list[int]] = {}  # by subalgebra and row: the stems that count

    def remove(self, name: str) -> Seat:
        seat = self.seats.pop(name)
        del seat.pool.seats[seat]
        seat.pool.idle.pop(seat, None)
        if not seat.pool.seats:
            del self.pools[seat.worker.device, seat.worker.memory]
        for key, kept in seat.kept.items():
            self._count(seat, key, kept, -kept.nbytes)
            del self.holders[key][seat]
        return seat

    def idle_in(self, pool: Pool) -> Seat | None:
        free = self._board.free
        for seat in pool.idle:
            if seat.name in free and not seat.queue:
                return seat
        return None

    def keep(self, seat: Seat, needs: list[Need], contracts: bool) -> None:
        """Note what a task leaves on its worker, and what that pushes out."""
        for need in needs:
            key = need.key
            holders = self.holders.get(key) or self.holders.setdefault(key, {})
            kept = holders.pop(seat) if seat in holders else seat.kept.setdefault(key, Kept())
            holders[seat] = kept
            new = need.stems & ~kept.stems
            if need.tabulated > kept.tabulated and (new or contracts):
                kept.tabulated = need.tabulated
            if not need.lasting:
                continue
            kept.stems |= new
            if new := new & self._sizeable[key[1]][key[0]]:
                kept.unmasked = kept.unmasked & ~new | new & ~need.masks
                kept.kernels |= new
                self._count(seat, key, kept, self._bytes_of(key, kept, new))
                building = self.cached[key[1]].passing(key[0], new, need.masks)
                if seat.room + seat.pool.spill < building:
                    self._make_room(seat, building)

    def release(self, key: Key) -> None:
        """The row above is finished, so workers drop this one."""
        for seat, kept in self.holders.pop(key, {}).items():
            self._count(seat, key, kept, -kept.nbytes)
            del seat.kept[key]

    def note_swept(self, key: Key, stop: int) -> None:
        """The row above is finished below this stem: the kernels go, and the spent inverses too."""
        s, cached = key[0], self.cached[key[1]]
        swept = stems_between(0, stop)
        spent = stems_between(0, stop + 1) >> cached.subalgebra.top & self._sizeable[key[1]][s]
        for seat, kept in self.holders.get(key, {}).items():
            if stems := kept.stems & spent:
                self._drop(seat, key, kept, stems)
            if stems := kept.kernels & swept:
                kept.kernels ^= stems
                self._count(seat, key, kept, -cached.kernel_bytes_of(s, stems, ~kept.unmasked))

    def forget(self) -> None:
        self.masks.clear()
        for key in list(self.holders):
            self.release(key)

    def resize(self, prices: Prices) -> None:
        """To be called when the prices change, or a new pool comes."""
        cached = self.cached = prices.cached
        self.held, self.nbytes = [0.0] * len(self.held), 0.0
        trifle = TRIFLE * min((pool.budget for pool in self.pools.values()), default=0)
        self._sizeable = {
            name: [ALL << max(bisect(sums, trifle) - 1, 0) for sums in each.factor_bytes]
            for name, each in cached.items()
        }
        for seat in self.seats.values():
            seat.room = seat.capacity
            for key, kept in seat.kept.items():
                kept.nbytes = 0.0
                self._count(seat, key, kept, self._bytes_of(key, kept, kept.stems))

    def _make_room(self, seat: Seat, nbytes: float) -> None:
        """As a worker does: the highest row first, from its lowest stem."""
        for key, kept in sorted(seat.kept.items(), key=lambda item: -item[0][0]):
            while kept.stems and seat.room + seat.pool.spill < nbytes:
                self._drop(seat, key, kept, kept.stems & -kept.stems)

    def _drop(self, seat: Seat, key: Key, kept: Kept, stems: int) -> None:
        self._count(seat, key, kept, -self._bytes_of(key, kept, stems))
        kept.stems ^= stems
        kept.kernels &= ~stems

    def _bytes_of(self, key: Key, kept: Kept, stems: int) -> float:
        s, name = key
        stems &= self._sizeable[name][s]
        return self.cached[name].bytes_of(s, stems, ~kept.unmasked, kept.kernels)

    def _count(self, seat: Seat, key: Key, kept: Kept, nbytes: float) -> None:
        kept.nbytes += nbytes
        seat.room -= nbytes
        self.held[key[0]] += nbytes
        self.nbytes += nbytes
