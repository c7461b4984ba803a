"""Estimates of the time and memory of a table's chain maps, for batches and for the time left."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steenrod.arrays import WORD_BYTES, Ints
from steenrod.maps.resolutions import FreeResolution
from steenrod.maps.wanted import WantedProducts, generator_counts
from steenrod.ring.cells import cell_bytes
from steenrod.ring.names import is_ring
from steenrod.ring.region import Region
from steenrod.save.reader import Save

Floats = NDArray[np.float64]

CLASS_BYTES = 2000  # what a table and its store hold for each class, besides the coordinates


class MapRates(NamedTuple):
    """Seconds for each of the things that lifting counts."""

    component: float  # for one of a batch, however many maps it has
    coefficient: float  # of an image
    seed: float  # for a monomial of the algebra, up to the degree of an image
    bit: float  # of the blocks that Horner's rule would have with nothing tabulated
    inverse: float  # for a step of making quasi-inverses
    first_inverses: float  # for the small ones of a filtration, when it is first lifted into
    source_byte: float  # of the differentials, which are put into PBW coordinates once
    basis: float  # for each class
    name: float  # for each class


# The card's were fitted to the ring to stem 300 on an H200.
RATES = {
    "cpu": MapRates(4e-3, 1.3e-7, 1e-10, 5.5e-11, 1.3e-13, 7e-3, 8e-8, 4e-5, 7e-5),
    "cuda": MapRates(6e-3, 1.3e-9, 3e-12, 1.3e-13, 4.3e-16, 5.5e-2, 1.15e-9, 2.5e-5, 1.2e-5),
}


def table_bytes(save: Save, region: Region) -> int:
    """About the memory that the table of a finished region takes, with its names by cell."""
    ranks = region.ranks(save).ravel()
    for_cells = 0 if is_ring(save) else cell_bytes(save, region)
    return int(ranks @ (CLASS_BYTES + 2 * ranks)) + for_cells


class ClassCosts(NamedTuple):
    """What the chain maps of some classes cost."""

    work: Floats  # [component, class], in seconds
    sizes: Ints  # by class: the bytes of its largest component
    bands: Ints  # by class: a batch keeps to one of these, so that it reads few filtrations at once

    def batch_stop(self, start: int, most_bytes: float, most_work: float = np.inf) -> int:
        """Where a batch ends that starts with this class. It has at least that one."""
        fits = self.work[:, start:].sum(axis=0).cumsum() <= most_work
        fits &= self.sizes[start:].cumsum() <= most_bytes
        fits &= np.logical_and.accumulate(self.bands[start:] == self.bands[start])
        return start + max(int(np.count_nonzero(fits)), 1)


class MapCosts:
    """What the chain maps from a resolution into that of the sphere cost on a kind of device."""

    def __init__(
        self,
        source: FreeResolution,
        target: FreeResolution,
        kind: str,
        inverse_steps: Callable[[int, Floats], float] = lambda k, images: 0.0,
    ) -> None:
        """`inverse_steps` is the `likely_steps` of the lifter's choice of quasi-inverses."""
        self._inverse_steps, self._reached = inverse_steps, 1
        self._source, self._target, self.rates = source, target, RATES[kind]
        self._bytes = np.array([0, *map(source.differential_bytes, range(1, len(source.stems)))])
        self._unread = self.rates.source_byte * self._bytes
        self.of_image = cache(self._of_image)

    def _of_image(self, k: int) -> tuple[Floats, Floats]:
        """The seconds and the bytes of one image under component k, by its stem."""
        size, rates = len(self._target.ranks(k)), self.rates
        ranks = np.pad(self._target.ranks(max(k - 1, 0)), (0, 1))[: size + 1].astype(float)
        dimensions = self._target.profile.dimensions[: size + 1]
        bits = np.convolve(np.convolve(ranks, dimensions)[: size + 1], dimensions)[: size + 1]
        work = rates.coefficient * ranks.cumsum() + rates.seed * dimensions.cumsum()
        words = np.convolve(ranks, (dimensions + 63) >> 6)[: size + 1]
        return (work + rates.bit * bits)[1:] * (k > 0), WORD_BYTES * (words[1:] + 8)

    def order(self, wanted: WantedProducts, source_bytes: float) -> Ints:
        """An order of the classes in which those that suit one batch are neighbours."""
        return np.lexsort((-wanted.stems()[0], self._bands(wanted, source_bytes)))

    def of(self, wanted: WantedProducts, source_bytes: float) -> ClassCosts:
        """The costs, if so much memory is for the differentials of the source."""
        s, t = wanted.classes.T
        work, sizes = self.of_maps(s, t - s - self._source.bottom, wanted.stems())
        return ClassCosts(work, sizes, self._bands(wanted, source_bytes))

    def of_maps(self, filtrations: Ints, shifts: Ints, stems: Ints) -> tuple[Floats, Ints]:
        """The `work` and `sizes` of classes so many stems above the bottom, with these `stems`."""
        work, sizes = np.zeros((2, *stems.shape))
        for k, reach in enumerate(stems):
            own, last = np.flatnonzero(reach >= 0), int(reach.max())
            places = filtrations[own] + k, shifts[own]
            counts = generator_counts(self._source, *places, reach[own], last)[:-1]
            work[k, own], sizes[k, own] = np.array(self.of_image(k))[:, : last + 1] @ counts
        return work, sizes.max(axis=0).astype(np.int64)

    def images(self, wanted: WantedProducts, components: int) -> Ints:
        """Entry (k, n) counts the images in stem n that component k of these chain maps has."""
        s, t = wanted.classes.T
        stems, weights = wanted.stems()[:components], np.ones(len(s))
        found = self.weighted_images(s, t - s - self._source.bottom, stems, weights)
        return np.pad(found, ((0, components - len(found)), (0, 0))).astype(np.int64)

    def weighted_images(
        self, filtrations: Ints, shifts: Ints, stems: Ints, weights: Floats
    ) -> Floats:
        """The same for maps as in `of_maps`, each of which stands for so many."""
        last = int(stems.max(initial=0))
        totals = np.zeros((len(stems), last + 2))
        for k, reach in enumerate(stems):
            if len(own := np.flatnonzero(reach >= 0)):
                places = filtrations[own] + k, shifts[own], reach[own]
                totals[k] = generator_counts(self._source, *places, last) @ weights[own]
        return totals

    def inverting(self, images: Floats | Ints) -> Floats:
        """For each component of a batch with these `images`, the seconds for its quasi-inverses."""
        steps = [self._inverse_steps(k, 1.0 * row) if k else 0.0 for k, row in enumerate(images)]
        return self.rates.inverse * np.array(steps)

    def reach(self, components: int) -> Floats:
        """Note that a batch has so many components. Returns the seconds of their first inverses."""
        is_new = np.arange(components) >= self._reached
        self._reached = max(self._reached, components)
        return np.where(is_new, self.rates.first_inverses, 0.0)

    def reaching_left(self, components: float) -> float:
        """Those seconds for the components below this one that no batch has had."""
        return self.rates.first_inverses * max(components - self._reached, 0)

    def of_batch(self, wanted: WantedProducts, work: Floats) -> Floats:
        """The seconds of each component, if maps that take this `work` are lifted together.

        That includes reading those filtrations of the source that no earlier batch has read.
        """
        seconds = work.sum(axis=1) + self.rates.component * work.any(axis=1)
        for k, own in enumerate(work > 0):
            filtrations = wanted.classes[own, 0] + k
            seconds[k] += self._unread[np.unique(filtrations)].sum()
            self._unread[filtrations] = 0
        return seconds

    @property
    def reading_left(self) -> float:
        """The seconds for reading those filtrations of the source that no batch has read."""
        return float(self._unread.sum())

    def _bands(self, wanted: WantedProducts, source_bytes: float) -> Ints:
        fitting = int(np.sort(self._bytes)[::-1].cumsum().searchsorted(source_bytes))
        return wanted.classes[:, 0] // max(fitting, 1)


def cut_into_batches(
    costs: MapCosts, wanted: WantedProducts, batch_bytes: int, source_bytes: int
) -> Iterator[WantedProducts]:
    """Consecutive parts of a request, which fit so much memory."""
    whole, start = costs.of(wanted, source_bytes), 0
    while start < len(whole.sizes):
        yield wanted.part(start, stop := whole.batch_stop(start, batch_bytes))
        start = stop
