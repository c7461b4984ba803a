"""Whole runs on the naive resolution with its slow lifts, against the oracle's d2."""

from itertools import product

import pytest

from actors.api.devices import Cpu
from steenrod.errors import ResidualError
from steenrod.grading import Box
from steenrod.results.d2 import D2
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter
from steenrod.secondary import store
from steenrod.secondary.homotopy import D2Builder
from steenrod.secondary.steps import D2Steps
from steenrod.secondary.structure import secondary_structures
from tests import saves
from tests.secondary import oracle


def computed(directory, name, stem, max_s, spoil=None):
    module, whole, resolution = saves.oracle(name, stem, max_s + 2)
    box, finished = Box(stem, max_s), resolution.finished()
    if spoil:
        finished.differentials(*spoil)[0, 0] ^= 1
    with SaveWriter.start(directory, module, whole) as save, Cpu(1) as cpu:
        for s, t in saves.bidegrees(whole, module.bottom):
            save.add(s, t, finished.differentials(s, t))
        kernels = cpu.backend, cpu.map_kernels
        steps = D2Steps(module, box, save, *kernels)
        steps._whole_lift = resolution.lift
        D2Builder(save, box, secondary_structures(module, save, *kernels), steps).run()
    return D2(Save(directory), box), resolution


def matrices(result, bidegrees, structure=None):
    return {(s, t): result.matrix(t - s, s, structure).tolist() for s, t in bidegrees}


@pytest.mark.parametrize("name", ["S_2", "C2", "Ceta[-3]"])
def test_d2_is_the_oracles(tmp_path, name):
    result, resolution = computed(tmp_path, name, 24, 6)
    expected = oracle.d2(resolution)
    assert any(1 in row for matrix in expected.values() for row in matrix)
    assert matrices(result, expected) == expected
    assert result.choices == 0


def seeds_that_work(resolution, stem):
    """Try every map F_2 -> M of degree -1. Each one that solves row 3 gives a d2."""
    pairs = [
        (x, resolution.solve(0, t - 1, {cell}))
        for x, t in enumerate(resolution.degrees[2])
        for cell in resolution.basis(-1, t - 1)
    ]
    assert all(resolution.degrees[2][x] - 2 < stem for x, _ in pairs)
    for bits in product((0, 1), repeat=len(pairs)):
        seed = {x: set() for x, _ in pairs}
        for bit, (x, value) in zip(bits, pairs, strict=True):
            seed[x] ^= value if bit else set()
        try:
            yield oracle.d2(resolution, seed)
        except ResidualError:
            continue


@pytest.mark.parametrize(("name", "stem"), [("CP1_3", 12), ("RPm3_5", 8), ("RP7_12", 13)])
def test_the_structures_give_the_same_d2s_as_all_seeds(tmp_path, name, stem):
    result, resolution = computed(tmp_path, name, stem, 2)
    expected = list(seeds_that_work(resolution, stem))
    found = [matrices(result, expected[0], number) for number in range(1 << result.choices)]
    assert set(map(str, found)) == set(map(str, expected))
    varying = {(t - s, s) for (s, t), m in found[0].items() if any(f[s, t] != m for f in found)}
    assert set(result.undetermined()) == varying
    drawn = {(b.n, b.s) for b in store.stored_d2(Save(tmp_path))}
    assert drawn and not drawn & varying


@pytest.mark.parametrize("name", ["RP1_12", "Joker[-3]"])
def test_a_structure_is_found_where_the_zero_seed_fails(tmp_path, name):
    result, resolution = computed(tmp_path, name, 16, 4)
    with pytest.raises(ResidualError):
        oracle.d2(resolution)
    save = Save(tmp_path)
    seed = {}
    for t in sorted({t for t in resolution.degrees[2] if t - 2 < 16}):
        rows = store.homotopy(save, 2, t, 1 + result.choices)[0]
        seed.update(
            zip(resolution.generators(2, t), resolution.from_words(0, t - 1, rows), strict=True)
        )
    with Cpu(1) as cpu:
        change = oracle.change_of_lift(
            resolution, oracle.terms_of(resolution, cpu.backend, cpu.map_kernels), 2
        )
    expected = oracle.d2(resolution, {x: h ^ change[x] for x, h in seed.items()})
    assert matrices(result, expected, 0) == expected


def test_a_wrong_differential_is_noticed(tmp_path):
    with pytest.raises(ResidualError, match="d d is not zero in filtration 2"):
        computed(tmp_path, "S_2", 24, 6, spoil=(2, 10))


def test_the_formats_of_the_records_are_kept(tmp_path):
    saves.naive_save(tmp_path, "S_2", 16, 3)
    with SaveWriter.open(tmp_path) as save:
        row = b'{"stem":16,"choices":0,"entries":[[16,0,0,0]]}'
        save.add_derived("d2", "1", "1", row, Box(16, 3))
        save.add_derived(
            "d2 homotopy", "2", "3 17", bytes([5, *[0] * 15, 1, *[0] * 23]), Box(15, 3)
        )
    assert D2(Save(tmp_path), Box(16, 1)).ranks() == {(15, 1): 1}
    assert store.homotopy(Save(tmp_path), 3, 17, 1).tolist() == [[[5, 0, 1, 0, 0]]]
