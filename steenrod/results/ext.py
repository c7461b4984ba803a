"""The result of a run, for Python users. Bidegrees are given as on a chart: stem, filtration."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from steenrod.algebra.profile import Profile
from steenrod.arrays import Bits, unpack
from steenrod.either import AnyModule
from steenrod.errors import InputError, whole_number
from steenrod.grading import Bidegree, Box
from steenrod.maps.element import MilnorElement, Sq
from steenrod.modp.milnor import ModpElement
from steenrod.resolution.finished import block_starts
from steenrod.save.modp_ext import ModpResolution
from steenrod.save.ranks_only import open_for_ranks
from steenrod.save.reader import Save

if TYPE_CHECKING:
    from steenrod.algebra.basis import MilnorBasis
    from steenrod.charts.chart import Chart
    from steenrod.charts.from_save import PageSource


class Generator(NamedTuple):
    """The i-th generator, from 0, in stem n and filtration s."""

    n: int
    s: int
    i: int


class Ext:
    """Ext of a module, as far as it has been computed into its save.

    It shows what is added to the save later, such as d2. Its own range, `stem` and `max_s`, stays
    as it was. Asking about a bidegree that was not computed raises NotComputedError.
    """

    def __init__(self, save: Save) -> None:
        self._last_read, self._box = save, save.box
        self._last_modp: ModpResolution | None = None

    @property
    def _save(self) -> Save:
        save = self._last_read = self._last_read.refreshed()
        return save

    @property
    def _modp(self) -> ModpResolution:
        if self._last_modp is None or self._last_modp.save is not self._save:
            self._last_modp = ModpResolution(self._save)
        return self._last_modp

    def _part(self, save: Save, stem: int | None, max_s: int | None) -> Box:
        """The box that a user names, where what is left out is taken from this object's range."""
        if stem is None:
            return self._box if max_s is None else save.part(self._box.stem, max_s)
        return save.part(stem, max_s)

    @property
    def directory(self) -> Path:
        """Where the save is."""
        return self._last_read.directory

    @property
    def module(self) -> AnyModule:
        """The module that is resolved."""
        return self._last_read.any_module

    @property
    def stem(self) -> int:
        """The last stem that was asked for."""
        return self._box.stem

    @property
    def max_s(self) -> int:
        """The last filtration that was asked for."""
        return self._box.max_s

    @property
    def complete(self) -> bool:
        """Whether all of that range is computed."""
        return self._save.is_complete(self._box)

    @property
    def ranks_only(self) -> bool:
        """Whether it has only ranks and h_i products, and no differentials."""
        return self._last_read.manifest.is_ranks_only

    def is_computed(self, n: int, s: int) -> bool:
        """Whether the rank in stem n and filtration s is known."""
        return self._save.is_finished(*checked_bidegree(n, s))

    def rank(self, n: int, s: int) -> int:
        """The dimension of Ext in stem n and filtration s."""
        return self._save.rank(*checked_bidegree(n, s))

    def ranks(
        self, stem: int | None = None, max_s: int | None = None
    ) -> dict[tuple[int, int], int]:
        """The nonzero ranks by (n, s). A range that is given here must be finished."""
        box = self._part(save := self._save, stem, max_s)
        if stem is not None or max_s is not None:
            for bidegree in save.missing(box):
                save.rank(*bidegree)  # raises
        ranks = save.ranks().items()
        return dict(sorted(((b.n, b.s), rank) for b, rank in ranks if rank and b in box))

    def weights(self, n: int, s: int) -> list[int]:
        """Over A/τ, the motivic weight of each generator of a bidegree."""
        return self._modp.weights(*checked_bidegree(n, s))

    def ranks_by_weight(
        self, stem: int | None = None, max_s: int | None = None
    ) -> dict[tuple[int, int, int], int]:
        """Over A/τ, the nonzero ranks by (n, s, w). The range is as for `ranks`."""
        places, resolution = self.ranks(stem, max_s), self._modp
        resolution.module.weight(0, 0)  # an algebra without weights is refused in any range
        found = Counter((n, s, w) for n, s in places for w in resolution.weights(s, n + s))
        return dict(sorted(found.items()))

    def generators(self, n: int, s: int) -> list[Generator]:
        """The generators of the resolution in one bidegree. Their duals are a basis of Ext."""
        return [Generator(n, s, i) for i in range(self.rank(n, s))]

    def h_product(self, i: int, n: int, s: int) -> Bits:
        """Row j is h_i times the j-th class of (n, s), in the basis of (n + 2^i - 1, s + 1).

        At an odd prime h_i lies in stem 2(p - 1)p^i - 1, and the entries are residues mod p.
        """
        if self._save.manifest.is_classical:
            return self._save.h_product(i, *checked_bidegree(n, s))
        return self.product_with(f"h{whole_number(i, 'the i of h_i')}", n, s)

    def product_with(self, name: str, n: int, s: int) -> Bits:
        """As `h_product`, for a0, h0, b0 and the like at an odd prime, or an h_i over A/τ."""
        return self._modp.product(name, *checked_bidegree(n, s))

    def differential(
        self, n: int, s: int, i: int = 0
    ) -> Mapping[Generator | str, MilnorElement | ModpElement]:
        """The differential of a generator, as the nonzero coefficient of each generator below.

        For s = 0 the keys are the names of the module's cells.
        """
        save, t = self._save, checked_bidegree(n, s).t
        i, rank = whole_number(i, "the number of a generator"), save.rank(s, t)
        if not 0 <= i < rank:
            raise InputError(f"{Bidegree(s, t)} has rank {rank}, so it has no generator {i}")
        if not save.manifest.is_classical:
            if s == 0:
                return dict(self._modp.cell_image(t, i).items())
            found = self._modp.differential(s, t, i).items()
            return {Generator(degree - s + 1, s - 1, j): each for (degree, j), each in found}
        row = save.differentials(s, t)[i]
        if s == 0:
            cells = self.module.cells(t)
            return {
                self.module.cell_names[cells[j]]: Sq()
                for j in np.flatnonzero(unpack(row, len(cells)))
            }
        below = [g for m in range(save.bottom, n + 1) for g in self.generators(m, s - 1)]
        degrees = np.array([g.n + g.s for g in below], np.int64)
        starts = block_starts(save.profile, degrees, t)
        basis = _basis(save.profile, n + 1 - save.bottom)
        terms: dict[Generator | str, MilnorElement] = {}
        for generator, degree, start in zip(below, degrees, starts, strict=False):
            monomials = basis[t - degree]
            if len(present := np.flatnonzero(unpack(row[start:], len(monomials)))):
                terms[generator] = MilnorElement.from_words(monomials[present])
        return terms

    def digest(self, stem: int | None = None, max_s: int | None = None) -> str:
        """A hash of the differentials, the same on every machine."""
        save = self._save
        return save.digest(self._part(save, stem, max_s))

    def chart(
        self,
        stem: int | None = None,
        max_s: int | None = None,
        *,
        min_stem: int | None = None,
        min_s: int = 0,
        page: int | float | str = 2,
        title: str | None = None,
        tex_title: str | None = None,
        names: bool = True,
        coordinates: bool = False,
        d2: bool = True,
        lines: str | Iterable[object] | None = None,
        structure: int | None = None,
        sphere: "Ext | str | os.PathLike[str] | None" = None,
        with_: "PageSource | None" = None,
    ) -> "Chart":
        """The E2 or E3 page, or any page of the spectral sequence `with_`.

        Names and d2 arrows are shown if the save holds them. `lines` are the classes whose
        products are drawn, by default h0, h1 and h2. The options are those of `actors chart`.
        """
        from steenrod.charts.chart import Chart
        from steenrod.charts.from_save import ChartOptions, chart_data

        if not os.path.samefile(getattr(with_, "ext", self).directory, self.directory):
            raise InputError(f"{with_} is the spectral sequence of another save")
        options = ChartOptions(
            min_stem=min_stem,
            min_s=min_s,
            page=page,
            title=title,
            tex_title=tex_title,
            names=names,
            coordinates=coordinates,
            d2=d2,
            lines=lines,
            structure=structure,
            sphere=sphere.directory if isinstance(sphere, Ext) else sphere,
            with_=with_,
        )
        save = self._save
        return Chart(chart_data(save, self._part(save, stem, max_s), options))

    def __repr__(self) -> str:
        state = "" if self.complete else ", unfinished"
        return f"<Ext of {self._save.name} to stem {self.stem} and filtration {self.max_s}{state}>"

    def _repr_mimebundle_(self, **_: object) -> dict[str, str | bytes]:
        chart = self.chart()
        forms = {"image/svg+xml": chart._repr_svg_(), "image/png": chart._repr_png_()}
        return {kind: form for kind, form in forms.items() if form}


def open_save(directory: str | os.PathLike[str]) -> Ext:
    """Open a save for reading. A run may be writing to it at the same time."""
    if not isinstance(directory, str | os.PathLike):
        raise InputError(f"the save must be the path of a directory, not {directory!r}")
    return Ext(open_for_ranks(directory))


def checked_bidegree(n: int, s: int) -> Bidegree:
    """The bidegree of a user's stem and filtration."""
    return Bidegree.at_stem(whole_number(n, "the stem"), whole_number(s, "the filtration"))


@lru_cache(maxsize=1)
def _basis(profile: Profile, top: int) -> "MilnorBasis":
    from steenrod.algebra.basis import MilnorBasis  # this loads Numba

    return MilnorBasis(profile, top)
