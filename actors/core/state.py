"""The records that the core keeps. Policies read them, and change them only through the board."""

from enum import StrEnum

from msgspec import Struct

from actors.core.plan import Span
from actors.core.tasks import Task

RELAYS = ", relays"  # ends the build of a worker that can do the tasks of a relayed window


class Standing(StrEnum):
    ACTIVE = "active"
    CALIBRATING = "calibrating"
    QUARANTINED = "quarantined"
    RETIRING = "retiring"


class Worker(Struct, eq=False):
    name: str
    device: str
    build: str
    slots: int
    memory: int | None
    threads: int
    heard: float  # its lease runs from here
    standing: Standing = Standing.CALIBRATING
    attempts: dict[int, "Attempt"] = {}
    tasks_done: int = 0
    windows_done: int = 0
    busy_seconds: float = 0.0
    shipped: int = 0
    errors_in_a_row: int = 0  # each on another window

    @property
    def kind(self) -> tuple[str, str]:
        return self.device, self.build

    @property
    def takes_one_ahead(self) -> bool:
        """A worker of one thread runs its tasks in turn, so a second may wait there."""
        is_single = self.threads == self.slots == len(self.attempts) == 1
        return is_single and self.standing is Standing.ACTIVE

    @property
    def relays(self) -> bool:
        return self.build.endswith(RELAYS)


class Setbacks(Struct, eq=False):
    """What has gone wrong with a window or a check. It outlives the sweeps that it befell."""

    avoid: set[str] = set()  # workers to use only if there are no others
    failed_on: dict[str, object] = {}  # some of those, and their kinds
    failures: int = 0
    blamed: list[str] = []  # quarantined for its residual
    split: bool | None = None  # overrides the policy
    least_parts: int = 1
    may_relay: bool = True

    def note_failure(self, worker: Worker) -> None:
        self.avoid.add(worker.name)
        self.failed_on[worker.name] = worker.kind, worker.memory

    def reluctance(self, worker: Worker) -> int:
        """Even the author of a window is a better checker than one who has failed to check it."""
        return (worker.name in self.avoid) + (worker.name in self.failed_on)


class Sweep(Struct, eq=False):
    """A window that is being worked on, fused or split."""

    s: int
    start: int
    stop: int
    span: Span
    setbacks: Setbacks
    jobs: dict[Task, "Job"] = {}  # what is left of the present stage
    relayed: bool = False
    ranks: tuple[int, ...] = ()  # known once the lead is in, or the images
    levels: list[int] = []  # those not yet begun
    authors: list[str] = []
    seconds: float = 0.0


class Job(Struct, eq=False):
    """A task that is waiting or running."""

    task: Task
    setbacks: Setbacks
    sweep: Sweep | None  # None for a check or a calibration
    ready_since: float
    attempts: dict[int, "Attempt"] = {}  # the live ones
    losses: int = 0


class Attempt(Struct, eq=False):
    id: int
    job: Job
    worker: Worker
    started: float

    @property
    def live(self) -> bool:
        """False once it is cancelled, though it holds its slot until the worker answers."""
        return self.id in self.job.attempts
