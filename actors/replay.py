"""Run a log through the core again, with no network and no mathematics."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from actors.core import commands, events
from actors.core.machine import Core
from actors.core.policy import policy_named
from actors.core.recorded import Recorded
from actors.core.tasks import Kind, Task
from actors.journal import Entry, read_journal
from steenrod.errors import InputError, SteenrodError


class ReplayError(SteenrodError):
    """The core does not decide what the log says that it did."""


@dataclass
class Replay:
    """Iterate over it for the entries that agree. `core` is then as it was after each."""

    path: Path
    validate: bool = False  # also assert the core's invariants after every event
    core: Core | None = None
    agreed: int = 0  # events
    decisions: int = 0
    lives: int = 0
    torn: bool = False
    recorded: bool = False  # some placements were an earlier policy's, and were only checked

    def __iter__(self) -> Iterator[tuple[int, Entry]]:
        for number, entry in read_journal(self.path):
            if entry is None:
                self.torn = True
                return
            decided = self._handle(number, entry)
            policy = self.core and self.core.board.policy
            excused = isinstance(policy, Recorded) and policy.agrees(decided)
            if decided != entry.commands and not excused:
                raise ReplayError(
                    f"event {number} differs.\n  event:   {_json(entry.event)}\n"
                    f"  logged:  {_json(entry.commands)}\n  derived: {_json(decided)}"
                )
            self.agreed += 1
            self.decisions += len(decided)
            yield number, entry

    def run(self, until: int | None = None) -> "Replay":
        for number, _ in self:
            if until is not None and number >= until:
                break
        return self

    def _handle(self, number: int, entry: Entry) -> list[commands.Command]:
        event = entry.event
        try:
            if isinstance(event, events.Started):
                event.plan.validate()
                self.core = Core(event, self._stand_in(event.settings.policy, entry.policy_version))
                self.lives += 1
            if self.core is None:
                raise InputError(f"{self.path} does not begin with the start of a run")
            if isinstance(policy := self.core.board.policy, Recorded):
                policy.logged = entry.commands
            decided = self.core.handle(event)
            if self.validate:
                self.core.board.validate()
            return decided
        except SteenrodError:
            raise
        except Exception as error:  # the file may hold anything, and the core trusts its shell
            raise ReplayError(
                f"event {number} cannot follow the ones before it ({error!r:.200}):\n"
                f"  {_json(event)}"
            ) from error

    def _stand_in(self, policy: str, version: int) -> type[Recorded] | None:
        current = policy_named(policy).VERSION
        if version > current:
            raise InputError(f"{self.path} was written by a later version of {policy}: upgrade")
        self.recorded |= version < current
        return Recorded if version < current else None


def _json(value: object) -> str:
    text = msgspec.json.encode(value).decode()
    return text if len(text) < 2000 else text[:2000] + "..."


def _matches(task: Task, wanted: str) -> bool:
    """By a whole id, by a prefix of its parts, or by s14/t203 for all that touch one bidegree."""
    if f"{task.id}/".startswith(f"{wanted}/") or f"/{wanted}/" in f"{task.id}/":
        return True
    degrees = () if task.kind is Kind.CALIBRATE else range(task.start, task.stop)
    return any(wanted == f"s{task.s}/t{t}" for t in degrees)


def story(replay: Replay, wanted: str, until: int | None = None) -> Iterator[str]:
    """What happened to the tasks with this id, a line for each step."""
    held: dict[int, commands.Assign] = {}
    seen: set[Task] = set()
    for number, entry in replay:
        event = entry.event
        steps = list(_answers(event, held))
        for command in entry.commands:
            if isinstance(command, commands.Assign) and _matches(command.task, wanted):
                held[command.attempt] = command
                seen.add(command.task)
                steps.append(f"{command.task.id}: attempt {command.attempt} on {command.worker}")
            else:
                steps += _consequences(command, held, seen)
        if isinstance(event, events.Done | events.Failed):
            held.pop(event.attempt, None)
        yield from (f"event {number} at {event.now:.3f} s: {step}" for step in steps)
        if until is not None and number >= until:
            return


def _lost(held: dict[int, commands.Assign], worker: str | None, reason: str) -> Iterator[str]:
    for assign in list(held.values()):
        if worker in (None, assign.worker):
            yield f"attempt {held.pop(assign.attempt).attempt} is lost: {reason}"


def _answers(event: events.Event, held: dict[int, commands.Assign]) -> Iterator[str]:
    match event:
        case events.Done(attempt=attempt) if attempt in held:
            yield f"attempt {attempt} is done in {event.seconds:.3f} s, payload {event.digest}"
        case events.Failed(attempt=attempt) if attempt in held:
            yield f"attempt {attempt} failed ({event.cause.value}) {event.detail}".rstrip()
        case events.Left(name=name):
            yield from _lost(held, name, f"{name} left ({event.reason})")
        case events.Started():
            yield from _lost(held, None, "the coordinator restarted")


def _consequences(
    command: commands.Command, held: dict[int, commands.Assign], seen: set[Task]
) -> Iterator[str]:
    match command:
        case commands.Merge(task) if task in seen:
            yield f"{task.id} is merged"
        case commands.Commit(task) if task in seen:
            yield f"{task.id} is saved"
        case commands.Cancel(attempt=attempt) if attempt in held:
            yield f"attempt {attempt} is cancelled"
        case commands.Ignore(attempt) if attempt in held:
            yield f"the answer to attempt {attempt} is ignored"
        case commands.Abandon(s, start) if any((t.s, t.start) == (s, start) for t in seen):
            yield f"the sweep at s{s}/t{start} is abandoned"
        case commands.Discard(s, t, slope, reason) if any(
            task.s >= s and task.stop > t + slope * (task.s - s) for task in seen
        ):
            yield f"its work is discarded: {reason}"
        case commands.Quarantine(name, _, reason) if any(a.worker == name for a in held.values()):
            yield f"{name} is quarantined: {reason}"
        case commands.Dismiss(name, _, reason):
            yield from _lost(held, name, f"{name} was dismissed ({reason})")
