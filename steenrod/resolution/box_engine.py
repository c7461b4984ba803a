"""What an engine does with a window, over any algebra.

engine.py takes the steps on lanes of bits, and residues/engine.py on rows of residues.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Generic, Protocol, TypeVar

from steenrod.arrays import Words
from steenrod.device.backend import Backend
from steenrod.errors import InputError, OutOfMemoryError
from steenrod.grading import Bidegree, Box
from steenrod.resolution.finished import Differentials, Finished
from steenrod.resolution.windows import Window

Result = TypeVar("Result")


class _Resolvable(Protocol):
    @property
    def bottom(self) -> int: ...

    @property
    def killed(self) -> tuple[object, ...] | None:
        """For a cofibre, the s and the t of the class that it kills, and perhaps more."""


SomeModule = TypeVar("SomeModule", bound=_Resolvable)


def within_memory(usual: Callable[[], Result], frugal: Callable[[], Result] | None) -> Result:
    """Do some work in the usual way, or in the frugal way if there is one and memory runs out."""
    try:
        return usual()
    except OutOfMemoryError:
        if frugal is None:
            raise
    return frugal()  # outside the handler, whose traceback would keep the buffers alive


def overflowing(backend: Backend, work: Callable[[], Result]) -> Result:
    """Do some work, and let whatever finds no room on a card lie in the host's memory."""
    with backend.overflowing():
        return work()


class BoxEngine(ABC, Generic[SomeModule]):
    """Resolves a module within a box, reading what is already computed from `finished`.

    Each task is a pure function of its arguments and of the finished resolution.
    """

    def __init__(self, module: SomeModule, box: Box, finished: Finished, backend: Backend) -> None:
        self.module, self.box, self.finished, self.backend = module, box, finished, backend

    def resolve_window(self, window: Window) -> Differentials:
        """The differentials of every degree of the window."""
        if window.s == 0:
            found = Differentials({t: self._cover(t) for t in window.degrees})
        elif self._is_killed_in(window):
            found = Differentials({window.start: self._resolve_without_killed(window)})
        else:
            self._check_inside(window.s, window.stop - 1)
            found = within_memory(partial(self._resolve, window), self._in_less_memory(window))
            self.release(window.s, window.stop)
            return found
        self._note_ranks(window.s, found)
        return found

    def _in_less_memory(self, window: Window) -> Callable[[], Differentials] | None:
        """Halve the window, if its halves are independent. Otherwise let a card use its host."""
        if len(window.degrees) > 1 and self._can_halve(window):
            middle = (window.start + window.stop) // 2
            first, second = window._replace(stop=middle), window._replace(start=middle)
            return lambda: Differentials(self.resolve_window(first) | self.resolve_window(second))
        frugal = self._frugally(window)
        if frugal is None and len(window.degrees) == 1 and not self.backend.can_overflow:
            return None
        return partial(overflowing, self.backend, frugal or partial(self._resolve, window))

    def _can_halve(self, window: Window) -> bool:
        """Whether the later degrees of a window need none of the generators of the earlier."""
        return False

    def _frugally(self, window: Window) -> Callable[[], Differentials] | None:
        """A slower way to resolve the whole window in less memory, if the layout has one."""
        return None

    def _is_killed_in(self, window: Window) -> bool:
        """Whether a cofibre's killed class lies in the window, which is then one degree."""
        killed = self.module.killed
        return killed is not None and killed[0] == window.s and killed[1] in window.degrees

    def _check_inside(self, s: int, t: int) -> None:
        if t - s > self.box.stem:
            raise InputError(f"{Bidegree(s, t)} lies beyond this engine's stem {self.box.stem}")

    @abstractmethod
    def release(self, s: int, frontier: int) -> None:
        """Free what was kept for the sake of F_s, which is finished below the degree `frontier`."""

    @abstractmethod
    def _cover(self, t: int) -> Words:
        """The images in the module of the generators of F_0 in one degree."""

    @abstractmethod
    def _resolve(self, window: Window) -> Differentials:
        """Run algorithm.py on a window with s > 0, and note the ranks that its zero steps give."""

    @abstractmethod
    def _resolve_without_killed(self, window: Window) -> Words:
        """Find the generators that the module itself needs, and keep the killed class's kernel."""

    @abstractmethod
    def _note_ranks(self, s: int, found: Mapping[int, Words]) -> None:
        """Keep the ranks of some degrees t, to be compared with those that are saved."""
