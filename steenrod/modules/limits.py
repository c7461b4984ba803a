"""How large a module may be."""

from steenrod.algebra.monomials import MAX_DEGREE
from steenrod.errors import InputError

MAX_CELLS = 25_000
MAX_CELL_DEGREE = 1_000_000
# A finite module that is known to have no more cells is built whole, however low the stem is.
FEW_CELLS = 4096


class ModuleTooLargeError(InputError):
    """A module, or the part of it that is needed, is beyond the limits."""


class InfiniteModuleError(InputError):
    """A module with no top cell was named where a finite one is needed."""

    @classmethod
    def about(cls, name: str, remedy: str = "") -> "InfiniteModuleError":
        """`remedy` says how to ask for a skeleton, if there is a better way than the usual one."""
        return cls(
            f"{name} has infinitely many cells. `actors resolve` takes it as it is. Here, take a "
            f"skeleton: {remedy or 'write skeleton(MODULE, 20) for the cells through degree 20'}. "
            "That changes Ext only from one stem below the lowest cell that is left out."
        )


def check_size(
    cell_count: int, bottom: int, top: int, most_cells: int = MAX_CELLS, widest: int = MAX_DEGREE
) -> None:
    """Refuse a module with cells from degree `bottom` to `top` if it is beyond the limits.

    Call this before building the module.
    """
    if cell_count > most_cells:
        raise ModuleTooLargeError(
            f"the module has {cell_count:,} cells or more through degree {top}: "
            f"the limit is {most_cells:,}"
        )
    if max(-bottom, top) > MAX_CELL_DEGREE:
        raise ModuleTooLargeError(f"the degree of a cell must lie within ±{MAX_CELL_DEGREE}")
    if top - bottom > widest:
        raise ModuleTooLargeError(
            f"the module's cells run from degree {bottom} to {top}, "
            f"and they may be at most {widest} apart"
        )
