"""Runs cooperative kernels on the CPU: a block at a time, each of its threads a fiber.

A thread runs until it must wait, so a missing barrier shows as a wrong result. The order of the
threads alternates from block to block, and shared memory starts as junk.
"""

import ctypes
import platform
from functools import cache

import numpy as np
from llvmlite import binding
from numba import cfunc, njit, types

from gpu.cuda.intrinsics import WARP
from steenrod.jit.memory import load_i64, store_i64

SUPPORTED = platform.system() == "Linux" and platform.libc_ver()[0] == "glibc"

MOST_THREADS, STACK_BYTES, CONTEXT_BYTES, SHARED_BYTES = 512, 64 << 10, 8192, 1 << 17
LINK, STACK, STACK_SIZE = 1, 2, 4  # words of glibc's ucontext_t
RUNNING, AT_BLOCK_BARRIER, AT_WARP_BARRIER, FINISHED = range(4)

THREAD, BLOCK_X, BLOCK_Y, GRID_WIDTH = range(4)
_registers = np.zeros(4, np.int64)
_arguments = np.zeros(64, np.int64)
_states, _offers, _snapshots = np.zeros((3, MOST_THREADS), np.int64)
_contexts = np.zeros((MOST_THREADS + 1, CONTEXT_BYTES), np.uint8)
_stacks = np.zeros((MOST_THREADS, STACK_BYTES), np.uint8)
_shared = np.zeros(SHARED_BYTES + 16, np.uint8)
REGISTERS, ARGUMENTS, STATES, OFFERS, SNAPSHOTS, CONTEXTS, STACKS = (
    array.ctypes.data
    for array in (_registers, _arguments, _states, _offers, _snapshots, _contexts, _stacks)
)
SHARED = (_shared.ctypes.data + 15) & -16
SCHEDULER = CONTEXTS + MOST_THREADS * CONTEXT_BYTES

int64, void = types.int64, types.void
getcontext = types.ExternalFunction("getcontext", types.int32(int64))
makecontext = types.ExternalFunction("makecontext", void(int64, int64, int64))
swapcontext = types.ExternalFunction("swapcontext", types.int32(int64, int64))


@njit
def _wait(state, offer):
    thread = load_i64(REGISTERS, THREAD)
    store_i64(STATES, thread, state)
    store_i64(OFFERS, thread, offer)
    swapcontext(CONTEXTS + thread * CONTEXT_BYTES, SCHEDULER)
    return thread & -WARP


def _barrier():
    _wait(AT_BLOCK_BARRIER, 0)


def _ballot(vote):
    first, votes = _wait(AT_WARP_BARRIER, vote), 0
    for lane in range(WARP):
        votes |= load_i64(SNAPSHOTS, first + lane) << lane
    return votes


def _shuffle(word, lane):
    return load_i64(SNAPSHOTS, _wait(AT_WARP_BARRIER, word) + lane)


@njit
def _release(first, count, state):
    """Let these threads go on if all of them wait in this state."""
    for thread in range(first, first + count):
        if load_i64(STATES, thread) != state:
            return False
    for thread in range(first, first + count):
        store_i64(STATES, thread, RUNNING)
        store_i64(SNAPSHOTS, thread, load_i64(OFFERS, thread))
    return True


@njit
def _run_block(entry, threads, backwards):
    """Returns whether every thread finished, and none was left waiting for another."""
    for thread in range(threads):
        context = CONTEXTS + thread * CONTEXT_BYTES
        getcontext(context)
        store_i64(context, LINK, SCHEDULER)
        store_i64(context, STACK, STACKS + thread * STACK_BYTES)
        store_i64(context, STACK_SIZE, STACK_BYTES)
        makecontext(context, entry, 0)
        store_i64(STATES, thread, RUNNING)
    while True:
        for turn in range(0, threads, WARP):
            first = threads - WARP - turn if backwards else turn
            while True:
                for lane in range(WARP):
                    thread = first + (WARP - 1 - lane if backwards else lane)
                    store_i64(REGISTERS, THREAD, thread)
                    store_i64(STATES, thread, FINISHED)
                    swapcontext(SCHEDULER, CONTEXTS + thread * CONTEXT_BYTES)
                if not _release(first, WARP, AT_WARP_BARRIER):
                    break
        if not _release(0, threads, AT_BLOCK_BARRIER):
            return _release(0, threads, FINISHED)


@cache
def _intrinsics():
    """Define the symbols that gpu.cuda.intrinsics calls. The result keeps their code alive."""
    libc = ctypes.CDLL(None)
    for name in ("getcontext", "makecontext", "swapcontext"):
        binding.add_symbol(name, ctypes.cast(getattr(libc, name), ctypes.c_void_p).value)

    def register(index):
        return cfunc(int64())(lambda: load_i64(REGISTERS, index))

    functions = {
        "thread_index": register(THREAD),
        "block_x": register(BLOCK_X),
        "block_y": register(BLOCK_Y),
        "grid_width": register(GRID_WIDTH),
        "shared": cfunc(int64())(lambda: SHARED),
        "barrier": cfunc(void())(_barrier),
        "ballot": cfunc(int64(int64))(_ballot),
        "shuffle": cfunc(int64(int64, int64))(_shuffle),
    }
    for name, function in functions.items():
        binding.add_symbol(f"emulated_{name}", function.address)
    return functions


def on_fibers(kernel):
    _intrinsics()
    loads = ", ".join(f"load_i64({ARGUMENTS}, {index})" for index in range(kernel.arity))
    entry = cfunc(void())(eval(f"lambda: body({loads})", {"body": kernel.body, **globals()}))
    blocks = 0

    def launch(grid, arguments):
        nonlocal blocks
        _arguments[: len(arguments)] = arguments
        for y, x in np.ndindex(grid[1], grid[0]):
            _registers[:] = 0, x, y, grid[0]
            _shared[:] = 0xA5
            blocks += 1
            assert _run_block(entry.address, kernel.block, blocks % 2 == 0), "threads diverged"
            beyond = _shared[SHARED - _shared.ctypes.data + kernel.shared_bytes :]
            assert (beyond == 0xA5).all(), "a write beyond the block's shared memory"

    return launch
