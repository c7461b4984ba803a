"""Random dense maps into one free module, applied by Horner's rule and by the Milnor product."""

from collections.abc import Sequence

import numpy as np

from steenrod.algebra.mod2 import Mod2Algebra
from steenrod.algebra.profile import STEENROD
from steenrod.arrays import Ints, pack
from steenrod.checks.milnor.multiplier import CpuMultiplier
from steenrod.device.backend import Backend
from steenrod.maps.free import Elements, FreeMap, FreeModule
from steenrod.maps.horner.kernels import MapKernels
from steenrod.maps.horner.many_maps import Composer
from steenrod.maps.horner.multiplier import HornerMultiplier
from steenrod.resolution.tables import AlgebraTables

# For each map: its shift, its last degree, and the size of a crowded degree, which may pass a word.
MapShape = tuple[int, int, int]
VARIED_SHAPES = (0, 52, 1), (7, 30, 70), (-2, 12, 131), (1, 45, 2)


def _random_elements(rng: np.random.Generator, module: FreeModule, degrees: Ints) -> Elements:
    rows = {}
    for t, count in zip(*np.unique(degrees, return_counts=True), strict=True):
        sizes = STEENROD.dimensions[t - module.degrees[module.degrees <= t]]
        blocks = [pack(rng.integers(2, size=(count, size))) for size in sizes]
        rows[int(t)] = np.hstack([np.zeros((count, 0), np.uint64), *blocks])
    return Elements.from_rows(module, rows)


def maps_agree(
    backend: Backend, kernels: MapKernels, shapes: Sequence[MapShape], seed: int = 2
) -> bool:
    rng, target = np.random.default_rng(seed), FreeModule(STEENROD, [3, 3, 3, 4, 9, 9, 30])
    applications = []
    for shift, top, crowd in shapes:
        source = FreeModule(STEENROD, np.sort([*rng.integers(top, size=9), *[8] * crowd]) + shift)
        f = FreeMap(_random_elements(rng, target, source.degrees - shift), 0, shift)
        degrees = np.sort([*rng.integers(top, size=20), *[top] * crowd]) + shift
        applications.append((f, _random_elements(rng, source, degrees)))
    tables = AlgebraTables(backend, Mod2Algebra(STEENROD), max(top for _, top, _ in shapes))
    found = HornerMultiplier(Composer(tables, kernels)).apply(applications)
    pairs = zip(found, CpuMultiplier().apply(applications), strict=True)
    return all(x.words.any() and np.array_equal(x.words, y.words) for x, y in pairs)
