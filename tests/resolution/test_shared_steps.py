"""The steps that every algebra shares, against lists of monomials, with any heights and columns."""

import random
from collections import Counter, defaultdict
from itertools import product

import numpy as np
import pytest

from steenrod import load_module
from steenrod.device.residue_jobs import NO_PIVOT
from steenrod.modp.algebra import PRIMES
from steenrod.modp.piece_algebra import PieceAlgebra
from steenrod.resolution import horner, pbw
from steenrod.resolution.residues.multiples import PieceLanes, count_through
from steenrod.resolution.zero_step import zero_steps

SHAPE, SHIFT = (3, 13), 2


def random_stages(dice, count, most_level=0):
    rows = []
    for number in range(count):
        column, level = dice.randrange(2), dice.randint(min(most_level, 1), most_level)
        rows.append((number, column, dice.randint(1 - column, 4), dice.choice([2, 3, 5]), level))
    return np.array(rows).reshape(-1, 5)


def monomials(stages):
    """The exponents of each, in lexicographic order, with its column, place and level."""
    for exponents in product(*map(range, stages[:, 3])):
        yield exponents, *(np.array(exponents) @ stages[:, [1, 2, 4]]).tolist()


@pytest.mark.parametrize("seed", range(10))
def test_lanes_go_by_their_outermost_factors(seed):
    stages = random_stages(random.Random(seed), 4)
    ranks = np.random.default_rng(seed).integers(0, 3, SHAPE)
    starts, least = np.zeros((len(stages) + 1, *SHAPE), np.int32), np.zeros(SHAPE[0], int)
    starts[:] = ranks
    count_through(
        PieceLanes(stages, ranks[..., None], least, 0 * least, starts), np.array([SHAPE]) - 1
    )
    listed = sorted((c, a, u) for u, c, a, _ in monomials(stages) if c < SHAPE[0] and a < SHAPE[1])
    dimensions = np.zeros(SHAPE, int)
    np.add.at(dimensions, tuple(zip(*[each[:2] for each in listed], strict=True)), 1)
    words = np.array([u for *_, u in listed]) @ 16 ** np.arange(len(stages))
    first = dimensions.cumsum().reshape(SHAPE) - dimensions
    basis = pbw.PbwBasis(stages, words, SHIFT, first, dimensions)
    for column, place in np.ndindex(SHAPE):
        rows = [
            (u[::-1], g)
            for c, a in np.ndindex(column + 1, place + 1)
            for g in range(ranks[c, a])
            for *piece, u in listed
            if piece == [column - c, place - a]
        ]
        lanes = np.full(starts[-1, column, place], -1, np.int32)
        pbw.list_row_lanes(basis, starts, column, place, lanes)
        assert sorted(lanes) == list(range(len(rows)))
        assert [rows[row] for row in lanes.argsort()] == sorted(rows)


@pytest.mark.parametrize("seed", range(20))
def test_horners_rule_multiplies_each_lane_by_its_monomial_once(seed):
    dice, level = random.Random(seed), seed % 4
    stages, outer = np.concatenate([random_stages(dice, 2), random_stages(dice, 3, 2)]), 2
    results = [(c, a, dice.randint(1, 2)) for c, a in dice.sample([*np.ndindex(SHAPE)], 5)]
    least, levels = np.zeros(SHAPE[0], int), dice.choice([(level, level), (0, 3)])
    sums = horner.count_sums(stages, outer, levels, np.array(results), least)
    # A lane is a list of terms. Each has its monomial, its result, and the factors applied so far.
    lanes, expected = defaultdict(list), Counter()
    born, seeded = np.full(len(sums.blocks), horner.NEVER), Counter()
    for w, across, along, own_level in monomials(stages):
        for number, (c, a, count) in enumerate(results):
            is_seeded = own_level == level and c >= across and a >= along
            for x in range(count if is_seeded else 0):
                block = sums.numbers[c - across, a - along, level] - 1
                lanes[block, seeded[block]], born[block] = [(w, (number, x), ())], horner.SEEDED
                seeded[block] += 1
                expected[w, (number, x), tuple(np.repeat(range(len(w)), w).tolist())] += 1
    for row in horner.stage_products(sums, level, born, np.zeros(SHAPE, int)).tolist():
        job = horner.StageProduct(*row)
        for i in range(job.lanes):
            terms, target = (
                lanes[job.source, job.source_lane + i],
                (job.target, job.target_lane + i),
            )
            assert job.adds or not lanes[target]
            lanes[target] += [(w, x, (*factors, job.stage)) for w, x, factors in terms]
    found = Counter()
    for number, (_, _, count) in enumerate(results):
        for x in range(count):
            assert all(result == (number, x) for _, result, _ in lanes[number, x])
            found.update(lanes[number, x])
    assert found == expected


def test_a_zero_step_waits_for_the_generators_that_lead_to_it():
    pieces = np.array(sorted(np.ndindex(3, 6), key=sum))
    stages, done = np.array([(0, 1, 1, 2, 0), (1, 0, 3, 3, 0)]), []

    def eliminate(_, ready):
        for c, a in ready.tolist():
            assert all(min(each) < 0 or each in done for each in [[c - 1, a - 1], [c, a - 3]])
        return [np.array([5, NO_PIVOT, -2, NO_PIVOT])] * len(ready[:4]), ready[:4].tolist()

    def add_generators(_, eliminated, missed):
        assert [each.tolist() for each in missed] == [[1, 3]] * len(eliminated)
        done.extend(eliminated)
        return len(eliminated)

    assert max(zero_steps(None, pieces, stages, eliminate, add_generators)) == 4
    assert done == pieces.tolist()


@pytest.mark.parametrize("prime", PRIMES)
def test_the_exponents_of_any_monomial_fit_a_word(prime):
    module = load_module("Ctau" if prime == 2 else f"S_{prime}")
    algebra = PieceAlgebra(module, module.algebra.layout.max_degree)
    bits = 1 << algebra.exponent_shift
    assert algebra.heights.max() <= 1 << bits and len(algebra.generators) * bits < 64
