"""The Milnor basis on the host, shared by all who need to list its monomials."""

from functools import lru_cache

import psutil

from steenrod.algebra.basis import MilnorBasis
from steenrod.algebra.monomials import MAX_DEGREE
from steenrod.algebra.profile import Profile
from steenrod.arrays import WORD_BYTES
from steenrod.errors import OutOfMemoryError


def basis_through(profile: Profile, top: int) -> MilnorBasis:
    """A shared basis that covers at least this degree."""
    return _basis(profile, min(top | 15, MAX_DEGREE))


@lru_cache(maxsize=4)
def _basis(profile: Profile, top: int) -> MilnorBasis:
    nbytes = WORD_BYTES * int(profile.dimensions[: top + 1].sum())
    if nbytes > (free := psutil.virtual_memory().available):
        raise OutOfMemoryError(
            f"the Milnor basis through degree {top} takes {nbytes >> 20} MiB, "
            f"and this machine has {free >> 20} MiB free"
        )
    return MilnorBasis(profile, top)
