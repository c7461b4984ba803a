"""The helpers that work on whole arrays, against their definitions one item at a time."""

import numpy as np

from steenrod.arrays import cut_by_size, row_starts, starts
from steenrod.device.views import lane_stride, lane_strides, matrix_stride, matrix_strides


def test_strides_of_an_array_are_those_of_each_count():
    counts = np.arange(3000)
    assert lane_strides(counts).tolist() == [lane_stride(n) for n in range(3000)]
    assert matrix_strides(counts).tolist() == [matrix_stride(n) for n in range(3000)]


def test_row_starts_are_the_starts_of_each_row():
    sizes = np.random.default_rng(0).integers(9, size=(5, 7))
    assert row_starts(sizes).tolist() == [starts(row).tolist() for row in sizes]


def test_runs_cover_the_items_and_are_as_long_as_fits():
    sizes = np.random.default_rng(0).integers(15, size=300)
    runs = cut_by_size(sizes, 10)
    assert [i for run in runs for i in range(300)[run]] == list(range(300))
    assert all(sizes[run].sum() <= 10 or len(sizes[run]) == 1 for run in runs)
    assert all(sizes[run.start : run.stop + 1].sum() > 10 for run in runs[:-1])
