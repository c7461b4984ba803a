"""Writing a ranks-only run, which keeps a filtration's differentials only while they are needed."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from steenrod.arrays import Words
from steenrod.either import AnyModule
from steenrod.grading import Bidegree, Box
from steenrod.modp.module import ModpModule, only_mod_2
from steenrod.resolution.skipping import (
    READ_ABOVE,
    ideal_at,
    ideals_for,
    is_resolved_by_summand,
    profile_modulo,
)
from steenrod.save import files, manifest
from steenrod.save.hi_products import ProductReader
from steenrod.save.index import Record
from steenrod.save.ranks_only import folder_for, ranks_only_runs, remove_superseded
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter, check_can_start

STARTING_AGAIN = "starting again from filtration 0, since the differentials below were not kept"


class RanksWriter(SaveWriter):
    """The writer of a ranks-only run, in which each filtration has a data file of its own.

    To *release* a filtration is to delete that file. Its ranks, h_i products and checksums stay.
    """

    def differentials(self, s: int, t: int) -> Words:
        """Those of a filtration that is not released, modulo its ideal."""
        return self._read_differentials(s, t)

    def _summariser(self) -> Callable[[int, int, Words], list[list[int]]]:
        ideals = self.manifest.ideals
        readers = {
            ideal: ProductReader(profile_modulo(ideal, self.profile), self.bottom, self.rank)
            for ideal in set(ideals)
        }
        return lambda s, t, rows: readers[ideal_at(ideals, s)].read(s, t, rows)

    def _held_records(self) -> list[Record]:
        released = self.released()
        return [record for record in self.index.records.values() if record.s not in released]

    def released(self) -> set[int]:
        """The filtrations that have differentials, which are no longer kept."""
        self.flush()
        nonzero = {record.s for record in self.index.records.values() if record.size}
        return {s for s in nonzero if not (self.home / files.of_filtration(s)).exists()}

    def release_unneeded(self) -> None:
        """Release each filtration that no unfinished window reads."""
        if (first := next(self.missing(), None)) is None:
            self._release(range(self.box.max_s + 1))
        elif not is_resolved_by_summand(self.module):
            self._release(range(first.s - READ_ABOVE))

    def _release(self, filtrations: range) -> None:
        for s in filtrations:
            self._appender.delete(files.of_filtration(s))

    def make_resumable(self) -> bool:
        """Discard what rests on a missing bidegree, and return whether that was all it took.

        If the missing ones need a released filtration, everything is discarded.
        """
        if not (missing := list(self.missing())):
            return True
        lowest = 0 if is_resolved_by_summand(self.module) else missing[0].s - READ_ABOVE
        can_resume = max(self.released(), default=-1) < max(lowest, 0)
        if self.index.records:
            self.discard_all(missing if can_resume else [Bidegree(0, self.bottom)])
        if not can_resume:
            self._release(range(self.box.max_s + 1))
            self.flush()
        return can_resume


def tidy_up(save: SaveWriter) -> None:
    """After a run that has finished and passed its checks, free the disk that nothing needs."""
    if isinstance(save, RanksWriter):
        save.release_unneeded()
    save.flush()
    remove_superseded(save)


@contextlib.contextmanager
def writer_for_run(
    directory: str | os.PathLike[str], module: AnyModule, box: Box, ranks_only: bool
) -> Iterator[tuple[SaveWriter, Box]]:
    """Start a run, as `SaveWriter.start` does. Yields the writer, and the box that it is to fill.

    For the ranks alone, a run that has finished a larger range will do, of either kind.
    """
    directory = Path(directory)
    if ranks_only and isinstance(module, ModpModule):
        raise only_mod_2(module.name, module.algebra, "--ranks-only")
    check_can_start(directory, module)
    held = Save(directory) if ranks_only and manifest.exists(directory) else None
    if not ranks_only or isinstance(module, ModpModule) or (held and held.is_complete(box)):
        with SaveWriter.start(directory, module, box) as save:
            yield save, box
        return
    runs = ranks_only_runs(held) if held else []
    with SaveWriter.start(directory, module, held.box if held and held.ranks() else box) as full:
        if runs:
            full.keep_on_failure()
        box = next((run.box for run in runs if run.is_complete(box) and run.is_complete()), box)
        folder = folder_for(full.home, box)
        if folder.exists() and not manifest.exists(folder):  # its removal was interrupted
            shutil.rmtree(folder)
        try:
            with RanksWriter.start(folder, module, box, ideals=ideals_for(module, box)) as save:
                save.directory = directory
                yield save, box
        finally:
            if folder.exists():
                full.keep_on_failure()
