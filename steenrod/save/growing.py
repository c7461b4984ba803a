"""How much of a module, which may be infinite, a run over some stems must build."""

import os
from pathlib import Path

from steenrod.either import AnyModule, module_from_json
from steenrod.errors import whole_number
from steenrod.grading import Box
from steenrod.modp.lookup import modp_module
from steenrod.modp.module import ModpModule
from steenrod.modules.algebras import AlgebraArgument
from steenrod.modules.lazy import ONLY_THE_BOTTOM, LazyModule
from steenrod.modules.limits import ModuleTooLargeError
from steenrod.modules.lookup import ModuleArgument, lazy_module
from steenrod.modules.module import Module
from steenrod.save import manifest


def any_module_for_run(
    source: ModuleArgument | ModpModule,
    over: AlgebraArgument | None,
    stem: int,
    directory: str | os.PathLike[str] | None = None,
) -> AnyModule:
    """The module that a user names, over whichever algebra. See `module_for_run`."""
    if module := modp_module(source, over):
        return module
    return module_for_run(lazy_module(source, over), stem, directory)  # type: ignore[arg-type]


def module_for_run(
    lazy: LazyModule, stem: int, directory: str | os.PathLike[str] | None = None
) -> Module:
    """The module as far as the stem needs it, and at least as far as the directory's save has it.

    The resolution through stem n depends only on the cells through degree n + 1. The save's module
    is matched in full, so that its higher stems are never shown as those of another module.
    """
    Box.checked(whole_number(stem, "the stem"), None, lazy.build(ONLY_THE_BOTTOM).bottom)
    try:
        module = lazy.build(stem + 1)
    except ModuleTooLargeError as error:
        raise ModuleTooLargeError(f"stem {stem} is out of reach: {error}") from None
    if module.known_through is None or directory is None or not manifest.exists(Path(directory)):
        return module
    held = module_from_json(manifest.read_manifest(Path(directory))[0].module)
    if not isinstance(held, Module) or held.top <= module.top or held.profile != module.profile:
        return module
    is_alike = held.uncut.skeleton(module.top) == module.uncut.skeleton(module.top)
    return lazy.build(held.top) if is_alike else module
