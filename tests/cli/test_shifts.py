"""A shift of the module shifts every answer, and changes nothing else."""

import csv
import json
import re

import pytest

import actors
import steenrod

STEMS = 14


@pytest.fixture(scope="module")
def sphere(tmp_path_factory):
    return actors.resolve("S_2", STEMS, save=tmp_path_factory.mktemp("sphere"), device="cpu")


@pytest.fixture(scope="module", params=[-30, 7, 4000])
def shifted(request, tmp_path_factory):
    k, directory = request.param, tmp_path_factory.mktemp("shifted")
    return k, actors.resolve(f"S_2[{k}]", STEMS + k, save=directory, device="cpu")


def moved(ranks, k):
    return {(n + k, s): rank for (n, s), rank in ranks.items()}


def without_axis(chart):
    return [line for line in chart.splitlines() if "|" in line]


def test_python(sphere, shifted):
    k, ext = shifted
    assert (ext.stem, ext.max_s, ext.complete) == (STEMS + k, sphere.max_s, True)
    assert ext.ranks() == moved(sphere.ranks(), k)
    assert ext.ranks(9 + k) == moved(sphere.ranks(9), k)
    assert ext.ranks(max_s=3) == moved(sphere.ranks(max_s=3), k)
    assert ext.h_product(1, 2 + k, 2).tolist() == sphere.h_product(1, 2, 2).tolist()
    assert list(ext.differential(8 + k, 3).values()) == list(sphere.differential(8, 3).values())
    assert without_axis(str(ext.chart(9 + k))) == without_axis(str(sphere.chart(9)))
    assert ext.rank(k - 1, 0) == 0
    with pytest.raises(steenrod.NotComputedError):
        ext.rank(STEMS + k + 1, 0)


def test_ranks_and_info(cli, sphere, shifted):
    k, ext = shifted
    outcome = cli("ranks", ext.directory, "--stem", 9 + k)
    rows = [tuple(map(int, row)) for row in csv.reader(outcome.out.splitlines()[1:])]
    assert {(n, s): rank for n, s, rank in rows} == moved(sphere.ranks(9), k)
    assert cli("ranks", ext.directory).err == ""
    facts = json.loads(cli("info", ext.directory, "--json", "--stem", 9 + k).out)
    expected = json.loads(cli("info", sphere.directory, "--json", "--stem", 9).out)
    for key in ("stem", "complete_through_stem"):
        assert facts[key] == expected[key] + k
    for key in ("max_s", "complete", "finished_bidegrees", "generators", "bytes"):
        assert facts[key] == expected[key]


def test_the_closing_summary(cli, sphere, shifted):
    k, ext = shifted
    out = cli("resolve", f"S_2[{k}]", "--stem", STEMS + k, "--save", ext.directory).out
    expected = cli("resolve", "S_2", "--stem", STEMS, "--save", sphere.directory).out
    assert without_axis(out) == without_axis(expected)
    assert f"{STEMS + k} and filtration 9: {sum(sphere.ranks().values())} generators" in out


def test_the_axis_of_a_text_chart_stands_under_its_stems(shifted):
    k, ext = shifted
    *_, bottom, _, axis = str(ext.chart()).splitlines()
    labels = list(re.finditer(r"\S+", axis))
    assert len(labels) >= 3
    assert all(label.start() == bottom.index("1") + 2 * (int(label[0]) - k) for label in labels)


def test_verify(cli, sphere, shifted, tmp_path):
    _, ext = shifted
    (tmp_path / "ranks.csv").write_text(cli("ranks", ext.directory).out)
    assert cli("verify", ext.directory, "--against", tmp_path / "ranks.csv").code == 0
    outcome, expected = (
        cli("verify", each.directory, "--deep", "--seed", 0, "--device", "cpu")
        for each in (ext, sphere)
    )
    assert outcome.code == 0
    assert outcome.out == expected.out


def test_chart_files(sphere, shifted, tmp_path):
    k, ext = shifted

    def dots_and_lines(each):
        each.chart(names=False).write(tmp_path / "chart.json")
        chart = json.loads((tmp_path / "chart.json").read_text())
        dots = [(dot["x"] - each.module.bottom, dot["y"]) for dot in chart["nodes"].values()]
        return dots, len(chart["edges"])

    assert dots_and_lines(ext) == dots_and_lines(sphere)
    ext.chart().write(tmp_path / "chart.svg")
    label = str(-(-k // 4) * 4).replace("-", "−")
    assert f"<!-- {label} -->" in (tmp_path / "chart.svg").read_text()


def test_a_range_below_the_bottom_cell_says_that_it_is_empty(cli, tmp_path):
    outcome = cli("resolve", "S_2[4000]", "--stem", 10, "--save", tmp_path)
    assert outcome.code == 0
    assert "bottom cell is in stem 4000" in outcome.err
    assert (cli("ranks", tmp_path).err, cli("verify", tmp_path).code) == ("", 0)
