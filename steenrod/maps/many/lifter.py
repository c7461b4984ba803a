"""The chain maps of many classes, lifted together on the device for their unit coefficients."""

import time
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steenrod.arrays import WORD_BYTES, Ints, Words, cut_by_size, row_starts, starts, unpack
from steenrod.device.job_tables import job_table
from steenrod.device.jobs import JobKind, Transpose
from steenrod.errors import OutOfMemoryError, ResidualError
from steenrod.maps.horner.layout import DeviceRows
from steenrod.maps.horner.many_maps import Composer, ManyMaps
from steenrod.maps.horner.matrices import (
    Matrices,
    OwnedMatrices,
    convolved,
    run_by_degree,
    transpose_each,
    words_of,
)
from steenrod.maps.horner.multiplier import HornerMultiplier
from steenrod.maps.horner.packed import MilnorRows, SeedCoefficients
from steenrod.maps.horner.psi import CONVERTED_BYTES, CONVERTED_SHARE
from steenrod.maps.lifter import Lift, Lifter, lift_within_memory
from steenrod.maps.many.inverses import CHECKS, InverseChoice, add_products, quasi_inverses
from steenrod.maps.resolutions import FreeResolution
from steenrod.maps.wanted import WantedProducts, generator_counts, low_bits

# Shares of the backend's memory. Making the quasi-inverses takes twice their size.
COMPONENT_SHARE, INVERSE_SHARE, COEFFICIENT_SHARE = 1 / 12, 1 / 6, 1 / 6
SWEPT_COPIES = 4  # of the rows that go to a sweep, on the host


class ManyLifter(Lifter):
    """A `Lifter` that composes by Horner's rule, and can multiply many classes by the sphere's."""

    def __init__(self, target: FreeResolution, lift: Lift, composer: Composer, memory: int) -> None:
        super().__init__(target, lift, HornerMultiplier(composer), memory)
        self._composer, self._tables, self.backend = composer, composer.tables, composer.backend
        self.kind = self.backend.kind
        # The most that one component of a batch should take, and the differentials that it reads.
        self.batch_bytes = int(COMPONENT_SHARE * self.backend.memory)
        self.source_bytes = int(COEFFICIENT_SHARE * self.backend.memory)
        self._swept_bytes = memory // SWEPT_COPIES
        self.inverse_choice = InverseChoice(composer, target, INVERSE_SHARE * self.backend.memory)
        self.inverting_seconds = 0.0  # spent so far on making quasi-inverses
        self._owner = object()
        weakref.finalize(self, self.backend.cache.drop_later, [self._owner])

    def products(
        self, source: FreeResolution, wanted: WantedProducts, coming: Ints | None = None
    ) -> Iterator[tuple[Ints, Words]]:
        """For each component in turn, the numbers of the products that it gives, and their vectors.

        The target must resolve the sphere, and each factor must have a positive filtration.
        coming[k, n] counts the images in stem n of P_k that the next batches will have.
        """
        stems, (filtrations, degrees) = wanted.stems(), wanted.classes.T
        shifts, classes = degrees - filtrations - source.bottom, np.arange(len(degrees))
        counts = generator_counts(source, filtrations, shifts, np.zeros_like(shifts), stems.max())
        values = unpack(wanted.vectors, int(counts[0].max()))
        component = DeviceRows(
            self._tables, self.target.padded_ranks(0, len(counts)), counts.sum(axis=1)
        )
        component.write({0: values[np.arange(values.shape[1]) < counts[0, :, None], None]})
        order = np.argsort(wanted.products[:, 1], kind="stable")
        bounds = wanted.products[order, 1].searchsorted(np.arange(len(stems) + 1))
        yield order[:0], wanted.vectors[:0]
        components, lifted = np.nonzero(stems[1:] >= 0)
        read = np.unique(filtrations[lifted] + components + 1).tolist()
        for k in range(1, len(stems)):
            reach, own, shift = stems[k, classes], filtrations[classes] + k, shifts[classes]
            held, counts = counts, np.zeros((reach.max() + 2, len(classes)), np.int64)
            goes_on = reach >= 0
            counts[:, goes_on] = generator_counts(
                source, own[goes_on], shift[goes_on], reach[goes_on], reach.max()
            )
            used, numbers = np.unique(np.where(goes_on, own, own[goes_on][0]), return_inverse=True)
            tops = np.zeros_like(used)
            np.maximum.at(tops, numbers, reach + 1)
            with self.backend.phase("coefficients"):
                needed = dict(zip(used.tolist(), tops.tolist(), strict=True))
                sources = self._packed(source, needed, [s for s in read if s > used[0]])
            with self.backend.phase("compose"):
                maps = ManyMaps(sources, numbers, shift, held, np.roll(counts, 1, axis=0))
                component = self._composer.compose(component, maps)
            del sources, maps
            component = self._lifted(k, component, np.zeros(0) if coming is None else coming[k])
            classes, counts = classes[goes_on], counts[:, goes_on]
            chosen = order[bounds[k] : bounds[k + 1]]
            whose, _, t, generators = wanted.products[chosen].T
            places = t - k, classes.searchsorted(whose)
            lanes = row_starts(counts)[places]
            bits = self._unit_coefficients(component, t - k, generators, lanes, wanted.vectors)
            yield chosen, bits & low_bits(counts[places], bits.shape[1])

    def all_products(self, source: FreeResolution, wanted: WantedProducts) -> Words:
        """The vector of each of the wanted products, in their order."""
        vectors = np.zeros((len(wanted.products), wanted.vectors.shape[1]), np.uint64)
        for numbers, found in self.products(source, wanted):
            vectors[numbers] = found
        return vectors

    def _packed(
        self, source: FreeResolution, tops: dict[int, int], later: list[int]
    ) -> list[SeedCoefficients]:
        """The differentials of each F_s, with their coefficients at least through degree tops[s].

        Those that are not in the cache are converted in groups, and the last is filled up with
        the `later` filtrations. No others are read, since a worker has not been sent them.
        """
        cache, found, lacking = self.backend.cache, {}, {}
        for s, top in tops.items():
            if (held := cache.get(self._owner, (source, s))) and held.top >= top:
                found[s] = held
            else:
                cache.drop(self._owner, (source, s))
                lacking[s] = top
        others = (s for s in later if lacking and s not in tops)
        waiting = [*lacking, *(s for s in others if not cache.get(self._owner, (source, s)))]
        while len(found) < len(tops):
            group, room = {}, min(CONVERTED_BYTES, CONVERTED_SHARE * self.backend.memory)
            while waiting and room > 0:
                s = waiting.pop(0)
                group[s] = self._milnor_rows(source, s, lacking.get(s, 0))
                room -= group[s].layout(self._tables.dimensions).nbytes
            for s, packed in zip(group, self._composer.pack(list(group.values())), strict=True):
                cache.put(self._owner, (source, s), packed)
                if s in tops:
                    found[s] = packed
        return [found[s] for s in tops]

    def _milnor_rows(self, source: FreeResolution, s: int, top: int) -> MilnorRows:
        """The differentials of F_s, whose coefficients are wanted at least through degree `top`."""
        top = min(_expected_top(source, s, top, source is self.target), self._tables.top)
        size, origin = len(source.ranks(s)) + 1, source.bottom + s - 1
        rows = {
            q: source.finished.differentials(s, origin + q)
            for q in (np.flatnonzero(source.ranks(s)) + 1).tolist()
        }
        ranks = np.append(source.ranks(s - 1), 0)[:size]
        widths = convolved(ranks, words_of(source.profile.dimensions)) - ranks
        for q, each in rows.items():
            if each.shape != (source.ranks(s)[q - 1], widths[q]):
                raise ResidualError(f"the differentials of F_{s} do not fit the ranks below them")
        return MilnorRows(ranks, rows, top, has_units=False)

    def _lifted(self, k: int, boundaries: DeviceRows, coming: NDArray[Any]) -> DeviceRows:
        """Elements of P_k with these boundaries. The degree of each is one less, being relative."""
        backend, given = self.backend, boundaries.matrices
        size, origin = len(given.rows), self.target.bottom + k - 1
        with backend.phase("quasi-inverses"):
            inverses = self._inverses(k, given.rows, coming)
        found = DeviceRows(self._tables, self.target.padded_ranks(k, size), np.roll(given.rows, -1))
        covered = min(_degree_count(inverses), size)
        if inverses:
            with backend.phase("products with quasi-inverses"):
                lifts = found.matrices.of_degrees(slice(covered - 1))
                left, right = (x.of_degrees(slice(1, covered)) for x in (given, inverses.matrices))
                add_products(backend, lifts, left, right, self._composer.kernels.product_rows)
                self._check(k, lifts, found.widths[: covered - 1])
        del inverses  # the sweeps may need their room
        degrees = covered + np.flatnonzero(given.rows[covered:])
        sizes = WORD_BYTES * (given.rows * given.strides)[degrees].astype(float)
        for run in cut_by_size(sizes, self._swept_bytes):
            rows = {origin + t: boundaries.read(t) for t in degrees[run].tolist()}
            is_nonzero = {t: each.any(axis=1) for t, each in rows.items()}
            rows = {t: rows[t][chosen] for t, chosen in is_nonzero.items() if chosen.any()}
            for t, lifted in lift_within_memory(self._lift, k, rows).items():
                found.write({t - origin - 1: lifted}, is_nonzero[t])
        return found

    def _check(self, k: int, lifts: Matrices, widths: Ints) -> None:
        """Raise an error unless the word of checks after each lift into P_k is zero."""
        rows = np.full_like(widths, CHECKS)
        checks = OwnedMatrices(self.backend, rows, words_of(lifts.rows), zero=True)
        after = lifts._replace(addresses=lifts.addresses + WORD_BYTES * widths)
        transpose_each(self.backend, checks.matrices, after)
        if not self.backend.is_zero(checks.buffer.address, checks.buffer.words):
            raise ResidualError(
                f"an element to lift into filtration {k} is not a boundary, so a save or this "
                "machine is faulty. Run `actors verify --deep` on each save in use; "
                "`actors resolve` then repairs it."
            )

    def _inverses(self, k: int, counts: Ints, coming: NDArray[Any]) -> OwnedMatrices | None:
        """The quasi-inverses of P_k in its first degrees, for so many elements in each degree."""
        cache, target, choice = self.backend.cache, self.target, self.inverse_choice
        covered = _degree_count(cache.get(self._owner, k))
        if counts[covered:].any() and (size := choice.size(k, covered, counts, coming)):
            below, ranks = target.padded_ranks(k - 1, size), target.padded_ranks(k, size, 1)
            read, origin = target.finished.differentials, target.bottom + k - 1
            given = {t: read(k, origin + t) for t in np.flatnonzero(ranks).tolist()}
            self.backend.synchronize()
            started = time.monotonic()
            try:
                made = quasi_inverses(self._composer, below, ranks, given)
                if (kept := min(choice.lasting[k], size)) > max(covered, 1):
                    cache.put(self._owner, k, made if kept == size else made.lowest(kept))
                return made
            except OutOfMemoryError:  # the sweeps need less
                choice.most_bytes /= 2
            finally:
                self.inverting_seconds += time.monotonic() - started
        found: OwnedMatrices | None = cache.get(self._owner, k)
        return found

    def _unit_coefficients(
        self, component: DeviceRows, degrees: Ints, generators: Ints, lanes: Ints, like: Words
    ) -> Words:
        """The unit coefficient of generator i in the images from number lanes[i] on, as row i.

        That generator is number generators[i] of degree degrees[i]. Rows are as wide as `like`.
        """
        if not len(degrees):
            return like[:0]
        backend, (addresses, counts, strides) = self.backend, component.matrices
        ranks = component.ranks * (np.bincount(degrees, minlength=len(counts)) > 0)
        first = starts(ranks * words_of(counts))
        output = backend.allocate(int(first[-1]) + like.shape[1] + 1)
        jobs = job_table(
            Transpose,
            copies=ranks,
            accumulate=0,
            target=output.address + WORD_BYTES * first[:-1],
            target_rows=1,
            target_stride=1,
            target_step=words_of(counts),
            target_index=0,
            source=addresses + WORD_BYTES * (component.widths - ranks),
            source_rows=counts,
            source_stride=strides,
            source_step=1,
            source_index=0,
        )
        run_by_degree(backend, JobKind.TRANSPOSE, jobs, ranks * counts)
        words = backend.download(output.address, output.words)
        low = first[degrees] + generators * words_of(counts)[degrees] + (lanes >> 6)
        low, shifts = (
            low[:, None] + np.arange(like.shape[1]),
            (lanes[:, None] & 63).astype(np.uint64),
        )
        return words[low] >> shifts | words[low + 1] << (np.uint64(64) - shifts)


def _degree_count(inverses: OwnedMatrices | None) -> int:
    return len(inverses.matrices.rows) if inverses else 0


def _expected_top(source: FreeResolution, s: int, needed: int, is_sphere: bool) -> int:
    """The highest degree of a coefficient of F_s that products are likely to need, now or later.

    In the ring a factor seldom has over half of the last stem, and never a degree above its class.
    """
    whole = source.stems[s] - source.bottom + 1
    guesses = (whole // 2 + 1, min((whole + s) // 2 + 2, 3 * whole // 5 + 4)) if is_sphere else ()
    return next((guess for guess in guesses if guess >= needed), max(whole, needed))
