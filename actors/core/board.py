"""Who is doing what: workers, open sweeps, waiting jobs and running attempts."""

from actors.core.commands import Abandon, Assign, Cancel, Command, Outcome, Stop
from actors.core.dag import Dag
from actors.core.events import Started
from actors.core.policy import Policy, policy_named
from actors.core.state import Attempt, Job, Setbacks, Standing, Sweep, Worker
from actors.core.tasks import Kind, Task
from steenrod.algebra.monomials import MAX_DEGREE


class Board:
    def __init__(self, started: Started, policy: type[Policy] | None = None) -> None:
        self.plan = started.plan
        self.settings = started.settings
        self.now = started.now
        self.dag = Dag(started.plan)
        self.workers: dict[str, Worker] = {}
        self.free: dict[str, Worker] = {}  # active, with a slot to spare; longest waiting first
        self.sweeps: dict[tuple[int, int], Sweep] = {}  # by (s, start)
        self.setbacks: dict[tuple[int, int], Setbacks] = {}
        self.ready: dict[Task, Job] = {}  # jobs with no live attempt, oldest first
        self.attempts: dict[int, Attempt] = {}  # all that hold a slot, oldest first
        self.attempts_made = 0
        self.older_workers = 0  # that cannot do the tasks of a relayed window
        self.commands: list[Command] = []
        self.stopped: Stop | None = None
        self.policy = (policy or policy_named(self.settings.policy))(self)

    # What a policy may do.

    def open(self, s: int, stop: int | None = None, split: bool = False) -> Job:
        """Make the next window of row s into a job: the fused task, or a split sweep's lead.

        The window ends at `stop`, or as late as it can. What is cut off is the next opening.
        """
        sweep = self.claim(s, self.dag.openings[s].available if stop is None else stop)
        if sweep.setbacks.split is not None:
            split = sweep.setbacks.split
        kind = Kind.LEAD if split and self.settings.may_split else Kind.FUSED
        task = Task(kind, s, sweep.start, sweep.stop, sweep.span.subalgebra)
        return self.post(task, sweep.setbacks, sweep)

    def may_relay(self, s: int) -> bool:
        """Whether `sweeps.relay` may open the next window of row s. An ideal has no matrices."""
        opening = self.dag.openings[s]
        if self.older_workers or not self.settings.may_split or opening.span.reach > MAX_DEGREE:
            return False
        setbacks = self.setbacks.get((s, opening.start))
        return setbacks is None or (setbacks.may_relay and setbacks.split is None)

    def may_run(self, job: Job, worker: Worker) -> bool:
        """False if the worker is running this job, or should leave it to another."""
        if job.attempts and any(attempt.worker is worker for attempt in job.attempts.values()):
            return False
        setbacks = job.setbacks
        return worker.name not in setbacks.avoid or all(
            setbacks.reluctance(other) >= setbacks.reluctance(worker)
            for other in self.workers.values()
            if other.standing in (Standing.ACTIVE, Standing.CALIBRATING)
        )

    def start(self, job: Job, worker: Worker) -> Attempt:
        """Give a free worker a ready job, or a running one again: the first result wins."""
        assert worker.name in self.free or worker.takes_one_ahead, "the worker has a slot"
        waited = self.ready.pop(job.task, None)
        assert job.attempts or waited is job, "the job is still wanted"
        return self.assign(job, worker)

    # For the rest of the core.

    @property
    def takes_one_ahead(self) -> bool:
        return any(worker.takes_one_ahead for worker in self.workers.values())

    def claim(self, s: int, stop: int) -> Sweep:
        opening = self.dag.openings[s]
        start, span = opening.start, opening.span
        assert start < stop <= opening.available, "the window's prerequisites are finished"
        setbacks = self.setbacks[s, start] = self.setbacks.get((s, start)) or Setbacks()
        sweep = self.sweeps[s, start] = Sweep(s, start, stop, span, setbacks)
        self.dag.claim(s, start, stop)
        return sweep

    def assign(self, job: Job, worker: Worker) -> Attempt:
        number = self.attempts_made = self.attempts_made + 1
        attempt = Attempt(number, job, worker, self.now)
        self.attempts[number] = job.attempts[number] = worker.attempts[number] = attempt
        if len(worker.attempts) >= worker.slots:
            self.free.pop(worker.name, None)
        self.commands.append(Assign(worker.name, number, job.task))
        return attempt

    def post(self, task: Task, setbacks: Setbacks, sweep: Sweep | None) -> Job:
        job = Job(task, setbacks, sweep, self.now)
        if sweep is not None:
            sweep.jobs[task] = job
        self.ready[task] = job
        self.policy.ready(job)
        return job

    def requeue(self, job: Job) -> None:
        if not job.attempts and job.task.kind is not Kind.CALIBRATE:
            self.ready[job.task] = job
            self.policy.ready(job)

    def settle(self, attempt: Attempt) -> None:
        """The attempt has answered, or never will."""
        del self.attempts[attempt.id], attempt.worker.attempts[attempt.id]
        attempt.job.attempts.pop(attempt.id, None)
        self.update_free(attempt.worker)

    def cancel(self, attempt: Attempt) -> None:
        del attempt.job.attempts[attempt.id]
        self.commands.append(Cancel(attempt.worker.name, attempt.id))

    def withdraw(self, job: Job) -> None:
        """No further answer to this job will count."""
        self.ready.pop(job.task, None)
        while job.attempts:
            self.cancel(next(iter(job.attempts.values())))
        if job.sweep is not None:
            del job.sweep.jobs[job.task]

    def halt(self, sweep: Sweep) -> None:
        for job in list(sweep.jobs.values()):
            self.withdraw(job)

    def abandon(self, sweep: Sweep) -> None:
        """Throw away the work on a window, which becomes an opening again."""
        self.halt(sweep)
        del self.sweeps[sweep.s, sweep.start]
        self.dag.release(sweep.s, sweep.start, sweep.stop)
        self.commands.append(Abandon(sweep.s, sweep.start))

    def set_standing(self, worker: Worker, standing: Standing) -> None:
        worker.standing = standing
        self.update_free(worker)

    def update_free(self, worker: Worker) -> None:
        if worker.standing is Standing.ACTIVE and len(worker.attempts) < worker.slots:
            self.free[worker.name] = worker
        else:
            self.free.pop(worker.name, None)

    def stop(self, outcome: Outcome, reason: str = "") -> None:
        self.stopped = self.stopped or Stop(outcome, reason)

    def validate(self) -> None:
        """Assert that the tables agree with one another."""
        held = {id for worker in self.workers.values() for id in worker.attempts}
        assert held == set(self.attempts)
        assert set(self.free) == {
            name
            for name, worker in self.workers.items()
            if worker.standing is Standing.ACTIVE and len(worker.attempts) < worker.slots
        }
        claimed = sum(row.claimed.count(1) - row.done.count(1) for row in self.dag.rows)
        assert claimed == sum(sweep.stop - sweep.start for sweep in self.sweeps.values())
        assert self.dag.remaining == sum(row.done.count(0) for row in self.dag.rows)
        for sweep in self.sweeps.values():
            assert sweep.s == 0 or self.dag.rows[sweep.s - 1].frontier >= sweep.stop - 1
            assert self.dag.rows[sweep.s].frontier >= sweep.stop - sweep.span.reach
            for task, job in sweep.jobs.items():
                assert (self.ready.get(task) is job) != bool(job.attempts)
