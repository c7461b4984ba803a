"""Plot the time spent on all bidegrees through each stem, from tables of `actors census`.

python benchmarks/cost_plot.py OUTPUT LABEL=census.csv ...
"""

import csv
import sys

import numpy as np
from matplotlib import rcParams
from matplotlib.figure import Figure

FIRST_STEM = 60


def main() -> None:
    rcParams["svg.fonttype"] = "none"
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for argument in sys.argv[2:]:
        label, path = argument.rsplit("=", 1)
        with open(path) as file:
            rows = [(int(row["n"]), float(row["seconds"] or 0)) for row in csv.DictReader(file)]
        totals = np.bincount(*zip(*rows, strict=True)).cumsum()
        axes.semilogy(range(FIRST_STEM, len(totals)), totals[FIRST_STEM:], label=label)
    axes.set(xlabel="stem", ylabel="seconds, through this stem")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(sys.argv[1], metadata={"Date": None})


if __name__ == "__main__":
    main()
