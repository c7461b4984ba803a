"""Streaming a resolution through a device, to find the generators x where φ(d d x) is not zero."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from steenrod.algebra.profile import Profile
from steenrod.arrays import WORD_BYTES, Ints, cut_by_size, starts
from steenrod.checks.functional.evaluator import FunctionalEvaluator, RowsOnDevice
from steenrod.checks.functional.field import Functional, miss_chance
from steenrod.checks.functional.kernels import TILE_BYTES, TILE_WORDS
from steenrod.checks.functional.launching import CheckKernels, CheckStep
from steenrod.checks.functional.plan import Plan, depth_for
from steenrod.checks.functional.records import Blocks, Pairing
from steenrod.device.backend import Buffer
from steenrod.grading import Bidegree
from steenrod.resolution.finished import Finished, generator_degrees

# Of the memory that the tables leave: for the values φ(Sq(R) d g), for each of two stages, and for
# a chunk of differentials.
VALUES_SHARE, STAGE_SHARE, CHUNK_SHARE = 1 / 2, 1 / 10, 1 / 6
MOST_SHARES = 1024  # threads for one row


class Composite(NamedTuple):
    """The degrees of the generators x of F_s, g of F_(s-1) and y of F_(s-2) that d∘d involves."""

    s: int
    upper: Ints
    middle: Ints
    lower: Ints

    @classmethod
    def through(cls, finished: Finished, bottom: int, s: int, last: int) -> "Composite":
        degrees = []
        for filtration in s, s - 1, s - 2:
            degrees.append(generator_degrees(finished, bottom, filtration, last))
            last = int(degrees[-1].max(initial=bottom)) - 1
        return cls(s, *degrees)


class FunctionalCheck:
    """The test of d∘d in each filtration s >= 2 of `ends`, through the degree given there.

    All that it reads must have passed the check of minimality, which shows that it is well formed.
    """

    def __init__(
        self, finished: Finished, profile: Profile, bottom: int, ends: Mapping[int, int]
    ) -> None:
        self._finished, self._profile = finished, profile
        every = (Composite.through(finished, bottom, s, last) for s, last in ends.items())
        self._composites = [each for each in every if len(each.lower)]
        self._top = max((int(c.upper[-1] - c.lower[0]) for c in self._composites), default=0)

    @property
    def miss_chance(self) -> float:
        """A bound on the chance that one functional passes a given x whose d d x is not zero."""
        ranks = (np.bincount(c.lower - c.lower[0]).max() for c in self._composites)
        return miss_chance(self._profile, self._top, int(max(ranks, default=0)))

    def failures(
        self,
        functional: Functional,
        kernels: CheckKernels,
        on_progress: Callable[[float, int], None] = lambda *_: None,
    ) -> Iterator[Bidegree]:
        """Yield bidegrees where d∘d is not zero. `on_progress` gets the share done, and s."""
        for composite, values in self.values(functional, kernels, on_progress):
            wrong = np.unique(composite.upper[values != 0])
            yield from (Bidegree(composite.s, t) for t in wrong.tolist())

    def values(
        self,
        functional: Functional,
        kernels: CheckKernels,
        on_progress: Callable[[float, int], None] = lambda *_: None,
    ) -> Iterator[tuple[Composite, Ints]]:
        """Yield each filtration, with φ(d d x) for its generators x."""
        if not self._composites:
            return
        most_pairs = min(kernels.most_pairs, kernels.backend.memory // 64)
        plan = Plan(self._profile, self._top, depth_for(self._profile, self._top, most_pairs))
        stream = _Stream(self._finished, FunctionalEvaluator(plan, functional, kernels))
        done = starts(np.array([stream.cost(composite) for composite in self._composites]))
        for composite, before in zip(self._composites, done, strict=False):
            on_progress(before / done[-1], composite.s)
            yield composite, stream.values(composite)


class _Chunk(NamedTuple):
    """Differentials of one filtration, and the buffers that hold them."""

    s: int
    rows: RowsOnDevice
    buffers: tuple[Buffer, Buffer]

    def part(self, s: int, generators: slice) -> RowsOnDevice | None:
        """The rows of these generators, if it has them all."""
        held, rows, blocks = self.rows
        if s != self.s or generators.start < held.start or generators.stop > held.stop:
            return None
        own = slice(generators.start - held.start, generators.stop - held.start)
        return RowsOnDevice(generators, rows[own], blocks[own])


class _Stream:
    """Reads differentials, and passes them through an evaluator within the budget."""

    def __init__(self, finished: Finished, evaluator: FunctionalEvaluator) -> None:
        self._finished, self._evaluator, self._plan = finished, evaluator, evaluator.plan
        self._kernels, self._backend = evaluator.kernels, evaluator.kernels.backend
        room = self._backend.memory - evaluator.nbytes
        self._values_bytes = int(VALUES_SHARE * room)
        self._stage_bytes = min(int(STAGE_SHARE * room), self._kernels.batch_bytes)
        self._chunk_bytes = int(CHUNK_SHARE * room)
        self._latest: _Chunk | None = None

    def _highest(self, composite: Composite) -> Ints:
        """For each g, the degree that the plan leaves for d(g), after what the last x needs."""
        return self._plan.top - (composite.upper[-1] - composite.middle)

    def cost(self, composite: Composite) -> int:
        return int(self._evaluator.tiles[:, self._highest(composite)].sum())

    def values(self, composite: Composite) -> Ints:
        """φ(d d x) for each x. It is a sum over the g, which are taken in groups that fit."""
        sums, highest = np.zeros(len(composite.upper), np.int64), self._highest(composite)
        tiles = self._evaluator.tiles[-1, highest]
        for group in cut_by_size(TILE_BYTES * tiles, self._values_bytes):
            self._add_group(composite, highest, group, starts(tiles[group]), sums)
        return sums

    def _add_group(
        self, composite: Composite, highest: Ints, group: slice, first: Ints, sums: Ints
    ) -> None:
        s, upper, middle, lower = composite
        values, vectors = self._backend.allocate(TILE_WORDS * first[-1]), np.zeros_like(middle)
        vectors[group] = values.address + TILE_BYTES * first[:-1]
        for rows in self._read(s - 1, middle, lower, group):
            target = int(vectors[rows.generators.start])
            self._evaluator.evaluate(rows, highest[rows.generators], target, self._stage_bytes)
        above = slice(int(upper.searchsorted(middle[group.start], side="right")), len(upper))
        for rows in self._read(s, upper, middle, above):
            sums[rows.generators] ^= self._pair(rows, vectors)

    def _pair(self, upper: RowsOnDevice, vectors: Ints) -> Ints:
        backend, count = self._backend, len(upper.rows)
        shares = min(1 << ((self._kernels.pairing_threads - 1) // count).bit_length(), MOST_SHARES)
        _arrays, (rows, blocks, values) = backend.upload_together(upper.rows, upper.blocks, vectors)
        sums, numbering = backend.allocate(count * shares), self._evaluator.numbering
        job = Pairing(shares, rows, blocks, self._plan.last, numbering, values, sums.address)
        record = backend.upload(np.array(job))
        self._kernels.run(CheckStep.PAIR, count * shares, record.address)
        parts = backend.download(sums.address, count * shares).view(np.int64)
        return np.bitwise_xor.reduce(parts.reshape(count, shares), axis=1)

    def _blocks(self, degrees: Ints, targets: Ints) -> Ints:
        """Entry (i, c) is the `Blocks` with coefficients of degree c, in a row of degrees[i]."""
        owners = np.subtract.outer(degrees, np.arange(self._plan.last + 1))
        below = targets.searchsorted(np.arange(owners.min(), owners.max() + 2))
        generator, after = below[owners - owners.min()], below[owners - owners.min() + 1]
        count = np.where(owners < degrees[:, None], after - generator, 0)
        words = (self._plan.profile.dimensions[: self._plan.last + 1] + 63) >> 6
        start = (count * words)[:, ::-1].cumsum(axis=1)[:, ::-1] - count * words
        return np.stack(np.broadcast_arrays(start, count, words, generator), axis=2)

    def _read(self, s: int, degrees: Ints, targets: Ints, part: slice) -> Iterator[RowsOnDevice]:
        """Yield this part of the generators of F_s in chunks. Each lasts until the next.

        So a filtration that is a single chunk is read once, though it serves as both x and g.
        """
        if self._latest and (held := self._latest.part(s, part)):
            yield held
            return
        distinct, first, ranks = np.unique(degrees[part], return_index=True, return_counts=True)
        blocks, first = self._blocks(distinct, targets), first + part.start
        widths = blocks[:, 0, Blocks._fields.index("start")]
        for chunk in cut_by_size(WORD_BYTES * ranks * widths, self._chunk_bytes):
            generators = slice(int(first[chunk][0]), int((first + ranks)[chunk][-1]))
            offsets = starts(widths[chunk].repeat(ranks[chunk]))
            self._latest = None
            data, table = self._backend.allocate(offsets[-1]), self._backend.upload(blocks[chunk])
            rows = data.address + WORD_BYTES * offsets[:-1]
            self._upload(s, degrees, generators, rows)
            numbers = np.arange(len(ranks[chunk])).repeat(ranks[chunk])
            found = RowsOnDevice(generators, rows, table.address + blocks[0].nbytes * numbers)
            self._latest = _Chunk(s, found, (data, table))
            del data, table
            yield found

    def _upload(self, s: int, degrees: Ints, generators: slice, rows: Ints) -> None:
        """Read differentials on all threads, and put each at its address."""
        distinct, first = np.unique(degrees[generators], return_index=True)

        def upload(number: int) -> None:
            t, start = int(distinct[number]), generators.start + int(first[number])
            before = int(degrees.searchsorted(t))
            held = self._finished.differentials(s, t)[start - before : generators.stop - before]
            self._backend.write(int(rows[first[number]]), np.ascontiguousarray(held))

        self._backend.parallel_for(len(distinct), upload)
