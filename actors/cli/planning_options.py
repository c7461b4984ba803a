"""Options that `plan` and `simulate` share."""

from pathlib import Path
from typing import Annotated

import typer

CensusPaths = Annotated[
    list[Path] | None,
    typer.Option(
        "--census",
        metavar="DIR",
        help="Fit to a smaller run of this module: its save, or its census as CSV. "
        "Repeat it for several runs.",
    ),
]
RanksFile = Annotated[
    Path | None,
    typer.Option("--ranks", metavar="FILE", help="Take the ranks that this table has, as CSV."),
]
ModelFile = Annotated[
    Path | None,
    typer.Option("--model", metavar="FILE", help="Use constants that --save-model wrote."),
]
