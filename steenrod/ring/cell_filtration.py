"""The algebraic Atiyah-Hirzebruch filtration of Ext(M), by the cells of M.

Let P resolve F2 and F resolve M. Ext(M) is also the cohomology of Hom(P ⊗ M, F2), which has a
basis of cochains x[c] for each generator x of P and cell c. A class lives on the highest cell of
its least cocycle. The two descriptions are compared by a chain map F → P ⊗ M. It is found as its
adjoint F ⊗ DM → P, where DM is the dual, since that takes lifts into the sphere alone.
"""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steenrod.algebra.monomials import SLOT_SHIFT
from steenrod.arrays import Ints, Words, unpack
from steenrod.grading import Bidegree
from steenrod.linalg.equations import LinearSystem, combination
from steenrod.linalg.span import Span
from steenrod.linalg.sparse import odd_terms, runs
from steenrod.maps.chain_maps import ChainMap
from steenrod.maps.change_of_rings import RowLayout, Terms
from steenrod.maps.free import Elements, FreeModule
from steenrod.maps.lifter import Lifter
from steenrod.maps.milnor_basis import basis_through
from steenrod.maps.resolutions import FreeResolution
from steenrod.modules.module import Module
from steenrod.resolution.finished import block_starts
from steenrod.ring.region import Region
from steenrod.ring.table import OnCells
from steenrod.save.reader import Save
from steenrod.tensor.actions import monomial_actions

_SLOT_STARTS = int(np.bitwise_or.reduce(1 << SLOT_SHIFT))


class _ActionEntries(NamedTuple):
    """The monomial `words[j]` has the term `targets[j]` in its value on the cell `sources[j]`.

    The words ascend, and within one word the sources do.
    """

    words: Ints
    sources: Ints
    targets: Ints

    @classmethod
    def of(cls, module: Module) -> "_ActionEntries":
        table, span = monomial_actions(module), module.top - module.bottom
        basis = basis_through(module.profile, span)
        places = np.flatnonzero(table.rows)
        which, bits = np.nonzero(unpack(table.rows[places, None].view(np.uint64), 64))
        degrees = table.row_start.searchsorted(places[which], "right") - 1
        monomials, words = np.divmod(places[which] - table.row_start[degrees], table.width[degrees])
        entries = table.entry_start[degrees] + 64 * words + bits
        words = basis.words[basis.first[degrees] + monomials]
        return cls(words, table.source[entries], table.target[entries]).sorted()

    @classmethod
    def of_antipode(cls, module: Module) -> "_ActionEntries":
        """The action of χ of each monomial, which is the transpose of its action on the dual."""
        cells = np.argsort(-np.array(module.degrees), kind="stable")  # in the order of the dual's
        words, sources, targets = cls.of(module.dual())
        return cls(words, cells[targets], cells[sources]).sorted()

    def sorted(self) -> "_ActionEntries":
        order = np.lexsort((self.sources, self.words))
        return _ActionEntries(*(column[order] for column in self))

    def of_words(self, words: Ints) -> tuple[Ints, Ints]:
        """Each (i, j) for which entry j is one of the monomial `words[i]`."""
        first = self.words.searchsorted(words)
        return runs(first, self.words.searchsorted(words, "right") - first)


def _low_terms(rows: Words, module: FreeModule, t: int, span: int) -> Terms:
    """The terms of rows of degree t whose coefficients have degree at most `span`."""
    first, stop = module.count_below(t - span), module.count_below(t + 1)
    start = block_starts(module.profile, module.degrees[:first], t)[-1]
    terms = RowLayout(module.profile, t - module.degrees[first:stop]).terms(rows[:, start:])
    return terms._replace(generators=terms.generators + first)


class _WithDual:
    """The free complex F ⊗ DM, on generators (g, c) of degree |g| - |c|.

    Those of negative stem are left out, since they map to zero in P. If d(g) has the term
    Sq(R + S) h and Sq(S) b has the term c, then d(g, c) has the term Sq(R) (h, b).
    """

    def __init__(self, resolution: FreeResolution, module: Module) -> None:
        self._resolution, self._action = resolution, _ActionEntries.of(module)
        self._cells = np.array(module.degrees)
        self.numbers: list[Ints] = []  # for each filtration, entry (g, c) is its number or -1
        self.pairs: list[tuple[Ints, Ints]] = []  # the g and the c of each number
        self.modules: list[FreeModule] = []
        for s in range(len(resolution.stems)):
            degrees = np.subtract.outer(resolution.module(s).degrees, self._cells)
            g, c = np.nonzero(degrees >= s)
            order = np.argsort(degrees[g, c], kind="stable")
            self.pairs.append((g := g[order], c := c[order]))
            self.numbers.append(np.full(degrees.shape, -1))
            self.numbers[s][g, c] = np.arange(len(g))
            self.modules.append(FreeModule(module.profile, degrees[g, c]))
        self._held: tuple[int, dict[int, Words]] = -1, {}

    def rank(self, s: int, t: int) -> int:
        return self.modules[s].count_below(t + 1) - self.modules[s].count_below(t)

    def differentials(self, s: int, t: int) -> Words:
        if self._held[0] != s:
            self._held = s, self._differential(s).by_degree()
        return self._held[1][t]

    def evaluation(self) -> Words:
        """The map to F2, on the generators of filtration 0 and degree 0."""
        degrees, finished = self._resolution.module(0).degrees, self._resolution.finished
        values = np.zeros((self.rank(0, 0), 1), np.uint64)
        for i, (g, c) in enumerate(zip(*self.pairs[0], strict=True)):
            if i < len(values):
                t = int(degrees[g])
                row = finished.differentials(0, t)[g - degrees.searchsorted(t)]
                values[i] = unpack(row, c - self._cells.searchsorted(t) + 1)[-1]
        return values

    def _differential(self, s: int) -> Elements:
        below, action = self.modules[s - 1], self._action
        result = Elements.zeros(below, self.modules[s].degrees)
        if not len(below.degrees):
            return result
        g, h, whole = _terms(self._resolution.differential(s))
        offsets, profile = below.offsets(int(result.degrees.max(initial=0))), below.profile
        in_degree = np.arange(len(below.degrees)) - below.degrees.searchsorted(below.degrees)
        words, first, counts = np.unique(action.words, return_index=True, return_counts=True)
        for word, start, count in zip(words, first, counts, strict=True):
            # Words subtract as the exponents do, unless a slot has to borrow from the next.
            rest = whole - word
            found = np.flatnonzero((rest >= 0) & ((rest ^ whole ^ word) & _SLOT_STARTS == 0))
            sources, targets = (column[start : start + count] for column in action[1:])
            rows = self.numbers[s][g[found, None], targets]
            columns = self.numbers[s - 1][h[found, None], sources]
            terms, entries = np.nonzero((rows >= 0) & (columns >= 0))
            rows, columns = rows[terms, entries], columns[terms, entries]
            bits = basis_through(profile, 0).positions(rest[found])[terms]
            t, u = result.degrees[rows], below.degrees[columns]
            blocks = offsets[t - below.bottom, u - below.bottom]
            blocks += in_degree[columns] * ((profile.dimensions[t - u] + 63) >> 6)
            places = result.starts[rows] + blocks + (bits >> 6)
            np.bitwise_xor.at(result.words, places, np.uint64(1) << (bits & 63).astype(np.uint64))
        return result


def _terms(elements: Elements, span: int = 1 << 20) -> Terms:
    """The terms of some elements whose coefficients have degree at most `span`."""
    parts = [Terms(*np.zeros((3, 0), np.int64))]
    for t, rows in elements.by_degree().items():
        terms = _low_terms(rows, elements.module, t, span)
        parts.append(terms._replace(elements=terms.elements + elements.degrees.searchsorted(t)))
    return Terms(*map(np.concatenate, zip(*parts, strict=True)))


def classes_on_cells(
    save: Save, sphere: Save, region: Region, lifter: Lifter
) -> dict[Bidegree, OnCells]:
    """The `OnCells` of each bidegree of a region. The sphere must have one more filtration."""
    module = save.module.uncut.skeleton(region.box.stem)
    module = replace(module, induced=False, known_through=None)
    resolution, stems = region.resolution(save), region.moved_to(0).stems
    tensor, antipode = _WithDual(resolution, module), _ActionEntries.of_antipode(module)
    cells, span, found = np.array(module.degrees), module.top - module.bottom, {}
    source = FreeResolution(tensor, save.profile, 0, stems)
    f = ChainMap(source, lifter.target, Bidegree(0, 0), stems, {0: tensor.evaluation()})
    for s in lifter.in_turn([f]):
        own = lifter.target.module(s)
        # A term a x ⊗ c of P ⊗ M is x ⊗ χ(a) c, to any linear map into F2.
        numbers, x, words = _terms(f.components[s].images, span)
        g, c = (column[numbers] for column in tensor.pairs[s])
        keys = np.unique(antipode.words).searchsorted(antipode.words) * len(cells)
        keyed = antipode._replace(words=keys + antipode.sources)
        place = antipode.words.searchsorted(words).clip(max=len(keys) - 1)
        i, j = keyed.of_words(np.where(antipode.words[place] == words, keys[place] + c, -1))
        pairing = _rows(x[i] * len(cells) + antipode.targets[j], g[i])

        last = stems[s] + s
        above = Elements.differentials(sphere, own, s + 1, range(s + 1, last + 1))
        z, x, words = _terms(above, span)
        i, j = antipode.of_words(words)
        coboundary = _rows(
            x[i] * len(cells) + antipode.targets[j], z[i] * len(cells) + antipode.sources[j]
        )
        for t in range(save.bottom + s, region.stems[s] + s + 1):
            first = resolution.module(s).count_below(t)
            blocks = zip(*(own.degrees.searchsorted(t - cells + k) for k in (0, 1)), strict=True)
            cochains = [
                (c, i, x) for c, ends in enumerate(blocks) for i, x in enumerate(range(*ends))
            ]
            found[Bidegree(s, t)] = _leading_terms(cochains, len(cells), coboundary, pairing, first)
    return found


def _rows(rows: Ints, columns: Ints) -> defaultdict[int, list[int]]:
    """The columns of each row of the matrix that is the sum of these entries."""
    width, matrix = int(columns.max(initial=0)) + 1, defaultdict(list)
    for entry in odd_terms(rows * width + columns).tolist():
        matrix[entry // width].append(entry % width)
    return matrix


def _leading_terms(
    cochains: list[tuple[int, int, int]],
    cell_count: int,
    coboundary: defaultdict[int, list[int]],
    pairing: defaultdict[int, list[int]],
    first: int,
) -> OnCells:
    """The cocycles of a bidegree in reduced echelon form: the top cell's part, and the class.

    A cochain is its cell, its generator's number within its bidegree, and that within P_s. The
    generators of F_s in the bidegree are numbered from `first`.
    """
    keys = [x * cell_count + cell for cell, _, x in cochains]
    bits: dict[int, int] = {}
    images = [sum(1 << bits.setdefault(k, len(bits)) for k in coboundary[key]) for key in keys]
    values = [sum(1 << (g - first) for g in pairing[key]) for key in keys]
    cocycles, found = Span(LinearSystem(images).kernel()), OnCells()
    for pivot, vector in sorted(cocycles.basis.items()):
        cocycle = 1 << pivot | cocycles.reduce(vector ^ 1 << pivot)
        cell, number, _ = cochains[pivot]
        leading = cocycle >> (pivot - number)
        found.setdefault(cell, []).append((int(leading), combination(values, cocycle)))
    return found
