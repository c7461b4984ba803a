"""A job that waits for a worker, priced once so that a quote for any worker is quick."""

from functools import cached_property

from actors.core.state import Job
from actors.core.tasks import Kind
from actors.planning.holdings import ALL, Need
from actors.planning.prices import CONTRACTING, Masks, Prices
from actors.scheduling.seats import TRUST_SECONDS, Booking, Kept, Seat

LINK_BYTES_PER_SECOND = 2e9  # 25 GbE, less framing and checksums
MESSAGE_SECONDS = 0.001
BRIEF = frozenset((Kind.MASK, Kind.LEAD, Kind.SOLVE, Kind.CHECK))  # these hold up far more work
LADEN = frozenset((Kind.SOLVE, Kind.CONTRACT, Kind.FINISH))  # with a residual or corrections

NOTHING = Kept()


class Offer:
    def __init__(self, job: Job, prices: Prices, masks: Masks, turn: tuple[float, ...]) -> None:
        task, kind = job.task, job.task.kind
        self.job, self.order = job, (kind not in BRIEF, *turn)
        self.seat: Seat | None = None  # that it waits for
        self.patience = 0.0  # if that is busy past this time, the job is placed again
        self._prices, self._passage = prices, MESSAGE_SECONDS
        self.contracts = kind in CONTRACTING
        needs: list[Need] = []
        seconds = nbytes = reducing = self.most_bytes = self.own_seconds = 0.0
        if job.sweep is not None:
            self.cached = cached = prices.cached[task.subalgebra]
            needs = prices.needs(task, masks)
            seconds = self.own_seconds = prices.own_seconds(task)
            self.most_bytes = prices.most_working_bytes(task)
            if kind in LADEN:
                moved = prices.bytes_of_arguments(task) + prices.bytes_of_result(task)
                self._passage += moved / LINK_BYTES_PER_SECOND
            elif needs and needs[-1].own:
                expanding, reducing, nbytes = cached.building(task.s, needs[-1].stems, ALL)
                seconds += expanding + reducing
        # What it takes on any worker, and leaves there.
        self.needs, self.seconds, self.nbytes = needs, seconds, nbytes
        self.sort = None if kind in BRIEF else (kind, 2 * reducing > seconds)

    @cached_property
    def working_bytes(self) -> float:
        return self._prices.working_bytes(self.job.task)

    def quote(self, seat: Seat) -> Booking:
        """With what the worker would first have to be sent, and to build."""
        predicted, nbytes, moved = self.seconds, self.nbytes, 0.0
        for need in self.needs:
            kept, s = seat.kept.get(need.key, NOTHING), need.key[0]
            missing = need.own or need.stems & ~kept.stems
            if missing and not need.own:
                expanding, reducing, size = self.cached.building(s, missing, need.masks)
                predicted, nbytes = predicted + expanding + reducing, nbytes + size
            if kept.tabulated < need.tabulated and (missing or self.contracts):
                sums, sizes = self.cached.tabulate[s], self._prices.row_bytes[s]
                predicted += sums[need.tabulated] - sums[kept.tabulated]
                moved += sizes[need.tabulated] - sizes[kept.tabulated]
        own = self.sort and seat.by_sort.get(self.sort)
        pace = own.or_else(seat.pace, predicted / 4 + TRUST_SECONDS) if own else seat.pace
        seconds = predicted * pace + self._passage + moved / LINK_BYTES_PER_SECOND
        return Booking(self.sort, seat, predicted, seconds, nbytes, None)
