"""Refusing a range before any work, if it cannot be held."""

import numpy as np

from steenrod.algebra.monomials import GENERATOR_DEGREE
from steenrod.algebra.profile import STEENROD
from steenrod.errors import InputError, OutOfMemoryError
from steenrod.secondary.horner.actions import b0_rows
from steenrod.secondary.horner.jobs import EARLY_STAGES, RING
from steenrod.secondary.tables import MAX_TABLE_DEGREE, state_words, top_level

LEAST_TABLE_BYTES = 6  # for each row and generator; the true figure is a little above


def least_bytes(top: int) -> int:
    """For products through degree `top`: Horner's tables, and the largest state."""
    rows, level = b0_rows(top), top_level(top)
    tables = LEAST_TABLE_BYTES * rows.sum() * np.count_nonzero(top >= GENERATOR_DEGREE)
    blocks = rows * STEENROD.dimensions[top::-1]
    by_horner = RING * blocks.max() + (blocks.sum() >> EARLY_STAGES)
    by_diagonals = state_words(top, level) + state_words(top, level - 1)
    return int(tables + 8 * max(by_horner, by_diagonals))


def check_reach(top: int, memory: int) -> None:
    if top > MAX_TABLE_DEGREE:
        raise InputError(f"d2 is limited to {MAX_TABLE_DEGREE - 2} stems above the bottom cell")
    if (needed := least_bytes(top)) > memory:
        raise OutOfMemoryError(
            f"d2 through {top - 2} stems above the bottom cell needs {needed / 2**20:,.0f} MB at "
            f"once, and the budget is {memory / 2**20:,.0f} MB: raise --memory, or lower --stem"
        )
