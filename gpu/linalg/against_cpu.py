"""The linear algebra kernels against the CPU's, bit for bit, on awkward shapes."""

from collections.abc import Callable

import numpy as np

from gpu.cuda.runtime import CudaDevice, HostAllocation
from gpu.linalg.arithmetic import CudaArithmetic
from gpu.linalg.elimination import pivot_transforms
from gpu.linalg.product import multiply_jobs
from gpu.linalg.slabs import pivot_in_slabs, slab_bytes
from steenrod.arrays import Ints, Words, pack, word_count
from steenrod.linalg.matrix import random_rows, zero_rows
from steenrod.linalg.systems import CpuArithmetic

Shapes = tuple[tuple[int, int, int], ...]


def _operands(rng: np.random.Generator, rows: int, inner: int, columns: int) -> list[Words]:
    shapes = (rows, columns), (rows, inner), (inner, columns)
    return [random_rows(rng, *shape) for shape in shapes]


def gemm_agrees(device: CudaDevice, shapes: Shapes) -> bool:
    """Whether the card multiplies as the CPU does. A shape is rows, inner size and columns."""
    rng, agree = np.random.default_rng(), True
    for shape in shapes:
        c, a, b = _operands(rng, *shape)
        expected = c.copy()
        CpuArithmetic().add_product(expected, a, b)
        CudaArithmetic(device).add_product(c, a, b)
        agree &= np.array_equal(c, expected)
    return agree


def small_products_agree(device: CudaDevice, shapes: Shapes) -> bool:
    rng = np.random.default_rng()
    operands = [_operands(rng, *shape) for shape in shapes]
    buffers = [[device.upload(matrix) for matrix in three] for three in operands]
    jobs = []
    for (_, a, b), (x, y, z) in zip(operands, buffers, strict=True):
        words = b.shape[1]
        jobs.append(
            (x.address, words, y.address, a.shape[1], z.address, words, len(a), len(b), words)
        )
    multiply_jobs(device, np.array(jobs))
    agree = True
    for (c, a, b), (x, _, _) in zip(operands, buffers, strict=True):
        CpuArithmetic().add_product(c, a, b)
        agree &= np.array_equal(device.download(x.address, c.size, c.dtype), c.ravel())
    return agree


def scattered_matrix(rng: np.random.Generator, rows: int, columns: int, rank: int) -> Words:
    """A matrix of at most this rank, whose pivots lie anywhere."""
    left, right = random_rows(rng, rows, rank), random_rows(rng, rank, columns)
    for factor, width in (left, rank), (right, columns):
        starts = rng.integers(0, -(-width // 64), (len(factor), 1))
        factor[np.arange(factor.shape[1]) < starts] = 0
    matrix = zero_rows(rows, columns)
    CpuArithmetic().add_product(matrix, left, right)
    return matrix


def sparse_matrix(rng: np.random.Generator, rows: int, columns: int, density: float) -> Words:
    matrix = zero_rows(rows, columns)
    matrix[:, : word_count(columns)] = pack(rng.random((rows, columns), np.float32) < density)
    return matrix


class BatchTrial:
    """The pivot transforms of these matrices, each given with its number of columns."""

    def __init__(self, device: CudaDevice, matrices: list[tuple[Words, int]]) -> None:
        self.device, self.matrices = device, matrices
        self.buffers = [device.upload(matrix) for matrix, _ in matrices]
        self.arguments = [
            (buffer.address, len(matrix), columns, matrix.shape[1])
            for buffer, (matrix, columns) in zip(self.buffers, matrices, strict=True)
        ]

    def run(self, transform: Callable[..., list[Ints]] = pivot_transforms) -> None:
        self.pivot_rows = transform(self.device, self.arguments)

    def is_right(self) -> bool:
        agree = True
        for index, (matrix, columns) in enumerate(self.matrices):
            expected = matrix.copy()
            pivot_rows = CpuArithmetic().pivot_transform(expected, columns)
            found = self.device.download(self.buffers[index].address, matrix.size, matrix.dtype)
            agree &= np.array_equal(pivot_rows, self.pivot_rows[index])
            agree &= np.array_equal(found, expected.ravel())
        return agree


def elimination_agrees(device: CudaDevice, shapes: Shapes) -> bool:
    """Whether the card eliminates as the CPU does. A shape is rows, columns and rank."""
    rng = np.random.default_rng()
    trial = BatchTrial(device, [(scattered_matrix(rng, *shape), shape[1]) for shape in shapes])
    trial.run()
    return trial.is_right()


def staircase_agrees(device: CudaDevice, rows: int, columns: int) -> bool:
    """The same for a matrix whose first rows start late, on a stream of its own."""
    matrix = scattered_matrix(np.random.default_rng(), rows, columns, rows * 3 // 4)
    first_words = np.linspace(word_count(columns), 0, rows)[:, None]
    matrix[np.arange(matrix.shape[1]) < first_words] = 0
    with device.beside() as side:
        trial = BatchTrial(side, [(matrix, columns)])
        trial.run()
    return trial.is_right()


def slabs_agree(device: CudaDevice, shapes: Shapes, width: int) -> bool:
    """Whether the card eliminates matrices in the host's memory as the CPU does."""
    rng, agree = np.random.default_rng(), True
    for rows, columns, rank in shapes:
        matrix = scattered_matrix(rng, rows, columns, rank)
        buffer, scratch = (
            HostAllocation(device, matrix.nbytes),
            device.allocate(slab_bytes(rows, width)),
        )
        device.write(buffer.address, matrix)
        on_host = buffer.address, rows, columns, matrix.shape[1]
        found = pivot_in_slabs(device, on_host, width, scratch.address)
        agree &= np.array_equal(found, CpuArithmetic().pivot_transform(matrix, columns))
        agree &= np.array_equal(
            device.download(buffer.address, matrix.size, matrix.dtype), matrix.ravel()
        )
    return agree
