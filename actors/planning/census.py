"""The census of a run: for each bidegree, how large it was, how long it took, and who did it."""

import csv
import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from actors.planning.sizes import Sizes
from steenrod.errors import InputError
from steenrod.grading import MAX_FILTRATION
from steenrod.resolution.subalgebra import subalgebra_named
from steenrod.save.reader import Save


class Entry(NamedTuple):
    """A line of the census. What was not recorded, as for an imported bidegree, is None."""

    n: int
    s: int
    generators: int
    subalgebra: str | None = None
    signatures: int | None = None
    rows: int | None = None  # of d on B\F_s, without the new generators
    columns: int | None = None
    bytes: int | None = None  # of the differentials
    window: int | None = None  # the first stem of the window that made it
    seconds: float | None = None
    worker: str | None = None
    device: str | None = None
    memory: int | None = None


def census_of(save: Save) -> list[Entry]:
    """Sorted by n, then s."""
    records = save.census()
    if not records:
        return []
    ranks = np.zeros((max(b.s for b in records) + 1, max(b.n for b in records) - save.bottom + 1))
    for bidegree, rank in save.ranks().items():
        ranks[bidegree.s, bidegree.n - save.bottom] = rank
    sizes = Sizes(save.profile, ranks)
    matrix = cache(lambda name: sizes.matrix(subalgebra_named(name, save.profile)))
    signatures = cache(lambda name, n: subalgebra_named(name, save.profile).signatures_through(n))
    entries = []
    for bidegree, record in records.items():
        s, n = bidegree.s, bidegree.n - save.bottom
        entry = Entry(bidegree.n, s, int(ranks[s, n]), bytes=save.index.records[bidegree].size)
        if record:
            rows, columns = matrix(record.subalgebra)
            entry = entry._replace(
                subalgebra=record.subalgebra,
                signatures=signatures(record.subalgebra, n + 1),
                rows=int(rows[s, n]),
                columns=int(columns[s, n]) if s else save.module.dimension(bidegree.t),
                window=record.window_start - s,
                seconds=float(f"{record.seconds:.4g}"),
                worker=record.worker,
                device=record.device,
                memory=record.memory,
            )
        entries.append(entry)
    return sorted(entries, key=lambda entry: entry[:2])


_READ = ("n", "s", "generators", "subalgebra", "window", "seconds", "worker", "device", "memory")
_TEXT = ("subalgebra", "worker", "device")


def read_census(path: Path) -> list[Entry]:
    """From a file that `actors census` wrote, with the columns that a fit uses."""
    content = path.read_bytes()
    encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    try:
        entries = list(_entries(content.decode(encoding).splitlines()))
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path} is not a census as `actors census` writes it: {error}") from None
    if len({entry[:2] for entry in entries}) < len(entries):
        raise InputError(f"the census {path} lists a bidegree twice")
    return entries


def _entries(lines: list[str]) -> Iterator[Entry]:
    reader = csv.reader(lines, skipinitialspace=True)
    header = [name.strip().lower() for name in next(reader, [])]
    if missing := [name for name in _READ if name not in header]:
        raise ValueError(f"its first line has no column {missing[0]!r}")
    for row in reader:
        if not "".join(row).strip():
            continue
        try:
            cells = dict(zip(header, map(str.strip, row), strict=True))
            entry = Entry(**{name: _value(name, cells[name]) for name in _READ})  # type: ignore[arg-type]
            if None in entry[:3] or not 0 <= entry.s <= MAX_FILTRATION:
                raise ValueError("n, s or generators is missing or out of range")
        except ValueError as error:
            raise ValueError(f"line {reader.line_num}: {error}") from None
        yield entry


def _value(name: str, text: str) -> str | int | float | None:
    if not text or name in _TEXT:
        return text or None
    value = float(text) if name == "seconds" else int(text)
    if not (-math.inf if name in ("n", "window") else 0) <= value < 2**62:
        raise ValueError(f"{name} cannot be {text}")
    return value
