"""What `actors plan` and `actors simulate` start from, and what the first of them reports."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from actors.planning.algebras import FAMILY_NAMES, counts_for, family_of, likely_ranks
from actors.planning.bounds import longest_chain, lower_bound, total_work
from actors.planning.census import CensusLine, census_of, read_census
from actors.planning.fitting import fit, known_ranks
from actors.planning.fleet import Fleet
from actors.planning.memory import disk_of, least_memory, peak_memory_of
from actors.planning.model import CostModel, DeviceKind, builtin_model, read_model
from actors.planning.prices import Prices
from actors.workloads.resolution.plan import UNKNOWN, ResolutionPlan, plan_for
from actors.workloads.resolution.stages import Kind, WindowTask
from steenrod.checks.rank_table import TableRange, read_rank_table
from steenrod.either import AnyModule, module_from_json, rule_for
from steenrod.errors import InputError
from steenrod.grading import Bidegree, Box
from steenrod.modp.module import ModpModule, only_mod_2
from steenrod.resolution.skipping import ideals_for
from steenrod.save.ranks_only import open_for_ranks

LEAST_EFFICIENCY = 0.7  # Below this, another card is not worth having.


@dataclass(frozen=True)
class RunToPrice:
    """A box with nothing finished, and what is known for pricing it."""

    plan: ResolutionPlan
    known: list[list[int]]  # the ranks that a census or a table gives, and UNKNOWN for the rest
    model: CostModel


def run_to_price(
    module: AnyModule,
    box: Box,
    kind: DeviceKind,
    censuses: Sequence[Path] = (),
    model: Path | None = None,
    rank_table: Path | None = None,
    ranks_only: bool = False,
) -> RunToPrice:
    """Gather the inputs. The constants are the model file's, or the censuses', or built in."""
    if box.stem < module.bottom:
        raise InputError(f"{module.name} starts in stem {module.bottom}: there is nothing to do")
    ideals: Sequence[str] = ()
    if isinstance(module, ModpModule):
        module.check_range(box)
        if ranks_only:
            raise only_mod_2(module.name, module.algebra, "--ranks-only")
    elif ranks_only:
        ideals = ideals_for(module, box)
    runs, family = [_census(module, path) for path in censuses], family_of(module)
    constants = (
        read_model(model) if model else fit(module, *runs) if runs else builtin_model(kind, family)
    )
    if constants.family != family:
        raise InputError(
            f"the constants in {model} are for {FAMILY_NAMES[constants.family]}, and {module.name} "
            f"needs some for {FAMILY_NAMES[family]}"
        )
    listed = _listed_ranks(module, box, rank_table) if rank_table else ()
    known = known_ranks(module, box, [*listed, *(line[:3] for run in runs for line in run)])
    return RunToPrice(plan_for(module, box, rule_for(module), ideals=ideals), known, constants)


def _listed_ranks(module: AnyModule, box: Box, path: Path) -> Iterator[tuple[int, int, int]]:
    """The triples n, s and rank of all the bidegrees in the box of which a table speaks."""
    table = read_rank_table(path)
    covered = TableRange.of(table)
    for s in range(box.max_s + 1):
        for t in box.degrees(s, module.bottom):
            if covered.covers(bidegree := Bidegree(s, t)):
                yield t - s, s, table.get(bidegree, 0)


def _census(module: AnyModule, path: Path) -> list[CensusLine]:
    if path.is_file():
        return read_census(path)
    save = open_for_ranks(path)
    if not save.manifest.accepts(module):
        raise InputError(
            f"{path} is a save of {save.name}, not of {module.name}. To use its constants alone, "
            "plan its own module with --save-model FILE, and then give --model FILE."
        )
    return census_of(save)


def estimate(run: RunToPrice, fleet: Fleet | None, budget: int | None) -> dict[str, Any]:
    """The fields that docs/planning.md lists. Scripts rely on them, so only add to them."""
    model, plan, known = run.model, run.plan, np.array(run.known, np.int64)
    counts = counts_for(plan, model.kind, likely_ranks(module_from_json(plan.module), known))
    prices = Prices(counts, model.seconds, model.overheads)
    peak, least = peak_memory_of(counts, model), least_memory(plan, known)
    work, tables = total_work(prices).total, int(prices.action_bytes)
    cards = _cards_worth_using(prices, work)
    if fleet:
        bound = lower_bound(prices, fleet)
        seconds, speed, chain = bound.seconds, bound.speed, bound.chain
        budget = max(each.memory_bytes for each in fleet.workers)
    else:
        host_memory = budget if model.kind == "cuda" else 0  # This is assumed, as in a fleet file.
        seconds = (
            total_work(prices, budget, host_memory or 0).total
            if budget and budget > tables
            else work
        )
        speed, chain = 1.0, longest_chain(prices, 1, 1, cards)
    return {
        "module": counts.module.name,
        "stem": plan.stem,
        "max_s": len(plan.windows) - 1,
        "ranks_only": bool(plan.ideals),
        "device": model.device,
        "model": model.source,
        "known_bidegrees": int(np.count_nonzero(known != UNKNOWN)),
        "generators": round(counts.sizes.ranks.sum()),
        "seconds": seconds,
        "work": work,
        "chain": chain,
        "speed": speed,
        "cards_worth_using": cards,
        "peak_memory": min(peak, (budget or peak) + model.process_bytes),
        "least_memory": least,
        "table_memory": tables,
        "sweep_memory": tables + _largest_sweep(prices),
        "fits": None if budget is None else least <= budget,
        "disk": disk_of(counts, is_on_one_machine=fleet is None),
        "assumed_speeds": [each.name for each in fleet.workers if each.assumed] if fleet else [],
    }


def _largest_sweep(prices: Prices) -> int:
    """The most that the last window of a filtration holds at once, if it builds nothing twice."""
    last = ((s, windows[-1]) for s, windows in enumerate(prices.counts.plan.windows))
    tasks = (WindowTask(Kind.SWEEP, s, w.start, w.stop, w.subalgebra) for s, w in last)
    return int(max(map(prices.working_bytes, tasks)) + prices.counts.window_bytes.max())


def _cards_worth_using(prices: Prices, work: float) -> int:
    """The most cards k for which Graham's bound on a list schedule, W/k + D(1 - 1/k), is efficient.

    Here D is the chain of single degrees, each on one card.
    """
    chain = longest_chain(prices, 1, 1, 1)
    return 1 + int((1 / LEAST_EFFICIENCY - 1) * work / chain) if chain else 1
