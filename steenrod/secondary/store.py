"""d2 in a save, and the homotopies from which a later run goes on. Reading needs no compiler.

Both are *stacks*: arrays whose first axis is the layer. Layer 0 belongs to secondary structure 0,
and layer 1 + i is what choice i adds to it.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from steenrod.arrays import Bits, Words
from steenrod.grading import Bidegree, Box
from steenrod.save.index import DerivedValue
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter
from steenrod.secondary.reach import ideal_of_component, structure_range

D2_STORE, D2_VERSION = "d2", "1"
# A homotopy depends on how d is lifted to B0. This version lifts each PBW monomial to the product
# of its generators.
HOMOTOPY_STORE, HOMOTOPY_VERSION = "d2 homotopy", "2"
# A component over a quotient algebra serves only one last stem, and is one record. That has the
# words in a row of each degree that has sources, and then their stacks.
QUOTIENT_STORE, QUOTIENT_VERSION = "d2 homotopy over a quotient", "1"


class StoredFiltration(NamedTuple):
    """d2 out of one filtration. A record is this as JSON, with the filtration as its key."""

    stem: int
    choices: int
    entries: list[list[int]]  # each 1, as [t, layer, source, target]


def _needs(save: Save, stem: int, s: int) -> Box:
    """The box that a result rests on, which includes what fixes the secondary structures."""
    return Box(max(stem, structure_range(save.module).stem), max(s, 3))


def add_homotopy(save: SaveWriter, s: int, t: int, stack: Words) -> None:
    """Keep the images under h of the generators of one bidegree."""
    needs = _needs(save, t - s + 1, s)
    save.add_derived(HOMOTOPY_STORE, HOMOTOPY_VERSION, f"{s} {t}", stack.tobytes(), needs)


def homotopy(save: Save, s: int, t: int, layers: int) -> Words | None:
    """The stored images under h of the generators of one bidegree, or None if there are none."""
    if (data := save.derived(HOMOTOPY_STORE, HOMOTOPY_VERSION, f"{s} {t}")) is None:
        return None
    return np.frombuffer(data, np.uint64).reshape(layers, save.rank(s, t), -1)


def source_ranks(save: Save, k: int, stem: int) -> dict[int, int]:
    """The ranks of F_(k+2) that are not zero, as far as component k goes for d2 through a stem."""
    degrees = Box(stem - 1, k + 2).degrees(k + 2, save.bottom)
    return {t: rank for t in degrees if (rank := save.rank(k + 2, t))}


def component(save: Save, k: int, stem: int, layers: int) -> dict[int, Words]:
    """What is stored of component k for d2 through a stem, by degree, up to the first gap."""
    ranks, found = source_ranks(save, k, stem), {}
    if not ideal_of_component(save.module, stem, k):
        for t in ranks:
            if (stack := homotopy(save, k + 2, t, layers)) is None:
                break
            found[t] = stack
    elif data := save.derived(QUOTIENT_STORE, QUOTIENT_VERSION, f"{k + 2} {stem}"):
        words, start = np.frombuffer(data, np.uint64), len(ranks)
        for (t, rank), width in zip(ranks.items(), words[:start].tolist(), strict=True):
            found[t] = words[start : start + layers * rank * width].reshape(layers, rank, width)
            start += found[t].size
    return found


def add_to_component(save: SaveWriter, k: int, stem: int, stacks: Mapping[int, Words]) -> None:
    """Keep the stacks that `component` lacks."""
    if not ideal_of_component(save.module, stem, k):
        for t, stack in stacks.items():
            add_homotopy(save, k + 2, t, stack)
    elif ordered := [stacks[t] for t in sorted(stacks)]:
        widths = np.array([stack.shape[2] for stack in ordered], np.uint64)
        data = np.concatenate([widths, *(stack.ravel() for stack in ordered)]).tobytes()
        key, needs = f"{k + 2} {stem}", _needs(save, stem, k + 2)
        save.add_derived(QUOTIENT_STORE, QUOTIENT_VERSION, key, data, needs)


def is_component_from(k: int, value: DerivedValue) -> bool:
    """Whether a record belongs to component k of the homotopy, or to a later one."""
    return value.store in (HOMOTOPY_STORE, QUOTIENT_STORE) and int(value.key.split()[0]) >= k + 2


def d2_of_component(
    save: Save, k: int, stem: int, layers: int, stacks: Mapping[int, Words]
) -> dict[int, Bits]:
    """The stacks of d2 out of filtration k, by degree. A row ends with its unit coefficients."""
    found = {}
    for t in Box(stem, k).degrees(k, save.bottom):
        rank = save.rank(k, t)
        if (stack := stacks.get(t + 1)) is None:
            found[t] = np.zeros((layers, rank, 0), np.uint8)
        else:
            found[t] = stack[:, :, stack.shape[2] - rank :].transpose(0, 2, 1).astype(np.uint8)
    return found


def add_d2(
    save: SaveWriter, s: int, stem: int, choices: int, stacks: Iterable[tuple[int, Bits]]
) -> None:
    """Keep d2 out of filtration s through a stem, given its stack out of each degree."""
    nonzero = ((t, stack) for t, stack in stacks if stack.size and stack.any())
    entries = [[t, *place] for t, stack in nonzero for place in np.argwhere(stack).tolist()]
    text = json.dumps(StoredFiltration(stem, choices, entries)._asdict(), separators=(",", ":"))
    save.add_derived(D2_STORE, D2_VERSION, str(s), text.encode(), _needs(save, stem, s + 2))


def stored_filtrations(save: Save) -> dict[int, StoredFiltration]:
    """The records of d2 that are intact, by filtration."""
    keys = save.derived_keys(D2_STORE, D2_VERSION)
    records = ((key, save.derived(D2_STORE, D2_VERSION, key)) for key in keys)
    return {int(key): StoredFiltration(**json.loads(data)) for key, data in records if data}


def stored_stems(save: Save) -> dict[int, int]:
    """For each filtration, the last stem out of which d2 is stored."""
    return {s: record.stem for s, record in stored_filtrations(save).items()}


def holds(save: Save, box: Box) -> bool:
    """Whether the save has d2 out of the whole box."""
    stems = stored_stems(save)
    is_stored = all(s in stems and stems[s] >= box.stem for s in range(box.max_s + 1))
    return is_stored and save.is_complete(Box(box.stem, box.max_s + 2))


class StoredStacks(Mapping[Bidegree, Bits]):
    """The stack of d2 out of each bidegree where it is computed, in a box or else anywhere.

    Each layer has a row for each source and a column for each target. A stack is built when it is
    asked for, since with many choices they would not all fit in memory.
    """

    def __init__(self, save: Save, box: Box | None = None) -> None:
        self._shapes: dict[Bidegree, tuple[int, int]] = {}
        self._ones: defaultdict[Bidegree, list[list[int]]] = defaultdict(list)
        self.choices = 0
        for s, record in stored_filtrations(save).items():
            self.choices = record.choices
            for t in range(save.bottom + s, record.stem + s + 1):
                is_asked = box is None or Bidegree(s, t) in box
                if is_asked and save.is_finished(s, t) and save.is_finished(s + 2, t + 1):
                    self._shapes[Bidegree(s, t)] = save.rank(s, t), save.rank(s + 2, t + 1)
            for t, *place in record.entries:
                if Bidegree(s, t) in self._shapes:
                    self._ones[Bidegree(s, t)].append(place)

    def __getitem__(self, source: Bidegree) -> Bits:
        return self.first_layers(source, 1 + self.choices)

    def __contains__(self, source: object) -> bool:
        return source in self._shapes

    def __iter__(self) -> Iterator[Bidegree]:
        return iter(self._shapes)

    def __len__(self) -> int:
        return len(self._shapes)

    def first_layers(self, source: Bidegree, count: int) -> Bits:
        stack = np.zeros((count, *self._shapes[source]), np.uint8)
        for layer, row, column in self._ones.get(source, ()):
            if layer < count:
                stack[layer, row, column] = 1
        return stack

    def nonzero(self) -> list[Bidegree]:
        """The bidegrees out of which d2 is not zero for some structure."""
        return list(self._ones)

    def undetermined(self) -> set[Bidegree]:
        """The bidegrees out of which d2 depends on the structure."""
        return {source for source, ones in self._ones.items() if any(one[0] for one in ones)}


def stored_d2(save: Save) -> dict[Bidegree, Bits]:
    """The matrix of d2, sources by targets, wherever it is computed and determined."""
    stacks = StoredStacks(save)
    undetermined = stacks.undetermined()
    return {b: stacks.first_layers(b, 1)[0] for b in stacks if b not in undetermined}
