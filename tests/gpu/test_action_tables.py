"""A card builds the same action tables as its host."""

import numpy as np
import pytest

from gpu.backend import CudaBackend
from steenrod.algebra.actions import ROWS, START
from steenrod.algebra.mod2 import Mod2Algebra
from steenrod.algebra.profile import STEENROD, Profile
from steenrod.resolution.tables import NO_RENUMBERING


@pytest.mark.parametrize(
    ("profile", "degrees"),
    [(STEENROD, range(20)), (STEENROD, range(139, 141)), (Profile.of([3, 2, 1]), range(20, 26))],
)
def test_word_for_word(device, profile, degrees):
    algebra, backend = Mod2Algebra(profile), CudaBackend(device, 1)
    generators = np.array(algebra.generators)
    monomials, first = targets = algebra.monomials(algebra.generators, degrees[-1])
    _buffer, directory = backend.action_tables(algebra, generators, targets, degrees)
    for degree, found in zip(degrees, directory, strict=True):
        here = monomials[first[degree] : first[degree + 1]]
        tables, expected = algebra.left_actions(generators, degree, here, first, NO_RENUMBERING)
        assert np.array_equal(found[:, ROWS], expected[:, ROWS])
        for generator in np.flatnonzero(expected[:, ROWS]):
            table = tables[expected[generator, START] // 4 :]
            table = table[: table[2 * expected[generator, ROWS] + 1]]
            built = device.download(found[generator, START], len(table), np.int32)
            assert np.array_equal(built, table)
