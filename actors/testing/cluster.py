"""A coordinator, workers and rref servers in one process, each restarted as systemd would."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import looptime
import structlog
from msgspec.structs import replace
from structlog.typing import FilteringBoundLogger

from actors.cluster.coordinator import Coordinator
from actors.cluster.phases import Extras, Phase, PhasedRun, open_phases
from actors.cluster.rref_server import RrefServer
from actors.cluster.worker import Worker
from actors.core.commands import RunOutcome, Stop
from actors.core.settings import Settings
from actors.core.tasks import PieceKey
from actors.journal import LOG_FILE
from actors.net.address import ADDRESS_FILE, Address, Locator
from actors.net.listener import PeerListener
from actors.planning.algebras import family_of
from actors.planning.model import models_json
from actors.testing.faults import FaultInjector, Faults
from actors.testing.hardware import FakeHardware
from actors.testing.network import FakeNetwork, Switch
from actors.workloads.resolution.by_pieces import settings_for
from actors.workloads.resolution.calibration import KNOWN_DIGEST
from protocol.handshake import Secret
from steenrod.either import AnyModule
from steenrod.grading import Box
from steenrod.save import files

COORDINATOR = "coordinator"
SECRET = Secret(b"the fake cluster's secret")
SETTINGS = Settings(
    policy="erratic",
    lease_seconds=6.0,
    quarantine_seconds=2.0,
    known_digest=KNOWN_DIGEST,
    inspect=True,
    check_first=1,
    check_fraction=0.1,
    audit=True,
)


class _NoThreads(ThreadPoolExecutor):
    """Does at once what would go to a thread, whose real time would make a schedule vary."""

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(work(*arguments, **keywords))
        except Exception as error:
            future.set_exception(error)
        return future


@dataclass
class FakeProcess:
    """One process, over all its restarts. `errors` are the exceptions with which it gave up."""

    role: str
    main: Callable[[], Coroutine[Any, Any, None]]
    task: asyncio.Task[None] | None = None
    terminate: Callable[[], None] = lambda: None  # This does what SIGTERM would.
    errors: list[BaseException] = field(default_factory=list)


class FakeCluster:
    """Use this in an `async with`: add workers, and then await `finish`.

    Further keywords are the core's settings. For another workload, override `open_phases`.
    """

    def __init__(
        self,
        directory: Path,
        module: AnyModule,
        box: Box,
        seed: int = 0,
        faults: Faults | None = None,
        d2: bool = False,
        products: bool = False,
        ranks_only: bool = False,
        **settings: Any,
    ) -> None:
        self.directory, self.module, self.box = directory, module, box
        self.extras = Extras(d2, products, ranks_only)
        self.log_file = directory / LOG_FILE
        settings.setdefault("cost_models", models_json(family=family_of(module)))
        self.settings = settings_for(module, replace(SETTINGS, **settings))
        self.dice = FaultInjector(seed, faults or Faults())
        self.switch = Switch(self.dice)
        self.locator = Locator(f"@{directory / ADDRESS_FILE}")
        self.processes: dict[str, FakeProcess] = {}
        self._run: PhasedRun | None = None
        self.messages: list[dict[str, Any]] = []  # all that the processes have logged
        self._faults_by_window: Counter[PieceKey] = Counter()
        self._tasks: list[asyncio.Task[None]] = []
        self._exits = ExitStack()

    async def __aenter__(self) -> Self:
        # From here on, the loop's clock jumps ahead whenever every task is waiting.
        loop: Any = asyncio.get_running_loop()
        loop = looptime.patch_event_loop(loop, noop_cycles=0, _enabled=False)
        self._exits.enter_context(loop.looptime_enabled())
        loop.set_default_executor(_NoThreads())
        self.dice.started = loop.time()
        self._stop: asyncio.Future[Stop] = loop.create_future()
        self._spawn(COORDINATOR, FakeProcess(COORDINATOR, self._coordinate))
        self._tasks.append(asyncio.create_task(self._inject_process_faults()))
        return self

    async def __aexit__(self, *exception: object) -> None:
        with self._exits:
            tasks = [*self._tasks, *(p.task for p in self.processes.values() if p.task)]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await asyncio.sleep(60)  # What they have left running comes to its end.

    @property
    def coordinator(self) -> Coordinator | None:
        """The coordinator of the present phase, or the last one that there was."""
        return self._run.coordinator if self._run else None

    def open_phases(self) -> AbstractContextManager[list[Phase]]:
        """The coordinator's side of each workload, for one start of the coordinator."""
        return open_phases(self.directory, self.module, self.box, self.extras)

    def network(self, host: str, secret: Secret = SECRET) -> FakeNetwork:
        """The network as a host of this name sees it."""
        return FakeNetwork(self.switch, host, secret)

    def add_worker(self, name: str, secret: Secret = SECRET, **hardware: Any) -> None:
        """Start a worker. The keywords are those of FakeHardware."""

        async def main() -> None:
            device = FakeHardware(self.dice, self._faults_by_window, **hardware)
            worker = Worker(name, device, self.network(name, secret), self._log(name))
            self.processes[name].terminate, device.rref_client = worker.retire, worker.rref_client
            try:
                await worker.attend(self.locator)
            finally:
                for task in worker.running:
                    task.cancel()

        self._spawn(name, FakeProcess("worker", main))

    def add_rref_server(self, name: str) -> None:
        async def main() -> None:
            device = FakeHardware(self.dice, self._faults_by_window)
            server = RrefServer(name, device, self.network(name), self._log(name))
            self.processes[name].terminate = server.leave
            await server.serve(self.locator, Address("0.0.0.0", 0))

        self._spawn(name, FakeProcess("rref-server", main))

    def crash(self, name: str) -> None:
        """End a process as SIGKILL would. It starts again a moment later."""
        if task := self.processes[name].task:
            task.cancel()

    def partition(self, name: str, seconds: float) -> None:
        """Hold back all traffic to and from a process for a while."""
        self.switch.cut_off_until[name] = asyncio.get_running_loop().time() + seconds

    async def finish(self, within: float = 3600.0) -> Stop:
        """Wait for the run to end, and say how it did. Raises after so many virtual seconds."""
        if not (await asyncio.wait([self._stop], timeout=within))[0]:
            gave_up = {name: p.errors for name, p in self.processes.items() if p.errors}
            raise TimeoutError(f"the run has not ended after {within:g} s; gave up: {gave_up}")
        return self._stop.result()

    def _log(self, name: str) -> FilteringBoundLogger:
        def keep(logger: object, level: str, entry: Any) -> Any:
            self.messages.append({"actor": name, "level": level, **entry})
            raise structlog.DropEvent

        return structlog.wrap_logger(None, processors=[keep]).bind()

    def _spawn(self, name: str, process: FakeProcess) -> None:
        self.processes[name] = process
        self._tasks.append(asyncio.create_task(self._supervise(name, process)))

    async def _supervise(self, name: str, process: FakeProcess) -> None:
        while not self._stop.done():
            process.task = asyncio.create_task(process.main())
            await asyncio.wait([process.task])
            if process.task.cancelled():
                if name == COORDINATOR:
                    self._lose_last_writes()
            elif error := process.task.exception():
                process.errors.append(error)
                if name == COORDINATOR:
                    self._stop.set_exception(error)
                return
            await asyncio.sleep(self.dice.uniform(0.1, 3))

    async def _coordinate(self) -> None:
        log = self._log(COORDINATOR)
        port = PeerListener(self.network(COORDINATOR), log)
        async with port.open(Address(COORDINATOR, 0)) as listener:
            with self.open_phases() as phases:
                run = self._run = PhasedRun(self.settings, listener, log)
                self.processes[COORDINATOR].terminate = run.drain
                stop = await run.finish(phases)
        if stop.outcome is not RunOutcome.DRAINED:
            self._stop.set_result(stop)

    def _lose_last_writes(self) -> None:
        """Tear the log, and lose the newest bidegrees, as a crash may."""
        for path, most in ((self.log_file, 300), (self.directory / files.INDEX, 1500)):
            lost = self.dice.randrange(most)
            if path.exists():
                os.truncate(path, max(path.stat().st_size - lost, 0))

    async def _inject_process_faults(self) -> None:
        while self.dice.is_active:
            await asyncio.sleep(self.dice.uniform(0.5, 1.5))
            for name, process in self.processes.items():
                if process.task is None or process.task.done():
                    continue
                if self.dice.strikes("crash", process.role):
                    self.crash(name)
                elif self.dice.strikes("terminate", process.role):
                    process.terminate()
                elif self.dice.strikes("partition"):
                    self.partition(name, self.dice.uniform(0, 2 * self.settings.lease_seconds))
