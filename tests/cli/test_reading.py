import json

import numpy as np
import pytest

from steenrod.grading import Bidegree, Box
from steenrod.save import files
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter
from tests.saves import contents, fill, flip, naive_save, oracle


@pytest.fixture
def save(tmp_path):
    return naive_save(tmp_path / "save")


def test_ranks(cli, save):
    expected = sorted(oracle("S_2", 20)[2].ranks().items())
    outcome = cli("ranks", save)
    assert (outcome.code, outcome.err) == (0, "")
    assert outcome.out == "n,s,rank\n" + "".join(f"{n},{s},{r}\n" for (n, s), r in expected)
    assert cli("ranks", save, "--stem", 1, "--max-s", 1).out == "n,s,rank\n0,0,1\n0,1,1\n1,1,1\n"
    beyond = cli("ranks", save, "--stem", 21)
    assert (beyond.code, beyond.out) == (1, "")
    assert "(n=21, s=0) has not been computed" in beyond.err


def test_info(cli, save):
    facts = json.loads(cli("info", save, "--json").out)
    generators = sum(oracle("S_2", 20)[2].ranks().values())
    expected = {"stem": 20, "max_s": 12, "complete": True, "generators": generators}
    assert expected.items() < facts.items()
    assert facts["digest"] == Save(save).digest()
    assert facts["digest"] in cli("info", save).out
    part = json.loads(cli("info", save, "--json", "--stem", 9).out)
    assert part["digest"] == Save(naive_save(save.parent / "small", stem=9)).digest()


def test_an_unfinished_save_says_so_everywhere(cli, save):
    SaveWriter.start(save, Save(save).module, Box(22, 12)).close()
    facts = json.loads(cli("info", save, "--json").out)
    assert (facts["complete"], facts["digest"], facts["complete_through_stem"]) == (False, None, 20)
    assert "need not be a zero" in cli("ranks", save).err
    assert "unfinished: 26 bidegrees" in cli("verify", save).out
    assert cli("chart", save).out.splitlines()[0].endswith("? ?")
    assert "not computed" in cli("chart", save, "-o", save.parent / "c.csv").err


@pytest.mark.parametrize("command", ["ranks", "info", "verify", "chart"])
def test_what_is_not_a_save_is_refused(cli, tmp_path, command):
    (tmp_path / "file").touch()
    for name, message in (("none", "does not exist"), ("file", "is a file"), ("", "not a save")):
        outcome = cli(command, tmp_path / name)
        assert outcome.code == 2
        assert message in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_verify_names_the_damage_and_changes_nothing(cli, save):
    assert cli("verify", save).code == 0
    flip(save / files.DATA, Save(save).index.records[4, 18].offset)
    before = contents(save)
    outcome = cli("verify", save, "--deep")
    assert outcome.code == 1
    assert "(n=14, s=4) is damaged" in outcome.out
    assert "actors resolve" in outcome.err
    assert contents(save) == before


def test_only_deep_verification_finds_a_wrong_bit_under_a_right_checksum(cli, save):
    assert cli("verify", save, "--deep", "--device", "cpu").code == 0
    _, box, resolution = oracle("S_2", 20)
    bidegree = Bidegree.at_stem(14, 4)
    with SaveWriter.open(save) as writer:
        wrong = writer.differentials(*bidegree)
        wrong[0, 0] ^= np.uint64(1)
        writer.discard(*bidegree)
        writer.add(*bidegree, wrong)
        fill(writer, resolution, box)
    assert cli("verify", save).code == 0
    outcome = cli("verify", save, "--deep", "--device", "cpu")
    assert outcome.code == 1
    assert "(n=14, s=4)" in outcome.out


def test_verify_against_a_table(cli, save, tmp_path):
    table = tmp_path / "ranks.csv"
    table.write_text(cli("ranks", save).out)
    assert cli("verify", save, "--against", table).code == 0
    table.write_text(table.read_text().replace("15,5,2", "15,5,1"))
    outcome = cli("verify", save, "--against", table)
    assert outcome.code == 1
    assert "(n=15, s=5) has rank 2 in the save and 1 in the table" in outcome.out


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["-o", "c.jpg"], 2, "end it in one of .html"),
        (["-o", "none/c.csv"], 2, "No such file"),
        (["-o", "save/manifest.json"], 2, "a save's own file"),
        (["--stem", 10**9], 2, "the stem must be between"),
        (["--min-stem", 21], 2, "the first stem must be between"),
        (["--min-s", -1], 2, "the first filtration must be between"),
        (["--page", 4], 2, "must be 2 or 3"),
        (["--page", 3], 1, "Run `actors d2`"),
    ],
)
def test_chart_refuses(cli, save, monkeypatch, arguments, code, message):
    monkeypatch.chdir(save.parent)
    outcome = cli("chart", save, *arguments)
    assert outcome.code == code
    assert message in outcome.err
