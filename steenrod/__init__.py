"""Ext over the mod 2 Steenrod algebra. The names in `__all__` are public: see docs/api.md."""

from typing import TYPE_CHECKING

from steenrod.errors import InputError, NotComputedError, SteenrodError
from steenrod.exports import lazy_attributes

if TYPE_CHECKING:
    from steenrod.charts.chart import Chart
    from steenrod.ext import Ext, Generator, open_save
    from steenrod.formats.module_files import write_module
    from steenrod.linalg.matrix import BitMatrix
    from steenrod.milnor.element import MilnorElement, Sq
    from steenrod.modules.lookup import load_module
    from steenrod.modules.module import Module
    from steenrod.ring.classes import ExtClass, MasseyProduct, Products
    from steenrod.secondary.result import D2
    from steenrod.tensor.ranks import tensor_ranks

__all__ = [
    "D2",
    "BitMatrix",
    "Chart",
    "Ext",
    "ExtClass",
    "Generator",
    "InputError",
    "MasseyProduct",
    "MilnorElement",
    "Module",
    "NotComputedError",
    "Products",
    "Sq",
    "SteenrodError",
    "load_module",
    "open_save",
    "tensor_ranks",
    "write_module",
]

__getattr__ = lazy_attributes(
    __name__,
    {
        "BitMatrix": "steenrod.linalg.matrix",
        "Chart": "steenrod.charts.chart",
        "D2": "steenrod.secondary.result",
        "Ext": "steenrod.ext",
        "ExtClass": "steenrod.ring.classes",
        "Generator": "steenrod.ext",
        "MasseyProduct": "steenrod.ring.classes",
        "MilnorElement": "steenrod.milnor.element",
        "Module": "steenrod.modules.module",
        "Products": "steenrod.ring.classes",
        "Sq": "steenrod.milnor.element",
        "load_module": "steenrod.modules.lookup",
        "open_save": "steenrod.ext",
        "tensor_ranks": "steenrod.tensor.ranks",
        "write_module": "steenrod.formats.module_files",
    },
)


def __dir__() -> list[str]:
    return __all__
