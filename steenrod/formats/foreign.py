"""What the readers and writers of other programs' resolutions share."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from steenrod.arrays import Ints, Words, pack
from steenrod.modules.module import Module
from steenrod.modules.operators import Span, set_bits


class ForeignResolution(Protocol):
    """Files that claim to hold a minimal resolution of a module."""

    last_degrees: list[int]  # for each s from 0, the last t that was computed

    def row(self, s: int, below: Ints, last: int) -> Iterator[tuple[int, Words]]:
        """The differentials of row s in our layout, for every t from its first through `last`.

        `below` holds the degrees of the generators of row s - 1, through `last` - 1 at least.
        """


def standard_augmentation(module: Module, t: int) -> Words:
    """The cells of degree t that lead no decomposable, where a vector's first cell leads it."""
    cells = module.cells(t)
    images = (module.generator_actions[bit].values() for bit in module.generator_actions)
    # A Span files a vector under its highest bit, so number the cells backwards.
    decomposables = Span(
        sum(1 << cells[-1] - cell for cell in set_bits(image))
        for values in images
        for image in values
        if image.bit_length() - 1 in cells
    )
    free = [cell - cells.start for cell in cells if cells[-1] - cell not in decomposables.basis]
    return pack(np.eye(len(cells), dtype=np.uint8)[free])
