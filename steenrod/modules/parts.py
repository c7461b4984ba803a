"""Submodules and quotients, for Python users. The names are those of an expression."""

from steenrod.modules.algebras import AlgebraArgument
from steenrod.modules.lazy import LazyModule
from steenrod.modules.lookup import ModuleArgument, lazy_module
from steenrod.modules.module import Module
from steenrod.modules.submodules import Elements


def submodule(
    module: ModuleArgument, elements: Elements, over: AlgebraArgument | None = None
) -> Module | LazyModule:
    """The submodule that elements such as "x1" or ["x1", "Sq1 x + y"] generate.

    It is a `LazyModule` if the module is infinite.
    """
    return lazy_module(module, over).submodule(elements).built_if_finite()


def quotient(
    module: ModuleArgument, elements: Elements, over: AlgebraArgument | None = None
) -> Module | LazyModule:
    """The quotient by the `submodule` that the elements generate."""
    return lazy_module(module, over).quotient(elements).built_if_finite()
