"""The card's kernels against the CPU's: on fibers here, and in every tier on a card."""

import numpy as np
import pytest

from gpu.linalg import elimination, product
from gpu.linalg.elimination import pivot_transforms, scratch_bytes
from gpu.linalg.product import gemm, multiply_jobs
from gpu.linalg.tiers import TIERS, available_tiers, forced
from gpu.linalg.transpose import transpose
from steenrod.errors import InputError
from steenrod.linalg.pivot import pivot_transform
from tests.gpu import fibers
from tests.gpu.emulator import EmulatedDevice
from tests.linalg import reference
from tests.linalg.reference import awkward_bits, pack, random_bits


@pytest.fixture(params=["fibers", *TIERS])
def tiered(request):
    if request.param == "fibers":
        if not fibers.SUPPORTED:
            pytest.skip("fibers need glibc")
        yield EmulatedDevice(architecture=70, fibers=True)
        return
    device = request.getfixturevalue("cuda_device")
    if request.param not in available_tiers(device):
        pytest.skip(f"this card has no {request.param}")
    with forced(device, request.param):
        yield device


def fetch(device, buffer, like):
    return device.download(buffer.address, like.size, like.dtype).reshape(like.shape)


def check_products(device, shapes, run):
    rng = np.random.default_rng(2)
    jobs, checks = [], []
    for rows, inner, columns in shapes:
        a, b = random_bits(rng, rows, inner + 30), random_bits(rng, inner, columns)
        c = random_bits(rng, rows, columns)
        packed = [pack(c), pack(a), pack(b)]
        buffers = [device.upload(matrix) for matrix in packed]
        operands = [(buffer.address, m.shape[1]) for buffer, m in zip(buffers, packed, strict=True)]
        jobs.append([*np.ravel(operands).tolist(), rows, inner, -(-columns // 64)])
        checks.append((buffers, pack(c ^ reference.product(a[:, :inner], b))))
    run(jobs)
    for buffers, expected in checks:
        assert np.array_equal(fetch(device, buffers[0], expected), expected)


def test_transpose(tiered):
    bits = random_bits(np.random.default_rng(0), 300, 270)
    source, expected = pack(bits), pack(bits.T)
    buffers = tiered.allocate(expected.nbytes), tiered.upload(source)
    transpose(tiered, buffers[0].address, 8, buffers[1].address, 8, *bits.shape)
    assert np.array_equal(fetch(tiered, buffers[0], expected), expected)


def test_gemm_in_pieces(tiered, monkeypatch):
    monkeypatch.setattr(product, "TRANSPOSE_BYTES", 1 << 16)
    shapes = [(0, 5, 5), (5, 0, 5), (1, 1, 1), (70, 777, 600), (1100, 65, 300)]
    check_products(tiered, shapes, lambda jobs: [gemm(tiered, *job) for job in jobs])


def test_many_products_light_and_heavy(device):
    shapes = [(3, 3, 3), (0, 9, 9), (1, 1500, 1500), (40, 600, 600), (9, 0, 9), (200, 64, 65)]
    check_products(device, shapes, lambda jobs: multiply_jobs(device, np.array(jobs), 1 << 23))


def test_a_heavy_product_without_room_for_its_transpose_is_done_in_place():
    device = EmulatedDevice(memory=100_000, architecture=70, fibers=True)
    check_products(device, [(40, 600, 600)], lambda jobs: multiply_jobs(device, np.array(jobs), 1))


def check_transforms(device, cases):
    matrices = [pack(bits) for bits in cases]
    buffers = [device.upload(matrix) for matrix in matrices]
    shapes = [(*bits.shape, matrix.shape[1]) for bits, matrix in zip(cases, matrices, strict=True)]
    found = pivot_transforms(
        device, [(b.address, *s) for b, s in zip(buffers, shapes, strict=True)]
    )
    for matrix, shape, buffer, pivot_rows in zip(matrices, shapes, buffers, found, strict=True):
        assert np.array_equal(pivot_rows, pivot_transform(matrix.ctypes.data, *shape))
        assert np.array_equal(fetch(device, buffer, matrix), matrix)
    return sum(matrix.nbytes for matrix in matrices)


def test_a_batch_is_transformed_as_on_the_cpu(tiered, monkeypatch):
    monkeypatch.setattr(elimination, "WIDTHS", (1 << 62, 1024, 512, 256))
    rng = np.random.default_rng(3)
    cases = [
        awkward_bits(rng, rows, columns, kind)
        for rows, columns, kind in [
            (0, 7, "dense"),
            (330, 260, "dense"),
            (7, 0, "dense"),
            (1, 1, "dense"),
            (2300, 70, "sparse"),
            (200, 1300, "dependent"),
            (600, 520, "dependent"),
        ]
    ]
    cases[5][:, 256:512] = 0
    held = check_transforms(tiered, cases)
    if isinstance(tiered, EmulatedDevice):
        assert tiered.driver.peak <= held + sum(scratch_bytes(*bits.shape) for bits in cases)


def test_the_cpu_stands_in_on_the_emulator():
    check_transforms(EmulatedDevice(), [random_bits(np.random.default_rng(4), 90, 50)])


def test_a_tier_that_the_card_lacks_is_refused():
    with pytest.raises(InputError, match="mma, plain"), forced(EmulatedDevice(), "wgmma"):
        pass
