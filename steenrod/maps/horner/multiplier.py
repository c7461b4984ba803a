"""Linear maps whose images and elements lie on the host, applied by Horner's rule."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from steenrod.arrays import Ints, row_starts
from steenrod.errors import OutOfMemoryError
from steenrod.maps.free import Application, Elements, FreeModule
from steenrod.maps.horner.layout import DeviceRows
from steenrod.maps.horner.many_maps import Composer, ManyMaps
from steenrod.maps.horner.packed import MilnorRows
from steenrod.maps.pieces import apply_in_halves, can_be_cut


def _counts(degrees: Ints, size: int) -> Ints:
    """How many of these relative degrees are 0, 1, ..., size - 1."""
    return np.bincount(degrees[degrees >= 0], minlength=size)[:size]


def _milnor_rows(elements: Elements, top: int) -> MilnorRows:
    """The elements by relative degree, with all their blocks. Those above `top` are not wanted."""
    module, rows = elements.module, elements.by_degree()
    widths = module.row_words(np.array(list(rows), np.int64)).tolist()
    whole = {
        t - module.bottom: np.pad(each, ((0, 0), (0, width - each.shape[1])))
        for (t, each), width in zip(rows.items(), widths, strict=True)
        if t >= module.bottom
    }
    ranks = _counts(module.degrees - module.bottom, max(whole) + 1)
    return MilnorRows(ranks, whole, top, has_units=True)


class HornerMultiplier:
    """A `Multiplier` over the algebra of a composer, whose tables must reach every result."""

    def __init__(self, composer: Composer) -> None:
        self._composer = composer

    def apply(self, applications: Sequence[Application]) -> list[Elements]:
        try:
            return self._apply(applications)
        except OutOfMemoryError:
            if not can_be_cut(applications):
                raise
        return apply_in_halves(self, applications, by_images=False)

    def _apply(self, applications: Sequence[Application]) -> list[Elements]:
        results, by_target = [], defaultdict(list)
        for f, elements in applications:
            degrees = elements.module.degrees[f.first : f.first + len(f.images)]
            if f.first < 0 or not np.array_equal(degrees - f.shift, f.images.degrees):
                raise ValueError("the images do not have the degrees of their generators")
            results.append(result := Elements.zeros(f.images.module, elements.degrees - f.shift))
            if len(result.words) and f.images.own_words.any() and elements.own_words.any():
                by_target[f.images.module].append(((f, elements), result))
        for target, group in by_target.items():
            self._into(target, *zip(*group, strict=True))
        return results

    def _into(
        self, target: FreeModule, applications: Sequence[Application], results: Sequence[Elements]
    ) -> None:
        """Write the results of some maps that have one target."""
        composer, tops = self._composer, defaultdict[Elements, int](int)
        for (_, elements), result in zip(applications, results, strict=True):
            tops[elements] = max(tops[elements], int(result.degrees[-1]) - target.bottom)
        size, numbers = max(tops.values()) + 1, {x: i for i, x in enumerate(tops)}
        sources = composer.pack([_milnor_rows(elements, top) for elements, top in tops.items()])
        shifts, held, wanted = [], [], []
        for f, elements in applications:
            origin, source = target.bottom + f.shift, elements.module
            shifts.append(origin - source.bottom)
            held.append(_counts(source.degrees - origin, size))
            wanted.append(
                _counts(elements.degrees[elements.degrees >= source.bottom] - origin, size)
            )
        used = np.array([numbers[elements] for _, elements in applications])
        maps = ManyMaps(sources, used, np.array(shifts), np.stack(held, 1), np.stack(wanted, 1))

        ranks = _counts(target.degrees - target.bottom, size)
        images = DeviceRows(composer.tables, ranks, maps.held.sum(axis=1), zero=False)
        shapes = zip(images.matrices.rows, images.widths, strict=True)
        rows, first = [np.zeros(shape, np.uint64) for shape in shapes], row_starts(maps.held)
        for i, (f, elements) in enumerate(applications):
            for t, given in f.images.by_degree().items():
                if 0 <= (own := t - target.bottom) < size:
                    skipped = max(f.first - elements.module.count_below(t + f.shift), 0)
                    rows[own][first[own, i] + skipped :][: len(given), : given.shape[1]] = given
        images.write({t: each for t, each in enumerate(rows) if each.size})
        found, first = composer.compose(images, maps), row_starts(maps.wanted)
        rows = list(map(found.read, range(size)))
        for i, result in enumerate(results):
            for t, each in result.by_degree().items():
                if each.size and maps.wanted[own := t - target.bottom, i]:
                    each[:] = rows[own][first[own, i] : first[own, i + 1]]
