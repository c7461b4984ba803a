"""Row 0: the free module that covers M. It involves only the module's own small matrices."""

import numpy as np

from steenrod.algebra.basis import MilnorBasis
from steenrod.algebra.monomials import GENERATOR_DEGREE
from steenrod.arrays import Bits, Ints, Words, pack, unpack, word_count
from steenrod.errors import ResidualError
from steenrod.linalg.pivot import pivot_transform
from steenrod.modules.module import Module
from steenrod.resolution.finished import Finished
from steenrod.resolution.jobs import matrix_stride


def _pivoted(matrix: Bits) -> tuple[Bits, Ints]:
    rows, columns = matrix.shape
    words = np.zeros((rows, matrix_stride(columns)), np.uint64)
    words[:, : word_count(columns)] = pack(matrix)
    pivot_rows = pivot_transform(words.ctypes.data, rows, columns, words.shape[1])
    return unpack(words, columns), pivot_rows


def product(left: Bits, right: Bits) -> Bits:
    return ((left.astype(np.float32) @ right.astype(np.float32)).astype(np.int64) & 1).astype(
        np.uint8
    )


def cover(module: Module, t: int) -> Words:
    """The generators of degree t: the cells that the decomposables leave without a pivot."""
    dimension = module.dimension(t)
    if dimension == 0:
        return np.zeros((0, 0), np.uint64)
    images = [
        module.action(1 << g, t - int(GENERATOR_DEGREE[g])) for g in module.profile.generators
    ]
    _, pivot_rows = _pivoted(np.concatenate([np.zeros((0, dimension), np.uint8), *images]))
    return pack(np.eye(dimension, dtype=np.uint8)[pivot_rows < 0])


def lift_from_module(
    module: Module, finished: Finished, basis: MilnorBasis, t: int, cells: Words
) -> Words:
    """Elements of F_0 in degree t with these images in M."""
    dimension, blocks = module.dimension(t), [np.zeros((0, module.dimension(t)), np.uint8)]
    for degree in range(module.bottom, t + 1):
        words = basis[t - degree].tolist()
        for image in unpack(finished.differentials(0, degree), module.dimension(degree)):
            block = np.zeros((64 * word_count(len(words)), dimension), np.uint8)
            for i, word in enumerate(words if dimension else []):
                block[i] = product(image, module.action(word, degree))
            blocks.append(block)
    transformed, pivot_rows = _pivoted(np.concatenate(blocks))
    if (pivot_rows < 0).any():
        raise ResidualError(f"row 0 does not cover the module in degree {t}")
    result = np.zeros((len(cells), len(transformed)), np.uint8)
    result[:, pivot_rows] = product(unpack(cells, dimension), transformed[pivot_rows])
    return pack(result)
