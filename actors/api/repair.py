"""Finding the bidegrees that a faulty machine got wrong, so that a run can compute them again."""

from collections.abc import Callable, Iterable

from actors.console.progress import showing
from actors.workloads.resolution.calibration import KNOWN_DIGEST, digest_of, resolve_known_range
from steenrod.checks.deep import verify_deep
from steenrod.checks.exactness import exactness_faults
from steenrod.checks.recompute import Rebuilt, Recomputed, recompute
from steenrod.device.backend import Backend
from steenrod.either import engine_for
from steenrod.errors import ResidualError, SteenrodError
from steenrod.grading import Bidegree, Box
from steenrod.save.faults import Dependents, WrongBidegree, first_causes
from steenrod.save.index import Record
from steenrod.save.reader import Save

MOST_UNREPEATED = 2  # differences that a second search does not find again


class FaultyMachineError(SteenrodError):
    """This machine gives wrong results too often to be trusted."""

    def __init__(self, save: Save, backend: Backend, evidence: str) -> None:
        super().__init__(
            f"this machine seems to be faulty, so the run on {backend.description} has stopped: "
            f"{evidence}. Test it with `actors doctor`. On another machine or device, run "
            f"`actors verify --deep {save.directory}` and then the same command again."
        )


class FaultFinder:
    """Searches a save for wrong bidegrees. It changes nothing.

    The machine that searches may itself be the faulty one, and a false finding would throw good
    work away. So a finding counts only if a second search repeats it, and if the machine then gets
    a known range right.
    """

    def __init__(self, save: Save, backend: Backend, verbose: bool) -> None:
        self._save, self._backend, self._verbose = save, backend, verbose
        self._confirmed: dict[Bidegree, Record] = {}  # the results that were found right

    def find(self, suspects: Iterable[Bidegree]) -> list[WrongBidegree]:
        """Search these bidegrees and all that they depend on. No finding depends on another."""
        pending = self._unconfirmed(self._finished_below(suspects))
        imported = {bidegree for bidegree in pending if self._save.is_imported(*bidegree)}
        with showing("searching", self._verbose) as display:
            found = self._search_computed(pending - imported, display.update)
            if imported and not found:
                found = self._search_imported(imported, display.update)
        if found and not self._passes_calibration():
            raise FaultyMachineError(self._save, self._backend, "it gets a known range wrong")
        return found

    def _unconfirmed(self, bidegrees: set[Bidegree]) -> set[Bidegree]:
        records = self._save.index.records
        return {b for b in bidegrees if self._confirmed.get(b) is not records[b]}

    def _confirm(self, bidegree: Bidegree) -> None:
        self._confirmed[bidegree] = self._save.index.records[bidegree]

    def _finished_below(self, suspects: Iterable[Bidegree]) -> set[Bidegree]:
        """What the suspects depend on, less whatever rests on a bidegree that is not finished."""
        save, last_stems = self._save, dict[int, int]()
        for suspect in suspects:
            last_stems[suspect.s] = max(suspect.n, last_stems.get(suspect.s, suspect.n))
        unusable, found = Dependents(save.missing(save.hull)), set[Bidegree]()
        stem = save.bottom - 1
        for s in range(max(last_stems, default=-1), -1, -1):
            stem = max(stem, last_stems.get(s, stem))
            degrees = range(save.bottom + s, unusable.last_degree_outside(s, stem + s) + 1)
            found.update(Bidegree(s, t) for t in degrees if save.is_finished(s, t))
        return found

    def _search_computed(
        self, pending: set[Bidegree], on_progress: Callable[[float, float, str], None]
    ) -> list[WrongBidegree]:
        found: list[WrongBidegree] = []
        unrepeated = 0
        while difference := self._first_difference(pending, on_progress):
            pending = self._unconfirmed(pending)
            if difference == self._first_difference(pending, on_progress):
                found.append(WrongBidegree(difference.bidegree, str(difference.difference)))
            elif (unrepeated := unrepeated + 1) > MOST_UNREPEATED:
                raise FaultyMachineError(self._save, self._backend, "its results do not repeat")
            gone = Dependents(fault.bidegree for fault in found)
            pending = {bidegree for bidegree in self._unconfirmed(pending) if bidegree not in gone}
        return found

    def _first_difference(
        self, pending: set[Bidegree], on_progress: Callable[[float, float, str], None]
    ) -> Recomputed | None:
        """Each search has an engine of its own, since the fault may lie in what one has cached."""
        if not pending:
            return None
        save, rebuilt = self._save, None
        if save.manifest.is_ranks_only:
            pending, rebuilt = self._finished_below(pending), Rebuilt(save)
        engine = engine_for(save.any_module, Box.around(pending), rebuilt or save, self._backend)
        for result in recompute(save, engine, pending, on_progress, rebuilt):
            if result.difference:
                return result
            self._confirm(result.bidegree)
        return None

    def _search_imported(
        self, imported: set[Bidegree], on_progress: Callable[[float, float, str], None]
    ) -> list[WrongBidegree]:
        """Another program's differentials would not come out the same, so they are checked."""
        save, hull = self._save, Box.around(imported)

        def check() -> list[WrongBidegree]:
            found = verify_deep(
                save, save.module, hull, full=True, on_progress=on_progress
            ).problems
            wrong = [fault.bidegree for fault in found]
            return [*found, *exactness_faults(save, hull, self._backend, lambda _: None, wrong)]

        if (found := check()) and found != check():
            raise FaultyMachineError(save, self._backend, "its checks do not repeat")
        for bidegree in imported:
            self._confirm(bidegree)
        return first_causes(found)

    def _passes_calibration(self) -> bool:
        try:
            known = resolve_known_range(self._backend)
        except ResidualError:
            return False
        return digest_of(known) == KNOWN_DIGEST
