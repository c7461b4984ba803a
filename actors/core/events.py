"""What the core can be told. `now` is in seconds, on any clock that never goes back."""

from msgspec import Struct

from actors.core.plan import Plan, Settings
from actors.core.tasks import Cause


class Timed(Struct, frozen=True, tag=True, omit_defaults=True, forbid_unknown_fields=True):
    now: float


class Started(Timed, frozen=True):
    """The first event of each life of a coordinator. It makes the core."""

    plan: Plan
    settings: Settings


class Tick(Timed, frozen=True):
    """Time has passed."""


class Drain(Timed, frozen=True):
    """Start nothing more, and stop when the work in flight is in."""


class Joined(Timed, frozen=True):
    worker: str
    device: str = ""
    build: str = ""
    slots: int = 1
    memory: int | None = None  # bytes
    threads: int = 1


class ServerJoined(Timed, frozen=True):
    server: str
    address: str
    device: str = ""


class Left(Timed, frozen=True):
    """The connection to a worker or an rref server is gone."""

    name: str
    reason: str = ""


class Heartbeat(Timed, frozen=True):
    worker: str


class Retiring(Timed, frozen=True):
    """A worker wants no more tasks."""

    worker: str


class Done(Timed, frozen=True):
    worker: str
    attempt: int
    seconds: float = 0.0  # of computing, on the worker's clock
    ranks: tuple[int, ...] = ()  # from fused, lead and finish: one for each degree
    levels: tuple[int, ...] | None = None  # from a lead that leaves a sweep to do
    digest: str = ""  # of the payload; of the known range, from a calibration
    size: int = 0  # of the payload, in bytes
    shipped: int = 0  # reductions that an rref server did


class Failed(Timed, frozen=True):
    worker: str
    attempt: int
    cause: Cause
    detail: str = ""


class ResidualTested(Timed, frozen=True):
    """The answer to ExamineResidual. It must be the next event."""

    s: int
    start: int
    zero: bool


class Inspected(Timed, frozen=True):
    """The answer to Commit, if the settings ask for one. It must be the next event."""

    s: int
    start: int
    outliers: tuple[int, ...] = ()  # degrees of this window with a rank far above the neighbours'
    unbalanced: int | None = None  # a complete degree with the wrong Euler characteristic


Event = (
    Started
    | Tick
    | Drain
    | Joined
    | ServerJoined
    | Left
    | Heartbeat
    | Retiring
    | Done
    | Failed
    | ResidualTested
    | Inspected
)
