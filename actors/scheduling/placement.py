"""Choosing a worker for each task, in order of urgency."""

import heapq
from collections.abc import Container

from actors.core.state import Job, Standing
from actors.core.tasks import Kind, Task
from actors.scheduling.seats import Seat
from actors.scheduling.survey import Survey

# A placement is scored in seconds by which it is expected to put off the end of the run.
DELAY = 0.3  # for each second until the task is done, even with slack: other rows wait for it
WASTE = 1.0  # for each second of work, which is more where caches must be rebuilt


class Round:
    """One pass over the tasks that could start.

    A task whose best worker is busy waits for it, and keeps its place: no less urgent task may take
    that worker. So critical tasks stay off slow cards, and small tasks cannot starve a large one.
    """

    def __init__(self, survey: Survey, longest_chain: float, leaders: Container[Seat]) -> None:
        self._survey, self._board, self._leaders = survey, survey.board, leaders
        self._outlook, self._now = survey.outlook(), survey.board.now
        ideal = max(self._outlook.remaining / survey.speed, longest_chain)
        self.deadline = self._now + survey.fastest * ideal
        self._promised: dict[Seat, float] = {}  # when each is free of the tasks that wait for it
        self._queues: dict[tuple[str, int | None], list[tuple[float, int, Seat]]] = {}
        for number, seat in enumerate(survey.seats.values()):
            if seat.worker.standing is Standing.ACTIVE and seat not in leaders:
                queue = self._queues.setdefault((seat.worker.device, seat.worker.memory), [])
                queue.append((seat.free_at(self._now), number, seat))
        for queue in self._queues.values():
            heapq.heapify(queue)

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
        return None

    def _free_at(self, seat: Seat) -> float:
        return self._promised.get(seat) or seat.free_at(self._now)

    def _options(self, task: Task, job: Job | None) -> list[Seat]:
        """Those that hold the rows, and of each kind of worker the one that is free soonest."""
        board, holders = self._board, self._survey.holders
        seats = [*holders[task.s], *holders[task.s - 1], *holders[task.s + 1][-1:]]
        for queue in self._queues.values():
            while queue[0][0] < (free_at := self._free_at(queue[0][2])):
                heapq.heapreplace(queue, (free_at, *queue[0][1:]))
            seats.append(queue[0][2])
        if job:
            free = (self._survey.seats[name] for name in board.free)
            avoid = job.setbacks.avoid
            seats += [s for s in free if avoid or s in self._leaders or task.s - 1 in s.held.rows]
        return [
            seat
            for seat in dict.fromkeys(seats)
            if seat.worker.standing is Standing.ACTIVE
            and (board.may_run(job, seat.worker) if job else seat not in self._leaders)
        ]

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
