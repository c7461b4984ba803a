"""Comparing a save with a table of ranks from elsewhere."""

import csv
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from steenrod.errors import InputError
from steenrod.files import read_text
from steenrod.grading import Bidegree
from steenrod.save.modp_ext import ModpResolution
from steenrod.save.reader import Save

MAX_BYTES = 64 << 20
_COLUMNS = {"stem": "n", "filtration": "s", "adams filtration": "s", "dim": "rank", "weight": "w"}
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]|##)|```")  # not a spreadsheet's #REF! or ####
_WHOLE_NUMBER = re.compile(r"([-+]?[0-9]{1,9})(\.0{1,2})?")


class RankTable(dict[Bidegree, int]):
    """The rank of each bidegree that a table lists, summed over weights if it has those."""

    def __init__(self) -> None:
        self.by_weight: dict[Bidegree, dict[int, int]] = {}

    def add(self, bidegree: Bidegree, weight: int | None, rank: int) -> None:
        if weight is None:
            listed = self.setdefault(bidegree, rank)
        else:
            listed = self.by_weight.setdefault(bidegree, {}).setdefault(weight, rank)
            self[bidegree] = sum(self.by_weight[bidegree].values())
        if listed != rank:
            raise ValueError(f"{bidegree} is listed before, with another rank")


class TableRange(NamedTuple):
    """The bidegrees of which a table speaks. Inside them, a missing line means zero.

    A published table may leave out the unit, start at a later stem, or end at a degree t. So its
    range is taken to be no larger than its lines show.
    """

    stems: range
    filtrations: range
    last_degree: int

    @classmethod
    def of(cls, table: dict[Bidegree, int]) -> "TableRange":
        stems, filtrations = [b.n for b in table], [b.s for b in table]
        return cls(
            range(min(stems), max(stems) + 1),
            range(min(filtrations), max(filtrations) + 1),
            max(b.t for b in table),
        )

    def covers(self, bidegree: Bidegree) -> bool:
        inside = bidegree.n in self.stems and bidegree.s in self.filtrations
        return inside and bidegree.t <= self.last_degree

    def __str__(self) -> str:
        return (
            f"stems {self.stems[0]} to {self.stems[-1]} and filtrations {self.filtrations[0]} to "
            f"{self.filtrations[-1]}, through degree t={self.last_degree}"
        )


class Comparison(NamedTuple):
    """How a save and a table compare."""

    covered: TableRange
    compared: int  # the bidegrees that both know
    beyond: int  # the finished bidegrees outside the table's range
    not_computed: int  # the lines of the table that the save has not finished
    disagreements: list[str]


def compare(save: Save, table: dict[Bidegree, int]) -> Comparison:
    """Compare the ranks wherever the save is finished within the table's range."""
    covered = TableRange.of(table)
    ranks = save.ranks() | {b: 0 for b in table if b.n < save.bottom}
    shared = sorted(filter(covered.covers, ranks), key=lambda b: (b.n, b.s))
    disagreements = [
        f"{b} has rank {ranks[b]} in the save and {table.get(b, 0)} in the table"
        for b in shared
        if ranks[b] != table.get(b, 0)
    ]
    if isinstance(table, RankTable) and getattr(save.any_module, "weights", None):
        resolution = ModpResolution(save)
        for b in (b for b in shared if ranks[b] == table.get(b, 0) > 0):
            ours, theirs = resolution.weights(*b), Counter(table.by_weight.get(b)).elements()
            if (listed := sorted(theirs, reverse=True) or ours) != ours:
                disagreements.append(
                    f"{b} has weights {ours} in the save and {listed} in the table"
                )
    beyond, not_computed = len(ranks) - len(shared), len(table.keys() - ranks.keys())
    return Comparison(covered, len(shared), beyond, not_computed, disagreements)


def read_rank_table(path: Path) -> RankTable:
    """Read CSV with the columns n,s,rank or s,t,rank, and perhaps a weight w.

    Without a header they are n,s,rank.
    """
    try:
        lines = read_text(path, MAX_BYTES).splitlines()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    table = RankTable()
    header: list[str] | None = None
    unknown_header = 0
    for number, line in enumerate(lines, 1):
        cells = _cells(line)
        names = [_COLUMNS.get(name, name) for name in (cell.lower().lstrip("# ") for cell in cells)]
        if {"s", "rank"} <= set(names) and {"n", "t"} & set(names):
            header = names
            continue
        if not any(cells) or _COMMENT.match(cells[0]):
            continue
        if header is None:
            if sum(bool(_WHOLE_NUMBER.fullmatch(cell)) for cell in cells) < 2:
                if len(list(filter(None, cells))) >= 3:
                    unknown_header = number
                continue  # a title
            if unknown_header:
                raise InputError(
                    f"{path}, line {unknown_header}: name the columns n,s,rank or s,t,rank"
                )
            if len([cell for cell in cells if cell]) != 3:
                raise InputError(f"{path}, line {number}: expected the three columns n,s,rank")
            header = ["n", "s", "rank"]
        try:
            table.add(*_entry(dict(zip(header, cells, strict=False))))
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    if not table:
        raise InputError(f"{path} lists no ranks. Expected CSV with the columns n,s,rank.")
    return table


def _cells(line: str) -> list[str]:
    delimiter = next((mark for mark in "\t;|," if mark in line), None)
    try:
        cells = next(csv.reader([line], delimiter=delimiter)) if delimiter else line.split()
    except csv.Error:
        cells = [line]
    return [cell.strip().strip("\"'").replace("−", "-") for cell in cells]


def _entry(row: dict[str, str]) -> tuple[Bidegree, int | None, int]:
    def number(column: str) -> int:
        if not (match := _WHOLE_NUMBER.fullmatch(row.get(column, ""))):
            raise ValueError(f"{column} is {row.get(column, '')[:40]!r}, not a whole number")
        return int(match[1])

    s, rank = number("s"), number("rank")
    if s < 0 or rank < 0:
        raise ValueError("the filtration and the rank must not be negative")
    t = number("n") + s if "n" in row or "t" not in row else number("t")
    if row.get("t") and number("t") != t:
        raise ValueError(f"t is {number('t')}, but n + s is {t}")
    return Bidegree(s, t), number("w") if row.get("w") else None, rank
