"""Progress on stderr: a bar on a terminal, and plain lines in a log."""

import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, Self

from actors.console.sizes import format_seconds

if TYPE_CHECKING:
    from steenrod.jit.ahead import AheadCompiler

COMPILING = "compiling kernels, which later runs will find in the cache"

# Below this share of the work, a run may still be setting up, which counts as almost no work.
EARLY_SHARE = 0.01
STEADY_RATIO = 1.5  # the most by which two measures of a steady pace differ
STALLED_RATIO = 3  # a pace that is so many times slower than the mean says nothing of the rest


class TimeLeft:
    """Extrapolates from the later half of the work so far, since the first tasks mislead."""

    def __init__(self) -> None:
        self._start = 0.0  # when setting up ended
        self._history: deque[tuple[float, float]] = deque([(0.0, 0.0)])  # of (seconds, share)

    def after(self, worked: float, share: float) -> float | None:
        """The seconds left if this share is done after so many, or None if there is no telling."""
        history, now = self._history, (worked, share)
        then, before = history[-1]
        if share > before and worked - then > worked / 1000:
            # One step that took most of the time so far, or did most of the work, ends setting up.
            if share < EARLY_SHARE and (worked > 2 * then or share > 3 * before):
                self._start = worked
                history.clear()
            history.append(now)
        span = worked - self._start
        while len(history) > 2 and history[1][0] < worked - span / 2:
            history.popleft()
        pace = _pace(history[0], now)
        if span < 1 or pace * STALLED_RATIO <= share / worked:
            return None
        if share < EARLY_SHARE:
            middle = history[len(history) // 2]
            paces = _pace(history[0], middle), _pace(middle, now)
            if len(history) < 4 or max(paces) > STEADY_RATIO * min(paces):
                return None
        return (1 - share) / pace


def _pace(first: tuple[float, float], last: tuple[float, float]) -> float:
    """The share of the work that was done in a second between two moments."""
    return max(last[1] - first[1], 0) / max(last[0] - first[0], 1e-9)


class Progress:
    """A display of progress, which is shown inside a `with`. Any thread may call `update`.

    `done` and `total` are in any unit that is proportional to time. If Numba is loaded, the
    display also says when it is compiling.
    """

    def __init__(self, title: str, total: float = 1.0, log_every: float = 10.0) -> None:
        self._title, self._total, self._log_every = title, total, log_every
        self._done, self._detail = 0.0, ""
        self._started = time.monotonic()
        self._compiling = CompileClock()
        self._time_left = TimeLeft()
        self._finished = threading.Event()
        self._exits = ExitStack()

    def update(self, done: float, total: float | None = None, detail: str = "") -> None:
        self._done, self._detail = done, detail
        if total is not None:
            self._total = total

    def __enter__(self) -> Self:
        self._exits.enter_context(self._compiling.listening())
        show = self._show_bar if sys.stderr.isatty() else self._show_lines
        thread = threading.Thread(target=show, name="progress", daemon=True)
        thread.start()
        self._exits.callback(thread.join)
        self._exits.callback(self._finished.set)
        return self

    def __exit__(self, *exception: object) -> None:
        self._exits.close()

    @property
    def _fraction(self) -> float:
        return min(self._done / self._total, 1.0) if self._total > 0 else 0.0

    def _status(self) -> str:
        elapsed = time.monotonic() - self._started
        if (compiled := self._compiling.fraction_done) is not None:
            return f"compiling, {int(100 * compiled)}% done, {format_seconds(elapsed)}"
        parts = [f"{int(100 * self._fraction)}%", format_seconds(elapsed)]
        left = self._time_left.after(elapsed - self._compiling.seconds, self._fraction)
        if left is not None and not self._compiling.active:
            parts.append(f"about {format_seconds(left)} left")
        parts.append("compiling" if self._compiling.active else self._detail)
        return ", ".join(filter(None, parts))

    def _show_lines(self) -> None:
        announced, next_line = False, self._started + self._log_every
        while not self._finished.wait(min(0.25, self._log_every)):
            if not announced and self._compiling.seconds > 0:
                announced = True
                print(COMPILING, file=sys.stderr, flush=True)
            status = self._status()  # which also notes the pace
            if (now := time.monotonic()) >= next_line:
                # A run of days should not fill its log.
                next_line = now + max(self._log_every, min((now - self._started) / 20, 600))
                print(f"{self._title}: {status}", file=sys.stderr, flush=True)

    def _show_bar(self) -> None:
        if self._finished.wait(0.2):
            return
        from rich import progress
        from rich.console import Console

        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=24),
            progress.TextColumn("{task.fields[status]}", markup=False),
        )
        console, announced = Console(stderr=True), False
        with progress.Progress(
            *columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False
        ) as bar:
            task = bar.add_task(self._title, total=1.0, status=self._status())
            while not self._finished.wait(0.25):
                if not announced and self._compiling.seconds > 0:
                    announced = True
                    console.print(COMPILING, highlight=False)
                shown = self._compiling.fraction_done or self._fraction
                bar.update(task, completed=shown, status=self._status(), refresh=True)


@contextmanager
def showing(title: str, verbose: bool) -> Iterator[Progress]:
    """Yield a display of progress, which stays hidden unless `verbose`."""
    display = Progress(title)
    with display if verbose else nullcontext():
        yield display


class CompileClock:
    """Measures how long Numba has spent compiling. Loading from the cache does not count."""

    def __init__(self) -> None:
        self._depth, self._since, self._before = 0, 0.0, 0.0
        self._ahead: AheadCompiler | None = None

    @property
    def fraction_done(self) -> float | None:
        """How far the compiling is, while it is known what has to be compiled."""
        return self._ahead.fraction_done if self._ahead else None

    @property
    def active(self) -> bool:
        return self._depth > 0

    @property
    def seconds(self) -> float:
        return self._before + (time.monotonic() - self._since if self.active else 0.0)

    def _step(self, change: int) -> None:
        # Numba compiles under one lock, so these calls do not overlap.
        self._before, self._since = self.seconds, time.monotonic()
        self._depth = max(self._depth + change, 0)

    @contextmanager
    def listening(self) -> Iterator[None]:
        if "numba" not in sys.modules:
            yield
            return
        from numba.core import event

        from steenrod.jit.ahead import AHEAD

        self._ahead, step = AHEAD, self._step

        class CompileListener(event.Listener):
            def on_start(self, _: Any) -> None:
                step(1)

            def on_end(self, _: Any) -> None:
                step(-1)

        with event.install_listener("numba:compile", CompileListener()):
            yield
