"""The `actors` command.

Each command is one file here, listed in COMMANDS. The file defines a function `command`, or a
Typer `app` if it has subcommands. It imports NumPy, Numba and the rest inside that function, so
that `actors --help` is quick, and reports failure by raising a SteenrodError.
"""

import gc
import os
import sys
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Annotated

import typer

from steenrod.errors import InputError, SteenrodError

# In the order of `actors --help`. The file of `rref-server` is rref_server.py.
COMMANDS: tuple[str, ...] = (
    # Computing on one machine
    "resolve",
    "d2",
    "products",
    # Reading results
    "ranks",
    "chart",
    "info",
    "verify",
    # Modules and other programs' files
    "module",
    "tensor",
    "export",
    "import",
    # Clusters
    "coordinator",
    "worker",
    "rref-server",
    "status",
    "replay",
    "submit",
    "census",
    "plan",
    "simulate",
    # This machine
    "doctor",
    "bench",
)

FAILED, BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


def main() -> None:
    gc.set_threshold(100_000)  # Numba's imports alone would otherwise set off hundreds of passes
    code = run(sys.argv[1:])
    gc.freeze()  # collecting all of Numba's objects on the way out is slow, and of no use
    sys.exit(code)


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit code."""
    named = [name for name in arguments[:2] if name in COMMANDS][:1]
    try:
        try:
            _build(named or COMMANDS)(list(arguments), prog_name="actors")
        finally:
            sys.stdout.flush()
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else FAILED if stop.code else 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more at exit, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except Exception as error:
        if "--traceback" in arguments[:1]:
            raise
        print(f"error: {_explain(error)}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, (InputError, *_BAD_PATH)) else FAILED
    return 0


_BAD_PATH = (FileNotFoundError, IsADirectoryError, NotADirectoryError, FileExistsError)


def _explain(error: Exception) -> str:
    if isinstance(error, SteenrodError):
        return str(error)
    if isinstance(error, OSError):
        cause = error.strerror or str(error)
        return f"{error.filename}: {cause}" if error.filename else cause
    if isinstance(error, MemoryError):
        return "out of memory. Ask for a smaller range, or set --memory to what is really free."
    return (
        f"{type(error).__name__}: {error}\n"
        "This is a bug. Please report it with the output of `actors --traceback ...`."
    )


def _build(names: Iterable[str]) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    for name in names:
        source = import_module(f"actors.cli.{name.replace('-', '_')}")
        if hasattr(source, "app"):
            app.add_typer(source.app, name=name, no_args_is_help=True)
        else:
            app.command(name)(source.command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from actors.version import VERSION

        print(VERSION)
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
    traceback: Annotated[
        bool, typer.Option("--traceback", help="Show where an error was raised.")
    ] = False,
) -> None:
    """Ext over the Steenrod algebra, the Adams E2 page, on a laptop, a GPU or a cluster.

    To begin: actors resolve S_2 --stem 30
    """
