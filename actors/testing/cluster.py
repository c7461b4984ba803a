"""A coordinator, workers and rref servers in one process, restarted as systemd would."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import structlog
from msgspec.structs import replace
from structlog.typing import FilteringBoundLogger

from actors.cluster.calibration import KNOWN_DIGESTS
from actors.cluster.coordinator import Coordinator
from actors.cluster.rref_server import RrefServer
from actors.cluster.worker import Worker
from actors.core.commands import Outcome, Stop
from actors.core.plan import Settings
from actors.journal import LOG_FILE
from actors.net.address import Address, Locator
from actors.planning.model import builtin_models_json
from actors.testing.clock import virtual_time
from actors.testing.faults import Dice, Faults
from actors.testing.hardware import FakeHardware
from actors.testing.network import FakeNetwork, Switch
from protocol.handshake import Secret
from steenrod.grading import Box
from steenrod.modules.module import Module
from steenrod.resolution.rule import RULE
from steenrod.save import files
from steenrod.save.writer import SaveWriter

COORDINATOR = "coordinator"
SECRET = Secret(b"the fake cluster's secret")
SETTINGS = Settings(
    policy="erratic",
    cost_models=builtin_models_json(),
    lease_seconds=6.0,
    quarantine_seconds=2.0,
    known_digest=KNOWN_DIGESTS[RULE],
    inspect=True,
    check_first=1,
    check_fraction=0.1,
)


@dataclass
class Process:
    role: str
    life: Callable[[], Coroutine[Any, Any, None]]
    task: asyncio.Task[None] | None = None
    terminate: Callable[[], None] = lambda: None  # as SIGTERM does
    errors: list[BaseException] = field(default_factory=list)


class FakeCluster:
    """Use it in an `async with`: add workers, then await `finish`. Settings go by keyword."""

    def __init__(
        self,
        directory: Path,
        module: Module,
        box: Box,
        seed: int = 0,
        faults: Faults | None = None,
        **settings: Any,
    ) -> None:
        self.directory, self.module, self.box = directory, module, box
        self.log_file = directory / LOG_FILE
        self.settings = replace(SETTINGS, **settings)
        self.dice = Dice(seed, faults or Faults())
        self.switch = Switch(self.dice)
        self.locator = Locator(f"@{directory / 'address'}")
        self.processes: dict[str, Process] = {}
        self.coordinator: Coordinator | None = None
        self.messages: list[dict[str, Any]] = []  # all that the actors have logged
        self._mishaps: Counter[tuple[int, int]] = Counter()
        self._tasks: list[asyncio.Task[None]] = []
        self._exits = ExitStack()

    async def __aenter__(self) -> Self:
        self._exits.enter_context(virtual_time())
        self._stop: asyncio.Future[Stop] = asyncio.get_running_loop().create_future()
        self._spawn(COORDINATOR, Process(COORDINATOR, self._coordinate))
        self._tasks.append(asyncio.create_task(self._make_trouble()))
        return self

    async def __aexit__(self, *exception: object) -> None:
        with self._exits:
            tasks = [*self._tasks, *(p.task for p in self.processes.values() if p.task)]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await asyncio.sleep(60)  # what they left running comes to its end

    def network(self, host: str, secret: Secret | None = SECRET) -> FakeNetwork:
        return FakeNetwork(self.switch, host, secret)

    def add_worker(self, name: str, secret: Secret | None = SECRET, **hardware: Any) -> None:
        """The keywords are those of FakeHardware."""

        async def life() -> None:
            device = FakeHardware(self.dice, self._mishaps, **hardware)
            worker = Worker(name, device, self.network(name, secret), self._log(name), rref_above=0)
            self.processes[name].terminate = worker.retire
            try:
                await worker.attend(self.locator)
            finally:
                for task in worker.running:
                    task.cancel()

        self._spawn(name, Process("worker", life))

    def add_rref_server(self, name: str) -> None:
        async def life() -> None:
            device = FakeHardware(self.dice, self._mishaps)
            server = RrefServer(name, device, self.network(name), self._log(name))
            self.processes[name].terminate = server.leave
            await server.serve(self.locator, Address("0.0.0.0", 0))

        self._spawn(name, Process("rref-server", life))

    def crash(self, name: str) -> None:
        """As kill -9 does. The process starts again a moment later."""
        if task := self.processes[name].task:
            task.cancel()

    def partition(self, name: str, seconds: float) -> None:
        self.switch.cut_off_until[name] = asyncio.get_running_loop().time() + seconds

    async def finish(self, within: float = 3600.0) -> Stop:
        """How the run ended. Raises if it takes longer than this, in virtual seconds."""
        if not (await asyncio.wait([self._stop], timeout=within))[0]:
            gave_up = {name: p.errors for name, p in self.processes.items() if p.errors}
            raise TimeoutError(f"the run has not ended after {within:g} s; gave up: {gave_up}")
        return self._stop.result()

    def _log(self, name: str) -> FilteringBoundLogger:
        def keep(logger: object, level: str, entry: Any) -> Any:
            self.messages.append({"actor": name, "level": level, **entry})
            raise structlog.DropEvent

        return structlog.wrap_logger(None, processors=[keep]).bind()

    def _spawn(self, name: str, process: Process) -> None:
        self.processes[name] = process
        self._tasks.append(asyncio.create_task(self._supervise(name, process)))

    async def _supervise(self, name: str, process: Process) -> None:
        while not self._stop.done():
            process.task = asyncio.create_task(process.life())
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
        network, log = self.network(COORDINATOR), self._log(COORDINATOR)
        with SaveWriter.start(self.directory, self.module, self.box, RULE) as save:
            self.coordinator = Coordinator(save, self.box, self.settings, network, log)
            async with self.coordinator.listening(Address(COORDINATOR, 0)):
                self.processes[COORDINATOR].terminate = self.coordinator.drain
                stop = await self.coordinator.finish()
        if stop.outcome is not Outcome.DRAINED:
            self._stop.set_result(stop)

    def _lose_last_writes(self) -> None:
        """Tear the log, and lose the newest bidegrees."""
        for path, most in ((self.log_file, 300), (self.directory / files.INDEX, 1500)):
            lost = self.dice.randrange(most)
            if path.exists():
                os.truncate(path, max(path.stat().st_size - lost, 0))

    async def _make_trouble(self) -> None:
        while asyncio.get_running_loop().time() < self.dice.faults.seconds:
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
