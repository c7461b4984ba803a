"""What the core decides. The shell carries these out in order."""

from enum import StrEnum

from msgspec import Struct

from actors.core.tasks import Task


class Decision(Struct, frozen=True, tag=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Assign(Decision, frozen=True):
    worker: str
    attempt: int
    task: Task


class Cancel(Decision, frozen=True):
    """The result is no longer wanted. The slot stays taken until the worker answers."""

    worker: str
    attempt: int


class Merge(Decision, frozen=True):
    """Put the payload of the event in hand into its sweep. Issued once for a task, at most."""

    task: Task


class Commit(Decision, frozen=True):
    """Save the payload of the event in hand."""

    task: Task
    worker: str
    device: str
    seconds: float  # summed over the tasks of the sweep


class Ignore(Decision, frozen=True):
    """A duplicate, late or stale answer."""

    attempt: int


class ExamineResidual(Decision, frozen=True):
    s: int
    start: int


class Abandon(Decision, frozen=True):
    """Forget the arrays of a sweep."""

    s: int
    start: int


class Discard(Decision, frozen=True):
    """Delete row s + i from degree t + slope * i on, for all i >= 0, here and on every worker."""

    s: int
    t: int
    slope: int
    reason: str


class Quarantine(Decision, frozen=True):
    worker: str
    until: float
    reason: str


class Flag(Decision, frozen=True):
    """Something that the operator should see."""

    message: str


class Advertise(Decision, frozen=True):
    """Tell a worker where the rref servers are."""

    worker: str
    addresses: tuple[str, ...]


class Parting(StrEnum):
    EXPIRED = "expired"  # it may come back
    RETIRED = "retired"
    REFUSED = "refused"


class Dismiss(Decision, frozen=True):
    worker: str
    parting: Parting
    reason: str


class Outcome(StrEnum):
    DONE = "done"
    DRAINED = "drained"
    FAILED = "failed"


class Stop(Decision, frozen=True):
    outcome: Outcome
    reason: str = ""


Command = (
    Assign
    | Cancel
    | Merge
    | Commit
    | Ignore
    | ExamineResidual
    | Abandon
    | Discard
    | Quarantine
    | Flag
    | Advertise
    | Dismiss
    | Stop
)
