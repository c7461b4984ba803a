"""Reading and writing the module files of sseq, Bruner and Lin."""

import json
import random
import re
from pathlib import Path

import pytest

from steenrod.algebra.profile import STEENROD
from steenrod.errors import InputError
from steenrod.modules.algebras import parse_algebra
from steenrod.modules.files.module_files import parse_module, write_module
from steenrod.modules.lookup import load_module, load_skeleton
from steenrod.modules.module import Module
from tests import naive
from tests.formats.module_texts import (
    BRUNER,
    adams,
    finite,
    lin,
    presented,
    projective,
    spelled_out,
)
from tests.modules.random_modules import assert_is_a_module, random_module

SAMPLES = Path(__file__).parent / "samples"
QUESTION_MARK = load_module("QuestionMark")
A2 = {"truncated": True, "p_part": [3, 2, 1]}
E1 = {"truncated": True, "p_part": [1, 1]}


@pytest.mark.parametrize("seed", range(30))
def test_every_format_reads_back_what_it_wrote(seed):
    module = random_module(seed)
    for format in ("sseq", "bruner", "lin") if module.profile == STEENROD else ("sseq",):
        assert parse_module(write_module(module, format)) == module


@pytest.mark.parametrize(
    "text",
    [
        finite(),
        finite(["Sq1 a=b", "  Sq^2\tb  =  1 c ", "Sq3 a = 0", "Sq2 Sq1 a = c", "Q_1 a = c"]),
        finite(["b a = b", "P2 b = c + c", "P(2) b = 3 c", "P(0, 1) a = c"]),
        finite(["Sq1 x0*x1 = x0.x1", "Sq2 x0.x1 = a+b"], {"a+b": 3, "x0*x1": 0, "x0.x1": 1}),
        finite(["Sq1 0 = 1", "Sq2 1 = 3"], {"0": 0, "1": "1", "3": 3.0}),
        finite(name="?", products=[{"class": [1]}], algebra=["adem"], cofiber=None),
        finite(gens={"a": -4, "b": -3, "c": -1}, Shift=4),
        finite(["Sq(1)*a = b", "Sq(2) * b = 1*c", "Sq(2)*Sq(1)*a = c - c + c", "Sq(0,1)·a = c"]),
        finite(["Sq1(a) = b", "Sq(2)b = c", "Sq^{2} (b) = 2 * c"]),
        finite(["Sq1*a*b = a*", "Sq2*a* = 3*b"], {"a*b": 0, "a*": 1, "b": 3}),
        finite(comment="a remark", _note=[1], file_name="Q", generic=False, sq_action=[]),
        "// first\n/* and\nsecond */" + finite().replace('c"\n ]', 'c", // last\n ]') + "// end",
        finite(name="http://a/*b").replace(" ", "\t"),
        BRUNER,
        "3 0 1\t3 1 2 1\n\n 2 0 1 1 1 0 3 0",
        lin(),
        lin([[[0, 0], [1, 0, 0, 0]], [1, [3, 0]]]),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_what_people_save(text, encoding, tmp_path):
    (tmp_path / "file").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert load_module(tmp_path / "file") == QUESTION_MARK


@pytest.mark.parametrize("text", [finite([], {}), "0", lin([], cells=[], cells_gen=[])])
def test_the_zero_module(text):
    module = parse_module(text)
    assert (module.degrees, module.bottom, module.top) == ((), 0, 0)
    for format in ("sseq", "bruner", "lin"):
        assert parse_module(write_module(module, format)) == module


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (finite(["Sq1 a = b", "Sq2 a = c"]), r"\[1\]: wrong degree: Sq2 a has degree 2, but c"),
        (finite(["Sq1 a = z"]), r"actions\[0\]: unknown generator 'z'"),
        (
            finite(["Sq1 a = b", "Sq2 b = c", "Sq3 a = c"]),
            r"actions\[2\]: Sq3 a is given as c, but",
        ),
        (finite(profile=E1), r"actions\[1\]: Sq2 is not in the algebra E\(1\)"),
        (finite(["Sx1 a = b"]), r"actions\[0\]: 'Sx1' is not an operation"),
        (finite(["Sq1 a b"]), r"actions\[0\]: .* is not an action"),
        (finite(["Sq1 a = b b"]), r"actions\[0\]: .* join a sum with"),
        (finite(["Sq1 a ="]), r"actions\[0\]: a term is missing"),
        (finite(["P^99_1 a = 0"]), r"actions\[0\]: .* limit of degree 1023"),
        (finite(["Sq1 a = 0"], {"a": 0, "0": 1}), "rename it"),
        (finite(p=3), "p is 3, and odd primes"),
        (finite([], {"a": 0}, cofiber={"s": 1, "t": 3, "idx": 0}), "cofiber: Ext has rank 0"),
        (finite(shift=1.5), "shift must be a whole number"),
        (finite(shift=True), "shift must be a whole number"),
        (finite(profile={"truncated": True, "p_part": [2]}), "profile: .* not a sub-Hopf algebra"),
        (finite(algebra="A(1)"), 'goes under "profile"'),
        (finite(adem_relations=["Sq1 a"]), "no meaning"),
        (finite(type="stunted"), "type: 'stunted' is none of"),
        (finite().replace('"b": 1', '"a": 1'), "gens: the key 'a' occurs twice"),
        (finite().replace('"actions"', '"action"'), 'correct it to "actions"'),
        (finite(None), 'no "actions"'),
        (finite().replace('"p": 2', '"p": 3, "P": 2'), "the key 'P' occurs twice"),
        (finite().replace('"p": 2', '"p": 3, "p": 2'), "the key 'p' occurs twice"),
        (lin().replace('"X"', '"X": {}, "X"'), "CW_complexes: the key 'X' occurs twice"),
        ('{"é": "é",\n "é2": 1 # one\n}', "line 2, column 10: .* start with //"),
        ("{“p”: 2}", "line 1, column 2: .* straight double quotes"),
        ('{"p": 1' + "0" * 5000 + "}", "line 1, column 7"),
        ("/* never closed", "not valid JSON"),
        (finite()[:-9], "not valid JSON"),
        (finite([], {f"x{i}": 0 for i in range(25_001)}), "limit is 25,000"),
        (finite([], {"a": 0, "b": 10**40}), "must be a whole number"),
        ('{"a":' * 10_000, "nested too deeply"),
        ('{"nodes": {}}', "no module"),
        ("", "empty"),
        ("\n\nhello", "line 3: a module file starts with"),
        ("3\n0 1 3\n0 2 1 2", "line 3: wrong degree"),
        ("3\n0 1 3\n0 1 1 7", "line 3: a generator in Sq1 g0 must be from 0 to 2, not 7"),
        ("3\n0 3 1", "line 2: .* must not decrease"),
        ("3\n0 1 3\n0 1 2 1", "the file ends"),
        (BRUNER + "0 1 1 1", "line 5: Sq1 g0 is given twice"),
        (BRUNER + "0 3 1 2", "line 5: Sq3 g0 is given as g2"),
        ("3 0 2 3  0 2 1 1  1 1 1 2  1 3 0", "Sq3 g0 is not listed"),
        ("3 0 1 2  0 1 1 1  1 1 1 2", "Sq1 Sq1 = 0 fails on the cell g0"),
        ("999999999999", "limit is 25,000"),
        (lin([[0, 3]]), "power of 2"),
        (lin([[0, 2]]), r"unknown cell \[2, 0\]"),
        (lin([[0, 1]]), r'"cells_gen" is \[0\], but .* \[0, 3\]'),
        (lin(shift=2), 'no "shift"'),
        (lin([[0, 1], [1, 2]], cells=[0, 1, 2]), "Sq1 Sq1 = 0 fails on the cell x0"),
        (adams(X={"cells_gen": [0, 14]}), 'needs "cells" and "operations", or'),
        (adams(X={"cells_gen": [0], "cells": [0, 1], "free": True}), r"dimensions \[0\]"),
        (lin(free=True), "give different modules"),
        (adams(X={"summands": [["X", 1]]}), "summand of itself"),
        (adams(X={"summands": [["Y", 1]]}), r"summands\[0\]: there is no complex 'Y'"),
        (adams(X={"summands": [["tmf_" * 400 + "C2", 1]]}), "32 sums deep"),
        (adams(X={"summands": ["C2"]}), "must be a list"),
        (finite([], sq_actions=[spelled_out([2, 1], "a", "c")]), "either basis"),
        (finite(sq_actions=[spelled_out(1, "a", "b")]), "actions and sq_actions define different"),
        (finite([], adem_actions=[spelled_out([1], "a", "z")]), r"output\[0\].gen: unknown"),
        (presented({"x": 0}, relations=[[{"op": [2, 1], "gen": "x", "coeff": 1}]]), "either basis"),
        (presented({"x": 0}, adem_relations=["(Sq3 + Sq2 Sq1 x"]), "not closed"),
        (projective(min=1), "infinitely many cells"),
        (projective(min=1, max=20, clear_bottom=True), r"A\(2\)"),
        (presented({"x": 0}), "no .adem_relations"),
        (
            presented({"x": 0}, adem_relations=["Sq1 x + Sq2 x"]),
            r"adem_relations\[0\]: wrong degree",
        ),
        (
            presented({f"x{i}": i // 100 for i in range(900)}, adem_relations=["Sq64 x0"]),
            "limit of",
        ),
        (presented({"x": 0}, adem_relations=["Sq2 x"], profile=E1), "not in the algebra"),
        (
            presented({"x": 0}, adem_relations=["Sq2 Sq1 x"], milnor_relations=["P(3) x"]),
            "different modules",
        ),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        parse_module(text)


def test_a_huge_or_binary_file_is_refused(tmp_path, cli):
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(1 << 32)
    (tmp_path / "binary").write_bytes(bytes(range(256)))
    for name, message in (
        ("huge", "larger than the limit"),
        ("binary", "not UTF-8 or UTF-16 text"),
    ):
        outcome = cli("module", "show", tmp_path / name)
        assert outcome.code == 2 and message in outcome.err and name in outcome.err


def test_a_bruner_file_of_powers_of_two_is_completed_with_a_note(caplog):
    assert parse_module("3 0 2 3  0 2 1 1  1 1 1 2") == load_module("D(QuestionMark)[3]")
    assert "Sq3 g0 is not listed" in caplog.text


def test_repeated_lines_add_up_with_a_note_if_they_cancel(caplog):
    assert parse_module(finite(["Sq1 a = b", "Sq1 a = b"])) == load_module("S_2+S_2[1]+S_2[3]")
    assert "actions[1]: repeated actions add up, so b cancels from Sq1 a" in caplog.text


def test_profiles():
    assert parse_module(finite(["Sq1 a = b", "P^0_2 a = c"], profile=E1)) == QUESTION_MARK.over(
        "E1"
    )
    assert parse_module(finite(algebra={"profile": A2})) == QUESTION_MARK.over("A(2)")


def test_a_module_need_only_be_one_over_the_algebra_that_is_asked_for():
    text = finite(["Q1 a = b"], {"a": 0, "b": 3})
    with pytest.raises(InputError, match="P\\^0_2 a is given as b"):
        parse_module(text)
    assert parse_module(text, over=parse_algebra("E(1)")).action(1 << 10, 0).any()


def test_projective_space():
    assert parse_module(projective(min=-3, max=5, shift=2)) == load_module("RPm3_5[2]")
    cleared = parse_module(projective(min=-5, max=12, clear_bottom=True, profile=A2))
    assert cleared.degrees == (-1, 3, 5, 6, 7, 9, 10, 11, 12)
    assert_is_a_module(cleared)


def test_an_infinite_file_is_cut_off_after_its_shift(tmp_path):
    (tmp_path / "rp.json").write_text(projective(min=1, shift=-4))
    assert load_skeleton(tmp_path / "rp.json", None, 10) == load_module("RP1_14[-4]")


@pytest.mark.parametrize(
    ("relations", "name"),
    [
        ({"adem_relations": ["Sq1 x", "Sq2 x"], "milnor_relations": ["P(1) x", "P(2) x"]}, "ko"),
        ({"adem_relations": ["Sq1 x", "Sq2 x", "Sq4 x"], "milnor_relations": []}, "tmf"),
        ({"adem_relations": ["Sq1 x", "Sq3 x = Sq2 Sq1 x"]}, "ku"),
        ({"milnor_relations": ["Sq(1)*x", "(Sq(3) + 2*Sq(2)*Sq(1) + Sq(0,1) + Sq3)*x"]}, "ku"),
        ({"milnor_relations": ["Sq(1)*x", "Sq(2)*Sq(1)*x - Sq(1)*Sq(2)*x"]}, "ku"),
        ({"adem_relations": ["Sq3 x"]}, "ko^Joker"),
        (
            {"adem_relations": ["Sq2 x", "Sq3 Sq1 x + 2 Sq2 Sq2 x"], "shift": 2},
            "ko^QuestionMark[2]",
        ),
        ({"milnor_relations": [[{"coeff": 1, "gen": "x", "op": [1]}]]}, "HZ"),
    ],
)
def test_finitely_presented_modules(relations, name):
    module = parse_module(presented({"x": 0}, **relations))
    assert module == load_module(name) and module.induced


def test_ext_recovers_the_generators_and_relations_of_a_minimal_presentation():
    """This one is of the cohomology of the image-of-J spectrum."""
    relations = ["Sq1 x", "Sq2 x", "Sq4 x", "Sq8 x + Sq1 y", "Sq7 y", "Sq4 Sq6 y + Sq6 Sq4 y"]
    module = parse_module(presented({"x": 0, "y": 7}, adem_relations=relations))
    assert module.profile == parse_algebra("A(3)")
    ranks = naive.of_module(module, 16, 2).ranks()
    assert [n + s for (n, s), rank in sorted(ranks.items()) if s == 0] == [0, 7]
    assert [n + s for (n, s), rank in sorted(ranks.items()) if s == 1] == [1, 2, 4, 8, 14, 17]


def test_one_complex_of_several(tmp_path, cli):
    complexes = {name: {"cells": [d], "operations": []} for name, d in (("A", 0), ("B", 4))}
    path = tmp_path / "Adams.json"
    path.write_text(json.dumps({"CW_complexes": complexes}))
    assert load_module(f"{path}:B[1]") == load_module("S_2[5]")
    assert "FILE:NAME, with one of: A, B" in cli("module", "show", path).err


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("ignored-key.json", "Cnu"),
        ("old-json.json", "Cnu"),
        ("lin-comments.json", "Cnu"),
        ("lin-free.json", "S_2+S_2[7]"),
        ("star.json", "ko"),
    ],
)
def test_samples_that_are_read(sample, expected):
    assert load_module(SAMPLES / sample) == load_module(expected)


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ("odd-prime.def", "my.def@3"),
    ],
)
def test_samples_that_are_refused(sample, message):
    with pytest.raises(InputError, match=message):
        load_module(SAMPLES / sample)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (finite(shfit=3), 'correct it to "shift"'),
        (finite(suspension=3), "'suspension' is unknown"),
        (finite(over="A(1)"), "'over' is unknown"),
        (finite(dual=True), "'dual' is unknown"),
        (finite(extra_actions=["Sq4 a = d"]), "'extra_actions' is unknown"),
        (finite(cofibers=[{"s": 1, "t": 1, "idx": 0}]), 'correct it to "cofiber"'),
        (finite(cofiber={"filtration": 1}), "'filtration' is unknown"),
        (finite(generic=True), "odd prime"),
        (finite(max=0), "max: this has no meaning"),
        (finite(profile={"truncated": False, "ppart": [0]}), 'profile: .* correct it to "p_part"'),
        (finite(profile=A2 | {"colour": 1}), "profile: the key 'colour' is unknown"),
        (
            finite(algebra={"kind": "motivic_mod_tau"}),
            "algebra.kind: this asks for another algebra",
        ),
        (finite([], sq_actions=[spelled_out(1, "a", "b") | {"times": 2}]), "'times' is unknown"),
        (projective(min=1, maximum=0), "'maximum' is unknown"),
        (lin(operation=[[0, 1]]), 'correct it to "operations"'),
        (lin(actions=["Sq1 a = b"]), "CW_complexes.X: the key 'actions' is unknown"),
    ],
)
def test_a_key_that_could_change_the_module_is_not_passed_over(text, message):
    with pytest.raises(InputError, match=message):
        parse_module(text)


def test_any_other_key_gets_a_note_unless_it_is_a_remark(caplog):
    assert parse_module(finite(colour="red", comment="mine")) == QUESTION_MARK
    assert parse_module(finite(profile=A2 | {"q_part": 4})) == QUESTION_MARK.over("A(2)")
    assert "colour is unknown" in caplog.text and "q_part means nothing" in caplog.text
    assert "comment" not in caplog.text


def test_sums_of_complexes(caplog):
    text = adams(
        Cnusq={"cells_gen": [0, 7], "free": True},
        X={"summands": [["Cnusq", 2], ["RP1_2", -1]], "cells_gen": [0, 2, 9]},
        C2={"cells": [5], "operations": []},
        Y={"summands": [["C2", 0]]},
    )
    assert parse_module(text, entry="X") == load_module("S_2[2]+S_2[9]+C2")
    assert "d2 may differ" in caplog.text
    assert parse_module(text, entry="Y") == load_module("S_2[5]")
    assert parse_module(text, entry="tmf_X") == load_module("tmf^(S_2[2]+S_2[9]+C2)")


def test_the_advice_for_an_infinite_module_keeps_its_algebra(tmp_path):
    with pytest.raises(InputError, match='add "max": 63 to the file'):
        load_module(SAMPLES / "skeleton-advice.json")
    fields = json.loads((SAMPLES / "skeleton-advice.json").read_text())
    module = parse_module(json.dumps(fields | {"max": 63}))
    assert module == load_module("RP3_63", "A(1)")
    assert (6, 1) not in naive.of_module(module, 7, 2).ranks()
    with pytest.raises(InputError, match="write RPm1_60 in place of RPm1_inf"):
        load_module("tmf^RPm1_inf[2]")


@pytest.mark.parametrize(
    ("text", "algebra"),
    [
        ((SAMPLES / "needs-over.def").read_text(), "A(1)"),
        (lin([[1, 3], [3, 4], [4, 6]], cells=[1, 3, 4, 6], cells_gen=[1]), "A(1)"),
        (finite(["Q1 a = b"], {"a": 0, "b": 3}), "E(1)"),
        (finite(["Sq1 a = b", "Sq1 b = c"], {"a": 0, "b": 1, "c": 2}), None),
    ],
)
def test_a_failed_relation_names_an_algebra_over_which_it_holds(text, algebra):
    with pytest.raises(InputError, match=r"Adem relation|is given as") as refusal:
        parse_module(text)
    if algebra is None:
        assert "--over" not in str(refusal.value)
    else:
        assert f"--over '{algebra}'" in str(refusal.value)
        assert parse_module(text, over=parse_algebra(algebra)).profile == parse_algebra(algebra)


def test_a_file_for_sseq_has_milnor_tuples():
    module = load_module("RP1_8", "2,2,1")
    actions = json.loads(write_module(module))["actions"]
    assert {"Sq2 x2 = x4", "P(0, 1) x1 = x4", "P(0, 2) x2 = x8", "P(0, 0, 1) x1 = x8"} <= {*actions}
    assert not any("^" in action for action in actions)


def test_no_damage_to_a_file_causes_a_crash():
    rng = random.Random(0)
    texts = [path.read_text() for path in sorted(SAMPLES.glob("*.*")) if "big" not in path.name]
    texts += [finite(profile=A2), lin(), adams(X={"summands": [["C2", 1]]}), BRUNER]
    pieces = [*'{}[]",:*+=()/ -0129', "null", "[]", "{}", "1e999", "true", '""', "\\"]
    outcomes = set()
    for _ in range(3000):
        tokens = re.findall(r'"\w*"|.', rng.choice(texts), re.DOTALL)
        start = rng.randrange(len(tokens))
        tokens[start : start + rng.randrange(3)] = [rng.choice(pieces)]
        try:
            outcomes.add(type(parse_module("".join(tokens), through=9)))
        except InputError:
            outcomes.add(InputError)
    assert outcomes == {Module, InputError}
