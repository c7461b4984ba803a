"""The composites of d2 on random maps, on a card and on the CPU."""

from contextlib import closing
from itertools import pairwise

import numpy as np

from gpu.backend import CudaBackend
from gpu.cuda.runtime import CudaDevice
from gpu.maps.horner import CudaMapKernels
from steenrod.algebra.profile import STEENROD
from steenrod.arrays import Ints, Words, word_count
from steenrod.cpu.backend import CpuBackend
from steenrod.device.backend import Backend
from steenrod.linalg.matrix import random_rows
from steenrod.maps.horner.cpu_kernels import CpuMapKernels
from steenrod.maps.horner.kernels import MapKernels
from steenrod.maps.resolutions import FreeResolution
from steenrod.resolution.finished import InMemory
from steenrod.secondary.induced import terms_over_a
from steenrod.secondary.terms import Images

STEM = 64  # the highest of a generator


def _random_rows(rng: np.random.Generator, count: int, degrees: Ints) -> Words:
    """So many elements, whose coefficients have these degrees."""
    sizes = STEENROD.dimensions[degrees].tolist()
    blocks = [random_rows(rng, count, size)[:, : word_count(size)] for size in sizes]
    return np.hstack([np.zeros((count, 0), np.uint64), *blocks])


def random_maps(seed: int) -> FreeResolution:
    """Four filtrations with random maps between them, whose composites are not zero."""
    rng, finished = np.random.default_rng(seed), InMemory()
    below, *above = (rng.integers(0, STEM + 1, count) for count in (3, 20, 70, 100))
    generators = [np.sort(stems) + s for s, stems in enumerate([np.append(below, 0), *above])]
    for s, (targets, sources) in enumerate(pairwise([np.zeros(0, np.int64), *generators])):
        for t, rank in enumerate(np.bincount(sources, minlength=STEM + s + 1).tolist()):
            finished.add(s, t, _random_rows(rng, rank, t - targets[targets < t]))
    return FreeResolution(finished, STEENROD, 0, [STEM] * len(generators))


def random_homotopy(maps: FreeResolution, seed: int) -> Images:
    """A map from F_2 to F_0 that lowers degrees by 1, and has unit coefficients."""
    rng, targets = np.random.default_rng(seed), maps.module(0).degrees
    degrees, ranks = (x.tolist() for x in np.unique(maps.module(2).degrees, return_counts=True))
    pairs = zip(degrees, ranks, strict=True)
    return {t: _random_rows(rng, rank, t - 1 - targets[targets < t]) for t, rank in pairs}


def results(backend: Backend, kernels: MapKernels, seed: int) -> tuple[Images, Images]:
    """h d and A(d, d d), for the maps of this seed."""
    maps = random_maps(seed)
    terms = terms_over_a(maps, backend, kernels, STEM + 3)
    after_d = terms.after_d(3, random_homotopy(maps, seed), maps.module(0).degrees)
    return after_d, terms.terms(3, check=False)


def formulas_agree(device: CudaDevice, seed: int) -> bool:
    """Whether the card gives what the CPU gives, on the maps of this seed."""
    with closing(CudaBackend(device, 1)) as card, closing(CpuBackend(1)) as host:
        kernels = CudaMapKernels(card)
        kernels.most_tabulated = 2  # so that the state has as many lanes as in a large run
        found = results(card, kernels, seed)
        expected = results(host, CpuMapKernels(host), seed)
    pairs = zip(found, expected, strict=True)
    return all(np.array_equal(own[t], rows) for own, other in pairs for t, rows in other.items())
