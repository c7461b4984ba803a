"""Putting a window into a save and taking work out again, on a cluster or on one machine."""

from collections.abc import Mapping

from actors.core.commands import Commit
from actors.workloads.resolution.log_types import DiscardBidegrees
from actors.workloads.resolution.stages import WindowTask
from steenrod.arrays import Words
from steenrod.bulk import map_in_bulk
from steenrod.resolution.finished import checksums_by_degree, combined_checksum
from steenrod.save.index import Census
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter


def save_window(
    save: SaveWriter, commit: Commit, differentials: Mapping[int, Words], peak_memory: int | None
) -> None:
    """Add the differentials of a window, given by degree, with their census."""
    task: WindowTask = commit.task
    share = commit.seconds / (task.stop - task.start)
    census = Census(task.subalgebra, task.start, share, commit.worker, commit.device, peak_memory)
    checksums = checksums_by_degree(differentials)
    for t in range(task.start, task.stop):
        save.add(task.s, t, differentials[t], census, checksums[t])


def holds_intact(save: Save, task: WindowTask, checksum: str) -> bool:
    """Whether the save holds a window as it was when the engine took its checksum."""
    records = [save.index.records.get((task.s, t)) for t in range(task.start, task.stop)]
    held = [record for record in records if record]
    if combined_checksum((each.t, each.rank, each.checksum) for each in held) != checksum:
        return False
    nonempty = [record for record in held if record.size]
    nbytes = sum(record.size for record in nonempty)
    return all(map_in_bulk(lambda record: save.read(record) is not None, nonempty, nbytes))


def discard_from_save(save: SaveWriter, discard: DiscardBidegrees) -> None:
    """Take out of the save the bidegrees that the command reaches, and all that depends on them."""
    save.discard_all(b for b in save.ranks() if b.t >= discard.first_degree(b.s))
