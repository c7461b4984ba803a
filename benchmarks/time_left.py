"""The time left that a command shows, against the time that it really had left.

python benchmarks/time_left.py products SAVE --indecomposables > ring.csv
python benchmarks/time_left.py d2 SAVE --ranks > d2.csv

The arguments are those of `actors`. The report goes to stderr, and is about the longest display of
progress. The kernels should be compiled already, and the save should lack what is computed.
"""

import sys
import time
from bisect import bisect
from collections import defaultdict

from actors.cli import run
from actors.console.progress import Progress, TimeLeft

TICK, LINES = 0.25, 20  # the seconds between two looks at the progress, and the lines to print

Update = tuple[float, float, float, str]  # the seconds so far, the work done, all work, the detail


def recorded_run() -> list[Update]:
    updates: dict[Progress, list[Update]] = defaultdict(list)
    update = Progress.update

    def recording(display: Progress, *arguments: object, **named: object) -> None:
        update(display, *arguments, **named)
        seconds = time.monotonic() - display._started
        updates[display].append((seconds, display._done, display._total, display._detail))

    Progress.update = recording
    if code := run(sys.argv[1:]):
        raise SystemExit(code)
    return max(updates.values(), key=lambda each: each[-1][0])


def main() -> None:
    updates, time_left, ratios = [(0.0, 0.0, 1.0, ""), *recorded_run()], TimeLeft(), {}
    end = updates[-1][0]
    ticks = int(end / TICK)
    print("seconds  really left  shown  work done  all work", file=sys.stderr)
    for tick in range(1, ticks):
        now = tick * TICK
        _, done, total, detail = updates[bisect(updates, now, key=lambda each: each[0]) - 1]
        if (shown := time_left.after(now, done / total)) is not None and now < 0.9 * end:
            ratios[now] = shown / (end - now)
        if tick % (ticks // LINES + 1) == 0:
            figures = f"{now:7.1f} {end - now:12.1f} {shown or float('nan'):6.1f}"
            print(f"{figures} {done:10.3g} {total:9.3g}  {detail}", file=sys.stderr)
    low, high = min(ratios.values()), max(ratios.values())
    summary = f"from {min(ratios):.1f} s to nine tenths of {end:.1f} s: {low:.2f} to {high:.2f}"
    print(f"shown over real time left, {summary}", file=sys.stderr)


if __name__ == "__main__":
    main()
