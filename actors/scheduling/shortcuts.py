"""Placing jobs without quotes, while fast workers abound.

A worker's time is then worth nothing, and the coordinator's is worth saving.
"""

from actors.core.tasks import Kind, Task
from actors.planning.holdings import Need
from actors.scheduling.offers import MESSAGE_SECONDS, NOTHING
from actors.scheduling.seats import Booking, Seat
from actors.scheduling.survey import Survey

SLIGHT_OVERHEADS = 4  # the most that a slight window takes, and the most that its setup does
FOLLOWING = frozenset((Kind.MASK, Kind.SOLVE, Kind.SWEEP, Kind.CONTRACT))  # the row below

Shortcut = tuple[Booking, list[Need]]  # with what is worth remembering of the worker's caches


class Shortcuts:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._roster, self._free = survey, survey.roster, survey.board.free
        self._latest: dict[int, Seat] = {}  # by row

    def find(self, task: Task) -> Shortcut | None:
        if task.kind is Kind.FUSED:
            return self._for_window(task)
        return self._for_stage(task) if task.kind in FOLLOWING else None

    def _for_window(self, task: Task) -> Shortcut | None:
        """A slight one goes to a worker with its row, or else to any."""
        survey, s = self._survey, task.s
        start, stop = survey.prices.stems_of(task)
        seconds = survey.outlook.between(s, start, stop)
        slight = SLIGHT_OVERHEADS * survey.outlook.overheads[s][stop - 1]
        if seconds > slight:
            return None
        cached, seat = survey.prices.cached[task.subalgebra], self._latest.get(s)
        if seat is None or not self._is_idle(seat):
            for seat in reversed(self._roster.holders.get((s - 1, task.subalgebra), ())):
                if self._is_idle(seat):
                    break
            else:
                if (seat := self._roster.idle_in(survey.best)) is None:
                    return None
        needs = []
        if s and seconds + cached.afresh[s - 1][stop + 1] + cached.afresh[s][stop] > slight:
            needs = survey.prices.needs(task)
            for need in needs:
                sums = cached.tabulate[need.key[0]]
                if sums[need.tabulated] - sums[seat.kept.get(need.key, NOTHING).tabulated] > slight:
                    return None
        self._latest[s] = seat
        return Booking(None, seat, seconds, seconds * seat.pace + MESSAGE_SECONDS, 0, None), needs

    def _for_stage(self, task: Task) -> Shortcut | None:
        """It goes to the worker that has all of its matrices, if that is free."""
        prices = self._survey.prices
        (need,) = needs = prices.needs(task)
        for seat, kept in reversed(self._roster.holders.get(need.key, {}).items()):
            if not need.stems & ~kept.stems:
                if not (seat.name in self._free if task.kind is Kind.MASK else self._is_idle(seat)):
                    return None
                seconds = prices.own_seconds(task)
                taken = seconds * seat.pace + MESSAGE_SECONDS
                return Booking(None, seat, seconds, taken, 0, None), needs
        return None

    def _is_idle(self, seat: Seat) -> bool:
        return seat in self._survey.best.idle and not seat.queue and seat.name in self._free
