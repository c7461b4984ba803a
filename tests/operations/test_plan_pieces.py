"""`plan`, `census` and `simulate` at odd primes and over A/τ."""

import json
import shutil
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from actors import resolve
from actors.planning.algebras import counts_for, likely_ranks
from actors.planning.census import census_of
from actors.planning.piece_counts import times_pieces
from actors.planning.piece_growth import PieceTables
from actors.planning.warning import warnings_before
from actors.workloads.resolution.plan import UNKNOWN, plan_for
from steenrod import load_module
from steenrod.grading import Box
from steenrod.modp.algebra import monomials_in
from steenrod.modp.subalgebras import candidates, chosen
from steenrod.save.modp_ext import ModpResolution
from steenrod.save.reader import Save
from tests.operations.test_plan import plan

RESULTS = Path(__file__).resolve().parents[2] / "results"


@pytest.fixture(scope="module", params=[("S_3", 110), ("Ctau", 30)], ids=lambda case: case[0])
def pilot(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("pilot")
    resolve(*request.param, save=directory, device="cpu", threads=1, progress=False)
    return Save(directory)


@pytest.mark.parametrize("name", ["S_3", "Ctau", "C5+S_5[2]", "L1_9@3"])
def test_a_table_times_the_algebra_counts_its_monomials(name):
    module = load_module(name)
    layout, grading = PieceTables(module, 4, 60), module.grading
    table, slow = np.zeros((2, *layout.shape))
    table[0, 1], table[-1, 3] = 2, 5
    _, degrees, q_counts = monomials_in(module.algebra.generators, int(layout.degrees.max()))
    for column, place in zip(*np.nonzero(table), strict=True):
        columns = column + q_counts * grading.is_split
        places = grading.place(columns, grading.degree(column, place) + degrees)
        fits = (columns < layout.shape[0]) & (places < layout.shape[1])
        np.add.at(slow, (columns[fits], places[fits]), table[column, place])
    assert (times_pieces(table, grading, module.algebra.generators) == slow).all()


def test_the_census_has_the_largest_piece_of_each_bidegree(pilot):
    module, resolution = pilot.any_module, ModpResolution(pilot)

    def dimension(s, column, t, subalgebra):
        _, degrees, q_counts = monomials_in(subalgebra.outside, t)
        cosets = Counter(zip(q_counts.tolist(), degrees.tolist(), strict=True))
        lower = ((c, e) for e in range(s, t) for c in resolution.columns(s, e).tolist())
        return sum(cosets[column - c, t - e] for c, e in lower)

    lines = [line for line in census_of(pilot) if line.n == pilot.box.stem - 1 and 1 < line.s < 9]
    for line in lines:
        t, shapes = line.n + line.s, [(0, 0)]
        for column in range(t % module.grading.step, line.s + 1, module.grading.step):
            (number,) = chosen(module, line.s, np.array([column]), np.array([t]))
            subalgebra = candidates(module.algebra)[number]
            shapes.append(tuple(dimension(line.s - i, column, t, subalgebra) for i in (0, 1)))
        assert (line.rows, line.columns) in shapes and line.rows == max(shapes)[0]
    assert any(line.rows for line in lines)


def test_a_pilot_is_planned_as_it_ran(cli, pilot, tmp_path):
    (table := tmp_path / "census.csv").write_text(cli("census", pilot.directory).out)
    problem, model = (pilot.name, "--stem", pilot.box.stem), tmp_path / "model.json"
    result = plan(cli, *problem, "--census", pilot.directory, "--save-model", model)
    assert result == plan(cli, *problem, "--census", table)
    assert result["generators"] == sum(pilot.ranks().values())
    counts = counts_for(plan_for(pilot.any_module, pilot.box, pilot.rule, pilot), "cpu")
    real = sum(line.bytes for line in census_of(pilot))
    assert counts.sizes.differential_bytes.sum() == pytest.approx(real, rel=0.3)
    assert "the classical p = 2" in cli("plan", "S_2", "--stem", 9, "--model", model).err
    assert "another algebra" in cli("plan", "S_2", "--stem", 9, "--census", table).err


def test_the_growth_law_meets_the_known_totals():
    [table] = RESULTS.glob("sphere-p3-*.csv")
    n, _, rank = np.loadtxt(table, int, delimiter=",", skiprows=1).T
    law = likely_ranks(load_module("S_3"), np.full((178, 701), UNKNOWN))
    for stem, error in (200, 0.15), (380, 0.1), (700, 0.1):
        assert law[:, : stem + 1].sum() == pytest.approx(rank[n <= stem].sum(), rel=error)
    published = 82_967
    law = likely_ranks(load_module("Ctau"), np.full((71, 141), UNKNOWN))
    assert law.sum() == pytest.approx(published, rel=0.1)


@pytest.mark.parametrize(
    ("name", "stem", "max_s", "computed"),
    [("S_5", 1000, 127, 17_847), ("S_5", 2000, 252, 151_911), ("S_7", 2500, 210, 31_534)],
)
def test_the_growth_law_holds_beyond_the_stems_that_it_was_fitted_to(name, stem, max_s, computed):
    law = likely_ranks(load_module(name), np.full((max_s + 1, stem + 1), UNKNOWN))
    assert law.sum() == pytest.approx(computed, rel=0.1)


@pytest.mark.parametrize(
    "problem",
    [
        "S_3 --stem 0",
        "S_13 --stem 400",
        "C5[-7] --stem 90 --over P",
        "S_3 --stem 60 --over A(1)",
        "HZ@3 --stem 20",
        "ell@5 --stem 70 --max-s 0",
        "L1_30@3 --stem 20",
        "C2^Ctau --stem 20 --device cuda",
    ],
)
def test_every_sort_of_module_is_planned(cli, problem):
    result = plan(cli, *problem.split())
    assert 0 < result["seconds"] < 60 and result["generators"] > 0


def test_a_fleet_is_simulated(cli, tmp_path):
    fleet = tmp_path / "fleet.toml"
    fleet.write_text('device = "cpu"\n[[workers]]\nname = "core"\ncount = 3\nmemory = "4G"\n')
    run = json.loads(cli("simulate", "S_3", "--stem", 120, "--fleet", fleet, "--json").out)
    assert run["lower_bound"] < run["makespan"]
    assert {"fused"} < set(run["tasks_by_kind"]) <= {"calibrate", "check", "fused", "part"}


def test_only_a_large_run_is_priced_before_it_starts(pilot, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1 << 20))
    assert warnings_before(pilot, pilot.box) == []
    [warning] = warnings_before(pilot, Box(6 * pilot.box.stem, 12))
    assert "1.0 MiB free" in warning
