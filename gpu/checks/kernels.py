"""The steps of steenrod/checks/functional as CUDA kernels. No two threads write to one place."""

from gpu.cuda.kernels import per_thread
from steenrod.checks.functional import kernels
from steenrod.checks.functional.launching import CheckStep
from steenrod.checks.functional.plan import TILE
from steenrod.jit.decorators import portable
from steenrod.jit.stack import stack_words

_tile_words, _tile_entries = stack_words(kernels.TILE_WORDS), stack_words(TILE)


@portable
def _renumber(entry: int, record: int) -> None:
    kernels.renumber(entry, record)


@portable
def _tabulate_pair(entry: int, record: int) -> None:
    kernels.tabulate_pair(entry, record)


@portable
def _first_stage(tile: int, record: int) -> None:
    kernels.first_stage(tile, tile + 1, record, _tile_words(), _tile_words(), True)


@portable
def _later_stage(tile: int, record: int) -> None:
    kernels.later_stage(tile, tile + 1, record, _tile_entries(), True)


@portable
def _pair(thread: int, record: int) -> None:
    kernels.pair(thread, record)


KERNELS = {
    CheckStep.RENUMBER: per_thread(_renumber),
    CheckStep.TABULATE_PAIR: per_thread(_tabulate_pair, block=128),
    CheckStep.FIRST_STAGE: per_thread(_first_stage, block=128),
    CheckStep.LATER_STAGE: per_thread(_later_stage),
    CheckStep.PAIR: per_thread(_pair),
}
