"""What is the same for a classical mod 2 module and a `ModpModule`, from loading it to its windows.

Anything else asks a module for its profile, which a `ModpModule` refuses by name.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import cache
from typing import TYPE_CHECKING, Protocol

import numpy as np

from steenrod.grading import Bidegree, Box
from steenrod.modp.algebra import ModpAlgebra, poincare_series
from steenrod.modp.files import write_modp_module
from steenrod.modp.lazy import LazyModpModule
from steenrod.modp.lookup import lazy_modp_module
from steenrod.modp.module import ModpModule
from steenrod.modp.names import describe_modp_algebra, full_name
from steenrod.modp.subalgebras import BY_PIECE, MODP_RULE
from steenrod.modules import lookup
from steenrod.modules.algebras import AlgebraArgument, algebra_name, describe_algebra
from steenrod.modules.files import module_files
from steenrod.modules.lazy import LazyModule
from steenrod.modules.module import Module
from steenrod.resolution.finished import Differentials, Finished
from steenrod.resolution.rule import RULE, subalgebra_at
from steenrod.resolution.skipping import ideal_at, skipping_windows
from steenrod.resolution.subalgebra import UNLIMITED
from steenrod.resolution.windows import Window, estimated_cost, windows

if TYPE_CHECKING:
    from steenrod.device.backend import Backend

AnyModule = Module | ModpModule
AnyLazyModule = LazyModule | LazyModpModule
AnyModuleArgument = lookup.ModuleArgument | ModpModule | LazyModpModule
_LAST_WINDOW_SHARE = 12


class WindowEngine(Protocol):
    """What a run asks of an engine."""

    backend: "Backend"

    def start_tables(self, stem: int) -> Future[object]: ...

    def resolve_window(self, window: Window) -> Differentials: ...

    @property
    def ranks_found(self) -> dict[Bidegree, int]: ...


def load_module(source: AnyModuleArgument, over: AlgebraArgument | None = None) -> AnyModule:
    """A module from a built-in name, a file or an expression, over A or the algebra `over`."""
    return lazy_module(source, over).build()


def lazy_module(source: AnyModuleArgument, over: AlgebraArgument | None = None) -> AnyLazyModule:
    """As `load_module`, for a module that may be infinite, such as "MO3" or "CP_inf@3"."""
    return lazy_modp_module(source, over) or lookup.lazy_module(source, over)  # type: ignore[arg-type]


def skeleton(
    module: AnyModuleArgument, degree: int, over: AlgebraArgument | None = None
) -> AnyModule:
    """The cells through a degree of a module that may be infinite, as in `skeleton("MO3", 10)`."""
    finite = lazy_module(module, over).skeleton(degree)
    return finite.over(over) if over is not None and isinstance(finite, Module) else finite


def write_module(module: AnyModule, format: str = "sseq") -> str:
    """The text of a module file in the format "sseq", "bruner" or "lin"."""
    if isinstance(module, ModpModule):
        return write_modp_module(module, format)
    return module_files.write_module(module, format)


def module_from_json(text: str) -> AnyModule:
    """Read what a module's `to_json` wrote."""
    return ModpModule.from_json(text) if ModpModule.is_json(text) else Module.from_json(text)


def name_of_algebra(module: AnyModule) -> str:
    return (
        full_name(module.algebra)
        if isinstance(module, ModpModule)
        else algebra_name(module.profile)
    )


def description_of_algebra(module: AnyModule) -> str:
    if isinstance(module, ModpModule):
        return describe_modp_algebra(module.algebra)
    return describe_algebra(module.profile)


def box_for(module: AnyModule, stem: int, max_s: int | None) -> Box:
    """The box that a user asked for, with the default filtration that suits the algebra."""
    if isinstance(module, ModpModule):
        return module.box(stem, max_s)
    return Box.checked(stem, max_s, module.bottom)


def rule_for(module: AnyModule) -> str:
    """The subalgebra rule of a new save."""
    return MODP_RULE if isinstance(module, ModpModule) else RULE


def engine_for(module: AnyModule, box: Box, finished: Finished, backend: "Backend") -> WindowEngine:
    """The engine of the module's algebra. This loads Numba, and only that engine's kernels."""
    if isinstance(module, ModpModule):
        from steenrod.resolution.residues.engine import ModpEngine

        return ModpEngine(module, box, finished, backend)
    if ideals := getattr(finished, "ideals", ()):
        from steenrod.resolution.ranks_engine import RanksEngine

        return RanksEngine(module, box, finished, backend, ideals)
    from steenrod.resolution.engine import Engine

    return Engine(module, box, finished, backend)


def windows_for(
    module: AnyModule,
    box: Box,
    is_finished: Callable[[int, int], bool],
    rule: str,
    ideals: Sequence[str] = (),
) -> list[Window]:
    """The windows that cover what is missing, by filtration, in an order in which they can run.

    `ideals` are given for a ranks-only run.
    """
    if not isinstance(module, ModpModule):
        swept = [s for s in range(box.max_s + 1) if not ideal_at(ideals, s)]
        result = windows(module, Box(box.stem, swept[-1]), is_finished, rule)
        for s in range(len(swept), box.max_s + 1):
            result += skipping_windows(module, box, s, ideals[s], is_finished)
        return result
    # A window builds its own tables of all that lies below it, so there are few. The last of each
    # filtration waits for that of the one below, and is about half of the work.
    last = max((box.stem - module.bottom) // _LAST_WINDOW_SHARE, 1)
    result, left_out = list[Window](), set(module.left_out)
    for s in range(box.max_s + 1):
        found: list[Window] = []
        for t in reversed(box.degrees(s, module.bottom)):
            if not is_finished(s, t):
                is_joined = bool(found) and found[-1].start == t + 1 and t != box.stem + s - last
                is_joined = is_joined and left_out.isdisjoint(((s, t), (s, t + 1)))
                found.append(Window(s, t, found.pop().stop if is_joined else t + 1, BY_PIECE))
        result += reversed(found)
    return result


def reach_of(window: Window, module: AnyModule, rule: str) -> int:
    """Degree t needs its own filtration through t less this, and at most below its window."""
    if isinstance(module, ModpModule):
        return UNLIMITED
    return int(subalgebra_at(module, window.s, window.start, rule).window)


def cost_of(window: Window, module: AnyModule) -> float:
    """A weight for progress bars."""
    if not isinstance(module, ModpModule):
        return float(estimated_cost(window, module))
    sizes, n = _sizes(module.algebra), window.stop - 1 - window.s - module.bottom
    room = max(n - module.algebra.layout.period * window.s // (1 + module.algebra.is_motivic), 0)
    return len(window.degrees) * (sizes[64] ** 2 + sizes[room] ** 2 * min(window.s / 8, 1))


@cache
def _sizes(algebra: ModpAlgebra) -> list[float]:
    """How many monomials there are through each degree."""
    series = poincare_series(algebra.generators, algebra.layout.max_degree)
    return np.cumsum(series.sum(axis=0), dtype=float).tolist()
