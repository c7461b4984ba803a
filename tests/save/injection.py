"""Faults of a machine, put into a run on purpose: for the tests of repair, and for the campaign."""

import random
from contextlib import contextmanager
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np

from steenrod.arrays import WORD_BYTES, pack, unpack
from steenrod.cpu.backend import CpuBackend
from steenrod.grading import Bidegree
from steenrod.resolution.engine import Engine
from steenrod.resolution.finished import Differentials, generator_degrees
from steenrod.resolution.sweep.state import LaneSweep
from steenrod.save.writer import SaveWriter

KINDS = ("lost generator", "extra generator", "flipped bit")


def monomial_bits(save, s, t):
    """The positions in a differential of (s, t) that stand for something: all but the padding."""
    if s == 0:
        return list(range(save.module.dimension(t)))
    positions, start = [], 0
    for degree in generator_degrees(save, save.bottom, s - 1, t - 1):
        dimension = int(save.profile.dimensions[t - degree])
        positions += range(start, start + dimension)
        start += -(-dimension // 64) * 64
    return positions


@dataclass
class InjectedFault:
    """One fault, which strikes the first `times` results of its bidegree."""

    kind: str
    bidegree: Bidegree
    seed: int = 0
    times: float = 1
    strikes: int = 0

    @classmethod
    def drawn(cls, kind, place, seed, right):
        """The fault of a seed, at any bidegree of the right save where it can happen."""
        ranks = sorted(right.ranks().items())
        if place == "after the zero step":
            bidegrees = [b for b, rank in ranks if rank and b.s]
        else:
            bidegrees = [b for b, rank in ranks if rank or kind == "extra generator"]
        return cls(kind, random.Random(seed).choice(bidegrees), seed)

    def is_due(self, s, t):
        return (s, t) == self.bidegree and self.strikes < self.times

    def spoil(self, rows, positions):
        """A spoiled copy of some bit rows, in which only these positions are used."""
        self.strikes += 1
        rng, bits = random.Random(self.seed), unpack(rows, 64 * rows.shape[1])
        if self.kind == "lost generator":
            return np.delete(rows, rng.randrange(len(rows)), axis=0)
        if self.kind == "flipped bit":
            bits[rng.randrange(len(rows)), rng.choice(positions)] ^= 1
            return pack(bits)
        extra = np.zeros((1, bits.shape[1]), np.uint8)
        extra[0, positions] = [rng.getrandbits(1) for _ in positions]
        if len(rows) and rng.getrandbits(1):
            extra = bits[:1]
        return pack(np.concatenate([bits, extra]))


@contextmanager
def before_saving(fault):
    """The result is spoiled after the engine has taken its checksum."""
    add = SaveWriter.add

    def faulty_add(save, s, t, rows, *more):
        if fault.is_due(s, t):
            rows = fault.spoil(rows, monomial_bits(save, s, t))
        add(save, s, t, rows, *more)

    with patch.object(SaveWriter, "add", faulty_add):
        yield


@contextmanager
def before_checksum(fault):
    """The result is spoiled after the sweep, and the engine's checksum is of the spoiled one."""
    resolve_window = Engine.resolve_window

    def faulty_resolve(engine, window):
        result, t = resolve_window(engine, window), fault.bidegree.t
        if isinstance(engine.finished, SaveWriter) and t in result and fault.is_due(window.s, t):
            rows = fault.spoil(result[t], monomial_bits(engine.finished, window.s, t))
            return Differentials({**result, t: rows})
        return result

    with patch.object(Engine, "resolve_window", faulty_resolve):
        yield


@contextmanager
def after_zero_step(fault):
    """The leading parts of the new generators are spoiled before the sweep."""
    start = LaneSweep.__init__

    def faulty_start(sweep, below, leading_parts, lifting=False):
        s, t = below.differential.filtration.s + 1, fault.bidegree.t
        if not lifting and t in leading_parts and fault.is_due(s, t):
            rows = leading_parts[t]
            used = np.flatnonzero(unpack(rows, 64 * rows.shape[1]).any(axis=0))
            spoiled = {**leading_parts, t: fault.spoil(rows, range(used[-1] + 1))}
            leading_parts = {t: rows for t, rows in spoiled.items() if len(rows)}
        start(sweep, below, leading_parts, lifting)

    with patch.object(LaneSweep, "__init__", faulty_start):
        yield


@contextmanager
def in_a_matrix(number, seed):
    """A bit flips in the backend's matrix of this number, just before it is eliminated.

    Yields a list that grows by the number of bits in each matrix.
    """
    pivot, sizes, rng = CpuBackend.pivot, [], random.Random(seed)

    def faulty_pivot(backend, matrices):
        for matrix in matrices:
            if len(sizes) == number:
                word, bit = divmod(rng.randrange(matrix.columns), 64)
                word += matrix.stride * rng.randrange(matrix.rows)
                address = matrix.address + WORD_BYTES * word
                backend.write(address, backend.download(address, 1) ^ np.uint64(1 << bit))
            sizes.append(matrix.rows * matrix.columns)
        return pivot(backend, matrices)

    with patch.object(CpuBackend, "pivot", faulty_pivot):
        yield sizes


PLACES = {
    "after the zero step": after_zero_step,
    "before the checksum": before_checksum,
    "before saving": before_saving,
}
