"""Runs the computation. The names in `__all__` are public: see docs/api.md."""

from typing import TYPE_CHECKING

from steenrod.exports import lazy_attributes

if TYPE_CHECKING:
    from actors.linalg import kernel, matmul, rank, rref, solve
    from actors.multiplying import induced_map, products
    from actors.resolving import resolve
    from actors.secondary import d2

__all__ = ["d2", "induced_map", "kernel", "matmul", "products", "rank", "resolve", "rref", "solve"]

__getattr__ = lazy_attributes(
    __name__,
    {
        "resolve": "actors.resolving",
        "d2": "actors.secondary",
        **dict.fromkeys(("products", "induced_map"), "actors.multiplying"),
        **dict.fromkeys(("kernel", "matmul", "rank", "rref", "solve"), "actors.linalg"),
    },
)


def __dir__() -> list[str]:
    return __all__
