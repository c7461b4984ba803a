"""How much of a module, which may be infinite, a run over some stems must build."""

import os
from pathlib import Path

from steenrod.either import (
    AnyLazyModule,
    AnyModule,
    AnyModuleArgument,
    box_for,
    lazy_module,
    module_from_json,
)
from steenrod.errors import whole_number
from steenrod.modules.algebras import AlgebraArgument
from steenrod.modules.lazy import ONLY_THE_BOTTOM
from steenrod.modules.limits import ModuleTooLargeError
from steenrod.save import manifest


def any_module_for_run(
    source: AnyModuleArgument,
    over: AlgebraArgument | None,
    stem: int,
    directory: str | os.PathLike[str] | None = None,
) -> AnyModule:
    """The module that a user names, over whichever algebra. See `module_for_run`."""
    return module_for_run(lazy_module(source, over), stem, directory)


def module_for_run(
    lazy: AnyLazyModule, stem: int, directory: str | os.PathLike[str] | None = None
) -> AnyModule:
    """The module as far as the stem needs it, and at least as far as the directory's save has it.

    The resolution through stem n depends only on the cells through degree n + 1. The save's module
    is matched in full, so that its higher stems are never shown as those of another module.
    """
    lowest = lazy.build(ONLY_THE_BOTTOM)
    box_for(lowest, whole_number(stem, "the stem"), None)
    if lowest.known_through is None:
        return lowest
    try:
        module = lazy.build(stem + 1)
    except ModuleTooLargeError as error:
        raise ModuleTooLargeError(f"stem {stem} is out of reach: {error}") from None
    if module.known_through is None or directory is None or not manifest.exists(Path(directory)):
        return module
    held = module_from_json(manifest.read_manifest(Path(directory))[0].module)
    is_alike = held.top > module.top and held.truncated(module.top) == module
    return lazy.build(held.top) if is_alike else module
