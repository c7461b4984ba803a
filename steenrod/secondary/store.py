"""d2 in a save, and the homotopies from which a later run goes on. Reading needs no compiler."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from steenrod.arrays import Bits, Words
from steenrod.grading import Bidegree, Box
from steenrod.save.reader import Save

if TYPE_CHECKING:
    from steenrod.save.writer import SaveWriter

D2_STORE, HOMOTOPY_STORE, VERSION = "d2", "d2 homotopy", "1"  # a homotopy has its route's


class StoredRow(NamedTuple):
    """d2 out of one filtration. A record is this as JSON, with the filtration as its key."""

    stem: int
    choices: int
    entries: list[list[int]]  # each 1, as [t, place in the stack, source, target]


def _needs(save: Save, stem: int, s: int) -> Box:
    return Box(max(stem, save.module.top), max(s, 3))


def add_homotopy(save: "SaveWriter", version: str, s: int, t: int, stack: Words) -> None:
    save.add_derived(
        HOMOTOPY_STORE, version, f"{s} {t}", stack.tobytes(), _needs(save, t - s + 1, s)
    )


def homotopy(save: Save, version: str, s: int, t: int, count: int) -> Words | None:
    data = save.derived(HOMOTOPY_STORE, version, f"{s} {t}")
    return (
        None if data is None else np.frombuffer(data, np.uint64).reshape(count, save.rank(s, t), -1)
    )


def add_d2(
    save: "SaveWriter", s: int, stem: int, choices: int, homotopies: Mapping[int, Words]
) -> None:
    """From h on row s + 2. Each of its rows ends with the unit coefficients, a word for each."""
    entries = []
    for above, stack in homotopies.items():
        units = stack[:, :, stack.shape[2] - save.rank(s, above - 1) :]
        entries += [[above - 1, *place] for place in np.argwhere(units.swapaxes(1, 2)).tolist()]
    text = json.dumps(StoredRow(stem, choices, entries)._asdict(), separators=(",", ":"))
    save.add_derived(D2_STORE, VERSION, str(s), text.encode(), _needs(save, stem, s + 2))


def stored_rows(save: Save) -> dict[int, StoredRow]:
    records = (
        (key, save.derived(D2_STORE, VERSION, key)) for key in save.derived_keys(D2_STORE, VERSION)
    )
    return {int(key): StoredRow(**json.loads(data)) for key, data in records if data}


def stored_stems(save: Save) -> dict[int, int]:
    """For each filtration, the last stem out of which d2 is stored."""
    return {s: row.stem for s, row in stored_rows(save).items()}


def holds(save: Save, box: Box) -> bool:
    stems = stored_stems(save)
    return all(
        s in stems and stems[s] >= box.stem for s in range(box.max_s + 1)
    ) and save.is_complete(Box(box.stem, box.max_s + 2))


def stored_stacks(save: Save) -> dict[Bidegree, Bits]:
    """Wherever it is computed: d2 for structure 0, and then what each choice adds to it."""
    stacks = {}
    for s, row in stored_rows(save).items():
        for t in range(save.bottom + s, row.stem + s + 1):
            if save.is_finished(s, t) and save.is_finished(s + 2, t + 1):
                shape = 1 + row.choices, save.rank(s, t), save.rank(s + 2, t + 1)
                stacks[Bidegree(s, t)] = np.zeros(shape, np.uint8)
        for t, layer, source, target in row.entries:
            if (stack := stacks.get(Bidegree(s, t))) is not None:
                stack[layer, source, target] = 1
    return stacks


def stored_d2(save: Save) -> dict[Bidegree, Bits]:
    """Sources by targets, wherever d2 is computed and the module determines it."""
    return {b: stack[0] for b, stack in stored_stacks(save).items() if not stack[1:].any()}
