"""The stages of a window, in one table, and the tasks that run them.

Resolving a window of F_s takes six steps:

    mask      Factor d on B\\F_(s-1), and list the free rows. Each of them gives a cycle.
    image     Factor d on B\\F_s, and list the columns that get no pivot: the new generators.
    lead      Take the cycles of those columns, which are the leading parts.
    solve     Find the corrections of one level, from the residual.
    contract  Add their boundary to the residual.
    finish    Change the corrections of all levels to the Milnor basis.

A stage is the steps that one kind of task takes. A window goes one of three ways, which
docs/cluster.md draws. All other code reads the table, and so need not list kinds of task.
"""

# ruff: noqa: E501

from enum import Enum, StrEnum, auto

from actors.core.tasks import PieceKey, Task
from steenrod.modp.subalgebras import BY_PIECE
from steenrod.resolution.subalgebra import is_bordered
from steenrod.resolution.windows import Window


class Kind(StrEnum):
    """The name of a stage, in the log and in the id of a task."""

    FUSED = "fused"
    MASK = "mask"
    IMAGE = "image"
    SWEEP = "sweep"
    LEAD = "lead"
    SOLVE = "solve"
    CONTRACT = "contract"
    FINISH = "finish"
    PART = "part"
    CHECK = "check"
    CALIBRATE = "calibrate"


class Data(Enum):
    """What a task is given besides the finished resolution, or what it gives back."""

    NOTHING = auto()
    MASKS = auto()  # for each degree, a bit for each row of the matrix below, set if it is free
    COLUMNS = auto()  # for each degree, the columns that name its new generators
    LEADING_PARTS = auto()  # the corrections of level 0
    RESIDUAL = auto()  # the residual, or words to add to it
    CORRECTIONS = auto()  # those of one level, or words to add to them
    ALL_CORRECTIONS = auto()  # those of every level
    DIFFERENTIALS = auto()  # the result of the window
    SUMMANDS = auto()  # arrays of that shape, which add up to it


class Stage:
    """A line of the table. `then` is the stage that begins when all its tasks are done."""

    def __init__(
        self, kind: Kind, steps: str, takes: Data, gives: Data, then: Kind | None = None
    ) -> None:
        self.kind, self.takes, self.gives, self.then = kind, takes, gives, then
        taken = steps.split()
        self.masks, self.images, self.leads = "mask" in taken, "image" in taken, "lead" in taken
        self.solves, self.contracts = "solve" in taken, "contract" in taken
        self.finishes, self.verifies = "finish" in taken, "verify" in taken
        # It runs all the levels of the sweep, or else a part of one level.
        self.sweeps, self.is_of_a_level = (
            self.solves and self.contracts,
            self.solves != self.contracts,
        )
        # It is sent part of a split sweep, which may be large.
        self.has_payload = takes in (Data.RESIDUAL, Data.CORRECTIONS, Data.ALL_CORRECTIONS)
        # It reads the differentials of F_(s-1), and those of F_s.
        self.reads_below = (
            self.masks or self.leads or self.solves or self.contracts or self.verifies
        )
        self.reads_own = self.images or self.verifies

    def __repr__(self) -> str:
        return f"Stage({self.kind.value})"


# fmt: off
#                    kind            steps                                    takes                 gives               then
FUSED        = Stage(Kind.FUSED,     "mask image lead solve contract finish", Data.NOTHING,         Data.DIFFERENTIALS)
# A split window begins here.
LEAD         = Stage(Kind.LEAD,      "mask image lead",                       Data.NOTHING,         Data.LEADING_PARTS, Kind.CONTRACT)
# A relayed window begins here. After its images, one SWEEP may take the place of all the rest.
MASK         = Stage(Kind.MASK,      "mask",                                  Data.NOTHING,         Data.MASKS,         Kind.IMAGE)
IMAGE        = Stage(Kind.IMAGE,     "image",                                 Data.MASKS,           Data.COLUMNS,       Kind.LEAD)
SWEEP        = Stage(Kind.SWEEP,     "lead solve contract finish",            Data.COLUMNS,         Data.DIFFERENTIALS)
RELAYED_LEAD = Stage(Kind.LEAD,      "lead",                                  Data.COLUMNS,         Data.LEADING_PARTS, Kind.CONTRACT)
# These two alternate until no level is left. FINISH follows, if the residual is then zero.
CONTRACT     = Stage(Kind.CONTRACT,  "contract",                              Data.CORRECTIONS,     Data.RESIDUAL,      Kind.SOLVE)
SOLVE        = Stage(Kind.SOLVE,     "solve",                                 Data.RESIDUAL,        Data.CORRECTIONS,   Kind.CONTRACT)
FINISH       = Stage(Kind.FINISH,    "finish",                                Data.ALL_CORRECTIONS, Data.DIFFERENTIALS)
# At an odd prime and over A/τ a split window has only these. Each sweeps a share of the generators.
PART         = Stage(Kind.PART,      "mask image lead solve contract finish", Data.NOTHING,         Data.SUMMANDS)
# These are no part of a window. One checks a finished window, and the other a worker.
CHECK        = Stage(Kind.CHECK,     "verify",                                Data.NOTHING,         Data.NOTHING)
CALIBRATE    = Stage(Kind.CALIBRATE, "",                                      Data.NOTHING,         Data.NOTHING)
# fmt: on

_BY_KIND = {
    stage.kind: stage
    for stage in (FUSED, LEAD, MASK, IMAGE, SWEEP, CONTRACT, SOLVE, FINISH, PART, CHECK, CALIBRATE)
}


def stage_named(kind: Kind, is_relayed: bool) -> Stage:
    """The line of the table. There are two for a lead, and one for every other kind."""
    stage = _BY_KIND[kind]
    return RELAYED_LEAD if is_relayed and stage is LEAD else stage


class WindowTask(Task, frozen=True):
    """One part of one stage of the window of F_s in the degrees start <= t < stop."""

    kind: Kind
    s: int = 0
    start: int = 0
    stop: int = 0
    subalgebra: str = ""  # A check has one only if it is to compute the window again.
    level: int = 0
    part: int = 0
    parts: int = 1
    degrees: tuple[int, ...] = ()  # in a relayed window, those whose matrices this part uses

    @property
    def stage(self) -> Stage:
        return stage_named(self.kind, True) if self.degrees else _BY_KIND[self.kind]

    @property
    def window(self) -> Window:
        return Window(self.s, self.start, self.stop, self.subalgebra)

    @property
    def piece(self) -> PieceKey:
        return self.s, self.start

    @property
    def id(self) -> str:
        """A name such as fused/s14/t200-207, or solve/s14/t200-207/level3/2of4."""
        if self.stage is CALIBRATE:
            return self.kind.value
        name = f"{self.kind.value}/s{self.s}/t{self.start}-{self.stop - 1}"
        if self.stage.is_of_a_level:
            return f"{name}/level{self.level}/{self.part + 1}of{self.parts}"
        return f"{name}/{self.part + 1}of{self.parts}" if self.parts > 1 else name

    @property
    def is_shared(self) -> bool:
        """Whether it uses factorisations that a relayed window has left on its worker."""
        return bool(self.degrees) or self.kind is Kind.SWEEP

    @property
    def filtrations_read(self) -> range:
        """Those whose differentials it reads. It also reads the ranks of F_(s-2) to F_s.

        A bordered factorisation reads one filtration further down, of both. A window that goes by
        pieces reads the differentials of all three, which say where each generator lies.
        """
        stage = self.stage
        if self.subalgebra == BY_PIECE:
            return range(max(self.s - 2, 0), self.s + 1)
        below = stage.reads_below + (
            (stage.reads_below or stage.images) and is_bordered(self.subalgebra)
        )
        return range(max(self.s - below, 0), self.s + stage.reads_own)

    def is_named_by(self, text: str) -> bool:
        """A bidegree, written as s14/t203, also names all the tasks of its window."""
        bidegrees = (f"s{self.s}/t{t}" for t in range(self.start, self.stop))
        return super().is_named_by(text) or text in bidegrees
