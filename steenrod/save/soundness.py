"""Quick checks of a save, which need no Steenrod algebra. Each yields what is wrong, in words."""

from collections.abc import Iterator

import numpy as np

from steenrod.algebra.profile import STEENROD
from steenrod.grading import Bidegree
from steenrod.save import files
from steenrod.save.reader import Save

OUTLIER_STEMS, OUTLIER_FILTRATIONS = 8, 2


def damage(save: Save) -> Iterator[str]:
    for name in save.damaged_manifests:
        yield f"{name} is damaged"
    for number in save.index.damaged_lines:
        yield f"line {number} of {files.INDEX} is damaged"
    for bidegree in save.damaged_records():
        yield f"{bidegree} is damaged: its differentials fail their checksum"
    for bidegree in holes(save):
        yield f"{bidegree} is missing, though later bidegrees that needed it are there"
    for value in save.damaged_values():
        yield f"the stored result {value.store}/{value.key} is damaged"


def holes(save: Save) -> list[Bidegree]:
    """Unfinished bidegrees that a generator in a later stem or filtration must have rested on."""
    reach: dict[int, int] = {}
    for bidegree, rank in save.ranks().items():
        if rank:
            reach[bidegree.s] = max(bidegree.n, reach.get(bidegree.s, bidegree.n))
    needed = (
        Bidegree.at_stem(n, s)
        for s in range(max(reach, default=-1) + 1)
        for n in range(save.bottom, reach.get(s + 1, save.bottom - 1) + 1)
    )
    return [bidegree for bidegree in needed if not save.is_finished(*bidegree)]


def euler_range(save: Save) -> range:
    """The degrees t in which every rank is known."""
    t = save.bottom
    while all(save.is_finished(s, t) for s in _filtrations(save, t)):
        t += 1
    return range(save.bottom, t)


def euler_failures(save: Save) -> Iterator[str]:
    """In each degree, the alternating sum of the dimensions of the F_s is the module's."""
    degrees = euler_range(save)
    signed = np.zeros(len(degrees), object)
    dimensions = save.profile.dimensions.astype(object)
    for i, t in enumerate(degrees[: len(dimensions)]):
        signed[i] = sum((-1) ** s * save.rank(s, t) for s in _filtrations(save, t))
        if _is_sphere(save) and not save.is_finished(i, t):
            signed[i] += (-1) ** i  # h0^i, above the last row
        if signed[: i + 1].dot(dimensions[i::-1]) != save.module.dimension(t):
            yield f"the ranks in internal degree t={t} have the wrong Euler characteristic"
            return  # every later degree inherits the error


def _is_sphere(save: Save) -> bool:
    return len(save.module.degrees) == 1 and save.profile == STEENROD


def _filtrations(save: Save, t: int) -> list[int]:
    """Where degree t may have generators. For the sphere, Adams's vanishing line rules most out."""
    height = t - save.bottom
    if not _is_sphere(save):
        return list(range(height + 1))
    return [s for s in range(height + 1) if save.is_finished(s, t) or 0 < height - s >= 2 * s - 3]


def rank_outliers(save: Save) -> Iterator[str]:
    """A fault in a computation tends to leave many spurious generators in one bidegree."""
    if save.profile.heights[0] < 2:
        return  # without h1 a chart is too sparse for neighbours to say anything
    ranks = {(b.n, b.s): rank for b, rank in save.ranks().items() if rank}
    slack = 3 * len(save.module.degrees)
    for (n, s), rank in sorted(ranks.items()):
        nearby = (
            ranks.get((n + across, s + up), 0)
            for across in range(-OUTLIER_STEMS, OUTLIER_STEMS + 1)
            for up in range(-OUTLIER_FILTRATIONS, OUTLIER_FILTRATIONS + 1)
            if across or up
        )
        if rank > slack and not any(rank <= 2 * other + slack for other in nearby):
            yield f"{Bidegree.at_stem(n, s)} has rank {rank}, far above all of its neighbours"
