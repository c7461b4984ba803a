"""The census of a run: for each bidegree, how large it was, how long it took, and who did it."""

import csv
import math
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from actors.planning.growth import Floats
from actors.planning.piece_counts import filtrations_of, pieces_by_subalgebra
from actors.planning.piece_growth import PieceTables
from actors.planning.sizes import ResolutionSizes
from steenrod.errors import InputError
from steenrod.files import read_text
from steenrod.grading import MAX_FILTRATION
from steenrod.modp.algebra import poincare_series
from steenrod.modp.module import ModpModule
from steenrod.resolution.skipping import ideal_at
from steenrod.resolution.subalgebra import subalgebra_named
from steenrod.save.modp_ext import ModpResolution
from steenrod.save.reader import Save

MAX_FILE_BYTES = 256 << 20

_TEXT_COLUMNS = "subalgebra", "worker", "device"
_READ_COLUMNS = "n", "s", "generators", "window", "seconds", "memory", *_TEXT_COLUMNS

# From a subalgebra's name, a filtration and a stem: the signatures, the rows and the columns.
ShapeOf = Callable[[str, int, int], tuple[int, ...]]


class CensusLine(NamedTuple):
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
    swept: int | None = None  # 0 in a filtration that a ranks-only run resolved without sweeps


def census_of(save: Save) -> list[CensusLine]:
    """A line for each finished bidegree of a save, sorted by n and then by s."""
    records = save.census()
    if not records:
        return []
    module = save.any_module
    ranks = np.zeros((max(b.s for b in records) + 1, max(b.n for b in records) - save.bottom + 1))
    for bidegree, rank in save.ranks().items():
        ranks[bidegree.s, bidegree.n - save.bottom] = rank
    shape_of = (
        _piece_shapes(save, module, ranks)
        if isinstance(module, ModpModule)
        else _shapes(save, ranks)
    )
    lines = []
    for bidegree, record in records.items():
        s, n = bidegree.s, bidegree.n - save.bottom
        line = CensusLine(bidegree.n, s, int(ranks[s, n]), bytes=save.index.records[bidegree].size)
        if record:
            signatures, rows, columns = shape_of(record.subalgebra, s, n)
            line = line._replace(
                subalgebra=record.subalgebra,
                signatures=signatures,
                rows=rows,
                columns=columns if s else module.dimension(bidegree.t),
                window=record.window_start - s,
                seconds=float(f"{record.seconds:.4g}"),
                worker=record.worker,
                device=record.device,
                memory=record.memory,
                swept=int(not ideal_at(save.ideals, s)),
            )
        lines.append(line)
    return sorted(lines, key=lambda line: line[:2])


def _shapes(save: Save, ranks: Floats) -> ShapeOf:
    sizes = ResolutionSizes(save.profile, ranks)
    matrix = cache(lambda name: sizes.matrix(subalgebra_named(name, save.profile)))
    signatures = cache(lambda name, n: subalgebra_named(name, save.profile).signatures_through(n))
    return lambda name, s, n: (signatures(name, n + 1), *(int(each[s, n]) for each in matrix(name)))


def _piece_shapes(save: Save, module: ModpModule, ranks: Floats) -> ShapeOf:
    """The shape of a bidegree is that of its piece with the most rows."""
    layout, resolution = PieceTables(module, *ranks.shape), ModpResolution(save)
    shapes = np.zeros((*ranks.shape, 3), np.int64)
    signatures = cache(lambda inside: poincare_series(inside, ranks.shape[1]).sum(axis=0).cumsum())

    def by_piece(s: int) -> Floats:
        table = np.zeros(layout.shape)
        for t in (np.flatnonzero(ranks[s]) + save.bottom + s).tolist():
            columns = resolution.columns(s, t)
            np.add.at(table, (columns, module.grading.place(columns, t)), 1)
        return table

    for s, own in enumerate(filtrations_of(module, map(by_piece, range(len(ranks))))):
        found = [np.zeros((4, 0))]
        for subalgebra, pieces in (
            pieces_by_subalgebra(module, s, layout.in_box(s)[:2]) if s else ()
        ):
            stems = layout.degrees[pieces] - save.bottom - s
            sizes = own.rows(subalgebra)[pieces], own.columns(subalgebra)[pieces]
            found.append(np.array([stems, signatures(subalgebra.inside)[stems + 1], *sizes]))
        table = np.concatenate(found, axis=1).astype(np.int64)
        table = table[:, np.lexsort((table[2], table[0]))]
        table = table[:, np.diff(table[0], append=-1) != 0]
        shapes[s, table[0]] = table[1:].T
    return lambda name, s, n: tuple(shapes[s, n].tolist())


def read_census(path: Path) -> list[CensusLine]:
    """Read a table that `actors census` wrote, perhaps through a spreadsheet.

    Only the columns that a fit uses are read.
    """
    try:
        lines = list(_parse(read_text(path, MAX_FILE_BYTES).splitlines()))
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path} is not a census as `actors census` writes it: {error}") from None
    if len({line[:2] for line in lines}) < len(lines):
        raise InputError(f"the census {path} lists a bidegree twice")
    return lines


def _parse(text: list[str]) -> Iterator[CensusLine]:
    header_line, delimiter, header = _find_header(text)
    names = [*_READ_COLUMNS, *["swept"] * ("swept" in header)]  # A census may be older than that.
    reader = csv.reader(text[header_line:], delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if not any(cells):
            continue
        try:
            if len(cells) <= max(map(header.index, names)) or any(cells[len(header) :]):
                raise ValueError(f"it has {len(cells)} cells, and the header has {len(header)}")
            values: Any = {name: _value(name, cells[header.index(name)]) for name in names}
            line = CensusLine(**values)
            if None in line[:3] or not 0 <= line.s <= MAX_FILTRATION:
                raise ValueError("n, s or generators is missing or out of range")
        except ValueError as error:
            raise ValueError(f"line {header_line + reader.line_num}: {error}") from None
        yield line


def _find_header(text: list[str]) -> tuple[int, str, list[str]]:
    """The number of the header's line, which may follow a title; its delimiter; and its names."""
    for number, line in enumerate(text, 1):
        for delimiter in ",;\t":
            (cells,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
            header = [name.strip().lower() for name in cells]
            if "generators" not in header:
                continue
            for name in _READ_COLUMNS:
                if header.count(name) != 1:
                    raise ValueError(f"line {number} must name the column {name!r} once")
            return number, delimiter, header
    raise ValueError("it has no column 'generators'")


def _value(name: str, text: str) -> str | int | float | None:
    if not text or name in _TEXT_COLUMNS:
        return text or None
    # A time has four significant digits and no separator of thousands, so a comma is its point.
    written = text.replace(",", ".") if name == "seconds" else text
    try:
        value = float(written) if name == "seconds" else int(written)
    except ValueError:
        raise ValueError(f"{name} must be a plain number, not {text!r}") from None
    if not (-math.inf if name in ("n", "window") else 0) <= value < 2**62:
        raise ValueError(f"{name} cannot be {text}")
    return value
