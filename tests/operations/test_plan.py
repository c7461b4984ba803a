"""`actors plan` and `actors census`, and the files that they read."""

import json
import shutil
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.planning.algebras import counts_for
from actors.planning.census import census_of, read_census
from actors.planning.counts import TERMS
from actors.planning.fitting import fit, regress
from actors.planning.fleet import read_fleet
from actors.planning.model import builtin_model, read_model
from actors.planning.warning import warnings_before
from actors.workloads.resolution.plan import plan_for
from steenrod.cpu.backend import CpuBackend
from steenrod.errors import InputError
from steenrod.grading import Box
from steenrod.modules.lookup import load_module
from steenrod.save.ranks_only import open_for_ranks
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter

MODEL = Path(__file__).with_name("model-version-1.json")
WEDGE = "^".join([f"({'+'.join(['S_2'] * 10)})"] * 3)  # 1,000 cells
FLEET = '[[workers]]\nname = "card"\nmemory = "40G"\n'


def plan(cli, *arguments):
    result = cli("plan", *arguments, "--json")
    assert result.code == 0, result.err
    return json.loads(result.out)


def test_regression_finds_planted_constants_despite_compiling():
    random = np.random.default_rng(1)
    amounts, planted = random.exponential(1, (400, 3)) ** 2, np.array([0.15, 0.001, 0.2])
    seconds = amounts @ planted * random.lognormal(0, 0.05, 400)
    seconds[:5] += 30
    found = regress(amounts, seconds, np.array([0.1, 0.001, 0.5]))
    assert found[[0, 2]] == pytest.approx(planted[[0, 2]], rel=0.15)


def test_a_slower_machine_gets_proportionally_larger_constants(small_save):
    module = load_module("S_2")
    census = [e._replace(seconds=1e-4 * (1 + e.generators)) for e in census_of(Save(small_save))]
    slower = [entry._replace(seconds=3 * entry.seconds) for entry in census]
    fast, slow = fit(module, census).seconds, fit(module, slower).seconds
    assert list(slow.values()) == pytest.approx([3 * c for c in fast.values()], rel=0.01)


def test_a_census_reads_back_and_plans_as_its_save_does(cli, small_save, tmp_path):
    path = tmp_path / "census.csv"
    path.write_text(cli("census", small_save).out)
    derived = dict.fromkeys(("signatures", "rows", "columns", "bytes"))
    assert read_census(path) == [e._replace(**derived) for e in census_of(Save(small_save))]
    model = tmp_path / "model.json"
    fitted = plan(cli, "S_2", "--stem", 45, "--census", small_save, "--save-model", model)
    assert fitted == plan(cli, "S_2", "--stem", 45, "--census", path)
    assert fitted["generators"] == sum(Save(small_save).ranks().values())
    assert plan(cli, "C2", "--stem", 45, "--model", model)["model"] == fitted["model"]
    assert "not of C2" in cli("plan", "C2", "--stem", 45, "--census", small_save).err


def test_a_model_that_the_first_release_wrote_opens(cli):
    assert plan(cli, "S_2", "--stem", 30, "--model", MODEL)["device"] == "1 CPU thread"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda lines: lines[1:], "no column"),
        (lambda lines: [*lines, lines[-1]], "twice"),
        (lambda lines: [*lines, "1,2"], "line"),
        (lambda lines: [*lines, "46,1,-1,A(2),,,,,46,1,w,d,,1"], "generators cannot be -1"),
        (lambda lines: [*lines, "46,1,1,A(2),,,,,46,nan,w,d,,1"], "seconds cannot be nan"),
        (lambda lines: [*lines, "99999999,1,1,A(2),,,,,46,1,w,d,,1"], "stem must be"),
        (lambda lines: lines[:9], "a fit needs"),
    ],
)
def test_a_bad_census_is_refused(cli, small_save, tmp_path, spoil, message):
    path = tmp_path / "census.csv"
    path.write_text("\n".join(spoil(cli("census", small_save).out.splitlines())))
    result = cli("plan", "S_2", "--stem", 50, "--census", path)
    assert (result.code, message in result.err) == (2, True), result.err


def test_costs_grow_with_the_stem_and_the_module(cli):
    small, wide, far = (
        plan(cli, name, "--stem", stem)
        for name, stem in (("S_2", 120), ("RP1_8", 120), ("S_2", 160))
    )
    for key in ("seconds", "peak_memory", "least_memory", "disk", "generators"):
        assert small[key] < min(wide[key], far[key]), key
    assert small["chain"] < small["work"]


@pytest.mark.parametrize(
    "problem", ["S_2 --stem 0", "C2[-5] --stem 0", "tmf --stem 60", "HZ --stem 9"]
)
def test_every_sort_of_module_is_planned(cli, problem):
    assert 0 < plan(cli, *problem.split())["seconds"] < 60


def test_a_fleet_divides_the_work(cli, deploy):
    result = plan(cli, "S_2", "--stem", 150, "--fleet", deploy / "fleets" / "mixed.toml")
    assert 8 < result["speed"] < 39
    assert result["seconds"] == max(result["work"] / result["speed"], result["chain"])
    assert result["assumed_speeds"] == ["H200", "L40S", "A30", "V100"]


def test_a_budget_that_is_too_small_is_named(cli):
    assert "DOES NOT FIT" in cli("plan", "S_2", "--stem", 200, "--memory", "10M").out
    assert "DOES NOT FIT" not in cli("plan", "S_2", "--stem", 200, "--memory", "4G").out


def test_warnings_come_only_when_a_run_cannot_fit(small_save, monkeypatch):
    save, box, usage = Save(small_save), Box.checked(200), namedtuple("usage", "free")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage(1 << 30))
    assert warnings_before(save, box, CpuBackend(1, 1 << 32)) == []
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage(1 << 24))
    disk, memory = warnings_before(save, box, CpuBackend(1, 100 << 20))
    assert "16.0 MiB free" in disk
    assert "budget on 1 CPU thread is 100M:" in memory


@pytest.mark.parametrize("name", ["^".join(["C2"] * 12), WEDGE], ids=["smash", "wedge"])
def test_many_cells_that_fit_get_no_warning(tmp_path, cli, name):
    module, box = load_module(name), Box.checked(10)
    with SaveWriter.start(tmp_path, module, box) as save:
        assert warnings_before(save, box, CpuBackend(1, 1 << 30)) == []
    assert plan(cli, name, "--stem", 10, "--memory", "1G")["fits"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "workers"),
        (FLEET + "sped = 2", "sped"),
        (FLEET + "sweep_speed = 0", "sweep_speed"),
        (FLEET + "sweep_speed = nan", "sweep_speed"),
        (FLEET + "count = 100000", "count"),
        (FLEET + FLEET, "same name"),
        (FLEET.replace("40G", "plenty"), "plenty"),
        ("[[workers", "fleet file"),
        ('device = "gpu"\n' + FLEET, "must be 'cpu' or 'cuda', not 'gpu'"),
    ],
)
def test_a_bad_fleet_is_refused(tmp_path, text, message):
    (tmp_path / "f.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_fleet(tmp_path / "f.toml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_fleet_from_windows_is_read(tmp_path, encoding):
    (tmp_path / "f.toml").write_text(FLEET, encoding, newline="\r\n")
    assert read_fleet(tmp_path / "f.toml").workers[0].memory_bytes == 40 << 30


@given(size=st.integers(1, 1000))
def test_a_resized_fleet_keeps_its_proportions(deploy, size):
    fleet = read_fleet(deploy / "fleets" / "reference.toml").resized(size)
    assert fleet.size == size
    assert 0 <= fleet.workers[0].count - size * 8 / 23 < 1


def test_a_step_that_is_too_large_for_a_card_is_left_to_its_host(cli):
    options = "plan", "S_2", "--stem", 300, "--max-s", 70, "--memory"
    assert "its host must hold" in cli(*options, "3500M", "--device", "cuda").out
    assert "the card itself must hold" in cli(*options, "1G", "--device", "cuda").out
    assert "must hold" not in cli(*options, "1G", "--device", "cpu").out


def test_the_device_of_a_fleet_may_be_in_capitals(tmp_path):
    (tmp_path / "f.toml").write_text('device = "CUDA"\n' + FLEET)
    assert read_fleet(tmp_path / "f.toml").device == "cuda"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_census_from_a_spreadsheet_and_a_model_from_windows_are_read(
    cli, small_save, tmp_path, encoding
):
    clean, saved = tmp_path / "clean.csv", tmp_path / "saved"
    clean.write_text(text := cli("census", small_save).out)
    saved.write_text(
        "Pilot run\n\n" + text.replace(",", ";").replace(";0.", ";0,"), encoding, newline="\r\n"
    )
    assert read_census(saved) == read_census(clean)
    saved.write_text(MODEL.read_text(), encoding, newline="\r\n")
    assert read_model(saved) == read_model(MODEL)


def test_the_census_of_a_shifted_module_plans_as_the_unshifted_one_does(cli, small_save, tmp_path):
    lines, shift = census_of(Save(small_save)), -30
    shifted = [line._replace(n=line.n + shift, window=line.window + shift) for line in lines]
    assert (
        fit(load_module(f"S_2[{shift}]"), shifted).seconds == fit(load_module("S_2"), lines).seconds
    )


def test_a_saved_model_replaces_only_a_model(cli, tmp_path):
    (path := tmp_path / "C2.json").write_text("my module")
    result = cli("plan", "S_2", "--stem", 9, "--save-model", path)
    assert result.code == 2 and path.read_text() == "my module"
    shutil.copy(MODEL, path)
    assert cli("plan", "S_2", "--stem", 9, "--save-model", path).code == 0
    assert read_model(path) == builtin_model("cpu")


def test_a_model_of_version_1_keeps_its_constants_and_scales_the_others(tmp_path):
    old = json.loads(MODEL.read_text())
    slower = old | {"seconds": {term: 3 * value for term, value in old["seconds"].items()}}
    (tmp_path / "slower.json").write_text(json.dumps(slower))
    seconds, scaled = read_model(MODEL).seconds, read_model(tmp_path / "slower.json").seconds
    assert seconds.items() > old["seconds"].items() and set(seconds) == set(TERMS)
    assert scaled["staircases"] == pytest.approx(3 * seconds["staircases"])


def test_a_census_without_the_last_column_is_of_a_full_run(cli, small_save, tmp_path):
    lines = cli("census", small_save).out.splitlines()
    (path := tmp_path / "old.csv").write_text("\n".join(x.rpartition(",")[0] for x in lines))
    assert "swept" not in path.read_text()
    problem = "S_2", "--stem", 50, "--census"
    assert plan(cli, *problem, path) == plan(cli, *problem, small_save)


def test_ranks_only_takes_less_time_and_disk(cli):
    problem = "S_2", "--stem", 200
    full, short = plan(cli, *problem), plan(cli, *problem, "--ranks-only")
    assert short["generators"] == full["generators"] and short["ranks_only"]
    assert short["seconds"] < full["seconds"] and 3 * short["disk"] < full["disk"]


def test_runs_of_both_kinds_are_fitted_together(cli, small_save, tmp_path):
    cli("resolve", "S_2", "--stem", 50, "--ranks-only", "--save", tmp_path, "--threads", 1)
    save = open_for_ranks(tmp_path)
    census = census_of(save)
    assert {line.s for line in census if not line.swept} == {
        s for s, ideal in enumerate(save.ideals) if ideal
    }
    sizes = counts_for(plan_for(save.module, save.box, save.rule, save), "cpu").sizes
    assert sizes.differential_bytes.sum() == sum(line.bytes for line in census if line.s)
    result = plan(cli, "S_2", "--stem", 50, "--census", small_save, "--census", tmp_path)
    assert result["generators"] == sum(save.ranks().values())
    assert "through stem 50" in result["model"]


def test_a_table_gives_the_ranks_of_its_range(cli, small_save, tmp_path):
    (table := tmp_path / "ranks.csv").write_text(cli("ranks", small_save).out)
    result = plan(cli, "S_2", "--stem", 40, "--ranks", table)
    box = Box.checked(40)
    assert result["generators"] == sum(r for b, r in Save(small_save).ranks().items() if b in box)


def test_the_speeds_of_a_fleet_refer_to_an_h200_unless_constants_are_given(cli, tmp_path):
    (fleet := tmp_path / "f.toml").write_text(FLEET)
    problem, model = ("S_2", "--stem", 150), tmp_path / "model.json"
    alone = plan(cli, *problem, "--device", "cuda", "--save-model", model)
    unit = plan(cli, *problem, "--fleet", fleet)
    assert "H200" in unit["device"] and alone["work"] / 1.4 <= unit["work"] <= alone["work"]
    assert plan(cli, *problem, "--fleet", fleet, "--model", model)["work"] == alone["work"]
