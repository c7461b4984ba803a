"""The laws that any d2 obeys. They are checked whenever d2 is read, and need no chain map."""

import random
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache

import numpy as np

from steenrod.algebra.monomials import SLOTS
from steenrod.algebra.profile import STEENROD
from steenrod.arrays import Bits
from steenrod.grading import Bidegree, Box
from steenrod.linalg.equations import combination
from steenrod.maps.chain_maps import Cocycle, as_vectors
from steenrod.ring.names import is_ring
from steenrod.ring.region import Region
from steenrod.ring.store import finished_boxes, stored_base_table
from steenrod.ring.table import ProductTable, plus
from steenrod.save.reader import Save

FIRST_SUPPORTING = 4  # d2(h_i) is h_0 h_(i-1)^2 from here on, and zero before
PARTNERS = 16  # each indecomposable is multiplied by so many others, if the range has room
D2_SHIFT = Bidegree(2, 1)

Stacks = Mapping[Bidegree, Bits]


def broken_laws(save: Save, stacks: Stacks) -> Iterator[str]:
    """Each place where d2 out of a box breaks a law."""
    yield from broken_between_filtrations(save, stacks)
    if box := _box_of_products(save, stacks):
        yield from _broken_for_pairs(stored_base_table(save, Region.finished(save, box)), stacks)


def broken_between_filtrations(save: Save, stacks: Stacks) -> Iterator[str]:
    """Each place where d2 breaks d2 d2 = 0 or the Leibniz rule for an h_i.

    These laws relate only nearby filtrations, so the stacks may be those of any few filtrations.
    """
    nonzero = {source for source in stacks if save.rank(*source) and stacks[source].any()}
    if _squares_to_zero(save):
        yield from _nonzero_squares(stacks, nonzero)
    yield from _broken_for_hi(save, stacks, nonzero)


def has_ring(save: Save) -> bool:
    """Whether the save is of the sphere, and has products with which d2 can be checked."""
    return is_ring(save) and save.profile == STEENROD and bool(finished_boxes(save))


def laws_in_words(save: Save, stacks: Stacks) -> list[str]:
    """The laws that `broken_laws` tries on these stacks."""
    laws = ["d2 d2 = 0"] * _squares_to_zero(save) + ["the Leibniz rule for every h_i"]
    last = max((i for i in range(SLOTS) if Bidegree(1, 1 << i) in stacks), default=0)
    if is_ring(save) and save.profile == STEENROD and last >= FIRST_SUPPORTING:
        laws.append(f"d2(h_i) = h_0 h_(i-1)^2 for {FIRST_SUPPORTING} <= i <= {last}")
    if box := _box_of_products(save, stacks):
        laws.append(f"the Leibniz rule on seeded pairs of indecomposables to stem {box.stem}")
    return laws


def _box_of_products(save: Save, stacks: Stacks) -> Box | None:
    """Where the save is of the sphere, and has both its products and these stacks."""
    if not (stacks and has_ring(save)):
        return None
    known = finished_boxes(save)
    stem = min(max(b.n for b in stacks), max(box.stem for box in known))
    return Box(stem, min(max(b.s for b in stacks) + 2, max(box.max_s for box in known)))


def _squares_to_zero(save: Save) -> bool:
    """Whether d2 d2 must be zero.

    d2 d2 is the product with a class of Ext^(4,2)(M, M), which obstructs M from having a spectrum.
    That group is surely zero only if M is finite, with no two cells that are 2 or more apart.
    """
    return save.profile == STEENROD and save.module.top - save.bottom < 2


def _nonzero_squares(stacks: Stacks, nonzero: set[Bidegree]) -> Iterator[str]:
    for source in sorted(nonzero):
        onward = plus(source, D2_SHIFT)
        if onward in nonzero and ((stacks[source][0] @ stacks[onward][0]) & 1).any():
            yield f"d2 d2 is not zero at {source}"


def _broken_for_hi(save: Save, stacks: Stacks, nonzero: set[Bidegree]) -> Iterator[str]:
    """Where d2(h_i x) is not d2(h_i) x + h_i d2(x), for some structure.

    On the unit of the sphere this says that d2(h_i) is h_0 h_(i-1)^2, for every h_i in the range.
    """
    times, filtrations = lru_cache(64)(save.h_product), {source.s for source in stacks}
    for source in stacks:
        if source.s + 1 not in filtrations or not save.rank(*source):
            continue
        (s, t), stack = source, stacks[source]
        supports = source in nonzero
        for i in range(save.profile.heights[0]):
            product, half = Bidegree(s + 1, t + (1 << i)), (1 << i) >> 1
            if product not in stacks or not (rank := save.rank(product.s + 2, product.t + 1)):
                continue
            # Most of the three terms are zero, and reading a matrix of h_i is the main cost.
            has_square = i >= FIRST_SUPPORTING and save.rank(s + 1, t + half)
            if not (supports or has_square or product in nonzero):
                continue
            defect = np.zeros((*stack.shape[:2], rank), np.uint8)
            if product in nonzero:
                defect += times(i, s, t) @ stacks[product]
            if supports:
                defect += stack @ times(i, s + 2, t + 1)
            if has_square and (once := times(i - 1, s, t)).any():
                square = once @ times(i - 1, s + 1, t + half)
                defect[0] += square @ times(0, s + 2, t + 2 * half)
            if not (defect & 1).any():
                continue
            if s == 0 and i >= FIRST_SUPPORTING and is_ring(save):
                yield f"d2(h_{i}) is not h_0 h_{i - 1}^2"
            else:
                yield f"d2 breaks the Leibniz rule for h_{i} at {source}"


def _broken_for_pairs(table: ProductTable, stacks: Stacks) -> Iterator[str]:
    """Where d2(a b) is not d2(a) b + a d2(b), for seeded pairs of indecomposables past the h_i."""
    rows = cache(lambda source: as_vectors(stacks[source][0]))

    def d2(x: Cocycle) -> Cocycle:
        return Cocycle(plus(x.bidegree, D2_SHIFT), combination(rows(x.bidegree), x.vector))

    def can_fail(product: Bidegree) -> bool:
        target = plus(product, D2_SHIFT)
        is_known = product in stacks and product in table.region and target in table.region
        return is_known and table.rank(target) > 0

    others = (g for j, g in table.generators.items() if j >= table.h_count)
    classes = sorted((Cocycle(g.bidegree, g.vector) for g in others), key=lambda x: x.bidegree.n)
    rng, last_stem = random.Random(0), table.region.box.stem
    fitting = len(classes)
    for a in classes:
        while fitting and classes[fitting - 1].bidegree.n + a.bidegree.n > last_stem:
            fitting -= 1
        for b in (classes[i] for i in rng.sample(range(fitting), min(fitting, PARTNERS))):
            if can_fail(plus(a.bidegree, b.bidegree)):
                by_rule = table.multiply(d2(a), b).vector ^ table.multiply(a, d2(b)).vector
                if d2(table.multiply(a, b)).vector != by_rule:
                    yield (
                        "d2 breaks the Leibniz rule for the product of indecomposables at "
                        f"{a.bidegree} and {b.bidegree}"
                    )
