"""Which windows to open, how long to make them, and whether to relay them."""

from actors.scheduling.cutting import parts_of
from actors.scheduling.priced_task import MESSAGE_SECONDS
from actors.scheduling.run_model import RunModel
from actors.workloads.resolution.dag import NextWindow
from actors.workloads.resolution.stages import Kind, WindowTask
from steenrod.modp.subalgebras import BY_PIECE

RELAY_GAIN = 16  # A window is relayed if that can save so many times what its two more tasks cost.
# A filtration pauses while its factorisations and those below fill this share of all memory.
FULL_SHARE = 0.4
NEVER_PAUSED = 2  # So many of the lowest unfinished filtrations run, whatever they take.


class WindowOpener:
    """Open windows as they become ready. The policy then places their tasks."""

    def __init__(self, model: RunModel) -> None:
        self._model, self._workload, self._dag = model, model.workload, model.dag
        # The filtrations of whose next window only a part is ready, with their urgency.
        self.partly_ready: dict[int, float] = {}
        self._paused: dict[int, None] = {}  # those that wait for memory
        self._lagging: set[int] = set()  # those that wait for a matrix of the filtration below

    def open_whole_windows(self) -> None:
        """Look at each filtration whose next window has changed."""
        changed, upcoming = self._dag.changed, self._dag.next
        eager = self._model.has_spare_workers()
        while changed:
            s, _ = changed.popitem()
            if s in self.partly_ready:
                del self.partly_ready[s]
            if s in upcoming:
                self._consider(upcoming[s], eager)

    def open_a_part(self) -> None:
        """Open what is ready of the most urgent window that is partly ready."""
        s = max(self.partly_ready, key=self.partly_ready.__getitem__)
        del self.partly_ready[s]
        if s in self._dag.next:
            self._consider(self._dag.next[s], eager=True)

    def note_image(self, task: WindowTask) -> None:
        """Take note that the coordinator now has the masks of an image's degrees."""
        masks, key = self._model.fleet.masks, (task.s, task.subalgebra)
        origin, stems = self._workload.plan.bottom + task.s, 0
        for t in task.degrees:
            stems |= 1 << (t - origin)
        masks[key] = masks.get(key, 0) | stems
        self._wake(task.s + 1)

    def note_commit(self, s: int) -> None:
        if self._lagging:
            self._wake(s + 1)
        if self._paused:
            for paused in sorted(self._paused)[: 2 * NEVER_PAUSED]:
                del self._paused[paused]
                self._dag.changed[paused] = None

    def reconsider(self) -> None:
        """Look at every filtration again, since windows are now cut otherwise."""
        self._dag.changed.update(dict.fromkeys(self._dag.next))

    def would_overtake(self, task: WindowTask) -> bool:
        """Whether its solves would drop cycles that an earlier window of F_s has yet to use."""
        for start in range(self._dag.filtrations[task.s].frontier, task.start):
            if (window := self._workload.open_window(task.s, start)) and window.is_relayed:
                for pending in window.pending.values():
                    stage = pending.task.stage
                    if stage.masks or stage.images or (stage.leads and not pending.attempts):
                        return True
        return False

    def _wake(self, s: int) -> None:
        if s in self._lagging:
            self._lagging.remove(s)
            self._dag.changed[s] = None

    def _consider(self, upcoming: NextWindow, eager: bool) -> None:
        """Open the window, or hold it back. If `eager`, a part of it is worth opening."""
        workload, model, path = self._workload, self._model, self._model.path
        s, name, origin = upcoming.s, upcoming.full.subalgebra, workload.plan.bottom + upcoming.s
        start, available = upcoming.start - origin, upcoming.available - origin
        stop = path.cut(s, start, upcoming.stop - origin)
        at_frontier = s and self._dag.filtrations[s - 1].frontier == upcoming.available - 1
        if at_frontier and available <= stop and self._must_lag(s, available, name):
            self._lagging.add(s)
            available -= 1
        if available < stop:
            if path.between(s, start, available) <= path.overheads[s][available - 1]:
                return
            if not eager:
                self.partly_ready[s] = path.urgency(s, start)
                return
            stop = available
        if model.fleet.nbytes > FULL_SHARE * model.memory and self._crowds_out_lower(s):
            self._paused[s] = None
        elif s and self._pays_to_relay(s, start, stop, name) and workload.may_relay(s):
            workload.relay(s, origin + stop)
        else:
            task = WindowTask(Kind.PART, s, upcoming.start, origin + stop, name)
            workload.open(s, task.stop, split=name == BY_PIECE and parts_of(task, model) > 1)

    def _must_lag(self, s: int, stop: int, subalgebra: str) -> bool:
        """Whether a window should end a stem earlier, as F_(s-1) has not made a matrix for it.

        If that matrix is made before F_(s-1) takes its own zero step there, it has no mask, and is
        made twice.
        """
        model, below = self._model, self._dag.filtrations[s - 1]
        sums = model.prices.cached[subalgebra].eliminate[s - 1]
        return (
            sums[stop + 1] - sums[stop] > model.path.overheads[s][stop - 1]
            and stop < len(below.done)
            and below.window_at[stop].subalgebra == subalgebra
            and not model.fleet.masks.get((s - 1, subalgebra), 0) & (1 << stop)
        )

    def _crowds_out_lower(self, s: int) -> bool:
        """Whether F_s should pause. It holds factorisations until it ends, so not all may run."""
        if sum(self._model.fleet.bytes_by_filtration[: s + 1]) <= FULL_SHARE * self._model.memory:
            return False
        lower = self._dag.filtrations[: max(s + 1 - NEVER_PAUSED, 0)]
        return not all(each.is_finished for each in lower)

    def _pays_to_relay(self, s: int, start: int, stop: int, subalgebra: str) -> bool:
        """Whether two more tasks cost much less than making the matrices of F_(s-1) again."""
        model = self._model
        afresh = model.prices.cached[subalgebra].afresh[s - 1]
        cost = 2 * (model.prices.planning_seconds + MESSAGE_SECONDS / model.fastest)
        return afresh[stop] - afresh[start] > RELAY_GAIN * cost and len(model.state.workers) > 1
