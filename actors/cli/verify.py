"""`actors verify`."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from actors.console.options import Device, DeviceName, Memory, SaveDirectory, Threads
from actors.console.output import note
from steenrod.errors import SteenrodError
from steenrod.grading import Bidegree

if TYPE_CHECKING:
    from actors.api.devices import ComputeDevice
    from steenrod.save.faults import WrongBidegree
    from steenrod.save.reader import Save

MOST_LISTED = 200

Against = Annotated[
    Path | None,
    typer.Option(metavar="RANKS.csv", help="Compare with a table of n,s,rank or s,t,rank."),
]
Deep = Annotated[
    bool,
    typer.Option("--deep", help="Check exactness, and d∘d = 0 in every bidegree by a random test."),
]
Full = Annotated[
    bool, typer.Option("--full", help="As --deep, but compute all of d∘d. It is slow.")
]
Effort = Annotated[
    float, typer.Option(metavar="X", help="Make the random test X times, and at most 4.")
]
Seed = Annotated[
    int | None, typer.Option(metavar="K", min=0, help="Repeat the random test of an earlier run.")
]


def command(
    directory: SaveDirectory,
    against: Against = None,
    deep: Deep = False,
    full: Full = False,
    effort: Effort = 1.0,
    seed: Seed = None,
    device: Device = DeviceName.auto,
    threads: Threads = None,
    memory: Memory = None,
) -> None:
    """Check a save, and name any bidegree that is damaged or wrong.

    It changes no result. It leaves a note of what is wrong, which `actors resolve` then repairs.
    """
    from steenrod.save.errors import only_ranks
    from steenrod.save.ranks_only import ranks_only_runs
    from steenrod.save.reader import Save

    save = Save(directory)
    runs = ranks_only_runs(save)
    has_differentials = not save.manifest.is_ranks_only and not (runs and not save.index.records)
    if (deep or full) and not has_differentials:
        raise only_ranks(save.directory)
    for each in [save, *runs] if has_differentials or not runs else runs:
        if runs:
            kind = "ranks-only run" if each.manifest.is_ranks_only else "full resolution"
            print(f"the {kind} to stem {each.box.stem} and filtration {each.box.max_s}")
        _verify(each, against, deep, full, effort, seed, device, threads, memory)


def _verify(
    save: "Save",
    against: Path | None,
    deep: bool,
    full: bool,
    effort: float,
    seed: int | None,
    device: DeviceName,
    threads: int | None,
    memory: int | None,
) -> None:
    from actors.api.devices import choose_device
    from steenrod.checks import rank_table, soundness

    directory = save.directory
    table = rank_table.read_rank_table(against) if against else None
    if save.noted_faults:
        _report("faults that an earlier check found", (f.wrong for f in save.noted_faults))
    damaged = _report(f"checksums of {len(save.index.records):,} bidegrees", soundness.damage(save))
    has_outliers = _report("rank outliers", (x.description for x in soundness.rank_outliers(save)))
    is_unbalanced = _check_euler(save)
    faults: list[WrongBidegree] = []
    if damaged:
        print("differentials: not checked until the damage is repaired")
    elif save.manifest.is_ranks_only:
        print("differentials: not checked, since a ranks-only run keeps none")
    elif (deep or full) and not save.manifest.is_classical:
        with choose_device(device.value, threads, memory) as chosen:
            faults = _check_modp(save, chosen, full, effort, seed)
    elif deep or full:
        with choose_device(device.value, threads, memory) as chosen:
            faults = _check_complex(save, chosen, full, effort, seed)
            faults += _check_exactness(save, chosen, faults)
    else:
        faults = list(soundness.malformed(save))
        _report("minimality", faults)
    differs = table is not None and _compare(save, table, str(against))
    if missing := sum(1 for _ in save.missing()):
        print(f"unfinished: {missing:,} bidegrees of the range are not computed")

    remedy = "To repair it, run the same `actors resolve` again."
    if faults:
        remedy = _leave_note(save, faults) or remedy
    if damaged or faults or is_unbalanced or save.noted_faults:
        raise SteenrodError(
            f"the save {directory} is {'damaged' if damaged else 'wrong'}. {remedy}"
        )
    if has_outliers and not full:
        raise SteenrodError(
            f"the save {directory} looks wrong. "
            f"`actors verify --full {_quoted(save)}` tells whether it is."
        )
    if differs:
        advice = (
            "" if full else f". `actors verify --full {_quoted(save)}` tells whether it is right."
        )
        raise SteenrodError(f"the save {directory} does not agree with {against}{advice}")


def _quoted(save: "Save") -> str:
    return shlex.quote(str(save.directory))


def _check_euler(save: "Save") -> bool:
    from steenrod.checks.soundness import euler_defects

    defects = euler_defects(save)
    failures = (f"off by {defect} in degree t={t}" for t, defect in defects.items() if defect)
    return bool(defects) and _report(f"Euler characteristic in {len(defects):,} degrees", failures)


def _check_complex(
    save: "Save", device: "ComputeDevice", full: bool, effort: float, seed: int | None
) -> list["WrongBidegree"]:
    from actors.console.progress import Progress
    from steenrod.checks.deep import verify_deep

    multiplier, kernels = device.multiplier if full else None, device.check_kernels
    with Progress("checking d∘d") as progress:
        report = verify_deep(
            save,
            save.module,
            save.hull,
            full=full,
            effort=effort,
            seed=seed,
            multiplier=multiplier,
            kernels=kernels,
            on_progress=progress.update,
        )
    _report("minimality and d∘d = 0", report.describe_problems())
    for line in report.describe_coverage():
        print(f"  {line}")
    return report.problems


def _check_exactness(
    save: "Save", device: "ComputeDevice", known: list["WrongBidegree"]
) -> list["WrongBidegree"]:
    from actors.console.progress import Progress
    from steenrod.checks.exactness import exactness_faults

    wrong = [fault.bidegree for fault in known]
    try:
        backend = device.backend
        with Progress("checking exactness") as progress:
            faults = list(exactness_faults(save, save.hull, backend, progress.update, wrong))
    except MemoryError as error:
        if not known:
            raise
        print(f"exactness: not checked, since {error}")  # what is known must still be noted
        return []
    _report("exactness, short of those faults" if known else "exactness", faults)
    return faults


def _check_modp(
    save: "Save", device: "ComputeDevice", full: bool, effort: float, seed: int | None
) -> list["WrongBidegree"]:
    """Such a save has nothing imported, so it is exact if it comes out the same again."""
    from actors.console.progress import Progress
    from steenrod.checks.modp_deep import verify_modp
    from steenrod.checks.recompute import first_differences

    with Progress("checking d∘d") as progress:
        report = verify_modp(
            save, device.backend, full=full, effort=effort, seed=seed, on_progress=progress.update
        )
    _report("minimality and d∘d = 0", report.describe_problems())
    for line in report.describe_coverage():
        print(f"  {line}")
    with Progress("checking exactness") as progress:
        faults = list(first_differences(save, device.backend, report.problems, progress.update))
    _report("exactness, by computing it all again", faults)
    return report.problems + faults


def _leave_note(save: "Save", faults: list["WrongBidegree"]) -> str | None:
    """Note the faults for the next writer. If that fails, return what the user must do instead."""
    from steenrod.save import files
    from steenrod.save.faults import first_causes

    try:
        save.note_faults(first_causes(faults))
    except OSError as error:
        return (
            f"Its faults cannot be noted in it ({error.strerror}), so other commands still read "
            "the wrong results. To repair it, copy it to where you can write. On the copy, run "
            "this command again and then the same `actors resolve`."
        )
    note(
        f"The faults are noted in {save.directory / files.FAULTS}. They now count as not computed, "
        "and so does all that depends on them. Stop any run that is writing to the save."
    )
    return None


def _compare(save: "Save", table: dict[Bidegree, int], name: str) -> bool:
    from steenrod.checks.rank_table import compare

    comparison = compare(save, table)
    problems = comparison.disagreements
    if not comparison.compared:
        problems = ["the save has no bidegree in the table's range"]
    failed = _report(f"against {name}, {comparison.compared:,} bidegrees", problems)
    print(f"  the table covers {comparison.covered}")
    if comparison.beyond:
        print(f"  not compared: {comparison.beyond:,} bidegrees of the save that lie outside that")
    if comparison.not_computed:
        print(f"  not compared: {comparison.not_computed:,} lines that the save has not computed")
    return failed


def _report(check: str, problems: Iterable[object]) -> bool:
    """Print how a check went, and return whether it failed."""
    found = list(problems)
    print(f"{check}: {'FAILED' if found else 'ok'}")
    for problem in found[:MOST_LISTED]:
        print(f"  {problem}")
    if len(found) > MOST_LISTED:
        print(f"  and {len(found) - MOST_LISTED:,} more")
    return bool(found)
