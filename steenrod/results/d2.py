"""d2 for Python users. Bidegrees are given as on a chart: stem, filtration."""

import numpy as np

from steenrod.arrays import Bits, pack
from steenrod.errors import InputError, NotComputedError, SteenrodError, whole_number
from steenrod.grading import Bidegree, Box
from steenrod.linalg.span import Span, set_bits
from steenrod.results.classes import ExtClass
from steenrod.results.comparing import require_same_module, require_same_resolution
from steenrod.results.ext import checked_bidegree
from steenrod.ring.evaluate import BARE_ZERO
from steenrod.save.reader import Save
from steenrod.secondary.laws import broken_laws, laws_in_words
from steenrod.secondary.store import StoredStacks, holds

MOST_CHOICES_COMPARED = 10


class D2:
    """The differential from (n, s) to (n - 1, s + 2), for n <= `stem` and s <= `max_s`.

    The module has 2^`choices` secondary structures, numbered from 0. An answer that depends on
    which is meant raises NotComputedError, unless `structure` names one.

    If no range was named, it grows when `d2` is run on a larger range of the save.
    """

    def __init__(self, save: Save, box: Box, follows: bool = False) -> None:
        self._follows, self._last_seen = follows, save
        self._read(save, box)

    def _read(self, save: Save, box: Box) -> None:
        stacks = StoredStacks(save, box)
        if problem := next(broken_laws(save, stacks), None):
            raise SteenrodError(
                f"{problem}, so the save or this machine is faulty. "
                f"Run `actors verify --deep` on {save.directory}, and `actors doctor`."
            )
        self._save, self._box, self._stacks = save, box, stacks

    def _latest(self) -> StoredStacks:
        """The stacks, after taking in the save's range if that has grown and has its d2."""
        if self._follows and (save := self._last_seen.refreshed()) is not self._last_seen:
            self._last_seen, corner = save, Bidegree.at_stem(self._box.stem, self._box.max_s)
            if save.box != self._box and corner in save.box and holds(save, save.box):
                self._read(save, save.box)
        return self._stacks

    @property
    def stem(self) -> int:
        """The last stem of the sources."""
        self._latest()
        return self._box.stem

    @property
    def max_s(self) -> int:
        """The last filtration of the sources."""
        self._latest()
        return self._box.max_s

    @property
    def choices(self) -> int:
        """The dimension of Ext^(2,1)(M, M), by which secondary structures differ."""
        return self._stacks.choices

    def matrix(self, n: int, s: int, structure: int | None = None) -> Bits:
        """Row i is d2 of the i-th class of (n, s), in the basis of (n - 1, s + 2)."""
        stack, layers = self._stack(n, s), self._layers(structure)
        if structure is None and stack[1:].any():
            raise self._undetermined("d2", n, s)
        return np.bitwise_xor.reduce(stack[layers])

    def __call__(self, x: ExtClass, structure: int | None = None) -> ExtClass:
        """d2 of a class from `products`, whose range must hold the result too."""
        if not isinstance(x, ExtClass):
            raise InputError(f"d2 applies to a class, such as `products[name]`, and not to {x!r}")
        if x._value == BARE_ZERO:
            return x
        (s, t), vector = x.cocycle_in(self._save, "apply d2")
        stack, layers = self._stack(t - s, s), self._layers(structure)
        images = np.bitwise_xor.reduce(stack[:, list(set_bits(vector))], axis=1)
        if structure is None and images[1:].any():
            raise self._undetermined(f"d2 of {x}", t - s, s)
        image = x.parent.from_coordinates(t - s - 1, s + 2, np.bitwise_xor.reduce(images[layers]))
        image.cocycle_in(self._save, "apply d2")
        return image

    def indeterminacy(self, n: int, s: int) -> Bits:
        """For each choice a matrix, which is added if that bit of the structure's number is set."""
        return self._stack(n, s)[1:].copy()

    def rank(self, n: int, s: int, structure: int | None = None) -> int:
        """The rank of d2 out of (n, s)."""
        if (rank := self._common_rank(n, s, structure)) is None:
            raise self._undetermined("the rank of d2", n, s)
        return rank

    def ranks(self, structure: int | None = None) -> dict[tuple[int, int], int | None]:
        """The nonzero ranks by (n, s), and None for each that may depend on the structure."""
        self._layers(structure)
        sources = sorted((b.n, b.s) for b in self._latest().nonzero())
        ranks = {source: self._common_rank(*source, structure) for source in sources}
        return {source: rank for source, rank in ranks.items() if rank != 0}

    def e3_ranks(self, structure: int | None = None) -> dict[tuple[int, int], int | None]:
        """The nonzero ranks of E3 by (n, s), and None for each that may depend on the structure.

        They stop a stem short of `stem`, since d2 into that stem is not computed.
        """
        if source := self.first_nonzero_square(structure):
            raise SteenrodError(
                f"d2 d2 is not zero at (n, s) = {source}, so there is no E3 page. "
                "No spectrum has this module and secondary structure."
            )
        out, found = self.ranks(structure), dict[tuple[int, int], int | None]()
        for n in range(self._save.bottom, self.stem):
            for s in range(self.max_s + 1):
                leaving, entering = out.get((n, s), 0), out.get((n + 1, s - 2), 0)
                if leaving is None or entering is None:
                    found[n, s] = None
                elif rank := self._save.rank(s, n + s) - leaving - entering:
                    found[n, s] = rank
        return found

    def first_nonzero_square(self, structure: int | None = None) -> tuple[int, int] | None:
        """The first (n, s) out of which d2 d2 is determined and is not zero, if there is one."""
        known = set(self.ranks(structure)) - set(self.undetermined() if structure is None else ())
        for n, s in sorted(known):
            if (n - 1, s + 2) in known:
                square = self.matrix(n, s, structure) @ self.matrix(n - 1, s + 2, structure)
                if (square & 1).any():
                    return n, s
        return None

    @property
    def checks(self) -> list[str]:
        """The laws against which this d2 was checked, in words."""
        return laws_in_words(self._save, self._latest())

    def undetermined(self) -> list[tuple[int, int]]:
        """The (n, s) out of which d2 depends on the structure."""
        return sorted((b.n, b.s) for b in self._latest().undetermined())

    def _common_rank(self, n: int, s: int, structure: int | None) -> int | None:
        """The rank for one structure or for all, or None if they differ or are too many to try."""
        if structure is not None:
            return _rank(self.matrix(n, s, structure))
        first, *changes = self._stack(n, s)
        matrices, seen = [first], Span()
        for change in changes:
            if seen.add(_as_integer(change.ravel())):
                if len(seen) > MOST_CHOICES_COMPARED:
                    return None
                matrices += [matrix ^ change for matrix in matrices]
        ranks = set(map(_rank, matrices))
        return ranks.pop() if len(ranks) == 1 else None

    def _stack(self, n: int, s: int) -> Bits:
        source = checked_bidegree(n, s)
        if source in self._stacks or source in self._latest():
            return self._stacks[source]
        save, target = self._save, Bidegree(source.s + 2, source.t + 1)
        if (source.s < 0 or source.n < save.bottom) and save.is_finished(*target):
            return np.zeros((1 + self.choices, 0, save.rank(*target)), np.uint8)
        raise NotComputedError(
            f"d2 out of {source} has not been computed. Ask for d2 in a range that includes it."
        )

    def _layers(self, structure: int | None) -> list[int]:
        """The layers of a stack that sum to d2."""
        number = checked_structure(self._save.name, self.choices, structure)
        return [0, *(1 + bit for bit in set_bits(number))]

    def _undetermined(self, what: str, n: int, s: int) -> NotComputedError:
        return NotComputedError(
            f"{what} out of {Bidegree.at_stem(n, s)} depends on the secondary structure of "
            f"{self._save.name}. Name one, {_numbers(self.choices)}."
        )

    def __eq__(self, other: object) -> bool:
        """Two are equal if they are of the same resolution, and have the same range."""
        if not isinstance(other, D2):
            return NotImplemented
        own, others, action = self._latest(), other._latest(), "compare two results of `d2`"
        require_same_module(self._save, other._save, action)
        if self._box != other._box:
            return False
        needed = Box(self._box.stem, self._box.max_s + 2)
        require_same_resolution(self._save, other._save, needed, action)
        return all(np.array_equal(own[b], others[b]) for b in {*own.nonzero(), *others.nonzero()})

    def __hash__(self) -> int:
        return hash(self._save.manifest.fingerprint)

    def __repr__(self) -> str:
        return f"<d2 of {self._save.name} to stem {self.stem} and filtration {self.max_s}>"


def checked_structure(name: str, choices: int, structure: int | None) -> int:
    """The number of a secondary structure that a user gave, or 0 if none was given."""
    number = 0 if structure is None else whole_number(structure, "the secondary structure")
    if not 0 <= number < (1 << choices):
        raise InputError(
            f"the secondary structures of {name} are numbered {_numbers(choices)}, so there is no "
            f"structure {number}"
        )
    return number


def _numbers(choices: int) -> str:
    return f"from 0 to {(1 << choices) - 1}" if choices <= 20 else f"from 0 to 2^{choices} - 1"


def _as_integer(row: Bits) -> int:
    return int.from_bytes(pack(row).tobytes(), "little")


def _rank(matrix: Bits) -> int:
    return len(Span(map(_as_integer, matrix)))
