import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from enum import IntEnum

import numpy as np
import pytest

from gpu.backend import CudaBackend
from gpu.cuda import driver
from gpu.cuda.intrinsics import atomic_xor
from gpu.cuda.kernels import per_thread
from gpu.cuda.runtime import check_toolkit
from steenrod.errors import OutOfMemoryError, SteenrodError
from steenrod.jit.decorators import portable
from steenrod.jit.memory import load_i64
from tests.gpu.emulator import EmulatedDevice


@portable
def _fold(thread, target, source, width):
    atomic_xor(target, thread % width, load_i64(source, thread))


FOLD = per_thread(_fold)


def fold(device, words):
    source, target = device.upload(words), device.allocate(8 * words.shape[1])
    device.zero(target.address, target.nbytes)
    device.run(FOLD, words.size, target.address, source.address, np.int64(words.shape[1]))
    del source
    return device.download(target.address, words.shape[1], np.int64)


def test_threads_share_a_device(device):
    rng = np.random.default_rng(0)
    inputs = [rng.integers(-(2**63), 2**63, (rows, 7)) for rows in rng.integers(0, 9000, 40)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda words: fold(device, words), inputs))
    for words, result in zip(inputs, results, strict=True):
        assert np.array_equal(result, np.bitwise_xor.reduce(words))


def test_the_ring_does_not_lap_a_thread_that_is_still_copying(monkeypatch):
    device = EmulatedDevice()
    words = np.arange(40 * 8192).reshape(40, -1)  # each row fills a segment
    buffer, copy = device.allocate(words.nbytes), device.driver.cuMemcpyAsync
    begun, lapping = threading.Event(), threading.Event()

    def slow_at_first(target, *rest):
        if target == buffer.address:
            begun.set()
            assert lapping.wait(60)
        copy(target, *rest)

    wait = device._staging._written.wait
    monkeypatch.setattr(device._staging._written, "wait", lambda: (lapping.set(), wait()))
    monkeypatch.setattr(device.driver, "cuMemcpyAsync", slow_at_first)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(device.write, buffer.address, words[0])
        begun.wait()
        for number in range(1, len(words)):
            device.write(buffer.address + number * words[0].nbytes, words[number])
        first.result()
    assert np.array_equal(device.download(buffer.address, words.size, np.int64), words.ravel())


def test_copies_longer_than_the_ring_and_of_strided_arrays(device):
    words = np.arange(10_000_002)[::2]
    first, second = device.upload(words), device.allocate(words.nbytes)
    device.copy(second.address, first.address, words.nbytes)
    assert second.address % 256 == 0
    assert np.array_equal(device.download(second.address, len(words), np.int64), words)
    assert len(device.download(device.upload(words[:0]).address, 0, np.int64)) == 0


def test_memory_is_refused_and_comes_back(device):
    free = device.free_memory
    held = device.allocate(64 << 20)
    assert device.free_memory <= free - held.nbytes
    with pytest.raises(OutOfMemoryError, match="MiB free"):
        device.allocate(device.free_memory + held.nbytes)
    del held
    device.synchronize()
    assert device.free_memory > free - (32 << 20)


def test_a_budget_limits_every_allocation_until_its_backend_closes(device):
    with closing(CudaBackend(device, 1, 128 << 20)):
        held = device.allocate(40 << 20)
        assert device.free_memory < 128 << 20
        with pytest.raises(OutOfMemoryError, match="MiB free"):
            device.allocate(128 << 20)
    assert device.allocate(128 << 20).address != held.address


def test_the_emulator_notices_an_overrun():
    device = EmulatedDevice()
    buffer = device.allocate(8)
    device.zero(buffer.address, 9)
    del buffer
    with pytest.raises(AssertionError, match="outside"):
        device.synchronize()


def test_a_missing_driver_and_a_wrong_toolkit_are_explained():
    with pytest.raises(SteenrodError, match="no NVIDIA driver"):
        driver.Driver("libnothing.so")
    check_toolkit(EmulatedDevice(architecture=70), (12, 9))
    with pytest.raises(SteenrodError, match="cu12"):
        check_toolkit(EmulatedDevice(architecture=70), (13, 0))
    with pytest.raises(SteenrodError, match="too old"):
        check_toolkit(EmulatedDevice(architecture=61), (12, 9))


def test_constants_are_nvidias():
    bindings = pytest.importorskip("cuda.bindings.driver")
    groups: list[tuple[type[IntEnum], object, str]] = [
        (driver.DeviceAttribute, bindings.CUdevice_attribute, "CU_DEVICE_ATTRIBUTE_"),
        (driver.PoolAttribute, bindings.CUmemPool_attribute, "CU_MEMPOOL_ATTR_"),
    ]
    for ours, theirs, prefix in groups:
        assert all(getattr(theirs, prefix + key.name) == key.value for key in ours)
    assert bindings.CUresult(driver.OUT_OF_MEMORY).name == "CUDA_ERROR_OUT_OF_MEMORY"
    assert "MAX_DYNAMIC" in bindings.CUfunction_attribute(driver.FUNCTION_MAX_DYNAMIC_SHARED).name


def test_pool_properties_are_laid_out_as_nvidias():
    bindings = pytest.importorskip("cuda.bindings.driver")
    theirs = bindings.CUmemPoolProps()
    theirs.allocType = bindings.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    theirs.location.type = bindings.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    theirs.location.id, theirs.maxSize = 7, 5 << 32
    ours = driver.PoolProperties(
        driver.ALLOCATION_PINNED, 0, driver.LOCATION_DEVICE, ordinal=7, max_bytes=5 << 32
    )
    assert bytes(ours) == ctypes.string_at(theirs.getPtr(), ctypes.sizeof(ours))


@pytest.mark.parametrize(("share", "is_kept"), [(0.01, True), (0.1, True), (0.2, False)])
def test_the_largest_scratch_outlasts_the_cache_unless_it_is_too_large(share, is_kept):
    with closing(CudaBackend(EmulatedDevice(memory=64 << 20), 1)) as backend:
        words = int(backend.memory * share) // 8
        with backend.scratch(words), backend.scratch(100):
            backend.cache.put("owner", "item", backend.allocate(100))
        assert backend.spare_words == words
        while backend.cache.get("owner", "item"):
            assert backend.make_room()
        assert bool(backend.spare_words) == is_kept
        assert backend.make_room() == is_kept
        assert not backend.spare_words and not backend.make_room()
