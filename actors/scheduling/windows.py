"""Which windows to open, how long, and whether to relay them."""

from actors.core import sweeps
from actors.core.dag import Opening
from actors.core.tasks import Kind, Task
from actors.scheduling.offers import MESSAGE_SECONDS
from actors.scheduling.survey import Survey

RELAY_GAIN = 16  # a window is relayed if that can save so many times what its two more tasks cost
FILL = 0.4  # of the fleet's memory: what the factorisations of a row and those below it may take
LEADING = 2  # so many of the lowest unfinished rows run whatever they take
BEFORE_CYCLES, TAKING_CYCLES = (Kind.MASK, Kind.IMAGE), (Kind.LEAD, Kind.SWEEP)


class Opener:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._board, self._dag = survey, survey.board, survey.board.dag
        self.heads: dict[int, float] = {}  # rows with part of a window ready, and their urgency
        self._paused: dict[int, None] = {}  # rows that wait for memory
        self._lagging: set[int] = set()  # rows that wait for a matrix of the row below

    def open_whole_windows(self) -> None:
        changed, openings = self._dag.changed, self._dag.openings
        eager = self._survey.has_plenty()
        while changed:
            s, _ = changed.popitem()
            if s in self.heads:
                del self.heads[s]
            if s in openings:
                self._consider(openings[s], eager)

    def open_a_head(self) -> None:
        s = max(self.heads, key=self.heads.__getitem__)
        del self.heads[s]
        if s in self._dag.openings:
            self._consider(self._dag.openings[s], eager=True)

    def note_image(self, task: Task) -> None:
        masks, key = self._survey.roster.masks, (task.s, task.subalgebra)
        origin, stems = self._board.plan.bottom + task.s, 0
        for t in task.degrees:
            stems |= 1 << t - origin
        masks[key] = masks.get(key, 0) | stems
        self._wake(task.s + 1)

    def note_commit(self, s: int) -> None:
        if self._lagging:
            self._wake(s + 1)
        if self._paused:
            for row in sorted(self._paused)[: 2 * LEADING]:
                del self._paused[row]
                self._dag.changed[row] = None

    def reconsider(self) -> None:
        self._dag.changed.update(dict.fromkeys(self._dag.openings))

    def would_overtake(self, task: Task) -> bool:
        """Its solves would drop kernels that an earlier window of its row has yet to use."""
        for start in range(self._dag.rows[task.s].frontier, task.start):
            if (sweep := self._board.sweeps.get((task.s, start))) and sweep.relayed:
                for job in sweep.jobs.values():
                    kind = job.task.kind
                    if kind in BEFORE_CYCLES or (kind in TAKING_CYCLES and not job.attempts):
                        return True
        return False

    def _wake(self, s: int) -> None:
        if s in self._lagging:
            self._lagging.remove(s)
            self._dag.changed[s] = None

    def _consider(self, opening: Opening, eager: bool) -> None:
        board, survey, outlook = self._board, self._survey, self._survey.outlook
        s, span, origin = opening.s, opening.span, board.plan.bottom + opening.s
        start, available = opening.start - origin, opening.available - origin
        stop = outlook.cut(s, start, opening.stop - origin)
        is_next = (
            s and available <= stop and self._dag.rows[s - 1].frontier == opening.available - 1
        )
        if is_next and self._must_lag(s, available, span.subalgebra):
            self._lagging.add(s)
            available -= 1
        if available < stop:
            if outlook.between(s, start, available) <= outlook.overheads[s][available - 1]:
                return
            if not eager:
                self.heads[s] = outlook.urgency(s, start)
                return
            stop = available
        if survey.roster.nbytes > FILL * survey.memory and self._crowds_out_lower_rows(s):
            self._paused[s] = None
        elif s and self._pays_to_relay(s, start, stop, span.subalgebra) and board.may_relay(s):
            sweeps.relay(board, s, origin + stop)
        else:
            board.open(s, origin + stop)

    def _must_lag(self, s: int, stem: int, subalgebra: str) -> bool:
        """A window needs the matrix of the row below in the stem after its last.

        If that is made before that row's own zero step makes it, it has no mask and is made twice.
        """
        survey, below = self._survey, self._dag.rows[s - 1]
        sums = survey.prices.cached[subalgebra].eliminate[s - 1]
        return (
            sums[stem + 1] - sums[stem] > survey.outlook.overheads[s][stem - 1]
            and stem < len(below.done)
            and below.span_at[stem].subalgebra == subalgebra
            and not survey.roster.masks.get((s - 1, subalgebra), 0) >> stem & 1
        )

    def _crowds_out_lower_rows(self, s: int) -> bool:
        """A row holds factorisations from its start to its end, so not all may be under way."""
        if sum(self._survey.roster.held[: s + 1]) <= FILL * self._survey.memory:
            return False
        return any(row.frontier < row.stop for row in self._dag.rows[: max(s + 1 - LEADING, 0)])

    def _pays_to_relay(self, s: int, start: int, stop: int, subalgebra: str) -> bool:
        """Against making the row below's matrices and products a second time."""
        survey = self._survey
        afresh = survey.prices.cached[subalgebra].afresh[s - 1]
        detour = 2 * (survey.prices.step_seconds + MESSAGE_SECONDS / survey.fastest)
        return afresh[stop] - afresh[start] > RELAY_GAIN * detour and len(self._board.workers) > 1
