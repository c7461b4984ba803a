"""Plot the time spent on all bidegrees through each stem, from tables of `actors census`.

python benchmarks/cost_plot.py OUTPUT LABEL=census.csv ...
"""

import csv
import sys
from collections import defaultdict

import numpy as np
from matplotlib import rcParams
from matplotlib.figure import Figure

from steenrod.algebra.profile import STEENROD

FIRST_STEM = 60


def seconds_by_stem(path: str) -> np.ndarray:
    """A window's time goes to its stems in proportion to the algebra's dimension there."""
    windows = defaultdict(list)
    with open(path) as file:
        for row in csv.DictReader(file):
            windows[row["s"], row["window"]].append((int(row["n"]), float(row["seconds"] or 0)))
    totals = np.zeros(len(STEENROD.dimensions))
    for window in windows.values():
        stems, seconds = map(list, zip(*window, strict=True))
        weights = STEENROD.dimensions[stems]
        totals[stems] += sum(seconds) * weights / weights.sum()
    return np.trim_zeros(totals, "b")


def main() -> None:
    rcParams["svg.fonttype"] = "none"
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for argument in sys.argv[2:]:
        label, path = argument.rsplit("=", 1)
        totals = seconds_by_stem(path).cumsum()
        axes.semilogy(range(FIRST_STEM, len(totals)), totals[FIRST_STEM:], label=label)
    axes.set(xlabel="stem", ylabel="seconds, through this stem")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(sys.argv[1], metadata={"Date": None})


if __name__ == "__main__":
    main()
