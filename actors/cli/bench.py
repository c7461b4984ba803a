"""`actors bench NAME` is the function `command` of actors/bench/NAME.py."""

from importlib import import_module

import typer

BENCHMARKS: tuple[str, ...] = (
    "resolve",
    "gemm",
    "reduce",
    "m4ri",
    "batch",
    "crossover",
    "tiers",
    "milnor",
    "d2",
)

app = typer.Typer(help="Time the kernels on this machine, and check what they compute.")
for _name in BENCHMARKS:
    app.command(_name)(import_module(f"actors.bench.{_name}").command)
