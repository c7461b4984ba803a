"""The function of a CPU's command queue for the jobs on residues, and the kernels that copy."""

import numpy as np

from steenrod.arrays import WORD_BYTES, ceil_div
from steenrod.cpu.residues.act import run_row_acts
from steenrod.cpu.residues.sums import (
    fill_with_zeros,
    nonzero_among,
    run_basis_changes,
    run_row_eliminations,
    run_row_products,
)
from steenrod.cpu.sharing import SharedJobs, next_job
from steenrod.cpu.work_queue import JOIN, helper_count, offered_jobs, with_helpers
from steenrod.device.commands import CLEAR, DOWNLOAD, UPLOAD
from steenrod.device.residue_jobs import (
    BYTE_SHIFT,
    GatherRows,
    ResidueJobKind,
    coefficient,
    lay_out_row,
    next_with,
    packed_word,
    position_of,
    read_lay_out,
    read_packing,
    read_row_gather,
    read_row_scatter,
    residue,
    segment_number,
    stride_for,
)
from steenrod.jit.decorators import CKernel, kernel, portable
from steenrod.jit.hints import stay_out_of_line
from steenrod.jit.memory import (
    divide,
    load_i32,
    load_i64,
    load_u8,
    load_u32,
    lowest_bit,
    store_i64,
    store_u8,
)
from steenrod.jit.octets import VECTOR, copy_bytes
from steenrod.jit.records import address_of, keep_alive
from steenrod.jit.switch import switch

_BUNDLES_PER_THREAD = 16
_HALVES, _PAIRS = 0x0000000100000001, 0x0001000100010001


@kernel
def _run_lay_outs(jobs: int, first: int, stop: int, field: int) -> None:
    for number in range(first, stop):
        lay_out_row(read_lay_out(jobs, number))


@portable
def _unpack(job: GatherRows) -> None:
    """A gather of all the coefficients of packed rows, eight at a time."""
    stride, bits = stride_for(job.length), 1 << job.source_shift
    fours, twos, ones = (
        (1 << 4 * bits) - 1,
        ((1 << 2 * bits) - 1) * _HALVES,
        ((1 << bits) - 1) * _PAIRS,
    )
    for row in range(job.rows):
        into, out_of = job.target + row * stride, job.source + row * job.source_stride
        for word in range((job.length + 7) >> 3):
            value = load_u32(out_of + word * bits, 0)
            value = value & fours | (value >> 4 * bits & fours) << 32
            value = value & twos | (value >> 2 * bits & twos) << 16
            store_i64(into, word, value & ones | (value >> bits & ones) << 8)
        for at in range(job.length, stride):
            store_u8(into, at, 0)


@kernel
def _run_gathers(jobs: int, first: int, stop: int, field: int) -> None:
    stay_out_of_line()
    for number in range(first, stop):
        job = read_row_gather(jobs, number)
        if job.positions == 0 and job.factor == 1 and job.source_shift < BYTE_SHIFT:
            _unpack(job)
            continue
        stride, i, j = stride_for(job.length), 0, 0
        fill_with_zeros(job.target, job.rows * stride)
        segment = segment_number(job.layout, 0)
        while segment.offset < job.length:
            j = next_with(job.source_layout, segment.key, j)
            whole = segment_number(job.source_layout, j)
            for row in range(job.rows):
                into = job.target + row * stride + segment.offset
                source, h, k = job.source + row * job.source_stride, 0, 0
                for at in range(segment.rank * segment.dimension):
                    position, factor = position_of(job.positions, segment, k)
                    position += whole.offset + h * whole.dimension
                    value = coefficient(source, position, job.source_shift)
                    store_u8(into, at, residue(value * factor * job.factor, field))
                    h, k = (h + 1, 0) if k + 1 == segment.dimension else (h, k + 1)
            i += 1
            segment = segment_number(job.layout, i)


@kernel
def _run_scatters(jobs: int, first: int, stop: int, field: int) -> None:
    stay_out_of_line()
    for number in range(first, stop):
        job = read_row_scatter(jobs, number)
        stride = stride_for(job.length)
        for row in range(job.rows):
            source, target = job.source + row * stride, job.target + row * job.target_stride
            i = j = 0
            for base in range(0, job.length, VECTOR):
                bits = nonzero_among(source, base, job.length)
                while bits:
                    at, bits = base + lowest_bit(bits), bits & bits - 1
                    while segment_number(job.layout, i + 1).offset <= at:
                        i += 1
                    segment, value = segment_number(job.layout, i), load_u8(source, at)
                    j = next_with(job.target_layout, segment.key, j)
                    whole = segment_number(job.target_layout, j)
                    h, k = divide(at - segment.offset, segment.dimension)
                    position = position_of(job.positions, segment, k)[0]
                    store_u8(target, whole.offset + h * whole.dimension + position, value)
                    store_u8(job.by_lane, row * stride + load_i32(job.lanes, at), value)


@kernel
def _run_packings(jobs: int, first: int, stop: int, field: int) -> None:
    for number in range(first, stop):
        job = read_packing(jobs, number)
        for row in range(job.rows):
            for word in range(job.words):
                store_i64(job.target, row * job.words + word, packed_word(job, row, word))


KERNELS = {
    ResidueJobKind.LAY_OUT_ROW: _run_lay_outs,
    ResidueJobKind.ACT_ON_ROWS: run_row_acts,
    ResidueJobKind.MULTIPLY_ROWS: run_row_products,
    ResidueJobKind.GATHER_ROWS: _run_gathers,
    ResidueJobKind.SCATTER_ROWS: _run_scatters,
    ResidueJobKind.CHANGE_BASIS: run_basis_changes,
    ResidueJobKind.PACK_ROWS: _run_packings,
    ResidueJobKind.ELIMINATE_ROWS: run_row_eliminations,
}
_run_range = switch("residues", KERNELS)


@kernel
def _run_bundles(kind: int, shared: tuple[SharedJobs]) -> None:
    """Threads claim runs of jobs. The context holds the number of jobs, and the field."""
    stay_out_of_line()
    work = shared[0]
    count, field = load_i64(work.context, 0), load_i64(work.context, 1)
    bundle = next_job(work, -1)
    while bundle >= 0:
        first, stop = bundle * count // work.job_count, (bundle + 1) * count // work.job_count
        _run_range(kind, (work.jobs, first, stop, field))
        bundle = next_job(work, bundle)


_run_with_helpers = with_helpers(_run_bundles, "residues")


@CKernel
def execute(entry: int, kind: int, address: int, length: int, context: int, _stages: int) -> int:
    if kind == JOIN:
        work = offered_jobs(entry)
        _run_bundles(work.kind, (work,))
    elif kind == UPLOAD:
        copy_bytes(context, address, WORD_BYTES * length)
    elif kind == DOWNLOAD:
        copy_bytes(address, context, WORD_BYTES * length)
    elif kind == CLEAR:
        for word in range(length):
            store_i64(address, word, 0)
    else:
        facts = np.array([length, context])
        size = ceil_div(length, 1 + _BUNDLES_PER_THREAD * helper_count(entry))
        _run_with_helpers(entry, kind, address, ceil_div(length, size), address_of(facts))
        keep_alive(facts)
    return 1
