"""`actors bench milnor`: the speed of the Milnor product, beside the textbook method."""

from collections.abc import Callable
from functools import partial
from statistics import median
from time import perf_counter
from typing import TYPE_CHECKING, Annotated

import typer

from actors.api.devices import Cpu, Gpu, open_card
from actors.bench.common import Repeats, describe_card, processor_name, require
from actors.console.options import Device, DeviceName
from actors.console.output import note, print_csv

if TYPE_CHECKING:
    from gpu.selftest.milnor import CompositeTrial
    from steenrod.arrays import Words

Methods = dict[str, Callable[["CompositeTrial"], "Words"]]

Degrees = Annotated[
    list[int] | None,
    typer.Option("--degree", metavar="D", min=40, max=440, help="May be given many times."),
]

# The most monomials in the two factors, so that each method runs for about a second at degree 400.
TERMS = {"textbook": (100, 100), "cpu": (100, 10_000), "cuda": (10_000, 10_000)}
CROWDING = 2.9  # times the memory allowed, so that a quarter just fits beside the basis


def command(degree: Degrees = None, device: Device = DeviceName.auto, repeats: Repeats = 7) -> None:
    """Milnor products a second, on one CPU thread and on the GPU. The default degrees are 200,
    300 and 400.

    Each run multiplies two random sums of monomials of half the degree, and counts each pair once.
    Times include planning and transfers. The textbook method is compiled too. On a GPU one
    more batch, far too large to be held whole, is run, and the peak of its memory is reported.
    """
    from gpu.selftest.milnor import CompositeTrial

    degrees = degree or [200, 300, 400]
    on_cpu = partial(CompositeTrial.run, multiplier=Cpu(threads=1).multiplier)
    methods: Methods = {"textbook": _by_textbook, "cpu": on_cpu}
    note(processor_name())
    if (card := open_card(device.value)) is None:
        _report_rates(methods, degrees, repeats)
        return
    note(describe_card(card))
    with Gpu(card, threads=1) as gpu:
        methods["cuda"] = partial(CompositeTrial.run, multiplier=gpu.multiplier)
        idle = card.used_memory
        _report_rates(methods, degrees, repeats)
        _report_memory(gpu, idle)


def _report_rates(methods: Methods, degrees: list[int], repeats: int) -> None:
    import numpy as np

    from gpu.selftest.milnor import CompositeTrial

    rng, rows = np.random.default_rng(), []
    for total in degrees:
        rates: dict[str, list[float]] = {name: [] for name in methods}
        for turn in range(1 + repeats):  # interleaved, and the first turn warms up
            for name, method in methods.items():
                trial = CompositeTrial(([total // 2], [0], total), 1, TERMS[name], rng)
                lefts, rights = (
                    np.bitwise_count(x).sum() for x in (trial.upper, trial.lower.words)
                )
                start = perf_counter()
                result = method(trial)
                rates[name].append(int(lefts * rights) / (perf_counter() - start))
                if turn in (0, repeats):
                    require(trial.is_right(result), f"The {name} Milnor product")
        rows += [(total, name, f"{median(each[1:]):.3g}") for name, each in rates.items()]
    print_csv(("degree", "method", "products_per_second"), rows)


def _report_memory(gpu: Gpu, idle: int) -> None:
    import numpy as np

    from gpu.checks.milnor import MEMORY
    from gpu.selftest.milnor import crowded_trial

    trial = crowded_trial(int(CROWDING * MEMORY), np.random.default_rng())
    require(trial.is_right(trial.run(gpu.multiplier)), "The Milnor product in pieces")
    peak = gpu.card.used_memory  # the allocator gives nothing back, so this is the peak
    note(
        f"peak of device memory: {peak / 1e6:.0f} MB by the driver, of which {idle / 1e6:.0f} MB "
        "were the context and any other process before the first product"
    )


def _by_textbook(trial: "CompositeTrial") -> "Words":
    import numpy as np

    from actors.bench.textbook import add_products
    from steenrod.algebra.profile import STEENROD
    from steenrod.arrays import unpack, word_count
    from steenrod.maps.milnor_basis import basis_through

    basis, low = basis_through(STEENROD, trial.t), int(trial.middle.degrees[0])
    factors = (basis[trial.t - low], trial.upper[0]), (basis[low], trial.lower.words)
    lefts, rights = (words[unpack(row, len(words)) > 0] for words, row in factors)
    result = np.zeros(word_count(len(basis[trial.t])), np.int64)
    add_products(lefts, rights, basis.index, result)
    return result.view(np.uint64)[None]
