"""The command, and what it keeps in the save."""

import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from actors.api.products import products
from actors.api.resolving import resolve
from actors.console.progress import Progress
from steenrod.grading import Bidegree, Box
from steenrod.maps.many import lifter
from steenrod.maps.many.inverses import BIT_COST, inverse_shapes
from steenrod.maps.many.lifter import ManyLifter
from steenrod.ring import store
from steenrod.ring.work import RATES
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter
from tests.ring.test_products import QUIETLY, summary
from tests.saves import fill, naive_save, oracle

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def lifted(monkeypatch):
    """The number of chain maps in each batch. A None among them interrupts the fourth."""
    sizes, lift = [], ManyLifter.products

    def counting(self, source, wanted, coming):
        if sizes[:1] == [None] and len(sizes) == 4:
            raise KeyboardInterrupt
        sizes.append(len(wanted.classes))
        return lift(self, source, wanted, coming)

    monkeypatch.setattr(ManyLifter, "products", counting)
    return sizes


def test_an_interrupted_run_resumes(tmp_path, lifted, monkeypatch):
    expected = summary(products(naive_save(tmp_path / "whole", stem=32, max_s=10), **QUIETLY))
    whole, save = sum(lifted), naive_save(tmp_path / "cut", stem=32, max_s=10)
    monkeypatch.setattr("steenrod.ring.build.BATCH_SECONDS", 0)
    lifted[:] = [None]
    with pytest.raises(KeyboardInterrupt):
        products(save, **QUIETLY)
    lifted.clear()
    assert summary(products(save, **QUIETLY)) == expected
    assert 0 < sum(lifted) < whole
    lifted.clear()
    assert summary(products(save, **QUIETLY)) == expected and not lifted


def test_an_interrupted_batch_keeps_its_finished_products(tmp_path, monkeypatch, cli):
    expected = summary(products(naive_save(tmp_path / "whole", stem=32, max_s=10), **QUIETLY))
    save, lift, batches = naive_save(tmp_path / "cut", stem=32, max_s=10), ManyLifter.products, []

    def interrupted(self, source, wanted, coming):
        batches.append(wanted)
        for k, found in enumerate(lift(self, source, wanted, coming)):
            if k == 5:
                raise KeyboardInterrupt
            yield found

    with monkeypatch.context() as patch:
        patch.setattr(ManyLifter, "products", interrupted)
        stopped = cli("products", save, "--device", "cpu")
    assert stopped.code == 130 and stopped.err.count("the same command resumes") == 1
    assert len(Save(save).derived_keys(store.PRODUCTS, store.PRODUCTS_VERSION)) == len(batches)
    assert summary(products(save, **QUIETLY)) == expected


@pytest.mark.parametrize("share", ["COMPONENT_SHARE", "COEFFICIENT_SHARE"])
def test_a_small_budget_makes_more_batches(tmp_path, lifted, monkeypatch, share):
    expected = summary(products(naive_save(tmp_path / "ample", stem=32, max_s=10), **QUIETLY))
    ample = len(lifted)
    monkeypatch.setattr(f"steenrod.maps.many.lifter.{share}", 1e-4)  # these maps are tiny
    tight = products(naive_save(tmp_path / "tight", stem=32, max_s=10), memory="4M", **QUIETLY)
    assert summary(tight) == expected and len(lifted) > 2 * ample


def test_a_smaller_range_is_part_of_a_larger_one(tmp_path):
    save = naive_save(tmp_path, stem=32, max_s=10)
    small = summary(products(save, max_t=30, **QUIETLY))
    large = summary(products(save, **QUIETLY))
    assert set(small) < set(large)
    assert not products(save, max_t=30, **QUIETLY).is_computed(25, 6)


def test_a_named_range_is_resolved_first(tmp_path, cli):
    resolve("S_2", 12, save=tmp_path, **QUIETLY)
    assert products(tmp_path, 100, 2, max_t=16, **QUIETLY).generator(15, 1) != 0
    assert not Save(tmp_path).is_finished(0, 17) and Save(tmp_path).box == Box(12, 8)
    outcome = cli("products", tmp_path, "--stem", 18, "--evaluate", "h2 d0", "--device", "cpu")
    assert outcome.out == "h0 e0\n" and "more bidegrees" in outcome.err
    assert Save(tmp_path).box == Box(18, 11) and Save(tmp_path).is_complete()


def test_products_go_with_the_bidegrees_that_they_rest_on(tmp_path, lifted, cli):
    directory = naive_save(tmp_path, stem=32, max_s=10)
    expected = summary(products(directory, **QUIETLY))
    with SaveWriter.open(directory) as save:
        save.discard(4, 24)
    assert Bidegree(4, 24) not in store.stored_names(Save(directory))
    part = products(directory, **QUIETLY)
    assert part.is_computed(19, 9) and part.is_computed(32, 3) and not part.is_computed(20, 4)
    assert "as far as the save is finished" in cli("products", directory, "--ranks").err
    with SaveWriter.open(directory) as save:
        fill(save, oracle("S_2", 32, 10)[2], Box(32, 10))
    lifted.clear()
    assert summary(products(directory, **QUIETLY)) == expected and lifted


def test_products_with_another_resolution_of_the_sphere_are_not_reused(tmp_path):
    theirs = naive_save(tmp_path / "sphere", stem=22, max_s=10)
    ours = resolve("S_2", 22, 10, **QUIETLY)
    assert Save(theirs).digest() != ours.digest()
    used, fresh = (naive_save(tmp_path / name, "C2", 22, 10) for name in ("used", "fresh"))
    products(used, sphere=theirs, **QUIETLY)
    before = len(Save(used).derived_keys(store.PRODUCTS, store.PRODUCTS_VERSION))
    found, expected = (products(each, sphere=ours, **QUIETLY) for each in (used, fresh))
    assert summary(found) == summary(expected)
    assert len(Save(used).derived_keys(store.PRODUCTS, store.PRODUCTS_VERSION)) > before


def test_a_save_in_use_is_read_but_not_written(tmp_path, cli):
    with SaveWriter.open(naive_save(tmp_path)):
        outcome = cli("products", tmp_path, "--evaluate", "c0^2", "--device", "cpu")
    assert outcome.out == "h1^2 d0\n" and "will not be kept" in outcome.err
    assert not Save(tmp_path).derived_keys(store.PRODUCTS, store.PRODUCTS_VERSION)


@pytest.mark.parametrize("version", ["1", "2"])
def test_each_saved_format_opens_and_extends(tmp_path, lifted, version):
    expected = summary(products(naive_save(tmp_path / "fresh", stem=32, max_s=10), **QUIETLY))
    whole, directory = sum(lifted), naive_save(tmp_path / "old", stem=32, max_s=10)
    box = Save(naive_save(tmp_path / "small")).box
    with SaveWriter.open(directory) as save:
        for name, own in (store.PRODUCTS, version), (store.NAMES, "1"):
            for file in FIXTURES.glob(f"{name}-{own}-*.zlib"):
                save.add_derived(name, own, file.stem, file.read_bytes(), box)
    assert store.stored_names(Save(directory))[Bidegree(3, 6)] == ["h0^2 h2"]
    lifted.clear()
    assert str(products(directory, 20, 10, **QUIETLY)["c0^2"]) == "h1^2 d0" and not lifted
    assert summary(products(directory, **QUIETLY)) == expected and 0 < sum(lifted) <= whole


def test_names_and_kept_products_are_read_without_numba(tmp_path):
    names = store.stored_names(Save(naive_save(tmp_path)))
    assert [names.get(Bidegree.at_stem(n, 4)) for n in (14, 15, 18)] == [["d0"], None, None]
    products(tmp_path, **QUIETLY)
    assert store.stored_names(Save(tmp_path))[Bidegree.at_stem(15, 4)] == ["h0^3 h4"]
    script = "import sys, actors.api.products as m; m.products(sys.argv[1]); "
    script += "assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_the_outputs_of_the_command(tmp_path, cli):
    save = naive_save(tmp_path, "C2", 3, 2)

    def output(*options):
        return cli("products", save, "--device", "cpu", *options).out.splitlines()

    assert output("--indecomposables") == ["n,s,count", "0,0,1", "2,1,1"]
    assert output("--ranks")[:3] == ["n,s,i,rank", "0,0,1,1", "0,0,2,1"]
    assert output("--basis")[:3] == ["n,s,monomial,coordinates", "0,0,1[0],1", "1,1,h1[0],1"]
    assert output("--relations") == [
        "n,s,monomial,equals",
        "0,1,h0[0],0",
        "2,2,h1^2[0],h0 h1[1]",
    ]
    assert output()[:2] == ["n,s,left,right,product", "1,1,h1,1[0],h1[0]"]
    assert output("--massey", "h1,h0,m0_0") == ["h1[1]"]
    assert Save(save / "sphere").box == Box(3, 3)


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--ranks", "--basis"], 2, "choose one"),
        (["--massey", "h0,h1"], 2, "three classes"),
        (["--max-t", "-1"], 2, "last degree"),
        (["--stem", "21", "--ranks"], 1, "not been computed"),
        (["--evaluate", "h1 g"], 1, "(n=21, s=5) is not computed"),
    ],
)
def test_bad_requests(tmp_path, cli, options, code, message):
    outcome = cli("products", naive_save(tmp_path), "--device", "cpu", *options)
    assert (outcome.code, outcome.out) == (code, "") and message in outcome.err


def test_the_examples_of_the_manual_run():
    page = (Path(__file__).parents[2] / "docs/products.md").read_text()
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert str(names["v1"]) == "h1[1]"


@pytest.mark.parametrize("name", ["S_2", "C2"])
def test_the_first_forecast_of_the_work_is_near_the_last(monkeypatch, name):
    totals = []
    monkeypatch.setattr(Progress, "update", lambda _, *shown: totals.append(shown[:2]))
    clock, rates, make = [0.0], RATES["cpu"], lifter.quasi_inverses

    def timed(composer, below, ranks, given):
        """Quasi-inverses take as long as the model says of those that are really made."""
        rows, strides = inverse_shapes(composer.tables, below, ranks)
        steps = 64.0 * rows * np.maximum(strides, rows >> 6) @ (rows / 2 + BIT_COST)
        clock[0] += rates.first_inverses + rates.inverse * steps
        return make(composer, below, ranks, given)

    monkeypatch.setattr(lifter, "quasi_inverses", timed)
    monkeypatch.setattr(lifter, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr("steenrod.ring.build.TableBuilder._speed", 1.0)
    sphere = None if name == "S_2" else products(resolve("S_2", 64, 36, **QUIETLY), **QUIETLY).ext
    ext = resolve(name, 64, **QUIETLY)
    totals.clear()
    products(ext, sphere=sphere, **QUIETLY)
    done, total = zip(*totals, strict=True)
    assert done == tuple(sorted(done)) and done[0] < total[0] / 20
    assert total[-1] / 1.5 < min(total) <= max(total) < 1.5 * total[-1]
