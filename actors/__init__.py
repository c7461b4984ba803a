"""Runs the computation. The names in `__all__` are public: see docs/api.md."""

from typing import TYPE_CHECKING

from steenrod.exports import lazy_attributes

if TYPE_CHECKING:
    from actors.linalg import kernel, matmul, rank, rref, solve
    from actors.resolving import resolve

__all__ = ["kernel", "matmul", "rank", "resolve", "rref", "solve"]

__getattr__ = lazy_attributes(
    __name__,
    {
        "resolve": "actors.resolving",
        **dict.fromkeys(("kernel", "matmul", "rank", "rref", "solve"), "actors.linalg"),
    },
)


def __dir__() -> list[str]:
    return __all__
