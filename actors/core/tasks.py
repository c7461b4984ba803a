"""The units of work. A task is a pure function of these fields and the finished resolution."""

from enum import StrEnum

from msgspec import Struct


class Kind(StrEnum):
    FUSED = "fused"  # a whole sweep
    LEAD = "lead"  # the zero steps of a split sweep
    MASK = "mask"  # of a relayed window: the free rows of the matrices of the row below
    IMAGE = "image"  # then the window's own matrices, which name the new generators
    SWEEP = "sweep"  # then all the rest, unless that is split
    CONTRACT = "contract"
    SOLVE = "solve"
    FINISH = "finish"
    CHECK = "check"  # of a finished window; with a subalgebra, it is also computed again
    CALIBRATE = "calibrate"  # redo the known range


class Task(Struct, frozen=True, array_like=True, cache_hash=True):
    kind: Kind
    s: int = 0
    start: int = 0
    stop: int = 0
    subalgebra: str = ""
    level: int = 0
    part: int = 0
    parts: int = 1
    degrees: tuple[int, ...] = ()  # in a relayed window: the t of the matrices that this part uses

    @property
    def id(self) -> str:
        """For example fused/s14/t200-207, or solve/s14/t200-207/level3/2of4."""
        if self.kind is Kind.CALIBRATE:
            return self.kind.value
        name = f"{self.kind.value}/s{self.s}/t{self.start}-{self.stop - 1}"
        if self.kind in (Kind.SOLVE, Kind.CONTRACT):
            name += f"/level{self.level}/{self.part + 1}of{self.parts}"
        elif self.parts > 1:
            name += f"/{self.part + 1}of{self.parts}"
        return name


def rows_read_by(task: Task) -> range:
    """The rows whose differentials the task reads. It also reads the ranks of rows s - 2 to s."""
    if task.kind in (Kind.CALIBRATE, Kind.FINISH):
        return range(0)
    if task.kind is Kind.IMAGE:
        return range(task.s, task.s + 1)
    own = task.kind in (Kind.FUSED, Kind.LEAD, Kind.CHECK) and not task.degrees
    return range(max(task.s - 1, 0), task.s + own)


class Cause(StrEnum):
    """Why an attempt gave no result."""

    MEMORY = "memory"
    RESIDUAL = "residual"
    WRONG = "wrong"  # the verdict of a check
    ERROR = "error"
    CANCELLED = "cancelled"
