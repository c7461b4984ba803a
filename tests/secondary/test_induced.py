"""d2 of modules that are induced from a subalgebra."""

from functools import cache

import numpy as np
import pytest

import actors
from actors.api.devices import Cpu
from steenrod import InputError, SteenrodError, load_module
from steenrod.algebra.profile import STEENROD
from steenrod.maps.change_of_rings import InducedModule, RightCosets
from steenrod.maps.resolutions import FreeResolution
from steenrod.save.reader import Save
from steenrod.secondary.induced import (
    highest_term,
    over_homotopy_algebra,
    terms_over_a,
)
from tests import naive, saves
from tests.modules.random_modules import assert_is_a_module
from tests.ring.test_products import QUIETLY
from tests.secondary import oracle


@cache
def tmf():
    return actors.d2(actors.resolve("tmf", 50, 16, **QUIETLY), **QUIETLY)


def over_the_whole_algebra(name, through, over=None):
    """The cells of the induced module through a degree, as a finite module over A."""
    module = load_module(name, over)
    return InducedModule(RightCosets(module.profile, STEENROD), module, through).module


def test_the_induced_module_is_a_module_with_the_same_ext():
    assert over_the_whole_algebra("tmf", 15).degrees == (0, 8, 12, 14, 15)
    module = over_the_whole_algebra("ko^Joker", 13)
    assert_is_a_module(module)
    found, expected = (actors.resolve(m, 12, 7, **QUIETLY) for m in (module, "ko^Joker"))
    assert found.ranks() == expected.ranks()


def test_tmf_has_one_structure_and_d2_squares_to_zero():
    d2 = tmf()
    assert d2.choices == 0
    assert [at for at in d2.ranks() if at[0] < 20] == [
        *((12, s) for s in (3, 4, 5)),
        *((15, s) for s in (3, 4)),
        (18, 4),
    ]
    for n, s in d2.ranks():
        if s + 2 <= d2.max_s:
            assert not (d2.matrix(n, s) @ d2.matrix(n - 1, s + 2) % 2).any()


def test_d2_of_tmf_is_the_oracles(tmp_path):
    """The oracle works over the whole algebra, on the resolution that the small one induces."""
    stem, max_s = 19, 4
    small = saves.oracle("tmf", stem, max_s + 2)[2]
    whole = naive.Resolution(0, 0)
    whole.stem, whole.max_s, whole.degrees, whole.d = stem, max_s + 2, small.degrees, small.d
    expected = oracle.d2(whole)
    d2 = actors.d2(saves.naive_save(tmp_path, "tmf", stem, max_s + 2), stem, max_s, **QUIETLY)
    assert sum(np.any(matrix) for matrix in expected.values()) == 5
    assert {(s, t): d2.matrix(t - s, s).tolist() for s, t in expected} == expected


@pytest.mark.parametrize(
    ("name", "over", "stem"),
    [
        ("tmf^C2", None, 22),
        ("tmf^Cnu[-3]", None, 16),
        ("ko^(S_2+S_2[1])", None, 9),
        ("S_2+S_2[3]", "E(1)", 7),
    ],
)
def test_the_ranks_are_those_of_a_skeleton_over_the_whole_algebra(name, over, stem):
    skeleton = over_the_whole_algebra(name, stem + 9, over)
    found = actors.d2(actors.resolve(name, stem, 6, over=over, **QUIETLY), **QUIETLY)
    expected = actors.d2(actors.resolve(skeleton, stem, 6, **QUIETLY), **QUIETLY)
    assert found.ranks() == expected.ranks() != {}


@pytest.mark.parametrize("name", ["ko", "ku", "HZ"])
def test_these_spectral_sequences_collapse(name):
    d2 = actors.d2(actors.resolve(name, 30, **QUIETLY), **QUIETLY)
    assert (d2.choices, d2.ranks(), d2.stem) == (0, {}, 30)


def test_a_larger_range_goes_on_from_a_smaller_one(tmp_path):
    actors.d2(actors.resolve("tmf", 14, 5, save=tmp_path, **QUIETLY), **QUIETLY)
    assert actors.d2(tmp_path, 50, 16, **QUIETLY) == tmf()


def test_no_spectrum_has_the_cohomology_a_mod_a3():
    with pytest.raises(SteenrodError, match=r"obstructed at \(n=14, s=3\)"):
        actors.d2(actors.resolve("S_2", 5, over="A(3)", **QUIETLY), **QUIETLY)


@pytest.mark.parametrize("over", ["A(1)", "A(2)", "0,2", "1,2,1", "2,2,1"])
def test_the_secondary_terms_keep_to_their_degrees_and_their_algebra(over):
    """They are found here with no such bound, and then written as rows that have it."""
    stem, resolved = 50, actors.resolve("S_2", 50, 5, over=over, **QUIETLY)
    save, count = Save(resolved.directory), 0
    free = FreeResolution(save, save.profile, 0, [stem - 1] * 6)
    found, expected = {}, {}
    with Cpu(1) as cpu:
        for results, top in (found, highest_term(save.profile)), (expected, stem + 2):
            terms = terms_over_a(free, cpu.backend, cpu.map_kernels, top)
            for s in 3, 4, 5:
                rows = over_homotopy_algebra(save.module, terms.terms(s), free.module(s - 3), top)
                results.update({(s, t): x for t, x in rows.items()})
    assert found.keys() == expected.keys()
    for bidegree, rows in expected.items():
        assert np.array_equal(found[bidegree], rows)
        count += rows.any()
    assert count


def test_an_infinite_subalgebra_is_refused(tmp_path):
    actors.resolve("S_2", 6, over="E", save=tmp_path, **QUIETLY)
    before = saves.contents(tmp_path)
    with pytest.raises(InputError, match="finite subalgebra"):
        actors.d2(tmp_path, **QUIETLY)
    assert saves.contents(tmp_path) == before
