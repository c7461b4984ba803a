"""What each lane of Horner's rule stands for. Both backends' seeding kernels read this.

A *slot* is one block of the output: the coefficient of a target generator h in element x. A lane of
the block with rows of degree m is a word in the stages' generators, and a slot of degree
m + |word|. Lanes without the first stage's generator come before those with it, and so on down the
stages. The word is u (outside B) followed by a signature.
"""

from typing import NamedTuple

from steenrod.compiled.jit import portable
from steenrod.compiled.memory import load_i64, lowest_bit, shift_down, store_i64
from steenrod.compiled.records import reader
from steenrod.resolution.jobs import bits_below, words_for


class Horner(NamedTuple):
    """One piece of one contraction. Tables are given by address; degrees count from the origin."""

    level: int
    degree_count: int  # the row length of every table below that is indexed by degree
    stages: int  # [Stage]
    stage_count: int
    outside_count: int  # the first stages are generators outside B
    lane_counts: int  # [layer, degree]
    slots: int  # [Slot]
    first_slot: int  # [degree]
    signature_counts: int  # [stage inside B, signature_row]: signatures in the earlier stages
    signature_row: int
    first_signature: int  # [degree]
    signatures: int  # [Signature]
    corrections: int
    groups: int  # [signature class, degree]: the word at which those corrections start
    elements: int  # [degree]: how many elements x
    basis_starts: int  # [generator outside B, degree]: the layout of a correction
    basis_sizes: int  # [degree]
    multiples: int  # [Multiples], by degree
    block_starts: int  # [degree, degree of h]: the layout of a differential


class Stage(NamedTuple):
    generator: int
    degree: int
    level: int


class Slot(NamedTuple):
    degree: int  # of x
    element: int  # x, within its degree
    generator: int  # h, within its degree


class Signature(NamedTuple):
    kind: int  # its class: those of one level and one degree
    ordinal: int  # within the class


class Multiples(NamedTuple):
    """The rows v d(g) of one degree, for the tabulated words v."""

    address: int
    stride: int
    rows: int


class Run(NamedTuple):
    """The lanes that share a word."""

    outside: int  # bit l is set if u has the generator of stage l
    signature_degree: int
    kind: int
    ordinal: int
    degree: int  # of the slots
    slot: int  # of the lane asked for
    end_slot: int


SLOT_FIELDS = len(Slot._fields)
read_horner, read_stage, read_slot = reader(Horner), reader(Stage), reader(Slot)
read_signature, read_multiples = reader(Signature), reader(Multiples)


@portable
def layer(stage: int, left: int, outside_count: int, level: int) -> int:
    """The row of lane counts before a stage, with `left` of the level still to come.

    Outside B all of the level is still to come, so those stages have one row each.
    """
    return (
        stage
        if stage < outside_count
        else outside_count + (stage - outside_count) * (level + 1) + left
    )


@portable
def run_at(horner: Horner, degree: int, lane: int) -> Run:
    level, outside, signature_degree, place = horner.level, 0, 0, 0
    for number in range(horner.stage_count):
        row = layer(number + 1, level, horner.outside_count, horner.level)
        without = load_i64(horner.lane_counts, row * horner.degree_count + degree)
        if lane >= without:
            stage = read_stage(horner.stages, number)
            lane -= without
            degree += stage.degree
            level -= stage.level
            if number < horner.outside_count:
                outside |= 1 << number
            else:
                signature_degree += stage.degree
                row = (number - horner.outside_count) * horner.signature_row
                place += load_i64(horner.signature_counts, row + signature_degree)
    place += load_i64(horner.first_signature, signature_degree)
    signature = read_signature(horner.signatures, place)
    return Run(
        outside,
        signature_degree,
        signature.kind,
        signature.ordinal,
        degree,
        load_i64(horner.first_slot, degree) + lane,
        load_i64(horner.first_slot, degree + 1),
    )


@portable
def first_coefficient(
    horner: Horner, run: Run, degree: int, element_degree: int
) -> tuple[int, int]:
    """Where the run's coefficients start for the first x of a degree, and the step to the next x.

    Both are in bits, from the start of the corrections. `degree` is that of what u multiplies.
    """
    step = 64 * words_for(load_i64(horner.basis_sizes, element_degree - run.signature_degree))
    group = load_i64(horner.groups, run.kind * horner.degree_count + element_degree)
    bit = 64 * group + run.ordinal * load_i64(horner.elements, element_degree) * step
    remaining = run.outside
    while remaining:
        number = lowest_bit(remaining)
        remaining &= remaining - 1
        degree += read_stage(horner.stages, number).degree
        bit += load_i64(horner.basis_starts, number * horner.degree_count + degree)
    return bit, step


@portable
def first_block(horner: Horner, multiples: Multiples, degree: int, target_degree: int) -> int:
    """The address of the first block of a target degree, in the first row of the multiples."""
    start = load_i64(horner.block_starts, degree * horner.degree_count + target_degree)
    return multiples.address + 8 * start


@portable
def bits_at(address: int, bit: int, count: int) -> int:
    """Up to 64 bits from any position. The word after them must be readable."""
    low, high = load_i64(address, bit >> 6), load_i64(address, (bit >> 6) + 1)
    return (shift_down(low, bit & 63) | high << 1 << (63 - (bit & 63))) & bits_below(count)


@portable
def seed_unit_lanes(horner: Horner, target: int, first: int, stop: int) -> None:
    """Fill lanes first..stop of the block of degree 0. `first` starts a word."""
    lane, word = first, 0
    while lane < stop:
        run = run_at(horner, 0, lane)
        element_degree, coefficients, step = -1, 0, 0
        for number in range(run.slot, min(run.end_slot, run.slot + stop - lane)):
            slot = read_slot(horner.slots, number)
            if slot.degree != element_degree:
                element_degree = slot.degree
                coefficients, step = first_coefficient(
                    horner, run, slot.degree - run.degree, slot.degree
                )
            bit = coefficients + slot.element * step + slot.generator
            word |= (load_i64(horner.corrections, bit >> 6) >> (bit & 63) & 1) << (lane & 63)
            lane += 1
            if lane & 63 == 0 or lane == stop:
                store_i64(target, lane - 1 >> 6, word)
                word = 0
