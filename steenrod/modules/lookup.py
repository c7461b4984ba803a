"""The MODULE argument."""

from pathlib import Path

from steenrod.algebra.profile import Profile
from steenrod.errors import InputError
from steenrod.modules.builtin import builtin_module
from steenrod.modules.module import Module


def load_module(source: str | Path | Module, over: str | Profile | None = None) -> Module:
    module = source if isinstance(source, Module) else builtin_module(str(source))
    if module is None:
        raise InputError(f"there is no module named {source}")
    return module if over is None else module.over(over)
