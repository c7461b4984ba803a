"""Runs the computation. The names in `__all__` are public: see docs/api.md."""

from typing import TYPE_CHECKING

from steenrod.exports import lazy_attributes

if TYPE_CHECKING:
    from actors.resolving import resolve

__all__ = ["resolve"]

__getattr__ = lazy_attributes(__name__, {"resolve": "actors.resolving"})


def __dir__() -> list[str]:
    return __all__
