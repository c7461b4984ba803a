"""d∘d = 0 at an odd prime or over A/τ, by a Milnor product that the resolver does not use."""

from collections.abc import Iterator

import numpy as np

from steenrod.checks.modp_functional.check import ModpFunctionalCheck
from steenrod.checks.modp_quick import layout_faults
from steenrod.checks.report import DeepReport, OnProgress
from steenrod.device.backend import Backend
from steenrod.grading import Bidegree
from steenrod.modp.composing import COLUMN, PLACE, add_images
from steenrod.modp.coproduct import StructureConstants, structure_constants, term_counts
from steenrod.modp.milnor import reduced
from steenrod.save.faults import Dependents, WrongBidegree
from steenrod.save.modp_elements import (
    differentials,
    generator_pieces,
    groups_by_piece,
    zero_elements,
)
from steenrod.save.modp_ext import ModpResolution
from steenrod.save.reader import Save

NOT_ZERO = "d∘d is not zero"
TERMS_AT_ONCE = 2e7  # of coproducts


def verify_modp(
    save: Save,
    backend: Backend,
    *,
    full: bool = False,
    effort: float = 1.0,
    seed: int | None = None,
    on_progress: OnProgress = lambda *_: None,
) -> DeepReport:
    """Check the layout and d∘d = 0 in every bidegree. The options are those of `verify_deep`."""
    report, resolution, hull = DeepReport.start(full, effort, seed), ModpResolution(save), save.hull
    report.problems += layout_faults(save)
    unusable = Dependents([*save.missing(hull), *(fault.bidegree for fault in report.problems)])
    ends = {s: unusable.last_degree_outside(s, hull.stem + s) for s in range(1, hull.max_s + 1)}
    nonzero = [bidegree for bidegree, rank in save.ranks().items() if rank and bidegree.s]
    report.checked = sum(t <= ends[s] for s, t in nonzero)
    report.skipped = len(nonzero) - report.checked
    wrong = set(_augmentation_failures(resolution, ends.pop(1, save.bottom)))
    if full:
        wrong.update(_failures_in_full(resolution, ends, on_progress))
    else:
        check = ModpFunctionalCheck(resolution, ends)
        wrong.update(
            report.run_rounds(
                lambda random, show: check.failures(random, backend, show),
                check.miss_chance,
                on_progress,
            )
        )
    report.problems += [WrongBidegree(bidegree, NOT_ZERO) for bidegree in sorted(wrong)]
    return report


def _failures_in_full(
    resolution: ModpResolution, ends: dict[int, int], on_progress: OnProgress
) -> Iterator[Bidegree]:
    algebra, basis = resolution.module.algebra, resolution.basis
    so_far = term_counts(algebra, basis.words).cumsum()
    cuts = np.flatnonzero(np.diff(so_far // TERMS_AT_ONCE)) + 1
    for number, targets in enumerate(np.split(np.arange(len(so_far)), cuts)):
        constants = structure_constants(algebra, basis, targets)
        for s, end in ends.items():
            on_progress(number + s / (len(ends) + 2), len(cuts) + 1, "d∘d in full")
            yield from _failures(resolution, s, end, constants)


def _failures(
    resolution: ModpResolution, s: int, through: int, constants: StructureConstants
) -> Iterator[Bidegree]:
    """Yield the bidegrees of F_s where d∘d is not zero on the monomials of the constants."""
    grading, dimensions = resolution.module.grading, resolution.basis.dimensions
    upper, lower = (
        differentials(resolution, grading, dimensions, s - k, through - k) for k in (0, 1)
    )
    target = generator_pieces(resolution, grading, s - 2, through - 2)
    result = zero_elements(dimensions, target, upper.groups[:, :3], with_units=False)
    groups = groups_by_piece(lower.groups, [upper.groups])
    add_images(result, upper, lower, groups, tuple(constants), dimensions, resolution.prime)  # type: ignore[arg-type]
    for group, piece in enumerate(result.groups.tolist()):
        if result.rows(group).any():
            yield Bidegree(s, grading.degree(piece[COLUMN], piece[PLACE]))


def _augmentation_failures(resolution: ModpResolution, through: int) -> Iterator[Bidegree]:
    """Yield the bidegrees of F_1 whose differentials do not map to zero in the module."""
    module, save = resolution.module, resolution.save
    numbers = {name: cell for cell, name in enumerate(module.cell_names)}
    for t in sorted({t for t in module.degrees if module.bottom < t <= through}):
        for i in range(save.rank(1, t)):
            terms = [
                (target, c * scale.words[0][1] * x)
                for generator, element in resolution.differential(1, t, i).items()
                for name, scale in resolution.cell_image(*generator).items()
                for word, c in element.words
                for target, x in module.operators[word].get(numbers[name], {}).items()
            ]
            if reduced(module.prime, terms):
                yield Bidegree(1, t)
