"""The sides of a workload that touch data: one in the coordinator, and one in each worker.

The side that decides is `Workload`, in actors/core/workload.py.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from actors.core.commands import Commit, Decision
from actors.core.events import Done, Event, Inspected
from actors.core.settings import Settings
from steenrod.arrays import Words

if TYPE_CHECKING:
    from steenrod.device.backend import Backend
    from steenrod.maps.horner.kernels import MapKernels


class Parcel(NamedTuple):
    """What a workload sends between the coordinator and a worker.

    `body` is sent as a msgspec Struct and arrives as plain data, which `protocol.messages.typed`
    checks and turns into a Struct again.
    """

    body: Any = None
    arrays: Sequence[Words] = ()
    # Of a result that is to be saved, its checksum at the source. Of a calibration, the answer.
    digest: str = ""


class WrongResultError(Exception):
    """A check has found a finished piece wrong, or a result does not fit its task."""


class Feed(ABC):
    """What the coordinator has sent to one worker. There is a new one after every discard."""

    @abstractmethod
    def inputs_for(self, task: Any, running: Sequence[Any]) -> Iterable[Parcel]:
        """What the worker still lacks of the finished work that a task reads.

        `running` lists all the worker's tasks, whose inputs it must keep. The result is read only
        as fast as the connection takes it.
        """


class ResultStore(ABC):
    """The coordinator's side of a workload: it supplies inputs, and merges and saves results."""

    workload: str  # its name in actors/registry.py
    directory: Path  # where the log and the address file go
    title: str  # what is being computed, in messages
    run_id: str  # A worker that has been part of one run does not join another.
    plan: Any  # what the core's `Workload` is made from
    problem: Any  # what a worker's `TaskRunner` is made from, as a Struct
    warnings: Sequence[str] = ()  # for the operator, about what the store found as it opened

    def adapted(self, settings: Settings) -> Settings:
        """The settings of a run, with what this workload does in its own way."""
        return settings

    @abstractmethod
    def new_feed(self, budget: int) -> Feed:
        """The feed of a worker that holds nothing yet, and may keep so many bytes of inputs."""

    def arguments(self, task: Any) -> Parcel:
        """What goes with a task, such as the results so far of its piece."""
        return Parcel()

    def appraise(self, task: Any, result: Parcel, done: Done) -> Done:
        """Describe a result to the core. Raises WrongResultError if it cannot be the task's."""
        return done

    def merge(self, task: Any, result: Parcel) -> None:
        """Add a result to those of its open piece."""
        raise NotImplementedError

    @abstractmethod
    def commit(self, commit: Commit, result: Parcel, peak_memory: int | None) -> None:
        """Save the result of a piece."""

    @abstractmethod
    def inspect(self, now: float, task: Any, result: Parcel) -> Inspected:
        """Compare what has just been saved with the result's digest, and make any cheap checks."""

    @abstractmethod
    def obey(self, now: float, command: Decision) -> Event | None:
        """Carry out a Discard or a command of the workload's own, and return any answer."""

    @abstractmethod
    def flush(self) -> None:
        """Wait until all that was committed is on the disk."""

    def conclude(self) -> None:  # noqa: B027
        """Do what is left when every piece is finished, and every check has passed.

        This is called in a thread, and nothing else is called until it returns.
        """


class WorkerDevice(Protocol):
    """What a runner computes on. `ComputeDevice`, in actors/api/devices.py, has the meanings."""

    @property
    def backend(self) -> "Backend": ...

    @property
    def map_kernels(self) -> "MapKernels": ...

    def require(self, what: str, buffer_bytes: int, host_bytes: int) -> int: ...

    def set_aside(self, nbytes: int) -> AbstractContextManager[object]: ...


class TaskRunner(ABC):
    """A worker's side of a workload. There is a new one for each connection and each discard."""

    @abstractmethod
    def take(self, parcel: Parcel) -> None:
        """Keep an input from the feed. This is called in the event loop, so it must be quick."""

    @abstractmethod
    def run(self, task: Any, arguments: Parcel) -> Parcel:
        """Compute a task's result. Several threads may call this at once.

        A check raises WrongResultError if its piece is wrong. MemoryError and ResidualError are
        reported as such, and any other exception as an error.
        """

    @abstractmethod
    def drop_caches(self) -> None:
        """Forget all that was derived from the inputs, since some of it may be wrong."""
