"""The card's kernels against the CPU's: on fibers here, and in every tier on a card."""

import itertools

import numpy as np
import pytest

from gpu.backend import CudaBackend
from gpu.cuda.runtime import HostAllocation
from gpu.linalg import elimination, product
from gpu.linalg.against_cpu import slabs_agree, staircase_agrees
from gpu.linalg.arithmetic import CudaArithmetic
from gpu.linalg.elimination import pivot_transforms, scratch_bytes
from gpu.linalg.placement import suits_the_host
from gpu.linalg.product import gemm, multiply_jobs
from gpu.linalg.slabs import slab_bytes, slab_width
from gpu.linalg.tiers import TIERS, available_tiers, forced
from gpu.linalg.transpose import transpose
from steenrod.device.jobs import Matrix
from steenrod.errors import InputError, OutOfMemoryError, SteenrodError
from steenrod.grading import Box
from steenrod.linalg.pivot import pivot_transform
from steenrod.modules.lookup import load_module
from tests.gpu import emulator, fibers
from tests.gpu.emulator import EmulatedDevice
from tests.linalg import reference
from tests.linalg.reference import awkward_bits, pack, random_bits
from tests.resolution import runs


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


def check_products(device, shapes, run, upload=None):
    rng = np.random.default_rng(2)
    jobs, checks = [], []
    for rows, inner, columns in shapes:
        a, b = random_bits(rng, rows, inner + 30), random_bits(rng, inner, columns)
        c = random_bits(rng, rows, columns)
        packed = [pack(c), pack(a), pack(b)]
        buffers = list(map(upload or device.upload, packed))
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


def check_transforms(device, cases, transform=pivot_transforms):
    matrices = [pack(bits) for bits in cases]
    buffers = [device.upload(matrix) for matrix in matrices]
    shapes = [(*bits.shape, matrix.shape[1]) for bits, matrix in zip(cases, matrices, strict=True)]
    found = transform(device, [(b.address, *s) for b, s in zip(buffers, shapes, strict=True)])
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


def test_rows_that_are_zero_so_far_are_skipped(tiered, monkeypatch):
    monkeypatch.setattr(elimination, "WIDTHS", (1 << 62, 512, 256))
    monkeypatch.setattr(elimination, "STAIRCASE_BLOCKS", 1)
    rng, seen, search = np.random.default_rng(4), [], elimination.zero_rows_above
    monkeypatch.setattr(
        elimination, "zero_rows_above", lambda *given: seen.append(search(*given)) or seen[0]
    )
    stairs, late = awkward_bits(rng, 800, 1100, "dependent"), random_bits(rng, 300, 600)
    stairs[:600, :512] = stairs[:300, :1024] = late[:, :512] = 0
    check_transforms(tiered, [stairs, late, random_bits(rng, 9, 40)])
    assert seen[0].tolist() == [[512, 256, 0], [256, 0, 0], [0, 0, 0]]


def test_a_staircase_on_a_stream_of_its_own(device):
    assert staircase_agrees(device, 900, 13000)


def test_the_cpu_stands_in_on_the_emulator():
    check_transforms(EmulatedDevice(), [random_bits(np.random.default_rng(4), 90, 50)])


@pytest.mark.skipif(not fibers.SUPPORTED, reason="fibers need glibc")
@pytest.mark.parametrize(
    ("shapes", "tier", "on_card"),
    [
        ([(40, 30), (0, 7), (7, 0)], None, False),
        ([(40, 30)], "plain", True),
        ([(40, 30), (30_000, 9)], None, True),
    ],
)
def test_a_small_batch_goes_to_the_host(shapes, tier, on_card, monkeypatch):
    device, rng = EmulatedDevice(architecture=70, fibers=True), np.random.default_rng(5)
    monkeypatch.setattr("gpu.backend.elimination_agrees", lambda device, shapes: True)
    with forced(device, tier):
        cases = [awkward_bits(rng, *shape, "sparse") for shape in shapes]
        check_transforms(device, cases, pivot_where_faster)
    assert (device.driver.launches > 0) == on_card


def pivot_where_faster(device, matrices):
    return CudaBackend(device, 1).pivot([Matrix(*matrix) for matrix in matrices])


def test_the_host_does_not_hide_a_card_that_eliminates_wrongly(monkeypatch):
    cases = [random_bits(np.random.default_rng(7), 9, 9)]
    check_transforms(EmulatedDevice(), cases, pivot_where_faster)
    monkeypatch.setattr(elimination, "pivot_transform", lambda *matrix: np.full(matrix[2], -1))
    with pytest.raises(SteenrodError, match="eliminates wrongly"):
        check_transforms(EmulatedDevice(), cases, pivot_where_faster)


def test_what_suits_the_host():
    def square(size):
        return 0, size, size, -(-size // 512) * 8

    assert suits_the_host([square(50)]) and suits_the_host([(0, 4, 5000, 80)])
    assert not suits_the_host([square(50)] * 100)
    assert not suits_the_host([square(2000)]) and not suits_the_host([square(np.int64(3 << 20))])


def test_a_matrix_without_room_for_its_scratch_is_untouched_and_goes_to_the_host():
    bits = random_bits(np.random.default_rng(6), 300, 300)
    matrix = pack(bits)
    device = EmulatedDevice(matrix.nbytes + 1000, architecture=70, fibers=True)
    buffer = device.upload(matrix)
    with pytest.raises(OutOfMemoryError):
        pivot_transforms(device, [(buffer.address, 300, 300, 8)])
    assert np.array_equal(fetch(device, buffer, matrix), matrix)
    del buffer
    expected, expected_rows = reference.pivot_transform(bits)
    assert np.array_equal(CudaArithmetic(device).pivot_transform(matrix, 300), expected_rows)
    assert np.array_equal(matrix, expected)


@pytest.mark.parametrize(
    ("shape", "width"),
    [
        ((0, 600, 1), 512),
        ((40, 1, 1), 512),
        ((300, 1100, 280), 512),
        ((1300, 1030, 1000), 512),
        ((200, 2100, 150), 1536),
    ],
)
def test_elimination_in_slabs(tiered, shape, width, monkeypatch):
    monkeypatch.setattr(emulator, "JUNK", 0)  # the usual junk reads as a column without a pivot
    assert slabs_agree(tiered, (shape,), width)


def test_slabs_are_as_few_as_fit_and_of_one_width():
    assert slab_width(1000, 100, 1 << 30) == slab_width(10**6, 10**6, 0) == 512
    assert slab_width(2 * 10**6, 10**6, 1 << 40) == 62976  # 16 of them
    for nbytes in (1 << 29, 3 << 30, 20 << 30):
        assert nbytes / 2 < slab_bytes(2 * 10**6, slab_width(2 * 10**6, 10**6, nbytes)) <= nbytes


@pytest.mark.parametrize("on_host", ["c", "b", "abc"])
def test_products_of_matrices_in_the_hosts_memory(tiered, on_host, monkeypatch):
    def upload(matrix):
        is_on_host = next(names) in on_host
        buffer = (
            HostAllocation(tiered, matrix.nbytes) if is_on_host else tiered.allocate(matrix.nbytes)
        )
        tiered.write(buffer.address, matrix)
        return buffer

    names = itertools.cycle("cab")
    monkeypatch.setattr(product, "STAGED_BYTES", 4096)
    shapes = [(0, 5, 5), (5, 0, 5), (5, 5, 0), (3, 300, 700), (150, 7, 520)]
    check_products(tiered, shapes, lambda jobs: multiply_jobs(tiered, np.array(jobs)), upload)


def test_a_run_goes_on_when_the_card_has_less_than_its_budget():
    sphere, box, device = load_module("S_2"), Box(30, 6), EmulatedDevice()
    backend = CudaBackend(device, 1)
    device.driver.memory = 200_000  # as if another process had taken the rest
    on_card = runs.run(sphere, box, backend)
    assert runs.contents(on_card) == runs.contents(runs.run(sphere, box))
    assert backend.overflow.peak_bytes > 0


def test_a_tier_that_the_card_lacks_is_refused():
    with pytest.raises(InputError, match="mma, plain"), forced(EmulatedDevice(), "wgmma"):
        pass
