"""`actors export` and `actors import`."""

import random
import shutil
import struct
import zlib
from pathlib import Path

import pytest
import zstandard

from steenrod.formats.bruner_resolution import write_bruner_resolution
from steenrod.formats.sseq_resolution import write_sseq_resolution
from steenrod.modules.lookup import load_module
from steenrod.resolution.cover import cover
from steenrod.save.reader import Save
from tests import naive

SAMPLES = Path(__file__).parent / "samples"
SPHERE = load_module("S_2")
WRITERS = {"bruner": write_bruner_resolution, "sseq": write_sseq_resolution}
CPU = "--device", "cpu", "--threads", 1


def write(resolution, directory, module=SPHERE, format="bruner", last=None):
    directory.mkdir()
    rows = range(resolution.max_s + 1)
    last_degrees = [resolution.stem + s if last is None else last for s in rows]
    WRITERS[format](directory, resolution.finished(), module, last_degrees)
    return directory


def scrambled(module, stem, max_s):
    """The naive resolution, with a random boundary added to each differential as it is found."""
    rng = random.Random(0)

    class Scrambled(naive.Resolution):
        def _step(self, s, t):
            older = self.basis(s, t)
            super()._step(s, t)
            for g in self.generators(s, t) if s else []:
                self.d[s][g] ^= self.boundary(s, [term for term in older if rng.getrandbits(1)])

    plain = naive.of_module(module, module.bottom, 0)
    return Scrambled(stem, max_s, list(module.degrees), plain.action, module.profile.heights)


@pytest.fixture
def run(cli):
    def succeed(*arguments):
        outcome = cli(*arguments, *(CPU if arguments[0] in ("resolve", "import") else ()))
        assert outcome.code == 0, outcome.err
        return outcome.out

    return succeed


@pytest.fixture
def refusal(cli, tmp_path):
    def refuse(path, *options):
        before = set(tmp_path.iterdir())
        outcome = cli("import", path, "--save", tmp_path / "refused", *options, *CPU)
        assert outcome.code in (1, 2) and "This is a bug" not in outcome.err
        assert set(tmp_path.iterdir()) == before
        return outcome.err

    return refuse


def test_the_documented_examples_byte_for_byte(tmp_path, run):
    run("import", write(naive.sphere(2, 2), tmp_path / "naive"), "--save", tmp_path / "save")
    for format in WRITERS:
        run("export", tmp_path / "save", "--format", format, "-o", tmp_path / format)
    expected = "2 4  2 1 0 1 1 i(1).  4 2 0 3 2 i(3). 1 2 1 i(2)."
    assert (tmp_path / "bruner/hDiff.2").read_text().split() == expected.split()
    assert (tmp_path / "sseq/nassau_differentials/2_4_nassau_differential").read_bytes() == (
        bytes.fromhex(
            "0100ffd1 00800200 02000000 04000000 01000000 00000000"
            "03000000 00000000 05000000 00000000 63024357"
        )
    )


def test_filtration_0_is_the_one_that_sseq_leaves_out():
    """It takes the cells that are not the first in a decomposable."""
    assert cover(load_module("C2^C2"), 1).tolist() == [[0b10]]


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("name", ["S_2", "Joker^C2[-3]"])
def test_export_import_and_extend_is_a_direct_run(name, format, tmp_path, run):
    direct, again = tmp_path / "direct", tmp_path / "again"
    run("resolve", name, "--stem", 36, "--save", direct)
    run("export", direct, "--format", format, "-o", tmp_path / "files", "--stem", 25, "--max-s", 9)
    run("import", tmp_path / "files", "--save", again, "--module", name)
    assert (Save(again).box.stem, Save(again).box.max_s) == (25, 9)
    assert Save(again).is_imported(9, 34) and not Save(again).is_imported(9, 35)
    run("resolve", name, "--stem", 36, "--save", again)
    assert Save(again).digest() == Save(direct).digest()


@pytest.mark.parametrize(
    ("name", "format", "last"),
    [
        ("S_2", "bruner", None),
        ("S_2", "sseq", 22),
        ("RPm2_1", "sseq", None),
        ("tmf^C2", "bruner", 20),
    ],
)
def test_a_resolution_in_another_basis_extends(name, format, last, tmp_path, run):
    module, direct, again = load_module(name), tmp_path / "direct", tmp_path / "again"
    files = write(scrambled(module, 22, 9), tmp_path / "files", module, format, last)
    run("import", files, "--save", again, "--module", name)
    for directory in direct, again:
        run("resolve", name, "--stem", 42, "--save", directory)
    assert Save(again).digest() != Save(direct).digest()
    assert run("ranks", again) == run("ranks", direct)
    run("verify", again, "--deep")


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize(("n", "s"), [(15, 1), (14, 2), (15, 5), (11, 7), (0, 8)])
def test_a_missing_generator_is_refused(n, s, format, tmp_path, refusal):
    """What follows is built on the rest, so d∘d = 0 holds and only exactness can tell."""

    class Forgetful(naive.Resolution):
        def _step(self, row, t):
            super()._step(row, t)
            if (row, t) == (s, n + s):
                del self.degrees[s][-1], self.d[s][-1]

    message = refusal(write(Forgetful(16, s), tmp_path / "files", format=format))
    assert f"At (n={n}, s={s}): it is not exact" in message


@pytest.mark.parametrize(
    ("n", "s", "fault", "message"),
    [
        (14, 4, "boundary", "a generator's differential is a boundary"),
        (17, 7, "boundary", "a generator's differential is a boundary"),
        (17, 6, "spare", "not minimal"),
        (14, 4, "term", "d∘d is not zero"),
    ],
)
def test_a_wrong_generator_is_refused(n, s, fault, message, tmp_path, refusal):
    resolution = naive.Resolution(n, s)
    boundary = resolution.boundary(s, resolution.basis(s, n + s)[:1])
    assert boundary and resolution.degrees[s][-1] == n + s
    if fault == "spare":
        resolution.degrees[s].append(n + s)
        resolution.d[s].append(boundary)
    else:
        resolution.d[s][-1] = (
            boundary if fault == "boundary" else set(sorted(resolution.d[s][-1])[1:])
        )
    assert message in refusal(write(resolution, tmp_path / "files"))


def test_a_resolution_of_another_module_is_refused(tmp_path, refusal):
    for format in WRITERS:
        files = write(naive.sphere(8), tmp_path / format, format=format)
        shifts = ("S_2[1]", "S_2[-1]") if format == "bruner" else ()
        for module in "C2", "S_2+S_2[4]", "ko", *shifts:
            assert str(files) in refusal(files, "--module", module)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("i(3).", "i(4).", "hDiff.2, line 9: '(4)' is not a Milnor basis element of A in degree 3"),
        ("i(3).", "x80.", "seeres"),
        ("1 2 1 i(2).", "7 2 1 i(2).", "hDiff.1 has no generator 7 in degree 2"),
        ("1 2 1 i(2).", "2 0 1 i(0).", "not minimal"),
        ("0 3 2", "0 3 5", "dimension"),
        ("3 5\n", "4 5\n", "the file ends"),
        ("3 5\n", "2 5\n", "goes on after"),
        ("3 5\n", "3 9\n", "filtration 1 stops at 4"),
        ("3 5\n", "3 99999\n", "past the limit"),
    ],
)
def test_damaged_text(old, new, message, tmp_path, refusal):
    path = write(naive.sphere(3, 2), tmp_path / "files") / "hDiff.2"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))
    assert message in refusal(path.parent)


def test_text_in_other_layouts(tmp_path, run):
    resolution = naive.sphere(9, 3)
    files = write(resolution, tmp_path / "files")
    run("import", files, "--save", tmp_path / "plain")
    for s in range(4):
        _, *generators = (files / f"hDiff.{s}").read_text().split("\n\n")
        text = f"s={s} n={len(generators)}\n" + "".join(
            f"{i} : {g}\n" for i, g in enumerate(generators)
        )
        text = text.replace(")(", ",0)\r\n ( ").replace(" ", "\t ")
        (files / f"hDiff.{s}").write_text(text, encoding="utf-8-sig")
    run("import", files, "--save", tmp_path / "old")
    plain, old = Save(tmp_path / "plain"), Save(tmp_path / "old")
    assert old.box == plain.box and old.digest() == plain.digest()


def test_filtration_0_as_sseq_writes_it(tmp_path, run):
    run("resolve", "C2^C2", "--stem", 5, "--save", tmp_path / "direct")
    run("export", tmp_path / "direct", "--format", "bruner", "-o", tmp_path / "files")
    (tmp_path / "files/hDiff.0").write_text("2 5\n0 1 0 0 1 i(0).\n1 1 0 0 1 i(0).\n")
    run("import", tmp_path / "files", "--save", tmp_path / "again", "--module", "C2^C2")
    assert Save(tmp_path / "again").digest() == Save(tmp_path / "direct").digest()


def test_sseq_files_compressed_short_damaged_and_missing(tmp_path, run, refusal):
    folder = write(naive.sphere(8, 3), tmp_path / "files", format="sseq") / "nassau_differentials"
    run("import", folder, "--save", tmp_path / "plain")
    path = folder / "2_4_nassau_differential"
    data = path.read_bytes()
    short = data[:24] + struct.pack("<Q", 3) + data[32:-4]
    assert short != data[:-4]
    path.with_suffix(".zst").write_bytes(
        zstandard.compress(short + struct.pack("<I", zlib.adler32(short)))
    )
    path.write_bytes(b"")
    run("import", folder, "--save", tmp_path / "compressed")
    assert Save(tmp_path / "compressed").digest() == Save(tmp_path / "plain").digest()
    for damaged, message in [
        (data[:32] + b"\7" + data[33:], "checksum"),
        (data[:-1], "not as long"),
        (data[:16] + b"\xff" * 8 + data[24:], "claims more"),
        (data[:6] + b"\3" + data[7:], "odd primes"),
    ]:
        path.write_bytes(damaged)
        assert message in refusal(folder)
    path.unlink()
    path.with_suffix(".zst").write_bytes(b"junk")
    assert "decompressed" in refusal(folder)
    path.with_suffix(".zst").unlink()
    assert "2_4_nassau_differential is missing" in refusal(folder)
    run("import", folder, "--save", tmp_path / "less", "--stem", 1)


def contents(directory):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory): path.read_bytes() for path in files}


@pytest.mark.parametrize("k", [-30, 3, 4000])
def test_a_shift_only_shifts_export_and_import(k, tmp_path, cli, run):
    name, plain, moved = f"Joker[{k}]", tmp_path / "plain", tmp_path / "moved"
    run("resolve", "Joker", "--stem", 12, "--save", plain)
    run("resolve", name, "--stem", 12 + k, "--save", moved)
    run("export", plain, "--format", "sseq", "-o", tmp_path / "plain-sseq")
    advice = cli("export", moved, "--format", "sseq", "-o", tmp_path / "sseq").err
    assert f"Module: {tmp_path}/sseq/module\n" in advice and "--features nassau" in advice
    assert f"stem n {k:+} of".replace("+", "+ ").replace("-", "- ") in advice
    folder = "nassau_differentials"
    assert contents(tmp_path / "sseq" / folder) == contents(tmp_path / "plain-sseq" / folder)
    assert load_module(tmp_path / "sseq/module.json") == load_module("Joker")
    run("export", moved, "--format", "bruner", "-o", tmp_path / "bruner")
    for format in WRITERS:
        again = tmp_path / f"from-{format}"
        run("import", tmp_path / format, "--save", again, "--module", name)
        assert (Save(again).box, Save(again).digest()) == (Save(moved).box, Save(moved).digest())


@pytest.mark.parametrize("name", ["RP1_4", "RP1_4[-6]"])
def test_sseq_files_whose_bottom_cell_is_not_in_degree_0(name, tmp_path, run):
    """The release wrote these, for RP1_4 through stem 5 and filtration 2."""
    stem = load_module(name).bottom + 4
    run("import", SAMPLES / "sseq-RP1_4", "--save", tmp_path / "save", "--module", name)
    run("resolve", name, "--stem", stem, "--max-s", 2, "--save", tmp_path / "direct")
    assert Save(tmp_path / "save").digest() == Save(tmp_path / "direct").digest()


@pytest.mark.parametrize("pattern", ["Diff.{}", "hdiff.{}", "hDiff.{}.txt"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_bruners_files_under_other_names(pattern, encoding, tmp_path, run):
    (tmp_path / "files").mkdir()
    for s in range(3):
        text = (SAMPLES / f"diff-files/Diff.{s}").read_text()
        (tmp_path / "files" / pattern.format(s)).write_text(text, encoding, newline="\r\n")
    run("import", tmp_path / "files", "--save", tmp_path / "save")
    assert sum(Save(tmp_path / "save").ranks().values()) == 7


def test_hdiff_files_win_and_two_of_one_filtration_are_refused(tmp_path, run, refusal):
    files = write(naive.sphere(3, 2), tmp_path / "files")
    (files / "Diff.1").write_text("1 1  1 1  0 1 1 x80")
    run("import", files, "--save", tmp_path / "save")
    shutil.copy(files / "hDiff.1", files / "hDiff.1.txt")
    assert "are both filtration 1" in refusal(files)


@pytest.mark.parametrize("path", ["zarr.json", "nassau_differential/zarr.json"])
def test_a_zarr_store_is_refused_by_name(path, tmp_path, refusal):
    (tmp_path / "store/nassau_differential").mkdir(parents=True)
    (tmp_path / "store" / path).write_text('{"zarr_format": 3, "node_type": "group"}')
    assert "Zarr" in refusal(tmp_path / "store")


def test_the_random_test_is_reported_with_its_chance_of_a_miss(tmp_path, cli):
    files = write(naive.sphere(16, 4), tmp_path / "files")
    tested = cli("import", files, "--save", tmp_path / "tested", "--sample", *CPU)
    assert tested.code == 0 and "passes with chance at most 2e-09" in tested.err
    full = cli("import", files, "--save", tmp_path / "full", *CPU).err
    assert "in full" in full and "chance" not in full


def test_nothing_is_overwritten(tmp_path, cli, run):
    files, save = write(naive.sphere(3, 2), tmp_path / "files"), tmp_path / "save"
    save.mkdir()
    run("import", files, "--save", save)
    assert "in use" in cli("import", files, "--save", save, *CPU).err
    assert "in use" in cli("export", save, "--format", "sseq", "-o", files).err
    outcome = cli("export", save, "--format", "sseq", "-o", tmp_path / "more", "--stem", 9)
    assert "has not been computed" in outcome.err and not (tmp_path / "more").exists()
