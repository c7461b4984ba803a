"""The coordinator: it turns messages into events for the core, and its commands into messages."""

import asyncio
import json
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from structlog.typing import FilteringBoundLogger
from xxhash import xxh3_64

from actors.core import commands, events
from actors.core.settings import Settings
from actors.core.status import snapshot
from actors.core.tasks import Cause
from actors.journal import LOG_FILE, Journal
from actors.net.address import publish
from actors.net.link import LINK_ERRORS, TRUSTED_LIMITS, Link, explain
from actors.net.listener import PeerListener
from actors.net.member import LONGEST_PAUSE
from actors.registry import WORKLOADS
from actors.version import VERSION
from actors.workloads.interface import Feed, Parcel, ResultStore, WrongResultError
from protocol import messages
from protocol.errors import ProtocolError, RefusedError
from protocol.frames import Packet
from steenrod.errors import SteenrodError

TICK_SECONDS = 1.0
HEARTBEATS_PER_LEASE = 6


@dataclass
class Peer:
    """A connected worker or rref server."""

    link: Link
    join: messages.Join
    feed: Feed | None = None  # An rref server has none.


class Coordinator:
    """Direct the workload of a store. Use it in a `with`, and inside that await `finish`."""

    def __init__(
        self,
        store: ResultStore,
        settings: Settings,
        listener: PeerListener,
        log: FilteringBoundLogger,
    ) -> None:
        self.store, self.settings, self.log, self.run_id = store, settings, log, store.run_id
        self._started = events.Started(0.0, store.plan, settings)
        self.core = WORKLOADS[store.workload].new_core(self._started)
        self.peers: dict[str, Peer] = {}
        self._listener = listener
        self._loop = asyncio.get_running_loop()
        self._origin = self._loop.time()
        self._end: asyncio.Future[commands.Stop] = self._loop.create_future()
        self._goodbye: messages.Goodbye | None = None
        self._absent: set[str] = set()  # the peers that were lost, and may be about to call again

    def __enter__(self) -> Self:
        log_file = self.store.directory / LOG_FILE
        self._is_resumed = log_file.exists()
        self._journal = Journal(log_file, self.store.workload)
        self._listener.serve, self._listener.on_error = self._serve, self._fail
        for warning in self.store.warnings:
            self.log.warning(warning)
        self._tell(self._started)
        publish(self.store.directory, self._listener.address)
        return self

    def __exit__(self, *exception: object) -> None:
        self._end.cancel()
        self._journal.close()

    @property
    def now(self) -> float:
        """The seconds since it started."""
        return round(self._loop.time() - self._origin, 6)

    async def finish(self, is_last: bool = True) -> commands.Stop:
        """Run until the core stops, and say goodbye to every peer.

        Unless this is the last phase of the run, peers are told to call again when it is done.
        """
        while not self._end.done():
            due = self.now + TICK_SECONDS
            await asyncio.wait([self._end], timeout=TICK_SECONDS)
            # After a stall, the heartbeats that have come are read before any lease can run out.
            if self.now < due + TICK_SECONDS:
                self._tell(events.Tick(self.now))
        stop = self._end.result()
        ended = self.now
        if is_done := stop.outcome is commands.RunOutcome.DONE:
            await _in_a_thread(self.store.conclude)
        if self.now > ended + self.settings.lease_seconds / 2:
            self._absent.update(self.peers)
        self.store.flush()
        self._goodbye = messages.Goodbye(stop.outcome.value, messages.as_text(stop.reason))
        if is_done and is_last:
            publish(self.store.directory, None)
        elif is_done:
            self._goodbye = messages.Goodbye("drained", "the next phase begins")
        for peer in self.peers.values():
            peer.link.send_last(self._goodbye)
        some_may_call = self._absent or (self._is_resumed and ended < 2 * LONGEST_PAUSE)
        if some_may_call and self._goodbye.parting != "drained":
            await asyncio.sleep(1.25 * LONGEST_PAUSE)
        await self._listener.wait_until_empty()
        return stop

    def drain(self) -> None:
        """Start no more tasks, and stop when the running ones have answered."""
        self._tell(events.Drain(self.now))

    def status(self) -> dict[str, Any]:
        """What `actors status --json` prints."""
        return snapshot(self.core) | {"module": self.store.title, "run": self.run_id}

    def status_from_thread(self) -> dict[str, Any]:
        """The status, for a caller outside the event loop."""

        async def ask() -> dict[str, Any]:
            return self.status()

        return asyncio.run_coroutine_threadsafe(ask(), self._loop).result(timeout=10)

    def _fail(self, error: Exception) -> None:
        if not self._end.done():
            self._end.set_exception(error)

    # From messages to events.

    async def _serve(self, link: Link) -> None:
        join = (await link.receive()).message
        if isinstance(join, messages.AskStatus):
            await asyncio.sleep(0)  # The last message of the handshake goes first.
            link.send_last(messages.StatusReport(json.dumps(self.status())))
        elif not isinstance(join, messages.Join):
            raise ProtocolError(f"a coordinator does not take {type(join).__name__}")
        elif join.version != VERSION:
            theirs = f"version {join.version}" if join.version else "an earlier version"
            raise RefusedError(
                f"other version: {join.name} has {theirs} of steenrod-actors, and the coordinator "
                f"has {VERSION}. Install the coordinator's version on every node."
            )
        elif join.run not in ("", self.run_id):
            raise RefusedError(
                f"other run: {join.name} belongs to run {join.run}, and this is {self.run_id}, of "
                f"{self.store.title}. Start it again to join this one."
            )
        elif self._end.done():
            stopping = messages.Goodbye("drained", "the coordinator is stopping")
            link.send_last(self._goodbye or stopping)
        elif join.name in self.peers and self.peers[join.name].join.instance != join.instance:
            link.send_last(messages.Goodbye("expired", f"another process has the name {join.name}"))
        else:
            await self._listen_to(self._admit(link, join))
            return
        await link.wait_for_peer()

    def _admit(self, link: Link, join: messages.Join) -> Peer:
        name, lease, store = join.name, self.settings.lease_seconds, self.store
        if name in self.peers:
            self._drop(self.peers[name], "it has called again")
        peer = self.peers[name] = Peer(link, join)
        self._absent.discard(name)
        self.log.info("joined", name=name, device=join.device, peer=link.peer)
        times = lease / HEARTBEATS_PER_LEASE, lease
        link.keep_alive(*times)
        if isinstance(join, messages.JoinAsWorker):
            link.decoder.limits, peer.feed = TRUSTED_LIMITS, store.new_feed(join.input_bytes)
            link.post(messages.Welcome(self.run_id, *times, store.workload, store.problem))
            hardware = join.capacity, join.memory, join.threads, join.has_card
            self._tell(events.Joined(self.now, name, join.device, join.build, *hardware))
        elif isinstance(join, messages.JoinAsServer):
            link.post(messages.Welcome(self.run_id, *times))
            self._tell(events.ServerJoined(self.now, name, join.address, join.device))
        return peer

    async def _listen_to(self, peer: Peer) -> None:
        def counts() -> bool:
            return self.peers.get(peer.join.name) is peer and not self._end.done()

        try:
            while True:
                packet = await peer.link.receive()
                if counts():
                    self._hear(peer.join.name, packet)
        except LINK_ERRORS as error:
            if counts():
                self._drop(peer, explain(error))

    def _drop(self, peer: Peer, reason: str) -> None:
        name = peer.join.name
        del self.peers[name]
        self._absent.add(name)
        peer.link.close()
        self.log.warning("lost", name=name, reason=reason)
        self._tell(events.Left(self.now, name, reason))

    def _hear(self, name: str, packet: Packet) -> None:
        match packet.message:
            case messages.TaskResult() as message:
                result = Parcel(message.body, packet.arrays, message.digest)
                self._tell(self._appraise(name, message, result), result, message.peak_memory)
            case messages.Heartbeat():
                self._tell(events.HeartbeatHeard(self.now, name))
            case messages.TaskFailure(attempt, cause, detail):
                if cause != Cause.CANCELLED:
                    self.log.warning("task failed", worker=name, cause=cause, detail=detail)
                self._tell(events.Failed(self.now, name, attempt, Cause(cause), detail))
            case messages.Retire():
                self._tell(events.Retiring(self.now, name))
            case other:
                raise ProtocolError(f"unexpected message: {type(other).__name__}")

    def _appraise(
        self, name: str, message: messages.TaskResult, result: Parcel
    ) -> events.Done | events.Failed:
        """The event for a result. One that cannot be its task's counts as the worker's error."""
        digest, size = result.digest or _hash_of(result), sum(each.nbytes for each in result.arrays)
        seconds = round(message.seconds, 6)
        done = events.Done(self.now, name, message.attempt, seconds, digest, size, message.shipped)
        attempt = self.core.state.attempts.get(message.attempt)
        if attempt is None or not attempt.is_live:
            return done
        try:
            return self.store.appraise(attempt.task, result, done)
        except WrongResultError as error:
            self.log.warning("task failed", worker=name, cause="error", detail=str(error))
            return events.Failed(self.now, name, message.attempt, Cause.ERROR, str(error))

    # From commands to messages.

    def _tell(
        self, event: events.Event, result: Parcel | None = None, peak_memory: int | None = None
    ) -> None:
        """Pass the core an event, and then those that come of obeying its commands."""
        untold = deque([event])
        try:
            while untold and not self._end.done():
                event = untold.popleft()
                decided = self.core.handle(event)
                self._journal.record(event, decided)
                for command in decided:
                    if answer := self._obey(command, result or Parcel(), peak_memory):
                        untold.append(answer)
        except OSError as error:  # This is our own disk, and must not pass for a broken connection.
            self._fail(SteenrodError(f"cannot write to {self.store.directory}: {explain(error)}"))
        except Exception as error:
            self._fail(error)

    def _obey(
        self, command: commands.Decision, result: Parcel, peak_memory: int | None
    ) -> events.Event | None:
        match command:
            case commands.Assign():
                self._send_task(command)
            case commands.Merge(task):
                self.store.merge(task, result)
            case commands.Commit(task):
                self.store.commit(command, result, peak_memory)
                if self.settings.inspect:
                    return self.store.inspect(self.now, task, result)
            case commands.CancelAttempt(name, attempt):
                if name in self.peers:
                    self.peers[name].link.post(messages.Cancel(attempt))
            case commands.Ignore():
                pass
            case commands.Advertise(name, addresses):
                self.peers[name].link.post(messages.Servers(list(addresses)))
            case commands.Discard():
                self._discard(command)
            case commands.Quarantine(name, until, reason):
                seconds = round(until - self.now)
                self.log.warning("quarantined", worker=name, seconds=seconds, reason=reason)
            case commands.Warn(message):
                self.log.warning(message)
            case commands.Dismiss(name, parting, reason):
                self.log.warning(parting.value, name=name, reason=reason)
                goodbye = messages.Goodbye(parting.value, messages.as_text(reason))
                self.peers.pop(name).link.send_last(goodbye)
                if parting is commands.Parting.EXPIRED:
                    self._absent.add(name)
            case commands.Stop():
                self._end.set_result(command)
            case _:
                return self.store.obey(self.now, command)
        return None

    def _send_task(self, assign: commands.Assign) -> None:
        peer, worker = self.peers[assign.worker], self.core.state.workers[assign.worker]
        assert peer.feed is not None
        inputs = peer.feed.inputs_for(assign.task, [each.task for each in worker.attempts.values()])
        peer.link.post_all(Packet(messages.Input(each.body), each.arrays) for each in inputs)
        arguments = self.store.arguments(assign.task)
        peer.link.post(
            messages.RunTask(assign.attempt, assign.task, arguments.body), arguments.arrays
        )

    def _discard(self, command: commands.Discard) -> None:
        self.store.obey(self.now, command)
        self.log.error("discarded", reason=command.reason)
        for peer in self.peers.values():
            if isinstance(peer.join, messages.JoinAsWorker):
                peer.feed = self.store.new_feed(peer.join.input_bytes)
                peer.link.post(messages.Forget())


async def _in_a_thread(work: Callable[[], None]) -> None:
    """Do long work while the loop keeps its links and the watchdog alive.

    The work writes to the save, so it is awaited even after a cancellation.
    """
    running = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        await asyncio.shield(running)
    finally:
        await asyncio.wait([running])


def _hash_of(result: Parcel) -> str:
    """A hash of a result's arrays, which stands for them in the log."""
    digest = xxh3_64()
    for array in result.arrays:
        digest.update(array.reshape(-1).data)
    return digest.hexdigest()
