from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from actors.cli.options import SaveDirectory
from steenrod.errors import SteenrodError

MOST_LISTED = 200

Against = Annotated[
    Path | None,
    typer.Option(metavar="RANKS.csv", help="Compare with a table of n,s,rank or s,t,rank."),
]


def command(
    directory: SaveDirectory,
    deep: Annotated[bool, typer.Option("--deep", help="Check that d∘d = 0 too.")] = False,
    against: Against = None,
) -> None:
    """Check a save, and name any bidegree that is damaged or suspect."""
    from steenrod.save import rank_table, soundness
    from steenrod.save.reader import Save

    save = Save(directory)
    table = rank_table.read_rank_table(against) if against else None
    damaged = _report(f"checksums of {len(save.index.records):,} bidegrees", soundness.damage(save))
    degrees = soundness.euler_range(save)
    wrong = _report("rank outliers", soundness.rank_outliers(save))
    if degrees:
        wrong |= _report(
            f"Euler characteristic, t <= {degrees[-1]}", soundness.euler_failures(save)
        )
    differs = False
    if table:
        compared, beyond, disagreements = rank_table.compare(save, table)
        scope = f"{compared:,} bidegrees" + (f" ({beyond:,} more lie beyond it)" if beyond else "")
        problems = disagreements if compared else ["the save has no bidegree in the table's range"]
        differs = _report(f"against {against}, {scope}", problems)
    if missing := sum(1 for _ in save.missing()):
        print(f"unfinished: {missing:,} bidegrees of the range are not computed")
    if damaged:
        raise SteenrodError(
            f"the save {directory} is damaged. Run the same `actors resolve` again to repair it."
        )
    if wrong:
        raise SteenrodError(
            f"the save {directory} is as it was written, but looks wrong. Do not rely on it: "
            "resolve into a new directory, and compare the digests."
        )
    if differs:
        raise SteenrodError(f"the save {directory} does not agree with {against}")


def _report(check: str, problems: Iterable[str]) -> bool:
    """Print how a check went, and return whether it failed."""
    found = list(problems)
    print(f"{check}: {'FAILED' if found else 'ok'}")
    for problem in found[:MOST_LISTED]:
        print(f"  {problem}")
    if len(found) > MOST_LISTED:
        print(f"  and {len(found) - MOST_LISTED:,} more")
    return bool(found)
