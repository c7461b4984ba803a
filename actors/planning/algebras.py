"""The growth law and the counts of whichever algebra a module is over."""

from typing import Literal

import numpy as np

from actors.planning.classical_counts import ClassicalCounts
from actors.planning.counts import OperationCounts
from actors.planning.growth import Floats, expected_ranks, modest_ranks
from actors.planning.piece_counts import PieceCounts
from actors.planning.piece_growth import expected_piece_ranks
from actors.workloads.resolution.plan import ResolutionPlan
from steenrod.arrays import Ints
from steenrod.either import AnyModule, module_from_json
from steenrod.modp.module import ModpModule

# The algebras of one family share the constants of a cost model.
Family = Literal["classical", "odd", "motivic"]
FAMILY_NAMES: dict[Family, str] = {
    "classical": "the classical p = 2",
    "odd": "an odd prime",
    "motivic": "A/τ",
}


def family_of(module: AnyModule) -> Family:
    if isinstance(module, ModpModule):
        return "motivic" if module.algebra.is_motivic else "odd"
    return "classical"


def likely_ranks(module: AnyModule, known: Ints) -> Floats:
    """The known ranks, with each UNKNOWN replaced by an estimate that errs on the high side."""
    if isinstance(module, ModpModule):
        return expected_piece_ranks(module, known)
    return expected_ranks(module, known)


def low_ranks(module: AnyModule, known: Ints) -> Floats:
    """The same, with an estimate on which a claim that a run cannot fit may rest."""
    if isinstance(module, ModpModule):
        return expected_piece_ranks(module, known, cells=1)
    return modest_ranks(module, known)


def counts_for(plan: ResolutionPlan, kind: str, ranks: Floats | None = None) -> OperationCounts:
    """The counts of a plan on a CPU or on a card.

    By default the ranks are the plan's own, with the growth law for those that it lacks.
    """
    module = module_from_json(plan.module)
    if ranks is None:
        ranks = likely_ranks(module, np.array(plan.ranks, np.int64))
    if isinstance(module, ModpModule):
        return PieceCounts(plan, module, ranks)
    return ClassicalCounts(plan, module, kind, ranks)
