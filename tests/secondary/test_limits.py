"""d2 and products keep to their budget, a refusal changes nothing, and a stop loses little."""

import tracemalloc
from contextlib import contextmanager

import pytest

import actors
from actors.api.devices import Cpu
from steenrod import Module
from steenrod.errors import OutOfMemoryError
from tests.ring.test_products import QUIETLY


def wedge(cells, gap):
    """Spheres, half in degree 0 and half in degree `gap`."""
    return Module.from_actions({f"x{i}": gap * (i % 2) for i in range(cells)})


def everything_in(directory):
    files = (path for path in directory.rglob("*") if path.name != "writer.lock")
    return {path: path.is_file() and path.read_bytes() for path in files}


COFIBRE_OF_H4 = Module.from_actions({"a": 0, "b": 16}, ["Sq16 a = b"])


@pytest.mark.parametrize(
    ("module", "stem", "arguments", "code", "message"),
    [
        (wedge(100, 1), 10, ("d2", "--memory", "500M"), 1, "2^2500 secondary structures, needs"),
        (wedge(200, 0), 10, ("d2", "--memory", "100M"), 1, "the budget on 1 CPU thread is 100M"),
        (wedge(200, 0), 10, ("products", "--memory", "30M"), 1, "raise --memory"),
        (wedge(200, 0), 10, ("products", "--memory", "30M", "--stem", 12), 1, "raise --memory"),
        ("S_2", 6, ("d2", "--stem", 400, "--memory", "1G"), 1, "raise --memory"),
        (COFIBRE_OF_H4, 5, ("d2",), 1, "obstructed"),
        (COFIBRE_OF_H4, 16, ("d2", "--stem", 20), 1, "obstructed"),
        ("CP1_3", 4, ("d2", "--structure", 2), 2, "no structure 2"),
        ("S_2", 6, ("products", "--stem", 9, "--sphere", "{save}"), 2, "needs no other"),
        ("C2", 6, ("products", "--stem", 9, "--sphere", "{save}"), 2, "S_2 over A is needed"),
        ("C2", 6, ("products", "--stem", 9, "--sphere", "{sphere}"), 1, "--stem 9"),
        ("C2", 6, ("products", "--stem", 9, "--sphere", "{sphere}/none"), 2, "none"),
        ("C2", 6, ("products", "--stem", 9, "--evaluate", "h0^"), 2, "cannot read"),
        ("C2", 6, ("products", "--massey", "h0,,h1"), 2, "cannot read"),
        ("C2", 6, ("products", "--stem", 9, "--max-t", -1), 2, "last degree"),
    ],
)
def test_a_refusal_changes_nothing(tmp_path, cli, module, stem, arguments, code, message):
    places = {"save": tmp_path / "save", "sphere": tmp_path / "sphere"}
    actors.resolve(module, stem, save=places["save"], **QUIETLY)
    actors.resolve("S_2", 6, save=places["sphere"], **QUIETLY)
    before, (command, *options) = everything_in(tmp_path), arguments
    options = [str(option).format(**places) for option in options]
    refused = cli(command, places["save"], "--device", "cpu", "--threads", 1, *options)
    assert (refused.code, refused.out) == (code, "") and message in refused.err
    assert everything_in(tmp_path) == before


@pytest.mark.parametrize("command", ["d2", "products"])
def test_a_missing_card_changes_nothing(tmp_path, cli, monkeypatch, command):
    def refuse():
        raise OutOfMemoryError("No card.")

    monkeypatch.setattr("gpu.cuda.runtime.open_device", refuse)
    actors.resolve("C2", 6, save=tmp_path, **QUIETLY)
    before = everything_in(tmp_path)
    assert cli(command, tmp_path, "--device", "cuda").err == "error: No card.\n"
    assert everything_in(tmp_path) == before


@pytest.mark.parametrize(
    ("compute", "module"),
    [(actors.d2, wedge(50, 0)), (actors.d2, wedge(16, 1)), (actors.products, wedge(50, 1))],
    ids=["d2 of many cells", "d2 with many choices", "products"],
)
def test_the_least_budget_that_is_accepted_is_kept(tmp_path, monkeypatch, compute, module):
    """The budget rises until it is accepted. Then all arrays together must stay within it."""
    compute(actors.resolve(wedge(2, 1), 9, **QUIETLY), **QUIETLY)  # loads the kernels
    resolved, budget = actors.resolve(module, 9, **QUIETLY), 1 << 20

    @contextmanager
    def set_aside(cpu, nbytes):
        """The real one holds a buffer that is never touched, which the tracing would count."""
        cpu.backend.memory -= nbytes
        yield
        cpu.backend.memory += nbytes

    monkeypatch.setattr(Cpu, "set_aside", set_aside)
    while True:
        tracemalloc.start()
        try:
            compute(resolved, memory=budget, **QUIETLY)
            peak = tracemalloc.get_traced_memory()[1]
            break
        except OutOfMemoryError:
            budget += budget // 4
        finally:
            tracemalloc.stop()
    # Of so small a budget, a third is for the work. The tracing also sees the save's index.
    assert budget / 24 < peak <= budget / 2
