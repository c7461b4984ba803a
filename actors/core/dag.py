"""The DAG of bidegrees: (s, t) needs row s - 1 through t - 1, and row s through t - reach."""

from collections.abc import Sequence

from msgspec import Struct

from actors.core.plan import UNKNOWN, Plan, Span


class Opening(Struct, frozen=True, gc=False):
    """The next window of a row. It may run now up to any stop in start + 1 .. available."""

    s: int
    start: int
    available: int
    stop: int  # where it would end if nothing held it back
    span: Span


class Row:
    def __init__(self, first: int, spans: list[Span], ranks: list[int]) -> None:
        self.first = first
        self.stop = first + len(ranks)
        self.ranks = list(ranks)
        self.span_at = [span for span in spans for _ in range(span.start, span.stop)]
        self.done = bytearray(rank != UNKNOWN for rank in ranks)
        self.claimed = bytearray(self.done)  # finished, or part of an open sweep
        self.longest: dict[int, int] = {}  # by the start of a span, after memory ran out
        self.find_frontier()

    def find_frontier(self) -> None:
        index = self.done.find(0)
        self.frontier = self.stop if index < 0 else self.first + index  # the first unfinished

    def cost(self, start: int, stop: int) -> float:
        spans = self.span_at[start - self.first : stop - self.first]
        return sum(span.cost / (span.stop - span.start) for span in spans)


class Dag:
    def __init__(self, plan: Plan) -> None:
        self.rows = [
            Row(plan.bottom + s, spans, ranks)
            for s, (spans, ranks) in enumerate(zip(plan.spans, plan.ranks, strict=True))
        ]
        self.size = sum(len(row.done) for row in self.rows)
        self.remaining = sum(row.done.count(0) for row in self.rows)
        self.openings: dict[int, Opening] = {}  # by row: those of which some part can run
        self.whole: dict[int, Opening] = {}  # those that can run whole, oldest first
        self.changed: dict[int, None] = {}  # rows whose opening is new; a policy may clear it
        for s in range(len(self.rows)):
            self._refresh(s)

    def rank(self, s: int, t: int) -> int:
        row = self.rows[s]
        return row.ranks[t - row.first] if row.first <= t < row.stop else UNKNOWN

    def claim(self, s: int, start: int, stop: int, mark: bytes = b"\1") -> None:
        row = self.rows[s]
        row.claimed[start - row.first : stop - row.first] = mark * (stop - start)
        self._refresh(s)

    def release(self, s: int, start: int, stop: int) -> None:
        self.claim(s, start, stop, b"\0")

    def shorten(self, s: int, start: int, length: int) -> None:
        """Offer no longer windows in the span that holds this degree."""
        row = self.rows[s]
        row.longest[row.span_at[start - row.first].start] = length
        self._refresh(s)

    def finish(self, s: int, start: int, ranks: Sequence[int]) -> None:
        row, count = self.rows[s], len(ranks)
        degrees = slice(start - row.first, start - row.first + count)
        assert 1 not in row.done[degrees], "a bidegree is finished once"
        row.ranks[degrees] = ranks
        row.done[degrees] = b"\1" * count
        self.remaining -= count
        if start != row.frontier:
            return
        row.find_frontier()
        if s not in self.whole:
            self._refresh(s)
        if s + 1 < len(self.rows):
            if s + 1 not in self.whole:
                self._refresh(s + 1)
            # Row s + 2 waits for row s directly only where damage had left a hole.
            skips = self.rows[s + 1].frontier > start + 1 and s + 2 < len(self.rows)
            if skips and s + 2 not in self.whole:
                self._refresh(s + 2)

    def discard(self, s: int, t: int, slope: int) -> None:
        """Undo row s + i from degree t + slope * i on. No open sweep may reach that far."""
        for i, row in enumerate(self.rows[s:]):
            for index in range(max(t + slope * i - row.first, 0), len(row.done)):
                self.remaining += row.done[index]
                row.ranks[index] = UNKNOWN
                row.done[index] = row.claimed[index] = 0
            row.find_frontier()
            self._refresh(s + i)

    def progress(self) -> tuple[float, float]:
        """The cost of what is finished, and of the whole box."""
        finished = total = 0.0
        for row in self.rows:
            for span, done in zip(row.span_at, row.done, strict=True):
                cost = span.cost / (span.stop - span.start)
                total += cost
                finished += done * cost
        return finished, total

    def _refresh(self, s: int) -> None:
        opening = self._opening(s)
        if opening is None:
            if s in self.openings:
                del self.openings[s]
                self.whole.pop(s, None)
            return
        self.openings[s], self.changed[s] = opening, None
        if opening.available < opening.stop:
            self.whole.pop(s, None)
        else:
            self.whole[s] = opening

    def _opening(self, s: int) -> Opening | None:
        rows = self.rows
        row = rows[s]
        index = row.claimed.find(0)
        if index < 0:
            return None
        start, span = row.first + index, row.span_at[index]
        available = row.frontier + span.reach
        if s > 0 and rows[s - 1].frontier < available:
            available = rows[s - 1].frontier + 1
        if s > 1 and rows[s - 2].frontier + 2 < available:  # only where damage has left a hole
            available = rows[s - 2].frontier + 2
        if available <= start:
            return None
        if row.frontier < start and span.reach > start + 1 - rows[0].first:
            return None  # an unlimited window builds on all of its row
        taken = row.claimed.find(1, index, span.stop - row.first)
        stop = span.stop if taken < 0 else row.first + taken
        if span.start in row.longest:
            stop = min(stop, start + row.longest[span.start])
        return Opening(s, start, available if available < stop else stop, stop, span)
