"""Choosing a worker for each task, in order of urgency."""

from collections.abc import Collection

from actors.core.state import Job, Standing
from actors.core.tasks import Kind, Task
from actors.scheduling.seats import Seat
from actors.scheduling.survey import Survey

# A placement is scored in seconds by which it is expected to put off the end of the run.
DELAY = 1.0  # for each second until the task is done, even with slack: other rows wait for it
WASTE = 0.5  # for each second of work, which is more where caches must be rebuilt


class Round:
    """One pass over the tasks that could start.

    A task whose best worker is busy waits for it, and keeps its place: no less urgent task may take
    that worker. So critical tasks stay off slow cards, and small tasks cannot starve a large one.
    """

    def __init__(self, survey: Survey, longest_chain: float, leaders: Collection[Seat]) -> None:
        self._survey, self._board, self._leaders = survey, survey.board, leaders
        self._outlook, self._now = survey.outlook(), survey.board.now
        ideal = max(self._outlook.remaining / survey.speed, longest_chain)
        self.deadline = self._now + survey.fastest * ideal
        self._promised: dict[Seat, float] = {}  # when each is free of the tasks that wait for it
        self._taken = set(leaders)  # or promised

    def is_open(self, seat: Seat) -> bool:
        return seat.worker.name in self._board.free and seat not in self._promised

    def place(self, task: Task, job: Job | None = None) -> Seat | None:
        """The worker that should start the task now, or None if it should wait."""
        options = self._options(task, job)
        if not options:
            return None
        seat = min(options, key=lambda seat: self._score(task, seat))
        quote = seat.quote(task)
        if self.is_open(seat) and seat.has_room(quote):
            return seat
        self._promised[seat] = self._free_at(seat) + quote.seconds
        self._taken.add(seat)
        return None

    def _free_at(self, seat: Seat) -> float:
        return self._promised.get(seat) or seat.free_at(self._now)

    def _options(self, task: Task, job: Job | None) -> list[Seat]:
        """Those that hold the rows, and of each kind of worker the one that is free soonest."""
        board, roster, s = self._board, self._survey.roster, task.s
        seats = [*roster.holders[s], *roster.holders[s - 1], *roster.holders[s + 1][-1:]]
        for pool, members in roster.pools.items():
            soonest = next(roster.idle_in(pool, self._taken), None)
            if soonest is None:
                active = (seat for seat in members if self._takes_windows(seat))
                soonest = min(active, key=self._free_at, default=None)
            if soonest:
                seats.append(soonest)
        if job is None:
            return list(filter(self._takes_windows, dict.fromkeys(seats)))
        seats += roster.helpers[s]
        if job.setbacks.avoid or not board.attempts:
            seats += roster.free_for(job)
        return [
            seat
            for seat in dict.fromkeys(seats)
            if seat.worker.standing is Standing.ACTIVE and board.may_run(job, seat.worker)
        ]

    def _takes_windows(self, seat: Seat) -> bool:
        return seat.worker.standing is Standing.ACTIVE and seat not in self._leaders

    def _score(self, task: Task, seat: Seat) -> tuple[float, float]:
        """First how far the task overfills the worker's memory, then its cost to the run."""
        survey, quote = self._survey, seat.quote(task)
        excess, finish = (
            max(quote.nbytes - seat.held.budget, 0),
            self._free_at(seat) + quote.seconds,
        )
        if task.kind is Kind.CONTRACT:
            # What a helper must first receive and tabulate serves it for all the levels.
            setup = quote.seconds - seat.prices.own_seconds(task) * seat.pace
            return excess, finish - setup * (1 - 1 / seat.prices.levels(task))
        if task.kind is not Kind.FUSED:
            return excess, finish
        after = survey.fastest * self._outlook.chain_after(task.s, survey.stems_of(task)[1])
        work = survey.fastest * survey.in_outlook_seconds(seat, quote.predicted)
        lateness = max(finish + after - self.deadline, 0)
        return excess, lateness + DELAY * (finish - self._now) + WASTE * work
