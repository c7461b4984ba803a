"""The formulas of d2 on random maps, on a card and on the CPU."""

from contextlib import closing

import numpy as np

from gpu.backend import CudaBackend
from gpu.runtime import Device
from gpu.secondary.kernels import CudaKernels
from steenrod.algebra.profile import STEENROD
from steenrod.arrays import Words
from steenrod.cpu.backend import CpuBackend
from steenrod.linalg.matrix import random_rows
from steenrod.secondary.composer import Composer
from steenrod.secondary.cpu import CpuKernels
from steenrod.secondary.formulas import relations, secondary_terms
from steenrod.secondary.maps import Generators, LaneMap


def _random_results(composer: Composer, seed: int) -> Words:
    rng = np.random.default_rng(seed)
    below, *above = (rng.integers(1, composer.top + 1, count) for count in (2, 20, 70, 5))
    rows = [Generators(np.sort(degrees)) for degrees in (np.append(below, 0), *above)]

    def random_map(sources: Generators, targets: Generators) -> LaneMap:
        images = {}
        for t, rank in sources.ranks().items():
            sizes = STEENROD.dimensions[t - targets.degrees[targets.degrees < t]].tolist()
            blocks = [random_rows(rng, rank, size)[:, : -(-size // 64)] for size in sizes]
            images[t] = np.hstack([np.zeros((rank, 0), np.uint64), *blocks])
        return composer.upload(sources, targets, 0, images)

    first, second, third = (random_map(rows[s], rows[s - 1]) for s in (1, 2, 3))
    found = relations(composer, second, first)
    results = [found.odd, found.two, *composer.compose(secondary_terms(composer, third, found))]
    return np.concatenate([x.ravel() for each in results for x in composer.download(each).values()])


def formulas_agree(device: Device, seed: int) -> bool:
    with closing(CudaBackend(device, 1)) as card, closing(CpuBackend(1)) as host:
        kernels, reference = CudaKernels(device), CpuKernels(1, host.parallel_for)
        kernels.least_threads = 1 << 14  # so that threads take several turns, as in a large run
        return all(
            np.array_equal(
                _random_results(Composer(card, kernels, top, direct), seed),
                _random_results(Composer(host, reference, top), seed),
            )
            for top, direct in ((66, False), (32, True))
        )
