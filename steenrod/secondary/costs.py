"""Estimates of the work of d2, for the progress display and for sharing it among workers."""

from typing import NamedTuple

import numpy as np

from steenrod.algebra.profile import Profile
from steenrod.arrays import WORD_BYTES, Ints
from steenrod.grading import Box
from steenrod.modules.module import Module
from steenrod.resolution.finished import Finished, generator_degrees
from steenrod.resolution.skipping import profile_modulo
from steenrod.secondary.algebra import b0_bits
from steenrod.secondary.reach import ideal_of_component


class D2Rates(NamedTuple):
    """The time of each thing that the terms count, in that of a bit of the state with no table."""

    row: float  # of a block
    coefficient: float  # of the terms. This is the host's work, which shows only beside a card.
    call: float
    lift_share: float  # the time of h d and the lifts, in that of the terms


# The card's were fitted to d2 to stems 250 and 300 on an H200.
RATES = {"cpu": D2Rates(5000, 0, 8e8, 1 / 2), "cuda": D2Rates(16_000, 1e7, 2e11, 1 / 4)}


class ComponentCost(NamedTuple):
    """In any one unit."""

    terms: float
    rest: float


def coefficient_counts(sources: Ints, targets: Ints, top: int) -> Ints:
    """How many coefficients of each degree through `top` a map between two free modules has."""
    counts = np.zeros(top + 1, np.int64)
    if len(sources) and len(targets):
        lowest = int(sources[0] - targets[-1])
        all_counts = np.convolve(
            np.bincount(sources - sources[0]), np.bincount(targets[-1] - targets)
        )
        degrees = lowest + np.arange(len(all_counts))
        inside = (degrees >= 0) & (degrees <= top)
        counts[degrees[inside]] = all_counts[inside]
    return counts


def map_bytes(sources: Ints, targets: Ints, bits: Ints) -> int:
    """The size of such a map, if a coefficient of degree e has bits[e] bits, in whole words."""
    counts = coefficient_counts(sources, targets, len(bits) - 1)
    return WORD_BYTES * int(counts @ ((bits + 63) >> 6))


def component_costs(
    finished: Finished, module: Module, box: Box, kind: str = "cpu"
) -> list[ComponentCost]:
    """The cost of each component of the homotopy, on a kind of device."""
    rates = RATES[kind]
    top, costs = min(max(box.stem - module.bottom, 0) + 2, 1023), [ComponentCost(0.0, rates.call)]
    generators = [
        generator_degrees(finished, module.bottom, s, box.stem - 1 + s)
        for s in range(box.max_s + 3)
    ]
    for k in range(1, box.max_s + 1):
        algebra = profile_modulo(ideal_of_component(module, box.stem, k), module.profile)
        terms = rates.call + _work(algebra, generators[k + 2], generators[k - 1], top, rates)
        costs.append(ComponentCost(terms, rates.lift_share * terms))
    return costs


def _work(algebra: Profile, sources: Ints, targets: Ints, top: int, rates: D2Rates) -> float:
    if not len(sources):
        return 0.0
    rows = b0_bits(algebra, top).astype(float)
    state = np.convolve(rows, algebra.dimensions[: top + 1])[: top + 1]
    all_rows = coefficient_counts(sources[-1:], targets, top) @ rows.cumsum()
    counts = coefficient_counts(sources, targets, top)
    return float(counts @ (state + rates.coefficient) + rates.row * all_rows)
