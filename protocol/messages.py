"""Every message, with the limits on its fields. Arrays of 64-bit words travel beside a message."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

VERSION = 1
NAME_PATTERN = r"\A[\w.:@+-]{1,128}\Z"
MAX_TEXT = 1000

Name = Annotated[str, Meta(pattern=NAME_PATTERN)]
Text = Annotated[str, Meta(max_length=MAX_TEXT, pattern=r"\A[^\x00-\x1f\x7f-\x9f]*\Z")]
Token = Annotated[bytes, Meta(max_length=64)]
Count = Annotated[int, Meta(ge=0, lt=2**62)]
Degree = Annotated[int, Meta(gt=-(2**62), lt=2**62)]
Slots = Annotated[int, Meta(ge=1, le=4096)]
Seconds = Annotated[float, Meta(ge=0, le=1e9)]


def as_text(text: object) -> str:
    """One line that fits a Text field."""
    return "".join(c if c.isprintable() else " " for c in str(text)[:MAX_TEXT])


class Message(Struct, frozen=True, tag=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


# The handshake. Hello and Refused are the same in every version.


class Hello(Message, frozen=True):
    version: Count
    nonce: Token


class Challenge(Message, frozen=True):
    nonce: Token
    has_secret: bool


class Proof(Message, frozen=True):
    mac: Token


class Accepted(Message, frozen=True):
    mac: Token


class Refused(Message, frozen=True):
    reason: Text


# What a caller says first. `run` is empty if it has not yet been part of one.


class Join(Message, frozen=True):
    name: Name
    instance: Text  # tells a process that reconnects from another of the same name
    run: Text
    device: Text


class JoinAsWorker(Join, frozen=True):
    build: Text
    slots: Slots
    threads: Slots
    memory: Count | None  # of the device
    row_bytes: Count  # how much of the resolution it can hold


class JoinAsServer(Join, frozen=True):
    address: Text


class AskStatus(Message, frozen=True):
    pass


class Status(Message, frozen=True):
    json: str


class Welcome(Message, frozen=True):
    run: Text
    heartbeat_seconds: Annotated[float, Meta(ge=0.001, le=1e6)]
    lease_seconds: Annotated[float, Meta(ge=0.001, le=1e9)]
    module: str = ""  # as JSON; this and the rest are for workers only
    rule: Text = ""
    stem: Degree = 0
    max_s: Count = 0


class Heartbeat(Message, frozen=True):
    pass


class Retire(Message, frozen=True):
    """The worker wants no more tasks."""


class Goodbye(Message, frozen=True):
    """After `expired` and `drained` the caller should try again."""

    parting: Literal["done", "retired", "expired", "drained", "refused", "failed"]
    reason: Text = ""


# From the coordinator to a worker.


class Ranks(Message, frozen=True):
    s: Count
    degrees: list[Degree]
    ranks: list[Count]


class Rows(Message, frozen=True):
    """An array of differentials for each degree."""

    s: Count
    degrees: list[Degree]


class Evict(Message, frozen=True):
    s: Count


class Forget(Message, frozen=True):
    """Work was discarded: later tasks must see no row or cache from before this."""


class Servers(Message, frozen=True):
    addresses: list[Text]


class Run(Message, frozen=True):
    """Arrays: corrections to contract, the residual to solve, or those of `levels` to finish.

    In a relayed window the masks come first, and a sweep or a lead has each degree's new columns.
    """

    attempt: Count
    kind: Literal[
        "fused",
        "mask",
        "image",
        "sweep",
        "lead",
        "contract",
        "solve",
        "finish",
        "check",
        "calibrate",
    ]
    s: Count = 0
    start: Degree = 0
    stop: Degree = 0
    subalgebra: Text = ""
    level: Count = 0
    part: Count = 0
    parts: Count = 1
    ranks: tuple[Count, ...] = ()
    levels: tuple[Count, ...] = ()
    degrees: tuple[Degree, ...] = ()  # this and the rest go only to a worker that relays
    masked: tuple[Degree, ...] = ()  # the degrees of the masks
    frontiers: tuple[tuple[Count, Degree], ...] = ()  # (s, t): row s is finished below t


class Cancel(Message, frozen=True):
    attempt: Count


# From a worker to the coordinator.


class Result(Message, frozen=True):
    """Arrays: differentials by degree, or a patch, or the corrections of level 0 from a lead."""

    attempt: Count
    seconds: Seconds = 0.0
    peak_memory: Count | None = None
    shipped: Count = 0
    offset: Count = 0  # of a patch
    digest: Text = ""  # from a calibration
    levels: tuple[Count, ...] | None = None  # these four from a lead that leaves a sweep
    level_words: tuple[Count, ...] = ()
    ranks: tuple[Count, ...] = ()
    residual_words: Count = 0


class Failure(Message, frozen=True):
    attempt: Count
    cause: Literal["memory", "residual", "wrong", "error", "cancelled"]
    detail: Text = ""


# Between a worker and an rref server: a connection for each reduction.


class Offer(Message, frozen=True):
    run: Text
    rows: Count
    words: Count  # in each row
    columns: Count


class Go(Message, frozen=True):
    pass


class Busy(Message, frozen=True):
    pass


class Reduce(Message, frozen=True):
    """One array: the matrix."""


class Reduced(Message, frozen=True):
    """Two arrays: the pivot transform, and the pivot rows in two's complement."""


BY_NAME: dict[Any, type[Message]] = {
    kind.__name__: kind
    for kind in (*Message.__subclasses__(), *Join.__subclasses__())
    if kind is not Join
}
