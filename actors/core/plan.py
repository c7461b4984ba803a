"""All that the core is told about a run before it starts."""

from msgspec import Struct

UNKNOWN = -1  # the rank of a bidegree that is not finished
CHECK_FIRST, CHECK_FRACTION = 3, 0.05  # of `actors coordinator`


class Span(Struct, frozen=True, array_like=True):
    """The degrees start <= t < stop of a row, any run of which may share one sweep."""

    start: int
    stop: int
    subalgebra: str
    reach: int  # degree t needs its own row through t - reach
    cost: float  # a rough weight of the whole span


class Plan(Struct, frozen=True):
    module: str  # as JSON, for policies that price the work
    rule: str
    bottom: int
    stem: int
    spans: list[list[Span]]  # for each row, in order; they cover the finished degrees too
    ranks: list[list[int]]  # ranks[s][n - bottom], or UNKNOWN
    imported: tuple[int, ...] = ()  # for each row, the last degree that another program made

    def validate(self) -> None:
        """For a plan read from a file: the spans must tile each row exactly."""
        assert self.ranks, "there is a row"
        for s, (spans, ranks) in enumerate(zip(self.spans, self.ranks, strict=True)):
            t = self.bottom + s
            for span in spans:
                assert t == span.start < span.stop and span.reach > 0, "the spans tile the row"
                t = span.stop
            assert t - s - self.bottom == len(ranks) == max(self.stem + 1 - self.bottom, 0)


class Settings(Struct, frozen=True):
    policy: str = "first-come"
    cost_models: str = ""  # as JSON, so that a log replays after the built-in ones change
    lease_seconds: float = 30.0
    drain_seconds: float = 20.0
    quarantine_seconds: float = 30.0  # four times as long with each further offence
    may_split: bool = True
    known_digest: str | None = None  # what each new kind of worker must reproduce
    inspect: bool = False  # ask for Euler characteristics and outliers after each commit
    check_first: int = 0  # so many of each worker's first windows get the second check,
    check_fraction: float = 0.0  # and this share of the rest
    max_failures: int = 5  # of one window, before it counts as failing everywhere
    max_losses: int = 20  # of workers that vanished while they held one task
