"""The part of the resolution that a worker holds: the sending end, and the receiving end."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, filterfalse

from actors.core.dag import Dag
from actors.core.tasks import Kind, Task, rows_read_by
from protocol.errors import ProtocolError
from protocol.frames import Packet
from protocol.messages import Evict, Ranks, Rows
from steenrod.arrays import Words
from steenrod.errors import NotComputedError
from steenrod.grading import Bidegree
from steenrod.save.reader import Save

PACKET_BYTES = 16 << 20


@dataclass
class _Sent:
    degrees: set[int] = field(default_factory=set)
    nbytes: int = 0


class Feed:
    """Sends one worker what it lacks, and has it drop the rows that it has used least recently."""

    def __init__(self, save: Save, budget: int) -> None:
        self._save, self._budget = save, budget
        self._ranks: dict[int, set[int]] = {}
        self._rows: dict[int, _Sent] = {}  # newest last
        self._told: dict[int, int] = {}  # by row, its frontier as the worker knows it

    def clear(self) -> None:
        self._ranks.clear()
        self._rows.clear()

    def before(self, task: Task, in_use: Container[int]) -> Iterable[Packet]:
        if task.kind is Kind.CALIBRATE:
            return ()
        records = self._save.index.records
        ranks, rows = [], []
        for s in range(max(task.s - 2, 0), task.s + 1):
            if degrees := self._unsent(s, task.stop, self._ranks.setdefault(s, set())):
                ranks.append(Packet(Ranks(s, degrees, [records[s, t].rank for t in degrees])))
        for s in rows_read_by(task):
            sent = self._rows[s] = self._rows.pop(s, _Sent())
            degrees = self._unsent(s, task.stop, sent.degrees)
            sent.nbytes += sum(records[s, t].size for t in degrees)
            rows.append(self._read(s, degrees))
        return chain(self._make_room(in_use), ranks, *rows)

    def frontiers(self, task: Task, dag: Dag) -> tuple[tuple[int, int], ...]:
        """News of the rows above those that the worker has read, so that it can free its caches."""
        news = []
        for s, told in list(self._told.items()):
            row = dag.rows[s]
            if row.frontier != told:
                news.append((s, row.frontier))
                self._told[s] = row.frontier
            if row.frontier == row.stop:
                del self._told[s]
        for s in rows_read_by(task):
            if s + 1 < len(dag.rows):
                self._told.setdefault(s + 1, dag.rows[s + 1].first)
        return tuple(news)

    def _unsent(self, s: int, stop: int, sent: set[int]) -> list[int]:
        records = self._save.index.records
        degrees = range(self._save.bottom + s, stop)
        unsent = [t for t in filterfalse(sent.__contains__, degrees) if (s, t) in records]
        sent.update(unsent)
        return unsent

    def _make_room(self, in_use: Container[int]) -> list[Packet]:
        excess, evicted = sum(sent.nbytes for sent in self._rows.values()) - self._budget, []
        for s in list(self._rows):
            if excess > 0 and s not in in_use:
                excess -= self._rows.pop(s).nbytes
                evicted.append(Packet(Evict(s)))
        return evicted

    def _read(self, s: int, degrees: list[int]) -> Iterator[Packet]:
        """From the disk, as the link has room. What has been discarded meanwhile is left out."""
        batch: dict[int, Words] = {}
        nbytes = 0
        for t in degrees:
            if self._save.is_finished(s, t):
                batch[t] = self._save.differentials(s, t)
                nbytes += batch[t].nbytes
            if nbytes >= PACKET_BYTES or (batch and t == degrees[-1]):
                yield Packet(Rows(s, list(batch)), list(batch.values()))
                batch, nbytes = {}, 0


class HeldRows:
    """A worker's `Finished`."""

    def __init__(self, bottom: int, rule: str) -> None:
        self._bottom, self.rule = bottom, rule
        self._ranks: dict[tuple[int, int], int] = {}
        self._rows: dict[int, dict[int, Words]] = {}

    def take(self, packet: Packet) -> None:
        match packet:
            case Packet(Ranks(s, degrees, ranks), _) if len(degrees) == len(ranks):
                self._ranks.update(((s, t), rank) for t, rank in zip(degrees, ranks, strict=True))
            case Packet(Rows(s, degrees), arrays) if len(degrees) == len(arrays):
                self._rows.setdefault(s, {}).update(zip(degrees, arrays, strict=True))
            case Packet(Evict(s), _):
                self._rows.pop(s, None)
            case _:
                raise ProtocolError(f"unexpected message: {type(packet.message).__name__}")

    def rank(self, s: int, t: int) -> int:
        if (rank := self._ranks.get((s, t))) is not None:
            return rank
        if s < 0 or t - s < self._bottom:
            return 0
        raise NotComputedError(f"this worker was not sent the rank of {Bidegree(s, t)}")

    def differentials(self, s: int, t: int) -> Words:
        try:
            return self._rows[s][t]
        except KeyError:
            raise NotComputedError(f"this worker was not sent {Bidegree(s, t)}") from None
