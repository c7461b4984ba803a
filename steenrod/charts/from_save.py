"""Gather a chart's data from a save."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

from steenrod.charts import stored_pages
from steenrod.charts.content import PageContent, Place
from steenrod.charts.data import ChartData, Multiplication, Title
from steenrod.charts.grid import Grid, moved
from steenrod.charts.modp import ModpLines
from steenrod.charts.products import Factor, SelfMap, StoredProducts
from steenrod.charts.tex import check_balanced
from steenrod.charts.vectors import independent
from steenrod.either import name_of_algebra
from steenrod.errors import InputError, NotComputedError, whole_number
from steenrod.grading import MAX_FILTRATION, Box
from steenrod.ring.expressions import plain_spelling, split_list
from steenrod.save.reader import Save
from steenrod.secondary.store import StoredStacks

MOST_PRODUCTS = 12
_WIDEST_MARGIN = 200  # empty stems below the bottom cell
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


@runtime_checkable
class PageSource(Protocol):
    """A spectral sequence whose E2 page is in a save."""

    def content(self, page: int | None) -> PageContent:
        """The page E_r, or E∞ for None."""


@dataclass
class ChartOptions:
    """The arguments of `Ext.chart` other than the last stem and filtration, as yet unchecked."""

    min_stem: int | None
    min_s: int
    page: int | float | str
    title: str | None
    tex_title: str | None
    names: bool
    coordinates: bool
    d2: bool
    lines: str | Iterable[object] | None
    structure: int | None
    sphere: str | os.PathLike[str] | None
    with_: PageSource | None


def page_number(page: object) -> int | None:
    """The r of the page E_r that a user names, or None for E∞."""
    if isinstance(page, str) and page.strip().isdecimal():
        page = int(page[:20])
    if page == math.inf or str(page).strip().lower() in ("inf", "infinity", "infty", "∞"):
        return None
    if isinstance(page, str):
        raise InputError(f"the page must be a number from 2 on, or inf, not {page!r}")
    return whole_number(page, "the page", 2, MAX_FILTRATION)


def chart_data(save: Save, box: Box, options: ChartOptions) -> ChartData:
    """Everything that a chart of the box shows, with the bidegrees around it where lines end."""
    number = page_number(options.page)
    stems, filtrations = _range(save, box, options.min_stem, options.min_s)
    title = _title(save, number, options)
    is_classical = save.manifest.is_classical
    products = StoredProducts(save, options.sphere) if is_classical else ModpLines(save)
    factors = named_lines(list(products.usual_lines) if options.lines is None else options.lines)
    reach = max([3, *(abs(products.step(factor)[0]) for factor in factors.values())]) + 1

    all_ranks = {(b.n, b.s): rank for b, rank in sorted(save.ranks().items())}
    content, undetermined = _content(save, all_ranks, number, options)
    ends = [x.n for each in content.extensions for x in (each.source, each.target)]
    near = range(min([stems.start - reach, *ends]), max([stems.stop + reach, *ends]) + 1)
    e2 = {place: rank for place, rank in all_ranks.items() if place[0] in near}
    ranks = {place: 0 for place, rank in e2.items() if not rank}
    for place in e2.keys() & content.groups.keys():
        cycles, boundaries, _ = content.groups[place]
        ranks[place] = len(independent(cycles, boundaries))

    ranks = dict(sorted(ranks.items()))
    grid = Grid(stems, filtrations, save.bottom, ranks, frozenset(undetermined), products.period)
    data = ChartData(title, grid, content, e2, labels_are_coordinates=options.coordinates)
    data.is_users = options.with_ is not None
    usual = products.usual_lines
    data.usual_lines = {name: usual[str(x)] for name, x in factors.items() if str(x) in usual}
    products.add_to(data, factors, options.names)
    for name, by in data.products.items():
        _require_lines(save, grid, name, by)
    if data.towers:
        data.endless_from = _endless_from(e2, save.bottom, number, products.first_zero_of_cone)
    data.subalgebras = {(b.n, b.s): made.subalgebra for b, made in save.census().items() if made}
    so_far: Counter[int] = Counter()
    for (n, s), rank in all_ranks.items():
        data.first_numbers[n, s] = so_far[s]
        so_far[s] += rank
    return data


def _range(save: Save, box: Box, min_stem: int | None, min_s: int) -> tuple[range, range]:
    """The stems and the filtrations to draw: those of the box, from the user's first ones on."""
    first = min(save.bottom, box.stem)
    if min_stem is None:
        min_stem = first
    min_stem = whole_number(min_stem, "the first stem", first - _WIDEST_MARGIN, box.stem)
    min_s = whole_number(min_s, "the first filtration", 0, box.max_s)
    return range(min_stem, box.stem + 1), range(min_s, box.max_s + 1)


def _title(save: Save, number: int | None, options: ChartOptions) -> Title:
    if options.title is not None and options.tex_title is not None:
        raise InputError("give either a plain title or a TeX title, not both")
    algebra = name_of_algebra(save.any_module)
    over = "" if algebra == "A" else f" over {algebra}"
    page = "∞" if number is None else str(number).translate(_SUBSCRIPTS)
    texts = options.tex_title, options.title, f"{save.name}{over}: Adams E{page} page"
    text = str(next(text for text in texts if text is not None))
    if options.tex_title is not None:
        check_balanced(text)
    return Title(
        "".join(c if c.isprintable() else " " for c in text), options.tex_title is not None
    )


def named_lines(lines: str | Iterable[object]) -> dict[str, Factor]:
    """What the user wants lines for, by the name that the key gives each."""
    if isinstance(lines, str):
        lines = split_list(lines) if lines.strip() not in ("", "none") else []
    if (
        hasattr(lines, "induced_map")
        or isinstance(lines, SelfMap)
        or not isinstance(lines, Iterable)
    ):
        lines = [lines]
    found: dict[str, Factor] = {}
    for name, line in lines.items() if isinstance(lines, Mapping) else (("", x) for x in lines):
        if not isinstance(factor := getattr(line, "induced_map", line), SelfMap):
            own, _, text = str(line).rpartition("=")
            name, factor = name or own, plain_spelling(text)
            if not factor:
                raise InputError("the list of lines has an empty entry")
        name = str(name).strip() or (factor if isinstance(factor, str) else f"f{len(found)}")
        if found.setdefault(name, factor) != factor:
            raise InputError(f"two kinds of lines are named {name!r}")
    if len(found) > MOST_PRODUCTS:
        raise InputError(f"a chart has lines for at most {MOST_PRODUCTS} classes")
    return found


def _require_lines(save: Save, grid: Grid, factor: str, by: Multiplication) -> None:
    """Raise an error if a product in the range is not computed, since no line would mean zero."""
    for place in grid.places():
        target = moved(place, by.step)
        if grid.shows(target) and grid.rank(target) and place not in by.matrices:
            raise NotComputedError(
                f"the products with {factor} in (n, s) = {target} are not computed. Draw a "
                f"smaller range, or take {save.directory} and its products further."
            )


def _content(
    save: Save, ranks: dict[Place, int], number: int | None, options: ChartOptions
) -> tuple[PageContent, set[Place]]:
    """The page, and the bidegrees where something on it depends on the secondary structure."""
    wants_differentials = number != 2 or options.with_ or options.structure is not None
    if wants_differentials and not save.manifest.is_classical:
        raise InputError(f"only the E2 page can be drawn over {name_of_algebra(save.any_module)}")
    if options.with_ is not None:
        return _users_content(options.with_, number, options), set()
    if number not in (2, 3):
        raise InputError(
            "a save holds only the pages 2 and 3. For a later one, give "
            "with_=actors.spectral_sequence(ext, FILE)."
        )
    if number == 2 and not options.d2:
        return stored_pages.plain_e2(ranks), set()
    if not (stacks := StoredStacks(save)):
        if number == 2 and options.structure is None:
            return stored_pages.plain_e2(ranks), set()
        what = "the E3 page" if number == 3 else "a secondary structure"
        raise NotComputedError(
            f"{what} needs d2, which {save.directory} does not hold. Run `actors d2` on it."
        )
    structure = options.structure
    if structure is not None:
        last = (1 << stacks.choices) - 1
        structure = whole_number(structure, "the secondary structure", 0, last)
    e2 = stored_pages.e2_with_d2(ranks, stacks, structure)
    return e2 if number == 2 else stored_pages.e3(*e2, save.bottom)


def _users_content(source: PageSource, number: int | None, options: ChartOptions) -> PageContent:
    if not isinstance(source, PageSource):
        raise InputError(
            f"with_ must be a result of actors.spectral_sequence(ext, FILE), not {source!r}"
        )
    if options.structure is not None:
        raise InputError("give the structure to actors.spectral_sequence, and not to its chart")
    content = source.content(number)
    if options.d2:
        return content
    return replace(content, differentials=[d for d in content.differentials if d.length != 2])


def _endless_from(
    e2: dict[Place, int], bottom: int, number: int | None, first_zero_of_cone: Callable[[int], int]
) -> dict[int, int]:
    """For each stem, a filtration from which on h0 is known to be injective on the page.

    The kernel of h0 in stem n comes from stem n + 1 of Ext of M ⊗ C2, which is free over A(0). Only
    a tower in the next stem can kill a tower, so on a later page there must be none, or the
    differentials from it must have been seen. At an odd prime, read a0 for h0.
    """

    def vanishing(n: int) -> int:
        return first_zero_of_cone(n + 1 - bottom)

    found = {}
    for n in {n for n, _ in e2}:
        if number == 2 or e2.get((n + 1, vanishing(n + 1))) == 0:
            found[n] = vanishing(n)
        elif number is not None:
            found[n] = vanishing(n + 1) + number - 1
    return found
