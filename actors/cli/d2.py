"""`actors d2`: the Adams differential d2."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from actors.console.options import (
    Device,
    DeviceName,
    LastFiltration,
    LastStem,
    Memory,
    SaveDirectory,
    Threads,
)
from actors.console.output import note, print_csv
from steenrod.errors import InputError

if TYPE_CHECKING:
    from steenrod.arrays import Bits
    from steenrod.results.d2 import D2
    from steenrod.results.products import Products

Ranks = Annotated[bool, typer.Option("--ranks", help="Print CSV: n,s,rank of d2 out of (n, s).")]
E3 = Annotated[bool, typer.Option("--e3", help="Print CSV: n,s,rank of the E3 page.")]
Names = Annotated[
    bool, typer.Option("--names", help="Print d2 of named classes, as in d2 e0 = h1^2 d0.")
]
Structure = Annotated[
    int | None,
    typer.Option(metavar="K", min=0, help="Which secondary structure, if the module has several."),
]


def command(
    directory: SaveDirectory,
    ranks: Ranks = False,
    e3: E3 = False,
    names: Names = False,
    stem: LastStem = None,
    max_s: LastFiltration = None,
    structure: Structure = None,
    device: Device = DeviceName.auto,
    threads: Threads = None,
    memory: Memory = None,
) -> None:
    """Compute the Adams differential d2, and print where it is not zero.

    It resolves whatever more it needs, keeps its results in the save, and resumes after any
    interruption.
    """
    if ranks + e3 + names > 1:
        raise InputError("choose one of --ranks, --e3 and --names")
    from actors.api.d2 import d2_in_range
    from actors.api.products import products
    from actors.api.resolving import checked_machine

    machine = checked_machine(device.value, threads, memory)
    result = d2_in_range(directory, stem, max_s, machine, verbose=True, structure=structure)
    nonzero = result.ranks(structure)
    if ranks or e3:
        table = result.e3_ranks(structure) if e3 else nonzero
        print_csv(("n", "s", "rank"), ((*at, rank or "?") for at, rank in table.items()))
    elif nonzero:
        found = (
            products(directory, result.stem, result.max_s + 2, **vars(machine)) if names else None
        )
        for n, s in nonzero:
            for line in _equations(result, found, n, s, structure):
                print(line)
    note(f"checked: {'; '.join(result.checks)}")
    what, stem = ("E3", result.stem - 1) if e3 else ("d2", result.stem)
    note(f"beyond stem {stem} and filtration {result.max_s}, {what} need not be zero")
    if result.choices and structure is None:
        note(_describe_choices(result))
    elif source := result.first_nonzero_square(structure):
        note(
            f"warning: d2 d2 is not zero at (n, s) = {source}, so no spectrum has this module and "
            "secondary structure"
        )


def _equations(
    result: "D2", found: "Products | None", n: int, s: int, structure: int | None
) -> Iterator[str]:
    """A line for each class of a basis of (n, s) on which d2 may be nonzero.

    The basis is of monomials if there are products, and else dual to the generators.
    """
    import numpy as np

    def in_words(n: int, s: int, row: "Bits") -> str:
        if found and row.any():
            return str(found.from_coordinates(n, s, row))
        return " + ".join(f"x_({n}, {s}, {j})" for j, bit in enumerate(row) if bit)

    matrix = result.matrix(n, s, structure or 0)
    changes = list(result.indeterminacy(n, s)) if structure is None else []
    basis = [x.coordinates for x in found.basis(n, s)] if found else np.eye(len(matrix))
    for x in np.array(basis, np.uint8):
        fixed, *others = (in_words(n - 1, s + 2, x @ each & 1) for each in (matrix, *changes))
        open_terms = [f"k{k} ({text})" for k, text in enumerate(others) if text]
        if terms := list(filter(None, [fixed, *open_terms])):
            yield f"d2 {in_words(n, s, x)} = {' + '.join(terms)}"


def _describe_choices(result: "D2") -> str:
    count = f"the module has 2^{result.choices} secondary structures"
    if not (sources := result.undetermined()):
        return f"{count}, and in this range they all have the same d2"
    return (
        f"warning: {count}, and d2 depends on the choice in {len(sources):,} of these bidegrees, "
        f"first at (n, s) = {sources[0]}. There a rank may show as ?, and an equation has the bits "
        "k0, k1, ... of the structure's number. Pick one with --structure."
    )
