"""A run in phases: the resolution, and then products and d2 if they were asked for.

Each phase is one workload, with a coordinator of its own. They share the port, the log and the
workers, which call again between two phases.
"""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from structlog.typing import FilteringBoundLogger

from actors.cluster.coordinator import Coordinator
from actors.core.commands import RunOutcome, Stop
from actors.core.settings import Settings
from actors.net.listener import PeerListener
from actors.planning.warning import warnings_before
from actors.workloads.interface import ResultStore
from actors.workloads.resolution.store import store_for
from steenrod.either import AnyModule
from steenrod.errors import InputError
from steenrod.grading import MAX_FILTRATION, Box
from steenrod.modules.lookup import load_module
from steenrod.modules.module import Module
from steenrod.save.ranks_writer import writer_for_run
from steenrod.save.writer import SaveWriter

if TYPE_CHECKING:
    from steenrod.maps.many.lifter import ManyLifter

# This opens the store of a phase. It is called when those before it are done.
Phase = Callable[[], ResultStore]


class Extras(NamedTuple):
    """What a run computes after the resolution, or that it wants only the ranks."""

    d2: bool = False
    products: bool = False
    ranks_only: bool = False

    @property
    def options(self) -> list[str]:
        """The options of `actors coordinator` that ask for it."""
        wanted = (name for name, is_wanted in self._asdict().items() if is_wanted)
        return [f"--{name.replace('_', '-')}" for name in wanted]

    def check(self, module: AnyModule, box: Box) -> None:
        """Refuse now what would otherwise be refused only after the resolution."""
        if any(self) and not isinstance(module, Module):
            raise InputError(
                f"{self.options[0]} needs a module over the mod 2 Steenrod algebra or a "
                f"subalgebra, and {module.name} is not one"
            )
        if self.ranks_only and (self.d2 or self.products):
            raise InputError(f"{self.options[0]} needs differentials: leave out --ranks-only")
        if self.d2 and isinstance(module, Module):
            from steenrod.secondary.memory import degree_needed
            from steenrod.secondary.reach import require_d2

            require_d2(module)
            degree_needed(module, box)


@contextmanager
def open_phases(
    directory: Path, module: AnyModule, box: Box, extras: Extras
) -> Iterator[list[Phase]]:
    """Hold the save of a run, and give its phases."""
    with ExitStack() as stack:
        save, box = stack.enter_context(writer_for_run(directory, module, box, extras.ranks_only))
        has_d2 = extras.d2 and box.stem >= save.bottom
        boxes = _boxes_for_d2(save, box) if has_d2 else [box]
        phases: list[Phase] = [partial(_resolution, save, each) for each in boxes]
        if extras.products and box.stem >= save.bottom:
            phases += _product_phases(save, box, stack)
        if has_d2:  # It comes last, so that it is checked against the ring.
            from actors.workloads.d2.store import D2Store

            phases.append(partial(D2Store, save, box))
        yield phases


def _resolution(save: SaveWriter, box: Box) -> ResultStore:
    store = store_for(save, box)
    store.warnings = [*store.warnings, *warnings_before(save, box, plan=store.plan)]
    return store


def _boxes_for_d2(save: SaveWriter, box: Box) -> list[Box]:
    """The boxes of the resolution that d2 out of a box reads. They include that box."""
    from steenrod.secondary.reach import ranges_needed

    main, low = ranges_needed(save.module, box)
    return [main] if low.stem <= main.stem and low.max_s <= main.max_s else [main, low]


def _product_phases(save: SaveWriter, box: Box, stack: ExitStack) -> list[Phase]:
    """For a module, the sphere and its ring come first, where `actors products` keeps them."""
    from actors.api.lifting import open_lifter
    from actors.api.products import SPHERE_FOLDER
    from actors.api.resolving import checked_machine
    from actors.workloads.products.store import ProductsStore
    from steenrod.ring.region import Region

    ring_box = Box(box.stem - save.bottom, box.max_s)
    # Names by cell need one more filtration than products do.
    sphere_box = Box(ring_box.stem, min(box.max_s + 1, MAX_FILTRATION))

    @cache
    def sphere() -> SaveWriter:
        if save.module.is_sphere:
            return save
        module = load_module("S_2").over(save.profile)
        folder = save.directory / SPHERE_FOLDER
        return stack.enter_context(SaveWriter.start(folder, module, sphere_box))

    @cache
    def lifter() -> "ManyLifter":
        source, cpu = (
            Region.of_box(save.bottom, box).resolution(save),
            checked_machine("cpu", 1, None),
        )
        return stack.enter_context(open_lifter(source, sphere(), Region.of_box(0, ring_box), cpu))

    @cache
    def ring() -> ProductsStore:
        return ProductsStore(sphere(), ring_box, None, lifter)

    if save.module.is_sphere:
        return [ring]
    return [
        lambda: _resolution(sphere(), sphere_box),
        ring,
        lambda: ProductsStore(save, box, ring().table, lifter),
    ]


class PhasedRun:
    """Direct the phases of a run in turn. `coordinator` is that of the present one."""

    def __init__(
        self, settings: Settings, listener: PeerListener, log: FilteringBoundLogger
    ) -> None:
        self._settings, self._listener, self._log = settings, listener, log
        self.coordinator: Coordinator | None = None
        self._is_draining = False

    def drain(self) -> None:
        """Start no more tasks, in this phase or a later one."""
        self._is_draining = True
        if self.coordinator:
            self.coordinator.drain()

    def status_from_thread(self) -> dict[str, Any] | None:
        """The status of the present phase, for a caller outside the event loop."""
        return self.coordinator.status_from_thread() if self.coordinator else None

    async def finish(
        self,
        phases: Sequence[Phase],
        wait: Callable[[Coordinator, Awaitable[Stop]], Awaitable[Stop]] = lambda own, end: end,
    ) -> Stop:
        """Run until a phase is not done, or the last one is. `wait` awaits the end of each."""
        for number, phase in enumerate(phases, 1):
            store = phase()
            if self.coordinator:
                store.run_id = self.coordinator.run_id
                store.directory = self.coordinator.store.directory
            with Coordinator(
                store, store.adapted(self._settings), self._listener, self._log
            ) as own:
                self.coordinator = own
                if self._is_draining:
                    own.drain()
                stop = await wait(own, own.finish(is_last=number == len(phases)))
            if stop.outcome is not RunOutcome.DONE:
                break
        return stop
