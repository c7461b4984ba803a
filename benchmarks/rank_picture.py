"""Draw a table of ranks with a cell for each bidegree, for a range that is too large for dots.

python -m benchmarks.rank_picture results/sphere-400.csv docs/charts/sphere-ranks.png
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from steenrod.checks.rank_table import read_rank_table


def main() -> None:
    table, output = sys.argv[1:]
    ranks = {(s, t - s): rank for (s, t), rank in read_rank_table(Path(table)).items()}
    height, width = np.max([place for place in ranks if place[1]], axis=0) + 1  # h0's tower is cut
    cells = np.zeros((height, width))
    for (s, n), rank in ranks.items():
        cells[s : s + 1, n] = rank
    figure = Figure(figsize=(10, 5), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(cells, "viridis_r", LogNorm(), origin="lower", interpolation="nearest")
    axes.set(xlabel="stem", ylabel="filtration")
    ticks = [rank for rank in (1, 2, 5, 10, 20, 50, 100) if rank <= cells.max()]
    bar = figure.colorbar(image, label="rank", shrink=0.7, ticks=ticks, format="%d")
    bar.minorticks_off()
    figure.savefig(output, dpi=160, metadata={"Software": None})


if __name__ == "__main__":
    main()
