"""`actors module`: look at modules, combine them and convert their files."""

from enum import StrEnum
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from actors.console.options import ModuleName, Over
from steenrod.errors import InputError
from steenrod.files import replace_file

if TYPE_CHECKING:
    from steenrod.either import AnyModule

app = typer.Typer(help="Check, combine, convert and draw modules.", rich_markup_mode=None)


class ModuleFormat(StrEnum):
    """The values of --format."""

    sseq = "sseq"
    bruner = "bruner"
    lin = "lin"


SHOWN_DEGREES, SHOWN_CELLS = 16, 30  # of an infinite module

Elements = Annotated[
    list[str], typer.Argument(metavar="ELEMENT...", help="Such as x1, or 'Sq1 x + y'.")
]
Modules = Annotated[list[str], typer.Argument(metavar="MODULE...", help="Names or files.")]
Format = Annotated[
    ModuleFormat | None,
    typer.Option(
        "--format",
        "--to",
        help="[default: bruner for FILE.def, lin for Adams.json, and otherwise sseq]",
    ),
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="[default: standard output]")
]


def _load(name: str, over: str | None) -> "AnyModule":
    from steenrod.either import load_module

    return load_module(name, over)


def _whole_or_start(name: str, over: str | None) -> "AnyModule":
    """The module, or its first cells if it is infinite or is a large presentation."""
    from steenrod.either import lazy_module
    from steenrod.modules.lazy import ONLY_THE_BOTTOM

    lazy = lazy_module(name, over)
    module = lazy.build(ONLY_THE_BOTTOM)
    last = module.bottom + SHOWN_DEGREES
    while module.known_through is not None and module.top < last:
        longer = lazy.build(module.top + 1)
        if len(longer.degrees) > SHOWN_CELLS and longer.known_through is not None:
            break
        module = longer
    return module


def _load_all(names: list[str], over: str | None) -> list[Any]:
    """Some modules at one prime."""
    from steenrod.modp.lookup import modp_modules

    return modp_modules(names, over) or [_load(name, over) for name in names]


def _write(module: "AnyModule", format: ModuleFormat | None, output: Path | None) -> None:
    """Write a module to a new file, or to standard output. Either way it is in UTF-8."""
    from steenrod.either import write_module

    if format is None and output and output.suffix.lower() == ".def":
        format = ModuleFormat.bruner
    if format is None and output and output.name == "Adams.json":
        format = ModuleFormat.lin
    content = write_module(module, format or ModuleFormat.sseq).encode()
    if output is None:
        typer.echo(content, nl=False)
    elif output.exists() and not output.is_file():  # a pipe or a device cannot be replaced
        output.write_bytes(content)
    elif not output.exists() or output.stat().st_size == 0:
        try:
            replace_file(output.resolve(), content)
        except OSError as error:  # it would name the draft, of which the user knows nothing
            raise OSError(error.errno, error.strerror, str(output)) from None
    elif output.stat().st_size != len(content) or output.read_bytes() != content:
        # The file may be the user's only copy of a module, or hold many, as Adams.json does.
        raise InputError(f"{output} exists: remove it, or choose another name")


@app.command("list")
def list_builtin() -> None:
    """List the built-in modules."""
    from steenrod.modp.builtin import MODP_NAMES
    from steenrod.modules.builtin import BUILTIN_NAMES

    for name, description in (BUILTIN_NAMES | MODP_NAMES).items():
        print(f"{name:14}{description}")


@app.command()
def show(module: ModuleName, over: Over = None) -> None:
    """Check a module, and print what was understood. Of an infinite one, print the first cells."""
    from steenrod.either import description_of_algebra
    from steenrod.grading import Bidegree
    from steenrod.modp.listed import spelled_modp_actions
    from steenrod.modp.module import ModpModule
    from steenrod.modules.algebras import indecomposables
    from steenrod.modules.files.sseq_module import spelled_actions

    loaded = _whole_or_start(module, over)
    cells = zip(loaded.cell_names, loaded.degrees, strict=True)
    print(f"module       {loaded.name}")
    print(f"algebra      {description_of_algebra(loaded)}")
    if loaded.induced:
        print("             (by change of rings: the module is induced from the cells below)")
    if killed := loaded.killed:
        place = Bidegree(killed.s, killed.t)
        if isinstance(loaded, ModpModule):
            print(f"cofibre      of the self map of the cells below that Ext detects at {place}")
        else:
            print(f"cofibre      of a class at {place} in Ext of the cells below")
    if loaded.known_through is None:
        print(f"fingerprint  {loaded.fingerprint}")
    else:
        print(f"shown        through degree {loaded.known_through}: the module goes on")
    print(f"cells        {', '.join(f'{name} ({degree})' for name, degree in cells) or 'none'}")
    if isinstance(loaded, ModpModule):
        if loaded.weights:
            print(f"weights      {', '.join(map(str, loaded.weights))}")
        lines = spelled_modp_actions(loaded)
    else:
        lines = spelled_actions(loaded, indecomposables(loaded.profile))
    for line in lines:
        print(f"  {line}")


@app.command()
def convert(
    module: ModuleName, format: Format = None, output: Output = None, over: Over = None
) -> None:
    """Write a module in the format of sseq, Bruner or Lin."""
    _write(_load(module, over), format, output)


@app.command()
def smash(
    modules: Modules, format: Format = None, output: Output = None, over: Over = None
) -> None:
    """Write the smash product of modules. In any MODULE argument: A^B."""
    _write(reduce(lambda a, b: a.smash(b), _load_all(modules, over)), format, output)


@app.command("sum")
def direct_sum(
    modules: Modules, format: Format = None, output: Output = None, over: Over = None
) -> None:
    """Write the sum of modules. In any MODULE argument: A+B."""
    _write(reduce(lambda a, b: a + b, _load_all(modules, over)), format, output)


@app.command()
def dual(
    module: ModuleName, format: Format = None, output: Output = None, over: Over = None
) -> None:
    """Write the dual of a module. In any MODULE argument: D(A)."""
    _write(_load(module, over).dual(), format, output)


# So that a negative amount is not taken for an option.
@app.command(context_settings={"ignore_unknown_options": True})
def shift(
    module: ModuleName,
    amount: Annotated[int, typer.Argument(metavar="K", help="Added to every degree.")],
    format: Format = None,
    output: Output = None,
    over: Over = None,
) -> None:
    """Write a module with its degrees shifted. In any MODULE argument: A[K]."""
    _write(_load(module, over).shift(amount), format, output)


@app.command(context_settings={"ignore_unknown_options": True})
def skeleton(
    module: ModuleName,
    degree: Annotated[int, typer.Argument(metavar="D", help="The last degree to keep.")],
    format: Format = None,
    output: Output = None,
    over: Over = None,
) -> None:
    """Write the cells through a degree. In any MODULE argument: skeleton(A, D)."""
    from steenrod.either import skeleton as skeleton_of

    _write(skeleton_of(module, degree, over), format, output)


@app.command()
def submodule(
    module: ModuleName,
    elements: Elements,
    format: Format = None,
    output: Output = None,
    over: Over = None,
) -> None:
    """Write the submodule that elements generate. In any MODULE argument: sub(A, x, y)."""
    from steenrod.modules.lookup import lazy_module

    _write(lazy_module(module, over).submodule(elements).build(), format, output)


@app.command()
def quotient(
    module: ModuleName,
    elements: Elements,
    format: Format = None,
    output: Output = None,
    over: Over = None,
) -> None:
    """Write the quotient by such a submodule. In any MODULE argument: quotient(A, x, y)."""
    from steenrod.modules.lookup import lazy_module

    _write(lazy_module(module, over).quotient(elements).build(), format, output)


@app.command()
def cofibre(
    module: ModuleName,
    name: Annotated[str, typer.Argument(metavar="CLASS", help="Such as h0^2.")],
    format: Format = None,
    output: Output = None,
    over: Over = None,
) -> None:
    """Write the cofibre of a class in Ext. In any MODULE argument: cofibre(A, CLASS)."""
    from steenrod.modules.cofibres import cofibre_by_name
    from steenrod.modules.lookup import lazy_module

    _write(cofibre_by_name(lazy_module(module, over), name).build(), format, output)


@app.command()
def diagram(
    module: ModuleName,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FILE", help="A .svg, .pdf, .png or .tex file."),
    ],
    over: Over = None,
    names: Annotated[bool, typer.Option(help="List the names of the cells.")] = True,
    force: Annotated[bool, typer.Option("--force", help="Replace any file of that name.")] = False,
) -> None:
    """Draw the cell diagram of a finite module."""
    from steenrod.diagrams.diagram import cell_diagram

    cell_diagram(module, over, names=names).write(output, force=force)
