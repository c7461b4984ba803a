"""A(d, d d) by Horner's rule, against the secondary Steenrod algebra as it is defined."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from actors.api.devices import Cpu, Gpu
from gpu.selftest import secondary as trial
from steenrod.algebra.mod2 import Mod2Algebra
from steenrod.algebra.profile import STEENROD
from steenrod.checks.milnor.multiplier import CpuMultiplier
from steenrod.errors import ResidualError
from steenrod.maps.free import Elements, FreeMap
from steenrod.maps.horner.jobs import MapJob
from steenrod.maps.horner.one_map import Shape
from steenrod.maps.resolutions import FreeResolution
from steenrod.resolution.skipping import profile_modulo
from steenrod.resolution.tables import AlgebraTables
from steenrod.secondary.costs import coefficient_counts
from steenrod.secondary.induced import terms_over_a
from steenrod.secondary.memory import product_need
from steenrod.secondary.quotients import QuotientResolution, projected
from steenrod.secondary.reach import IDEALS
from steenrod.secondary.spaces import SecondarySpaces, table_bytes
from steenrod.secondary.terms import SecondaryTerms
from tests import saves
from tests.gpu.emulator import EmulatedDevice
from tests.secondary import oracle

STEM, MAX_S = 32, 8


@pytest.mark.parametrize(
    ("monomial", "y", "value"),
    [
        ((1,), (0, 1), (2,)),
        ((0, 1), (0, 1), (1, 1)),
        ((0, 2), (1, 3), (0, 0, 2)),
        ((1, 2), (0, 1), (2, 2)),
    ],
)
def test_the_oracle_has_the_published_values_of_a(monomial, y, value):
    assert oracle.a_function(monomial, y) == {value}


@cache
def oracle_terms():
    """A resolution of the Joker, and its terms in each filtration from 4 on.

    The oracle uses Milnor's lift. If K is the change of lift, our terms differ by K d + d K.
    """
    resolution = saves.oracle("Joker", STEM, MAX_S)[2]
    with Cpu(1) as cpu:
        terms = oracle.terms_of(resolution, cpu.backend, cpu.map_kernels)
        change = {s: oracle.change_of_lift(resolution, terms, s) for s in range(3, MAX_S + 1)}
    d, expected, changed = resolution.d, {}, 0
    for s in range(4, MAX_S + 1):
        below = [oracle.composite(element, d[s - 2]) for element in d[s - 1]]
        expected[s] = {t: [] for t in resolution.degrees[s]}
        for g, t in enumerate(resolution.degrees[s]):
            difference = resolution.apply(s - 3, change[s - 1], d[s][g])
            difference ^= resolution.boundary(s - 2, change[s][g])
            expected[s][t].append(oracle.secondary_term(d[s][g], below) ^ difference)
            changed += bool(difference)
    assert changed > 30
    return resolution, expected


@pytest.mark.parametrize("depth", [None, 0, 3])
def test_the_terms_are_the_oracles_up_to_the_change_of_lift(hardware, monkeypatch, depth):
    resolution, expected = oracle_terms()
    if depth is not None:
        monkeypatch.setattr(Shape, "best_depth", lambda *arguments: depth)
    if depth == 3:  # then every degree of the sources has a state of its own
        monkeypatch.setattr("steenrod.secondary.terms.COLUMN_SHARE", 0)
    terms = oracle.terms_of(resolution, *hardware)
    for s, lowest in (4, 21), (5, None), (8, None):
        shares = []
        watcher = SimpleNamespace(recall=lambda: None, note=lambda *x, to=shares: to.append(x[1]))
        found = terms.terms(s, lowest, watcher)
        found = {t: resolution.from_words(s - 3, t - 1, rows) for t, rows in found.items()}
        assert found == {t: x for t, x in expected[s].items() if t >= (lowest or 0)}
        assert shares == sorted(shares) and shares[-1] == 1


@pytest.mark.parametrize("seed", [1, 2])
def test_h_d_is_what_milnors_product_gives(hardware, monkeypatch, seed):
    monkeypatch.setattr(trial, "STEM", 36)
    maps = trial.random_maps(seed)
    h = {t - 1: rows for t, rows in trial.random_homotopy(maps, seed).items()}
    h = FreeMap(Elements.from_rows(maps.module(0), h), 0, shift=1)
    [expected] = CpuMultiplier().apply([(h, maps.differential(3))])
    found = trial.results(*hardware, seed)[0]
    assert expected.words.any()
    assert np.array_equal(Elements.from_rows(maps.module(0), found).words, expected.words)


def test_tables_that_would_crowd_a_card_lie_on_its_host(monkeypatch):
    monkeypatch.setattr(trial, "STEM", 36)
    with Gpu(EmulatedDevice()) as card:
        share = table_bytes(card.backend, STEENROD, 30)[-1] / card.backend.memory
        monkeypatch.setattr("steenrod.secondary.spaces.CARD_SHARE", share)
        need, spaces = product_need(card.backend, 60), SecondarySpaces(card.backend, STEENROD, 60)
        on_host = sum(each.nbytes for each in spaces.buffers if each.on_host)
        assert 0.7 < need.host / on_host < 1.3 and not spaces.buffers[0].on_host
    assert trial.formulas_agree(EmulatedDevice(), 1)


@pytest.mark.parametrize("ideal", IDEALS)
def test_the_terms_over_a_quotient_are_the_image_of_the_terms(ideal):
    """That holds for any maps, and these have every monomial."""
    maps, algebra, top = trial.random_maps(3), profile_modulo(ideal, STEENROD), trial.STEM + 3
    finished = QuotientResolution(maps, algebra, top)
    with Cpu(1) as cpu:
        whole = terms_over_a(maps, cpu.backend, cpu.map_kernels, top).terms(3, check=False)
        tables = AlgebraTables(cpu.backend, Mod2Algebra(algebra), top)
        small = SecondaryTerms(
            FreeResolution(finished, algebra, 0, maps.stems), tables, cpu.map_kernels, top
        ).terms(3, check=False)
    assert sum(rows.any() for rows in small.values()) > 15
    for t, rows in whole.items():
        ranks = np.bincount(maps.module(0).degrees, minlength=t)[:t]
        assert np.array_equal(small[t], projected(rows, ranks, STEENROD, algebra, top))


def test_coefficients_are_counted_by_degree():
    rng = np.random.default_rng(1)
    for _ in range(50):
        sources, targets = (np.sort(rng.integers(-9, 20, rng.integers(8))) for _ in range(2))
        degrees = np.subtract.outer(sources, targets)
        expected = [(degrees == e).sum() for e in range(13)]
        assert coefficient_counts(sources, targets, 12).tolist() == expected


@pytest.mark.parametrize("skipped", [None, *MapJob])
def test_the_trial_of_the_doctor_needs_every_kernel(monkeypatch, skipped):
    run = trial.CudaMapKernels.run
    monkeypatch.setattr(trial, "STEM", trial.STEM if skipped is MapJob.NARROW_ROWS else 36)
    monkeypatch.setattr(
        trial.CudaMapKernels, "run", lambda self, kind, x: kind == skipped or run(self, kind, x)
    )
    try:
        agree = trial.formulas_agree(EmulatedDevice(), 1)
    except ResidualError:  # ψ came out wrong
        agree = False
    assert agree == (skipped is None)
