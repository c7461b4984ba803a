"""A card: its memory, its stream, and launches. Any thread may use it."""

import contextlib
import copy
import ctypes
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpu.cuda.compiler import binary, precompile, toolkit_version
from gpu.cuda.driver import (
    ALLOCATION_PINNED,
    FUNCTION_MAX_DYNAMIC_SHARED,
    HOST_DEVICE_MAP,
    LOCATION_DEVICE,
    STREAM_NON_BLOCKING,
    DeviceAttribute,
    Driver,
    PoolAttribute,
    PoolProperties,
    query,
)
from gpu.cuda.kernels import MAX_ARGUMENTS, Kernel, imported_kernels
from gpu.cuda.staging import Staging
from steenrod.bulk import map_in_bulk
from steenrod.errors import OutOfMemoryError, SteenrodError

EVERYTHING = 2**64 - 1
DRIVER_WITH_POOL_LIMITS = 12, 2
LARGE_ALLOCATION = 256 << 20
PARAMETER_BYTES = 256
SIDE_STAGING_BYTES = 256 << 10
PART_BYTES = 32 << 20  # of a large copy, for one thread
URGENT = -1  # a stream's priority
MAX_BLOCKS = 2**31 - 1
MAX_GRID_HEIGHT = 65535
OLDEST_ARCHITECTURE = {12: 70, 13: 75}  # by the toolkit's major version


class Allocation:
    """Device memory. Dropping it frees it once the work queued until then is done."""

    __slots__ = ("__weakref__", "_device", "address", "nbytes")

    def __init__(self, device: "CudaDevice", address: int, nbytes: int) -> None:
        self._device, self.address, self.nbytes = device, address, nbytes

    def __del__(self) -> None:
        # After a fault on the card every call fails, and the first has been reported.
        with contextlib.suppress(SteenrodError):
            self._device.driver.cuMemFreeAsync(self.address, self._device.stream)


class HostAllocation(Allocation):
    """Pinned memory of the host, which kernels reach at the same address."""

    def __init__(self, device: "CudaDevice", nbytes: int, for_kernels: bool = True) -> None:
        address = query(device.driver.cuMemHostAlloc, max(nbytes, 1), HOST_DEVICE_MAP)
        super().__init__(device, address, nbytes)
        if for_kernels:
            device.host_ranges[address] = address + max(nbytes, 1)

    def __del__(self) -> None:
        with contextlib.suppress(SteenrodError, AttributeError):
            self._device.host_ranges.pop(self.address, None)
            self._device.synchronize()
            self._device.driver.cuMemFreeHost(self.address)


class StreamEvent:
    """The moment at which the card finishes the work queued so far."""

    def __init__(self, device: "CudaDevice") -> None:
        self._device = device
        self.handle = query(device.driver.cuEventCreate, 0)
        device.driver.cuEventRecord(self.handle, device.stream)

    def wait(self) -> None:
        self._device.driver.cuEventSynchronize(self.handle)

    def seconds_since(self, earlier: "StreamEvent") -> float:
        """Wait for this event, and return the card's time from an earlier one."""
        self.wait()
        elapsed = self._device.driver.cuEventElapsedTime
        return query(elapsed, earlier.handle, self.handle, kind=ctypes.c_float) / 1000

    def __del__(self) -> None:
        with contextlib.suppress(SteenrodError, AttributeError):
            self._device.driver.cuEventDestroy_v2(self.handle)


class _ThreadState(threading.local):
    """A thread's launch arguments. Making one binds the card's context to the thread."""

    def __init__(self, driver: Driver, context: int) -> None:
        driver.cuCtxSetCurrent(context)
        self.driver, self.may_overflow = driver, False
        self.values = (ctypes.c_int64 * MAX_ARGUMENTS)()
        first = ctypes.addressof(self.values)
        self.pointers = (ctypes.c_void_p * MAX_ARGUMENTS)(
            *range(first, first + 8 * MAX_ARGUMENTS, 8)
        )


class CudaDevice:
    """One card. All methods but `download`, `read` and `synchronize` only queue work, in order."""

    shares_host_memory = False  # the emulator does, so that CPU kernels can stand in

    def __init__(self, driver: Driver, ordinal: int = 0, staging_bytes: int = 4 << 20) -> None:
        card = query(driver.cuDeviceGet, ordinal)
        name = ctypes.create_string_buffer(256)
        driver.cuDeviceGetName(name, len(name), card)
        self.name = name.value.decode()
        attributes = {key: query(driver.cuDeviceGetAttribute, key, card) for key in DeviceAttribute}
        if not attributes[DeviceAttribute.MEMORY_POOLS_SUPPORTED]:
            raise SteenrodError(f"The driver of the {self.name} has no stream-ordered allocator.")
        self.architecture: int = (
            10 * attributes[DeviceAttribute.COMPUTE_CAPABILITY_MAJOR]
            + attributes[DeviceAttribute.COMPUTE_CAPABILITY_MINOR]
        )
        self.processors: int = attributes[DeviceAttribute.MULTIPROCESSOR_COUNT]
        self.driver_version = divmod(query(driver.cuDriverGetVersion) // 10, 100)
        self.forced_tier: str | None = None  # see gpu.linalg.tiers

        self._thread = _ThreadState(driver, query(driver.cuDevicePrimaryCtxRetain, card))
        self.stream: int = query(driver.cuStreamCreate, STREAM_NON_BLOCKING)
        self._ordinal, self._limit = ordinal, EVERYTHING
        self._pool = query(driver.cuDeviceGetDefaultMemPool, card)
        self._pools = {
            EVERYTHING: self._pool
        }  # by limit. Buffers outlive one, so none is destroyed.
        self._retain(EVERYTHING)
        self.total_memory = self._memory_info()[1]
        self._staging = Staging(driver, self.stream, staging_bytes)
        self._functions: dict[Kernel, int] = {}
        self._loading = threading.Lock()
        self.launched: set[Kernel] = set()
        self.host_ranges: dict[int, int] = {}  # where each HostAllocation starts and stops
        self._parameters = query(driver.cuMemAlloc_v2, PARAMETER_BYTES), threading.Lock()
        self._idle_streams: list[tuple[int, Staging, tuple[int, threading.Lock]]] = []

    @property
    def driver(self) -> Driver:
        """The driver, with this card current on the calling thread."""
        return self._thread.driver

    @contextlib.contextmanager
    def beside(self) -> Iterator["CudaDevice"]:
        """The same card with another stream, which starts after the work queued so far.

        Its kernels go first, and others fill the rest of the card. This ends by waiting for them.
        """
        driver, side = self.driver, copy.copy(self)
        try:
            side.stream, side._staging, side._parameters = self._idle_streams.pop()
        except IndexError:
            side.stream = query(driver.cuStreamCreateWithPriority, STREAM_NON_BLOCKING, URGENT)
            side._staging = Staging(driver, side.stream, SIDE_STAGING_BYTES)
            side._parameters = query(driver.cuMemAlloc_v2, PARAMETER_BYTES), threading.Lock()
        queued = self.event()
        driver.cuStreamWaitEvent(side.stream, queued.handle, 0)
        try:
            yield side
        finally:
            side.synchronize()
            self._idle_streams.append((side.stream, side._staging, side._parameters))

    def _memory_info(self) -> tuple[int, int]:
        total = ctypes.c_uint64()
        return query(self.driver.cuMemGetInfo_v2, ctypes.byref(total)), total.value

    def _pool_bytes(self, attribute: PoolAttribute) -> int:
        value = ctypes.c_uint64()
        self.driver.cuMemPoolGetAttribute(self._pool, attribute, ctypes.byref(value))
        return value.value

    @property
    def free_memory(self) -> int:
        """Bytes that `allocate` can still have, those that it keeps for reuse included."""
        most = self._memory_info()[0] + self._pool_bytes(PoolAttribute.RESERVED_MEM_CURRENT)
        return min(most, self._limit) - self._pool_bytes(PoolAttribute.USED_MEM_CURRENT)

    @property
    def used_memory(self) -> int:
        """Bytes in use as the driver sees it: contexts, code, local memory and other processes
        included, and all that `allocate` keeps for reuse."""
        free, total = self._memory_info()
        return total - free

    def limit(self, nbytes: int) -> None:
        """From now on, act as a card of this size would.

        Freed memory is kept for reuse, and its fragments can come to as much again as is in use.
        A driver older than 535 takes back the excess only when the host waits for the card.
        """
        if nbytes != self._limit:
            self._retain(0)
            self._trim()
            if nbytes not in self._pools:
                self._pools[nbytes] = self._new_pool(nbytes)
            self._limit, self._pool = nbytes, self._pools[nbytes]
            self._retain(nbytes)

    def _new_pool(self, nbytes: int) -> int:
        properties = PoolProperties(ALLOCATION_PINNED, 0, LOCATION_DEVICE, self._ordinal)
        if self.driver_version >= DRIVER_WITH_POOL_LIMITS:
            properties.max_bytes = nbytes
        return query(self.driver.cuMemPoolCreate, ctypes.byref(properties))

    def _retain(self, nbytes: int) -> None:
        threshold = ctypes.byref(ctypes.c_uint64(nbytes))
        self.driver.cuMemPoolSetAttribute(self._pool, PoolAttribute.RELEASE_THRESHOLD, threshold)

    def _trim(self) -> None:
        self.synchronize()
        self.driver.cuMemPoolTrimTo(self._pool, 0)

    def allocate(self, nbytes: int) -> Allocation:
        """Uninitialised memory, aligned to 256 bytes."""
        try:
            return self.allocate_on_card(nbytes)
        except OutOfMemoryError:
            if not self.may_overflow:
                raise
        return HostAllocation(self, int(nbytes))

    @property
    def may_overflow(self) -> bool:
        return self._thread.may_overflow

    @contextlib.contextmanager
    def overflowing(self) -> Iterator[None]:
        """Within this, the calling thread allocates the host's memory when the card is full."""
        before, self._thread.may_overflow = self.may_overflow, True
        try:
            yield
        finally:
            self._thread.may_overflow = before

    def is_on_host(self, address: int) -> bool:
        return any(start <= address < stop for start, stop in self.host_ranges.copy().items())

    @contextlib.contextmanager
    def parameters(self, array: NDArray[Any]) -> Iterator[int]:
        """The address of a copy of this small array, for one launch. It cannot lack the room."""
        address, lock = self._parameters
        assert array.nbytes <= PARAMETER_BYTES
        with lock:
            self.write(address, array)
            yield address

    def allocate_on_card(self, nbytes: int) -> Allocation:
        nbytes = int(nbytes)
        request = self.driver.cuMemAllocFromPoolAsync, max(nbytes, 1), self._pool, self.stream
        # A request that fails has taken all there is meanwhile, and may starve other processes.
        if nbytes < min(LARGE_ALLOCATION, self._limit) or nbytes <= self.free_memory:
            with contextlib.suppress(OutOfMemoryError):
                return Allocation(self, query(*request), nbytes)
            self._trim()
            with contextlib.suppress(OutOfMemoryError):
                return Allocation(self, query(*request), nbytes)
        raise OutOfMemoryError(
            f"The {self.name} has {self.free_memory >> 20} MiB free, and {-(-nbytes >> 20)} MiB "
            "are needed. Lower the memory budget, or use a larger card."
        )

    def upload(self, array: NDArray[Any]) -> Allocation:
        buffer = self.allocate(array.nbytes)
        self.write(buffer.address, array)
        return buffer

    def write(self, address: int, array: NDArray[Any]) -> None:
        """Queue an upload. The array may be changed or dropped as soon as this returns."""
        data = array.ravel().view(np.uint8)

        def write_part(start: int) -> None:
            self._bound_staging().upload(int(address) + start, data[start : start + PART_BYTES])

        if len(data) < 4 * PART_BYTES:  # too little to share among threads
            self._bound_staging().upload(int(address), data)
        else:
            map_in_bulk(write_part, range(0, len(data), PART_BYTES), len(data))

    def download(self, address: int, count: int, dtype: DTypeLike) -> NDArray[Any]:
        array = np.empty(count, dtype)
        self.read(address, array)
        return array

    def read(self, address: int, array: NDArray[Any]) -> None:
        """Download into a contiguous array."""
        assert array.flags.c_contiguous
        data = array.ravel().view(np.uint8)

        def read_part(start: int) -> None:
            part = data[start : start + PART_BYTES]
            self._bound_staging().download(int(address) + start, part)

        map_in_bulk(read_part, range(0, max(len(data), 1), PART_BYTES), len(data))

    def _bound_staging(self) -> Staging:
        _ = self.driver  # makes the card current on this thread
        return self._staging

    def zero(self, address: int, nbytes: int) -> None:
        if nbytes:
            self.driver.cuMemsetD8Async(int(address), 0, int(nbytes), self.stream)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        if nbytes:
            self.driver.cuMemcpyAsync(int(target), int(source), int(nbytes), self.stream)

    def event(self) -> StreamEvent:
        return StreamEvent(self)

    def synchronize(self) -> None:
        self.event().wait()

    def time(self, work: Callable[[], object]) -> float:
        """Seconds on the card from the first to the last of what `work` queues."""
        start = self.event()
        work()
        return self.event().seconds_since(start)

    def run(self, kernel: Kernel, threads: int, *arguments: int) -> None:
        """Queue a `per_thread` kernel for the threads 0 <= thread < threads."""
        self.launch(kernel, (-(-threads // kernel.block), 1), threads, *arguments)

    def launch(self, kernel: Kernel, grid: tuple[int, int], *arguments: int) -> None:
        """Queue a cooperative kernel on a grid of blocks, given as its width and height."""
        width, height = int(grid[0]), int(grid[1])
        if width <= 0 or height <= 0:
            return
        if width > MAX_BLOCKS or height > MAX_GRID_HEIGHT:
            raise ValueError(f"{kernel.name} cannot run on {width} by {height} blocks")
        function = self._functions.get(kernel) or self.function(kernel)
        self.launched.add(kernel)
        state = self._thread
        kernel.layout.pack_into(state.values, 0, *arguments)
        shape = width, height, 1, kernel.block, 1, 1, kernel.shared_bytes
        state.driver.cuLaunchKernel(function, *shape, self.stream, state.pointers, None)

    def prepare(self, kernels: Iterable[Kernel] | None = None) -> None:
        """Compile in parallel and load these kernels, by default all that have been imported."""
        chosen = imported_kernels() if kernels is None else kernels
        chosen = [kernel for kernel in chosen if self.architecture in kernel.architectures]
        self._precompile(chosen)
        for kernel in chosen:
            self.function(kernel)

    def _precompile(self, kernels: list[Kernel]) -> None:
        precompile(kernels, self.architecture)

    def function(self, kernel: Kernel) -> int:
        """The driver's handle of a kernel, which is built and loaded on first use."""
        with self._loading:
            if kernel not in self._functions:
                self._functions[kernel] = self._load(kernel)
            return self._functions[kernel]

    def _load(self, kernel: Kernel) -> int:
        built = binary(kernel, self.architecture)
        module = query(self.driver.cuModuleLoadData, built.cubin)
        function = query(self.driver.cuModuleGetFunction, module, built.entry.encode())
        self.driver.cuFuncSetAttribute(function, FUNCTION_MAX_DYNAMIC_SHARED, kernel.shared_bytes)
        return function


def check_toolkit(device: CudaDevice, toolkit: tuple[int, int]) -> None:
    """Refuse a compiler that cannot build for this card, or whose code its driver cannot load."""
    if device.architecture < min(OLDEST_ARCHITECTURE.values()):
        raise SteenrodError(f"The {device.name} is too old: a V100 or newer is needed.")
    if device.driver_version[0] < min(OLDEST_ARCHITECTURE):
        raise SteenrodError("The NVIDIA driver is too old: version 525 or newer is needed.")
    if device.architecture < OLDEST_ARCHITECTURE.get(toolkit[0], 0):
        problem = f"cannot compile for the {device.name}"
    elif toolkit[0] > device.driver_version[0]:
        problem = "needs a newer NVIDIA driver"
    else:
        return
    raise SteenrodError(f"CUDA {toolkit[0]} {problem}. Install steenrod-actors[cu12] instead.")


@cache
def open_device() -> CudaDevice:
    """The first card that CUDA_VISIBLE_DEVICES shows, or a SteenrodError that says why not."""
    driver = Driver()
    driver.cuInit(0)
    toolkit = toolkit_version()
    device = CudaDevice(driver)
    check_toolkit(device, toolkit)
    return device
