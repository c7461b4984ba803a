"""Refusing a range before any work, if it cannot be held."""

from steenrod.algebra.profile import STEENROD
from steenrod.errors import InputError, OutOfMemoryError
from steenrod.secondary.horner.actions import b0_rows
from steenrod.secondary.horner.jobs import EARLY_STAGES, RING
from steenrod.secondary.tables import MAX_TABLE_DEGREE, state_words, top_level

TABLE_BYTES = 1.5  # for each row, times the last degree: fitted at degrees 102 and 152


def least_bytes(top: int) -> int:
    """For products through degree `top`: Horner's tables, and the largest state or the copy of
    the tables that is made while they are built."""
    rows, level = b0_rows(top), top_level(top)
    tables = TABLE_BYTES * rows.sum() * top
    blocks = rows * STEENROD.dimensions[top::-1]
    by_horner = RING * blocks.max() + (blocks.sum() >> EARLY_STAGES)
    by_diagonals = state_words(top, level) + state_words(top, level - 1)
    return int(tables + max(8 * by_horner, 8 * by_diagonals, tables))


def check_reach(top: int, memory: int) -> None:
    if top > MAX_TABLE_DEGREE:
        raise InputError(f"d2 is limited to {MAX_TABLE_DEGREE - 2} stems above the bottom cell")
    if (needed := least_bytes(top)) > memory:
        raise OutOfMemoryError(
            f"d2 through {top - 2} stems above the bottom cell needs {needed / 2**20:,.0f} MB at "
            f"once, and the budget is {memory / 2**20:,.0f} MB: raise --memory, or lower --stem"
        )
