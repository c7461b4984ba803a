"""Whether a complex with d∘d = 0 is exact, and has no generator to spare.

Where a subalgebra B is valid, the complex has the homology of its quotient by B. So the check takes
the resolver's zero steps on the saved differentials, and needs no sweep.
"""

from collections.abc import Callable, Iterable, Iterator

from steenrod.device.backend import Backend
from steenrod.grading import Bidegree, Box
from steenrod.resolution.engine import Engine
from steenrod.resolution.windows import Window, windows
from steenrod.save.faults import Dependents, WrongBidegree
from steenrod.save.reader import Save


def exactness_faults(
    save: Save,
    hull: Box,
    backend: Backend,
    on_progress: Callable[[float], None],
    wrong: Iterable[Bidegree] = (),
) -> Iterator[WrongBidegree]:
    """Yield the places in the box where the save is not exact or not minimal.

    It passes over whatever depends on a missing bidegree, on one in `wrong`, or on one that it has
    yielded. Filtration 0 is left to the check of minimality. `on_progress` gets the share done.
    """
    unusable = Dependents([*wrong, *save.missing(hull)])
    engine = Engine(save.module, hull, save, backend)
    # Any valid subalgebra gives the same answer, so the save's own rule does not matter.
    for window in windows(save.module, hull, lambda s, t: s == 0 or not save.is_finished(s, t)):
        on_progress(window.s / (hull.max_s + 1))
        stop = unusable.last_degree_outside(window.s, window.stop - 1) + 1
        if window.start < stop and (
            fault := _first_fault(save, engine, window._replace(stop=stop))
        ):
            unusable.add(fault.bidegree)
            yield fault


def _first_fault(save: Save, engine: Engine, window: Window) -> WrongBidegree | None:
    for t, needed in zip(window.degrees, engine.needed_ranks(window), strict=True):
        if (held := save.rank(window.s, t)) != needed:
            reason = (
                f"it is not exact, having {held} generators where {needed} are needed"
                if held < needed
                else f"it is not minimal, having {held} generators where {needed} suffice"
            )
            earlier = _first_homology(engine, window._replace(stop=t)) if t > window.start else None
            return earlier or WrongBidegree(Bidegree(window.s, t), reason)
    return _first_homology(engine, window)


def _first_homology(engine: Engine, window: Window) -> WrongBidegree | None:
    """The first degree where there are enough generators, and yet some cycle is not a boundary."""
    homology = engine.homology(window)
    reason = "it is not exact, for a generator's differential is a boundary"
    places = (Bidegree(window.s, t) for t in window.degrees if homology.get(t))
    return next((WrongBidegree(place, reason) for place in places), None)
