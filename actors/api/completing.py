"""Computing what a save lacks of a box, and going on after faults of the machine.

`resolve`, `products` and `d2` all resolve through `complete_box`. The section "Faults" of
docs/save.md says what is checked, and when.
"""

import time
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from actors.console.interrupts import postponing_interrupts
from actors.console.output import listed, note
from actors.console.progress import showing
from actors.workloads.local import run_locally
from steenrod.checks.soundness import Symptom, rank_symptoms, symptoms
from steenrod.either import WindowEngine, engine_for
from steenrod.errors import ResidualError, SteenrodError
from steenrod.grading import Bidegree, Box
from steenrod.save.errors import DamagedSaveError
from steenrod.save.faults import Dependents, WrongBidegree, first_causes
from steenrod.save.ranks_writer import STARTING_AGAIN, RanksWriter, tidy_up
from steenrod.save.writer import SaveWriter

if TYPE_CHECKING:
    from actors.api.repair import FaultFinder
    from steenrod.device.backend import Backend

MOST_FAILURES = 8  # in one run; a machine that fails more often is not trusted
MOST_PLAIN_RETRIES = 2  # after these, every failure starts a search of the save
COUNT_SECONDS = 5.0  # how often the saved ranks are compared with those of the zero steps


def complete_box(
    save: SaveWriter, box: Box, get_backend: Callable[[], "Backend"], verbose: bool
) -> bool:
    """Finish the box, redo whatever turns out to be wrong, and return whether there was work.

    `get_backend` is called only if there is work to do, and must always return the same backend.
    Faults are reported on stderr even if not `verbose`. After Ctrl-C or SIGTERM, the work in hand
    is saved before the KeyboardInterrupt is raised.
    """
    completion = _Completion(save, box, get_backend, verbose)
    completion.run()
    return completion.has_computed


class _Completion:
    """One call of `complete_box`, with the failures that it has met so far."""

    def __init__(
        self, save: SaveWriter, box: Box, get_backend: Callable[[], "Backend"], verbose: bool
    ) -> None:
        self._save, self._box, self._get_backend, self._verbose = save, box, get_backend, verbose
        self.has_computed = False
        self._holes: set[Bidegree] = set()  # they were missing, though what rests on them was not
        self._failures: list[str] = []
        self._found = Dependents()  # the faults that this run has found
        self._cleared: set[Symptom] = set()  # unusual ranks that a search found to be right

    def run(self) -> None:
        save = self._save
        for fault in save.noted_faults:
            note(f"`actors verify` found a fault at {fault.wrong}")
        self._report_dropped(save.dropped)
        save.dropped = []
        while symptom := self._first(symptoms(save)) or self._compute():
            self._investigate(symptom)
        self._settle_noted_faults()
        tidy_up(save)

    def _first(self, found: Iterable[Symptom]) -> Symptom | None:
        return next((symptom for symptom in found if symptom not in self._cleared), None)

    def _compute(self) -> Symptom | None:
        """Run until the box is finished, or until something calls for a search of the save."""
        save = self._save
        while missing := self._missing():
            self.has_computed = True
            self._holes |= {b for b in missing if save.is_finished(b.s + 1, b.t + 1)}
            engine = engine_for(save.any_module, self._box, save, self._get_backend())
            try:
                self._run_engine(engine, missing)
                symptom = self._check_holes(engine)
            except DamagedSaveError as error:
                self._count_failure(str(error))
                symptom = None
            except ResidualError as error:
                symptom = self._after_failure(str(error))
            # Reading everything back finds what changed between its checksum and the disk.
            if damaged := save.drop_damage():
                self._count_failure(f"{damaged[0]} does not read back as it was written")
                self._report_dropped(damaged)
            elif symptom := symptom or self._first(rank_symptoms(save)):
                return symptom
        return None

    def _missing(self) -> set[Bidegree]:
        if isinstance(self._save, RanksWriter) and not self._save.make_resumable():
            note(STARTING_AGAIN)
        return set(self._save.missing(self._box))

    def _run_engine(self, engine: WindowEngine, missing: set[Bidegree]) -> None:
        from actors.planning.warning import warnings_before

        save, box, backend = self._save, self._box, engine.backend
        with showing("starting", self._verbose):  # with an empty cache, the compiling is done here
            engine.start_tables(max(bidegree.n for bidegree in missing))
        if self._verbose:
            for warning in warnings_before(save, box, backend):
                note(f"warning: {warning}")
            more = "more " if save.index.records else ""
            note(f"computing {len(missing):,} {more}bidegrees on {backend.description}")
        next_count = time.monotonic() + COUNT_SECONDS

        def should_stop() -> bool:
            nonlocal next_count
            if is_stop_asked():
                if self._verbose:
                    note("stopping when the work in hand is saved. Press Ctrl-C again to drop it.")
                return True
            if time.monotonic() < next_count:
                return False
            next_count = time.monotonic() + COUNT_SECONDS
            if self._miscounted(engine):
                return True
            if isinstance(save, RanksWriter):
                save.release_unneeded()
            return False

        with postponing_interrupts() as is_stop_asked:
            try:
                with showing("resolving", self._verbose) as display:
                    run_locally(engine, save, box, display.update, should_stop)
            finally:  # however the run ends, since only this engine knows what it found
                if faults := self._miscounted(engine):
                    self._discard(faults)
                    self._count_failure(str(faults[0]))

    def _miscounted(self, engine: WindowEngine) -> list[WrongBidegree]:
        """The bidegrees that have lost or gained a generator between the zero step and the save."""
        save = self._save
        return first_causes(
            WrongBidegree(bidegree, f"it has {held} generators where its zero step found {found}")
            for bidegree, found in engine.ranks_found.items()
            if save.is_finished(*bidegree) and (held := save.rank(*bidegree)) != found
        )

    def _check_holes(self, engine: WindowEngine) -> Symptom | None:
        """Compute each filled hole a second time, since no later window will test it."""
        from steenrod.checks.recompute import recompute

        save = self._save
        filled = {bidegree for bidegree in self._holes if save.is_finished(*bidegree)}
        with showing("checking", self._verbose) as display:
            for result in recompute(save, engine, filled, display.update):
                if result.difference:
                    return Symptom(f"{result.bidegree} came out in two ways", (result.bidegree,))
        return None

    def _after_failure(self, message: str) -> Symptom | None:
        """A failure that does not repeat was a passing fault, which left nothing in the save."""
        if message in self._failures or len(self._failures) >= MOST_PLAIN_RETRIES:
            return Symptom(message, tuple(b for b in self._save.ranks() if b in self._box))
        self._count_failure(message)
        note(f"warning: {message}. Trying again.")
        return None

    def _investigate(self, symptom: Symptom) -> None:
        if symptom.is_proof:
            self._count_failure(symptom.description)
        note(f"warning: {symptom.description}. Searching the save for the cause.")
        if found := self._finder.find(symptom.suspects):
            self._discard(found)
        else:
            note("the search found nothing wrong")
            if not symptom.is_proof:
                self._cleared.add(symptom)

    def _discard(self, faults: list[WrongBidegree]) -> None:
        for fault in faults:
            note(f"found a fault at {fault}")
            self._found.add(fault.bidegree)
        self._report_dropped(self._save.discard_all(fault.bidegree for fault in faults))

    def _settle_noted_faults(self) -> None:
        """If what `actors verify` found wrong has come out the same, the cause lies below it."""
        save = self._save
        same = [f.wrong for f in save.noted_faults if f.describes(save.index.records.get(f[:2]))]
        suspects = tuple(fault.bidegree for fault in same if fault.bidegree not in self._found)
        save.noted_faults = []
        if not suspects:
            return
        self._investigate(Symptom(f"{suspects[0]} has come out as before", suspects))
        self.run()
        if unexplained := [fault for fault in same if fault.bidegree not in self._found]:
            raise SteenrodError(
                f"`actors verify` found a fault at {unexplained[0]}. But this machine computes the "
                "same result, so one of the two machines is faulty. Test both with `actors "
                f"doctor`, and run `actors verify --full {save.directory}`."
            )

    def _count_failure(self, description: str) -> None:
        self._failures.append(description)
        if len(self._failures) > MOST_FAILURES:
            from actors.api.repair import FaultyMachineError

            evidence = f"it has failed {len(self._failures)} times (the last time, {description})"
            raise FaultyMachineError(self._save, self._get_backend(), evidence)

    def _report_dropped(self, dropped: list[Bidegree]) -> None:
        if inside := [bidegree for bidegree in dropped if bidegree in self._box]:
            note(f"recomputing what was damaged or wrong: {listed(inside)}")
        if outside := [bidegree for bidegree in dropped if bidegree not in self._box]:
            note(f"discarded, and left for a run whose range includes it: {listed(outside)}")

    @cached_property
    def _finder(self) -> "FaultFinder":
        from actors.api.repair import FaultFinder  # this loads Numba

        return FaultFinder(self._save, self._get_backend(), self._verbose)
