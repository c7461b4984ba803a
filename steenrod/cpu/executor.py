"""The function of a CPU's command queue for the jobs on bits."""

from steenrod.arrays import ceil_div
from steenrod.cpu import rows
from steenrod.cpu.act import plan_bundles, run_acts
from steenrod.cpu.seed import plan_batches, run_product_seeds, run_unit_seeds
from steenrod.cpu.transpose import run_transposes
from steenrod.cpu.work_queue import JOIN, helper_count, offered_jobs, with_helpers
from steenrod.device.commands import CLEAR, UPLOAD
from steenrod.device.jobs import JobKind
from steenrod.jit.decorators import CKernel
from steenrod.jit.memory import load_i64, store_i64
from steenrod.jit.records import address_of, keep_alive
from steenrod.jit.switch import switch

ELIMINATE = JOIN - 1  # a kind of command that only a CPU has

KERNELS = {
    JobKind.ACT: run_acts,
    JobKind.TRANSPOSE: run_transposes,
    JobKind.SEED_PRODUCTS: run_product_seeds,
    JobKind.SEED_UNITS: run_unit_seeds,
    JobKind.GATHER: rows.run_gathers,
    JobKind.PERMUTE: rows.run_permutes,
    JobKind.SELECT_ROWS: rows.run_row_selections,
    JobKind.MULTIPLY: rows.run_multiplications,
    ELIMINATE: rows.run_eliminations,
    CLEAR: rows.run_clears,
}
_run_kernel = switch("cpu", KERNELS)
_run_with_helpers = with_helpers(_run_kernel, "bits")


@CKernel
def execute(entry: int, kind: int, address: int, length: int, context: int, _stages: int) -> int:
    """Execute any command. Separate functions would each hold their own copy of every kernel."""
    if kind == JOIN:
        work = offered_jobs(entry)
        _run_kernel(work.kind, (work,))
    elif kind == UPLOAD:
        for word in range(length):
            store_i64(context, word, load_i64(address, word))
    elif kind == CLEAR:
        _run_with_helpers(entry, kind, address, ceil_div(length, rows.CLEARED_TOGETHER), length)
    elif kind == JobKind.ACT.value:
        bundles = plan_bundles(address, length, context)
        _run_with_helpers(entry, kind, address_of(bundles), len(bundles), address)
        keep_alive(bundles)
    elif kind == JobKind.SEED_PRODUCTS.value or kind == JobKind.SEED_UNITS.value:
        least = 2 * helper_count(entry) + 1
        planned = plan_batches(context, address, length, least)
        shares = least if kind == JobKind.SEED_UNITS.value else len(planned[0])
        _run_with_helpers(entry, kind, address_of(planned[0]), shares, 0)
        keep_alive(planned)
    else:
        _run_with_helpers(entry, kind, address, length, context)
    return 1
