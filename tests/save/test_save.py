import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from steenrod.errors import InputError, NotComputedError, SteenrodError
from steenrod.grading import Bidegree, Box
from steenrod.modules.lookup import load_module
from steenrod.save import appender, files
from steenrod.save.errors import SaveInUseError
from steenrod.save.index import Census
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter
from tests.saves import bidegrees, contents, fill, naive_save, oracle

SPHERE = load_module("S_2")
MODULES = [("S_2", None), ("Joker[-5]", None), ("C2+C2+Ceta", None), ("S_2", "A(1)")]


@pytest.mark.parametrize(("name", "over"), MODULES)
def test_what_is_added_reads_back_at_once_and_after_reopening(tmp_path, name, over):
    module, box, resolution = oracle(name, 16, over=over)
    finished = resolution.finished()
    with SaveWriter.start(tmp_path, module, box) as writer:
        fill(writer, resolution, box)
        at_once = {b: writer.differentials(*b) for b in bidegrees(box, module.bottom)}
    save = Save(tmp_path)
    assert (save.module, save.box, save.is_complete()) == (module, box, True)
    for bidegree, early in at_once.items():
        expected = finished.differentials(*bidegree)
        assert np.array_equal(early, expected)
        assert np.array_equal(save.differentials(*bidegree), expected)
    assert save.census()[Bidegree(1, 8)] == Census("A(1)", 8, 0.25, "here", "naive", None)


@pytest.mark.parametrize(("name", "over"), MODULES)
def test_hi_products_are_the_coefficients_of_the_squares(tmp_path, name, over):
    module, box, resolution = oracle(name, 16, over=over)
    naive_save(tmp_path, name, 16, over=over)
    (tmp_path / files.DATA).unlink()  # they must not need the differentials
    save, nonzero = Save(tmp_path), 0
    for s, t in bidegrees(box, module.bottom):
        for i in range(min(5, module.profile.heights[0])):
            if Bidegree(s + 1, t + 2**i) in box:
                targets = [resolution.d[s + 1][g] for g in resolution.generators(s + 1, t + 2**i)]
                expected = [
                    [(x, (2**i,)) in d for d in targets] for x in resolution.generators(s, t)
                ]
                assert save.h_product(i, s, t).tolist() == expected
                nonzero += np.any(expected)
    assert nonzero > 10


def test_zero_and_not_computed_are_told_apart(tmp_path):
    save = Save(naive_save(tmp_path, stem=10))
    assert save.rank(1, 5) == save.rank(3, 1) == save.rank(-1, 4) == 0
    for ask in (
        lambda: save.rank(1, 12),
        lambda: save.differentials(8, 8),
        lambda: save.h_product(0, 7, 7),
        lambda: save.digest(Box(11, 3)),
    ):
        with pytest.raises(NotComputedError):
            ask()


def test_the_digest_depends_on_the_box_and_the_bits_but_not_on_history(tmp_path):
    direct = Save(naive_save(tmp_path / "direct"))
    small = Save(naive_save(tmp_path / "grown", stem=9)).digest()
    assert Save(naive_save(tmp_path / "grown")).digest() == direct.digest() != small
    assert direct.digest(Box.checked(9)) == small
    _, box, resolution = oracle("S_2", 20)
    with SaveWriter.open(tmp_path / "grown") as save:
        wrong = save.differentials(12, 12) ^ np.uint64(1)
        save.discard(12, 12)
        save.add(12, 12, wrong)
        fill(save, resolution, box)
        assert save.ranks() == direct.ranks()
        assert save.digest() != direct.digest()


def test_a_smaller_request_keeps_a_finished_range_and_replaces_an_unfinished_one(tmp_path):
    naive_save(tmp_path)
    assert Save(naive_save(tmp_path, stem=9)).box == Box.checked(20)
    SaveWriter.start(tmp_path, SPHERE, Box.checked(300)).close()
    assert not Save(tmp_path).is_complete()
    assert Save(naive_save(tmp_path, stem=9)).box == Box.checked(9)
    assert Save(tmp_path).is_complete(Box.checked(20))


def test_adding_again_is_harmless_but_another_result_is_refused(tmp_path):
    before = contents(naive_save(tmp_path))
    with SaveWriter.open(tmp_path) as save:
        save.add(2, 4, save.differentials(2, 4))
        with pytest.raises(SteenrodError, match=r"\(n=2, s=2\) was computed twice"):
            save.add(2, 4, ~save.differentials(2, 4))
    assert contents(tmp_path) == before


def test_a_second_writer_is_refused_and_readers_are_not(tmp_path):
    _, box, resolution = oracle("S_2", 20)
    with SaveWriter.start(tmp_path, SPHERE, box) as first:
        fill(first, resolution, Box(5, 3))
        first.flush()
        for attempt in (SaveWriter.open, lambda path: SaveWriter.start(path, SPHERE, Box(50, 9))):
            with pytest.raises(SaveInUseError, match=r"being written by process \d+"):
                attempt(tmp_path)
        assert Save(tmp_path).complete_stem(3) == 5
        fill(first, resolution, box)
    assert Save(tmp_path).box == box
    SaveWriter.open(tmp_path).close()


def test_a_writer_that_got_past_the_lock_is_noticed(tmp_path):
    _, box, resolution = oracle("S_2", 20)
    first = SaveWriter.start(tmp_path, SPHERE, box)
    (tmp_path / files.LOCK).unlink()
    digest = Save(naive_save(tmp_path)).digest()
    with pytest.raises(SaveInUseError, match="changed by another program"), first:
        fill(first, resolution, box)
    assert Save(tmp_path).digest() == digest
    assert Save(tmp_path).damaged_records() == []


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (load_module("C2"), "another module, S_2"),
        (load_module("C2").renamed("S_2"), "also named S_2"),
        (load_module("S_2", "A(2)"), "over another algebra"),
    ],
)
def test_another_module_is_refused(tmp_path, module, message):
    before = contents(naive_save(tmp_path))
    with pytest.raises(InputError, match=message):
        SaveWriter.start(tmp_path, module, Box(30, 9))
    assert contents(tmp_path) == before


def test_a_save_keeps_its_rule_and_an_unknown_rule_is_only_read(tmp_path):
    rule = Save(naive_save(tmp_path / "known")).rule
    with SaveWriter.start(tmp_path / "known", SPHERE, Box(30, 9), "a later rule") as save:
        assert save.rule == rule
    SaveWriter.start(tmp_path / "later", SPHERE, Box(3, 3), "a later rule").close()
    with pytest.raises(InputError, match="'a later rule', which this release does not have"):
        SaveWriter.start(tmp_path / "later", SPHERE, Box(3, 3))
    assert Save(tmp_path / "later").rule == "a later rule"


def test_a_newer_format_is_refused(tmp_path):
    path = naive_save(tmp_path) / files.MANIFEST
    path.write_text(json.dumps({**json.loads(path.read_text()), "version": 4}))
    before = contents(tmp_path)
    for attempt in (Save, SaveWriter.open, naive_save):
        with pytest.raises(InputError, match="format version 4, which is newer"):
            attempt(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", [files.MANIFEST, files.INDEX, files.DATA])
def test_files_of_other_programs_are_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("precious")
    with pytest.raises(InputError):
        naive_save(tmp_path)
    assert contents(tmp_path) == {name: b"precious"}


def test_discarding_takes_all_that_depends_on_a_bidegree(tmp_path):
    _, box, _ = oracle("S_2", 20)
    digest = Save(naive_save(tmp_path)).digest()
    needs = {"lower stem": Box(13, 12), "lower filtration": Box(20, 3), "touched": Box(14, 4)}
    with SaveWriter.open(tmp_path) as save:
        for key, corner in needs.items():
            save.add_derived("d2", "1", key, key.encode(), corner)
        gone = save.discard(4, 18)
        assert gone == [b for b in bidegrees(box) if b.n >= 14 and b.s >= 4]
        for view in (save, Save(tmp_path)):
            assert list(view.missing()) == gone
            assert view.derived_keys("d2", "1") == ["lower stem", "lower filtration"]
    assert Save(naive_save(tmp_path)).digest() == digest


def test_derived_results_are_versioned_and_replaceable(tmp_path):
    with SaveWriter.open(naive_save(tmp_path)) as save:
        for key, data in (("a", b"old"), ("empty", b""), ("a", b"new")):
            save.add_derived("ring", "1", key, data, save.box)
        assert save.derived("ring", "1", "a") == b"new"
    save = Save(tmp_path)
    assert [save.derived("ring", "1", key) for key in ("a", "empty", "b")] == [b"new", b"", None]
    assert save.derived("ring", "2", "a") is save.derived("d2", "1", "a") is None


def test_many_threads_add_within_bounded_memory_while_others_read(tmp_path, monkeypatch):
    monkeypatch.setattr(appender, "MAX_UNWRITTEN_BYTES", 200_000)
    arrays = np.random.default_rng(1).integers(0, 2**63, (300, 3, 500), np.uint64)
    done = threading.Event()
    with SaveWriter.start(tmp_path, SPHERE, Box(299, 0)) as save, ThreadPoolExecutor(5) as pool:

        def add(t):
            save.add(0, t, arrays[t])
            assert np.array_equal(save.differentials(0, t), arrays[t])
            return sum(map(len, save._appender.unwritten.copy().values()))

        def read():
            while not done.is_set():
                reader = Save(tmp_path)
                assert reader.damaged_records() == reader.index.damaged_lines == []

        reading = pool.submit(read)
        try:
            assert max(pool.map(add, range(300))) <= 200_000 + arrays[0].nbytes
        finally:
            done.set()
        reading.result()
    reader = Save(tmp_path)
    assert all(np.array_equal(reader.differentials(0, t), arrays[t]) for t in range(300))


def test_a_refreshed_reader_is_the_same_as_a_new_one(tmp_path):
    _, box, resolution = oracle("S_2", 20)
    reader = Save(naive_save(tmp_path, stem=5))
    assert reader.refreshed() is reader

    def tear_the_index():
        with open(tmp_path / files.INDEX, "ab") as index:
            index.write(b"a damaged line\nhalf a")

    with SaveWriter.start(tmp_path, SPHERE, box) as save:
        for change in (
            lambda: fill(save, resolution, Box(12, 6)),
            lambda: save.add_derived("d2", "1", "key", b"value", Box(9, 3)),
            lambda: save.discard(3, 11),
            lambda: fill(save, resolution, box),
            tear_the_index,
        ):
            change()
            save.flush()
            earlier, reader = reader, reader.refreshed()
            assert earlier.index != reader.index == Save(tmp_path).index
