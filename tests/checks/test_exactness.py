"""The check of exactness, under each of the subalgebras that it takes."""

import numpy as np
import pytest

from steenrod.checks.exactness import exactness_faults
from steenrod.cpu.backend import CpuBackend
from steenrod.errors import OutOfMemoryError
from steenrod.grading import Bidegree, Box
from steenrod.modules.lookup import load_module
from steenrod.resolution import rule
from steenrod.resolution.engine import Engine
from tests.resolution import runs


class Spoiled:
    """What the check reads of a save, with other differentials in at most one bidegree."""

    def __init__(self, engine, place=None, spoil=None):
        self.module, self._finished = engine.module, engine.finished
        self._place, self._spoil = place, spoil

    def missing(self, box):
        return []

    def rank(self, s, t):
        is_spoiled = (s, t) == self._place
        return len(self.differentials(s, t)) if is_spoiled else self._finished.rank(s, t)

    def differentials(self, s, t):
        rows = self._finished.differentials(s, t)
        return self._spoil(rows) if (s, t) == self._place else rows


def faults(save, box, threads=1):
    return list(exactness_faults(save, box, CpuBackend(threads), lambda _: None))


def choose_as_far_out(monkeypatch):
    monkeypatch.setattr(rule, "_LAST_STEM_OF_PLAIN_CHECKS", -1)
    monkeypatch.setattr(rule, "_NEAR_VANISHING_LINE", -1000)


def last_places(engine):
    """For each subalgebra of the check, the last bidegree with generators in its lowest row."""
    places = {}
    for n, s in sorted(runs.ranks(engine), key=lambda place: (-place[1], place[0])):
        if s > 2:
            places[rule.subalgebra_for_checks(engine.module, s, n + s).name] = Bidegree(s, n + s)
    return places


@pytest.mark.parametrize("is_far", [False, True])
def test_a_lost_or_spare_generator_is_found_under_every_subalgebra(monkeypatch, is_far):
    sphere = runs.sphere(80)
    if is_far:
        choose_as_far_out(monkeypatch)
    places = last_places(sphere)
    for name in ("A(2):A(3)", "F'(3)*") if is_far else ("A(3)", "A(2)", "F''(2)", "F'(2)"):
        place = places[name]
        box = Box(place.n, place.s)
        (lost,) = faults(Spoiled(sphere, place, lambda rows: rows[1:]), box)
        assert lost.bidegree == place and "not exact" in lost.reason
        (spare,) = faults(Spoiled(sphere, place, lambda rows: np.vstack([rows, rows[:1]])), box)
        assert spare.bidegree == place and "not minimal" in spare.reason


def test_the_sphere_raises_no_alarm():
    assert not faults(Spoiled(sphere := runs.sphere(80)), sphere.box, threads=2)


@pytest.mark.parametrize("name", ["RPm3_2", "C2", "cofibre(S_2, h0^2)"])
def test_a_module_raises_no_alarm(monkeypatch, name):
    module = load_module(name)
    engine = runs.run(module, Box.checked(45, 14, module.bottom))
    assert not faults(Spoiled(engine), engine.box)
    choose_as_far_out(monkeypatch)
    assert not faults(Spoiled(engine), engine.box)


def test_what_does_not_fit_beside_other_tasks_is_checked_alone(monkeypatch):
    whole = Engine.inexactness

    def only_alone(engine, window):
        if engine.backend.task_share < 1:
            raise OutOfMemoryError("there is no room")
        return whole(engine, window)

    monkeypatch.setattr(Engine, "inexactness", only_alone)
    place = Bidegree(8, 8 + 40)
    save = Spoiled(runs.sphere(80), place, lambda rows: rows[1:])
    assert [fault.bidegree for fault in faults(save, Box(40, 8), threads=2)] == [place]
