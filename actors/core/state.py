"""The records that the core keeps. Policies read them, and change them only through the board."""

from dataclasses import dataclass, field
from enum import StrEnum

from actors.core.plan import Span
from actors.core.tasks import Task

RELAYS = ", relays"  # ends the build of a worker that can do the tasks of a relayed window


class Standing(StrEnum):
    ACTIVE = "active"
    CALIBRATING = "calibrating"
    QUARANTINED = "quarantined"
    RETIRING = "retiring"


@dataclass(slots=True, eq=False)
class Worker:
    name: str
    device: str
    build: str
    slots: int
    memory: int | None
    threads: int
    heard: float  # its lease runs from here
    standing: Standing = Standing.CALIBRATING
    attempts: dict[int, "Attempt"] = field(default_factory=dict)
    rows: dict[int, int] = field(default_factory=dict)  # row -> stop of its last task; newest last
    tasks_done: int = 0
    windows_done: int = 0
    busy_seconds: float = 0.0
    shipped: int = 0
    errors_in_a_row: int = 0  # each on another window

    @property
    def kind(self) -> tuple[str, str]:
        return self.device, self.build

    @property
    def relays(self) -> bool:
        return self.build.endswith(RELAYS)


@dataclass(slots=True, eq=False)
class Setbacks:
    """What has gone wrong with a window or a check. It outlives the sweeps that it befell."""

    avoid: set[str] = field(default_factory=set)  # workers to use only if there are no others
    failed_on: dict[str, object] = field(default_factory=dict)  # some of those, and their kinds
    failures: int = 0
    blamed: list[str] = field(default_factory=list)  # quarantined for its residual
    split: bool | None = None  # overrides the policy
    least_parts: int = 1
    may_relay: bool = True

    def note_failure(self, worker: Worker) -> None:
        self.avoid.add(worker.name)
        self.failed_on[worker.name] = worker.kind, worker.memory

    def reluctance(self, worker: Worker) -> int:
        """Even the author of a window is a better checker than one who has failed to check it."""
        return (worker.name in self.avoid) + (worker.name in self.failed_on)


@dataclass(slots=True, eq=False)
class Sweep:
    """A window that is being worked on, fused or split."""

    s: int
    start: int
    stop: int
    span: Span
    setbacks: Setbacks
    jobs: dict[Task, "Job"] = field(default_factory=dict)  # what is left of the present stage
    relayed: bool = False
    ranks: tuple[int, ...] = ()  # known once the lead is in, or the images
    levels: list[int] = field(default_factory=list)  # those not yet begun
    authors: list[str] = field(default_factory=list)
    seconds: float = 0.0


@dataclass(slots=True, eq=False)
class Job:
    """A task that is waiting or running."""

    task: Task
    setbacks: Setbacks
    sweep: Sweep | None  # None for a check or a calibration
    ready_since: float
    attempts: dict[int, "Attempt"] = field(default_factory=dict)  # the live ones
    losses: int = 0


@dataclass(slots=True, eq=False)
class Attempt:
    id: int
    job: Job
    worker: Worker
    started: float

    @property
    def live(self) -> bool:
        """False once it is cancelled, though it holds its slot until the worker answers."""
        return self.id in self.job.attempts
