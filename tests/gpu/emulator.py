"""A card made of host memory. The runtime is the real one: only the driver is replaced.

Fresh and freed memory is filled with junk, and a write just outside a buffer is an error.
"""

import ctypes
import threading
import time
import types
from functools import cache

import numpy as np

from gpu.cuda.driver import DeviceAttribute, PoolAttribute
from gpu.cuda.runtime import EVERYTHING, CudaDevice
from steenrod.errors import OutOfMemoryError
from steenrod.jit import decorators as jit

GUARD, JUNK = 256, 0xA5


def _all_threads(arguments):
    for thread in range(arguments[0]):
        body(thread, *arguments[1:])  # noqa: F821 - supplied by compile_around


def compile_around(loop, kernel, **names):
    """Compile `loop` for the CPU with the kernel's body as `body`, cached as if in its file."""
    code = loop.__code__.replace(co_filename=kernel.body.__code__.co_filename)
    function = types.FunctionType(code, {"__name__": __name__, "body": kernel.body, **names})
    function.__qualname__ = f"{loop.__name__}.{kernel.name}"
    return jit.kernel(function)


@cache
def _on_cpu(kernel):
    if kernel.cooperates:
        from tests.gpu.fibers import on_fibers

        return on_fibers(kernel)
    compiled = compile_around(_all_threads, kernel)
    return lambda grid, arguments: compiled(arguments)


def _give(reference, value):
    reference._obj.value = value


class EmulatedDriver:
    """Does at once what a driver would queue."""

    def __init__(self, memory, architecture):
        self.memory, self.architecture = memory, architecture
        self.blocks, self.pinned, self.kernels, self.events = {}, {}, [None], {}
        self.used = self.reserved = self.peak = self.launches = self.overruns = 0
        self.lock, self.callbacks = threading.RLock(), {}

    def address_of(self, name):
        """A C function, whose status is 1 if the method raises."""
        if name not in self.callbacks:
            self.callbacks[name] = self._callback(name)
        return ctypes.cast(self.callbacks[name], ctypes.c_void_p).value

    def _callback(self, name):
        def call(*arguments):
            try:
                getattr(self, name)(*arguments)
            except Exception as error:
                self.failure = error
                return 1
            return 0

        arity = {"cuLaunchKernel": 11, "cuEventRecord": 2, "cuEventSynchronize": 1}.get(name, 4)
        return ctypes.CFUNCTYPE(*[ctypes.c_int64] * (1 + arity))(call)

    def error(self, name, status):
        return self.failure

    def _nothing(self, *arguments):
        pass

    cuDeviceGet = cuDevicePrimaryCtxRetain = cuCtxSetCurrent = cuStreamCreate = _nothing
    cuStreamCreateWithPriority = cuStreamWaitEvent = _nothing

    def cuDeviceGetDefaultMemPool(self, result, card):
        _give(result, EVERYTHING)  # a pool's handle is its limit

    def cuMemPoolCreate(self, result, properties):
        _give(result, properties._obj.max_bytes or EVERYTHING)

    def cuMemPoolSetAttribute(self, pool, attribute, value):
        assert attribute == PoolAttribute.RELEASE_THRESHOLD
        self.threshold = value._obj.value

    def cuMemPoolTrimTo(self, pool, nbytes):
        self.reserved = self.used

    def cuDeviceGetName(self, name, length, card):
        name.value = b"emulated card"

    def cuDriverGetVersion(self, result):
        _give(result, 13000)

    def cuDeviceGetAttribute(self, result, attribute, card):
        major, minor = divmod(self.architecture, 10)
        values = {
            DeviceAttribute.COMPUTE_CAPABILITY_MAJOR: major,
            DeviceAttribute.COMPUTE_CAPABILITY_MINOR: minor,
        }
        _give(result, values.get(attribute, 2))

    def cuMemGetInfo_v2(self, free, total):
        _give(free, self.memory - self.reserved)
        _give(total, self.memory)

    def cuMemPoolGetAttribute(self, pool, attribute, result):
        values = {
            PoolAttribute.RESERVED_MEM_CURRENT: self.reserved,
            PoolAttribute.USED_MEM_CURRENT: self.used,
        }
        _give(result, values[attribute])

    def cuMemHostAlloc(self, result, nbytes, flags):
        block = np.full(nbytes + GUARD, JUNK, np.uint8)
        address = block.ctypes.data + -block.ctypes.data % GUARD
        self.pinned[address] = block
        _give(result, address)

    def cuMemAlloc_v2(self, result, nbytes):
        self.cuMemHostAlloc(result, nbytes, 0)

    def cuMemFreeHost(self, address):
        self.pinned.pop(address)[:] = JUNK

    def cuMemAllocFromPoolAsync(self, result, nbytes, pool, stream):
        with self.lock:
            if self.used + nbytes > min(self.memory, pool):
                raise OutOfMemoryError("out of memory")
            block = np.full(nbytes + 3 * GUARD, JUNK, np.uint8)
            start = GUARD + -block.ctypes.data % GUARD
            self.blocks[block.ctypes.data + start] = block, start, nbytes
            self.used += nbytes
            self.reserved = max(self.reserved, self.used)
            self.peak = max(self.peak, self.used)
            _give(result, block.ctypes.data + start)

    def cuMemFreeAsync(self, address, stream):
        with self.lock:
            block, start, nbytes = self.blocks.pop(address)
            self.used -= nbytes
            block[start : start + nbytes] = JUNK
            self.overruns += (block[:start] != JUNK).any() or (
                block[start + nbytes :] != JUNK
            ).any()

    def cuMemcpyAsync(self, target, source, nbytes, stream):
        with self.lock:
            ctypes.memmove(target, source, nbytes)

    def cuMemsetD8Async(self, address, value, nbytes, stream):
        with self.lock:
            ctypes.memset(address, value, nbytes)

    def cuEventCreate(self, result, flags):
        marker = [0.0]
        self.events[id(marker)] = marker
        _give(result, id(marker))

    def cuEventRecord(self, event, stream):
        self.events[event][0] = time.perf_counter()

    def cuEventSynchronize(self, event):
        with self.lock:
            self.reserved = max(min(self.reserved, self.threshold), self.used)
        assert not self.overruns, "a kernel wrote outside a buffer"

    def cuEventElapsedTime(self, result, start, stop):
        _give(result, 1000 * (self.events[stop][0] - self.events[start][0]))

    def cuEventDestroy_v2(self, event):
        del self.events[event]

    def cuLaunchKernel(self, function, width, height, *rest):
        kernel, pointers = self.kernels[function], rest[-2]
        assert self.architecture in kernel.architectures
        if isinstance(pointers, int):
            pointers = (ctypes.c_int64 * kernel.arity).from_address(pointers)
        arguments = tuple(ctypes.c_int64.from_address(p).value for p in pointers[: kernel.arity])
        with self.lock:
            self.launches += 1
            _on_cpu(kernel)((width, height), arguments)


class EmulatedDevice(CudaDevice):
    """With `fibers`, elimination and GEMM run their CUDA kernels, slowly, and not the CPU's.

    `driver.used`, `driver.peak` and `driver.launches` count bytes and launches.
    """

    def __init__(self, memory=4 << 30, architecture=80, fibers=False):
        super().__init__(EmulatedDriver(memory, architecture), staging_bytes=1 << 16)
        self.shares_host_memory = not fibers

    def _precompile(self, kernels):
        pass

    def _load(self, kernel):
        self.driver.kernels.append(kernel)
        return len(self.driver.kernels) - 1
