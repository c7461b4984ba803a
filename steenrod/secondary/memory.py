"""What d2 needs of memory, so that a range that cannot be held is refused before any work."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from steenrod.algebra.monomials import MAX_DEGREE
from steenrod.algebra.profile import STEENROD, Profile
from steenrod.arrays import Ints
from steenrod.device.backend import Backend
from steenrod.errors import InputError
from steenrod.grading import Box
from steenrod.modules.module import Module
from steenrod.resolution.skipping import profile_modulo
from steenrod.save.reader import Save
from steenrod.secondary.algebra import b0_bits
from steenrod.secondary.costs import map_bytes
from steenrod.secondary.induced import highest_term, homotopy_algebra
from steenrod.secondary.reach import ideal_of_component, structure_range
from steenrod.secondary.spaces import table_bytes, table_bytes_on_device

# For each bit of B0: the blocks of the lowest column, with its sources in groups.
COLUMN_BYTES = 100
# The copies that are held at once: of d in buffers and on the host, and of a component.
BUFFERS_OF_D, ARRAYS_OF_D, ARRAYS_OF_A_COMPONENT = 4, 3, 8


class MemoryNeed(NamedTuple):
    """Bytes in buffers of the backend, and in arrays on the host."""

    buffers: int
    host: int


def degree_needed(module: Module, box: Box) -> int:
    """The highest degree of any product in A, or an InputError if that is past the limit."""
    top = max(box.stem, structure_range(module).stem) - module.bottom + 2
    if module.profile != STEENROD:
        top = min(top, highest_term(module.profile))
    if top > MAX_DEGREE:
        raise InputError(
            f"d2 would need degree {top} of the algebra, past the limit of {MAX_DEGREE}"
        )
    return top


def product_need(backend: Backend, top: int) -> MemoryNeed:
    """The memory for products through degree `top`, whatever the module."""
    tables, on_device = (
        int(sizes(backend, STEENROD, top)[-1]) for sizes in (table_bytes, table_bytes_on_device)
    )
    column = COLUMN_BYTES * int(b0_bits(STEENROD, top).sum())
    return MemoryNeed(on_device + column, tables - on_device)


def terms_need(generators: Sequence[Ints], algebra: Profile, top: int) -> MemoryNeed:
    """About what the maps take that the terms of these consecutive filtrations are made from."""
    dimensions = algebra.dimensions[: top + 1]
    d = sum(map_bytes(upper, lower, dimensions) for lower, upper in pairwise(generators))
    lifted = map_bytes(generators[1], generators[0], b0_bits(algebra, top))
    return MemoryNeed(BUFFERS_OF_D * d + lifted, ARRAYS_OF_D * d)


def d2_need(save: Save, box: Box, top: int, choices: int) -> MemoryNeed:
    """The least memory for d2 out of a box besides its products, by the save's generators so far.

    That is the maps of one filtration's terms, and a component for each choice.
    """
    generators = [_known_generators(save, s, box.stem) for s in range(box.max_s + 3)]
    whole, buffers, host = homotopy_algebra(save.module), 0, 0
    for k in range(box.max_s + 1):
        ideal = ideal_of_component(save.module, box.stem, k)
        terms = terms_need(generators[max(k - 1, 0) : k + 3], profile_modulo(ideal, STEENROD), top)
        dimensions = profile_modulo(ideal, whole).dimensions
        component = map_bytes(generators[k + 2] - 1, generators[k], dimensions)
        buffers = max(buffers, terms.buffers)
        host = max(host, terms.host + (1 + choices) * ARRAYS_OF_A_COMPONENT * component)
    return MemoryNeed(buffers, host)


def _known_generators(save: Save, s: int, stem: int) -> Ints:
    """The degrees of the generators of F_s through a stem, wherever that is finished."""
    degrees = [t for t in Box(stem, s).degrees(s, save.bottom) if save.is_finished(s, t)]
    ranks = np.array([save.rank(s, t) for t in degrees], np.int64)
    return np.array(degrees, np.int64).repeat(ranks)
