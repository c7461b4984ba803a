"""The zero steps over a small quotient algebra, compiled for the host.

With the new generators added, the elimination of a zero step is also the factorisation which
F_(s+1) needs.
"""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import Bits, Ints, Words, word_count
from steenrod.device.views import after, get_bit, lane_stride
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.memory import bit_count, load_i64
from steenrod.jit.records import address_of, ints_at
from steenrod.resolution.cosets import Cosets, basis_lanes, write_cycle
from steenrod.resolution.pbw import PLACE
from steenrod.resolution.quotient.blocks import QuotientBlocks, build_block
from steenrod.resolution.quotient.elimination import (
    EliminatedBlock,
    HostFactorisation,
    add_generators,
    eliminate_block,
    inverse_of,
    keep,
    read_factorisation,
)
from steenrod.resolution.zero_step import zero_steps


class QuotientPsi(NamedTuple):
    """ψ on the quotient: the expanded identity map of one generator, and the lane of each coset."""

    blocks: QuotientBlocks
    lanes: Ints


class HostDifferential(NamedTuple):
    """A differential over the quotient, as far as it is expanded and eliminated."""

    blocks: QuotientBlocks
    factorisations: Ints  # [HostFactorisation], by relative degree


class HostMatrices(NamedTuple):
    """What the zero steps of F_s read and add to."""

    cosets: Cosets
    directory: Ints
    psi: QuotientPsi
    below: HostDifferential
    own: HostDifferential


@portable
def _in_milnor_basis(
    cosets: Cosets,
    psi: QuotientPsi,
    ranks: Ints,
    degree: int,
    lanes: Ints,
    cycle: int,
    target: Bits,
) -> None:
    """Apply ψ to the row of lanes at the address `cycle`, one generator's coefficient at a time."""
    row, part = 0, np.empty(word_count(int(cosets.dimensions.max())), np.int64)
    for k in range(degree, 0, -1):
        count, stride = cosets.dimensions[k], lane_stride(cosets.dimensions[k])
        for _ in range(ranks[degree - k]):
            for word in range(word_count(count)):
                part[word] = 0
            for j in range(count):
                place = psi.lanes[cosets.first[k] + j]
                part[place >> 6] |= get_bit(cycle, lanes[row + j]) << (place & 63)
            for j in range(count):
                total = 0
                for word in range(word_count(count)):
                    total ^= part[word] & load_i64(psi.blocks.addresses[k], j * stride + word)
                target[row + j] = bit_count(total) & 1
            row += count


@kernel
def _new_cycles(
    cosets: Cosets,
    psi: QuotientPsi,
    starts: Ints,
    degree: int,
    lower: HostFactorisation,
    numbers: Ints,
) -> tuple[Words, Bits]:
    """The cycles of some free rows of F_(s-1), as rows of lanes and in the Milnor basis."""
    lanes = basis_lanes(cosets, starts, degree) + starts[0, degree]
    cycles = np.zeros((len(numbers), word_count(starts[-1, degree])), np.uint64)
    milnor = np.zeros((len(numbers), len(lanes)), np.uint8)
    pivot_rows = ints_at(lower.pivot_rows, lower.column_count)
    for i, number in enumerate(numbers):
        expression = ints_at(after(lower.relations, number * lower.stride), lower.stride)
        free_row = load_i64(lower.free_rows, number)
        write_cycle(cycles[i], free_row, expression.view(np.uint64), pivot_rows, lanes)
        _in_milnor_basis(cosets, psi, starts[0], degree, lanes, address_of(cycles[i]), milnor[i])
    return cycles, milnor


@portable
def _eliminate(
    matrices: HostMatrices, pieces: Ints
) -> tuple[list[Ints], tuple[int, Ints, EliminatedBlock]]:
    (cosets, directory, _, below, own), degree = matrices, pieces[0, PLACE]
    lower = read_factorisation(below.factorisations, degree + 1)  # that is the same t
    block = build_block(cosets, directory, own.blocks, degree, np.zeros((0, 0), np.uint8))
    columns = ints_at(lower.free_rows, lower.free_count)
    eliminated = eliminate_block(cosets, own.blocks, degree, columns)
    return [eliminated.pivot_rows], (degree, block, eliminated)


@portable
def _add_generators(
    matrices: HostMatrices, step: tuple[int, Ints, EliminatedBlock], missed: list[Ints]
) -> tuple[tuple[Words, Bits] | None, Ints, Ints]:
    (cosets, directory, psi, below, own), (degree, block, eliminated) = matrices, step
    found = None
    if len(missed[0]):
        lower = read_factorisation(below.factorisations, degree + 1)
        cycles, milnor = _new_cycles(cosets, psi, below.blocks.starts, degree + 1, lower, missed[0])
        block = build_block(cosets, directory, own.blocks, degree, milnor)
        found = cycles, milnor
    return found, block, keep(cosets, own.blocks, degree, eliminated, own.factorisations)


@kernel
def find_generators(
    matrices: HostMatrices, pieces: Ints
) -> list[tuple[tuple[Words, Bits] | None, Ints, Ints]]:
    """Find the generators of F_s in some relative degrees, and add them to the `own` differential.

    Returns for each any leading parts, as from `_new_cycles`, and two arrays that `own` now needs.
    """
    return zero_steps(matrices, pieces, matrices.cosets.stages, _eliminate, _add_generators)


@kernel
def compare_with_cycles(
    cosets: Cosets, lower: HostFactorisation, own: QuotientBlocks, degree: int
) -> tuple[int, int]:
    """The `Inexactness` of one degree of `own`, given the factorisation below it."""
    eliminated = eliminate_block(cosets, own, degree, ints_at(lower.free_rows, lower.free_count))
    taken = add_generators(own, degree, eliminated, inverse_of(eliminated))
    useful = int(np.count_nonzero(taken >= 0))
    return int(np.count_nonzero(eliminated.pivot_rows < 0)) - useful, len(taken) - useful
