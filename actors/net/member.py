"""What workers and rref servers share: joining a run, and rejoining it after any break."""

import asyncio
import random
from abc import ABC, abstractmethod
from secrets import token_hex

from structlog.typing import FilteringBoundLogger

from actors.net.address import Address, Locator
from actors.net.door import call
from actors.net.link import LINK_ERRORS, Link, explain
from actors.net.network import Network
from protocol.errors import RefusedError
from protocol.handshake import expect
from protocol.messages import Goodbye, Join, Welcome
from steenrod.errors import SteenrodError

FIRST_PAUSE, LONGEST_PAUSE = 0.05, 2.0


class Member(ABC):
    def __init__(self, name: str, network: Network, log: FilteringBoundLogger) -> None:
        self.name, self.network, self.log = name, network, log
        self.instance = token_hex(8)
        self.run_id = ""
        self.link: Link | None = None  # while it is part of the run
        self.leaving = asyncio.Event()
        self._pause = FIRST_PAUSE
        self._jitter = random.Random(name)
        self._visit: asyncio.Task[Goodbye] | None = None

    @abstractmethod
    def introduction(self, link: Link) -> Join: ...

    @abstractmethod
    async def take_part(self, link: Link, welcome: Welcome) -> Goodbye: ...

    def leave(self) -> None:
        """Make `attend` return now."""
        self.leaving.set()
        if self._visit:
            self._visit.cancel()

    async def attend(self, locator: Locator) -> None:
        """Return when the run is done or this member has left. Raises if it is turned away."""
        reported = ""
        while not self.leaving.is_set():
            try:
                if (address := locator.find()) is None:
                    self.log.info("the run is done")
                    return
                self._visit = asyncio.create_task(self._join(address))
                goodbye = await self._visit
            except asyncio.CancelledError:
                if (task := asyncio.current_task()) and task.cancelling():
                    raise
                return
            except RefusedError as error:
                raise SteenrodError(f"cannot join the run at {locator.text}: {error}") from None
            except LINK_ERRORS as error:
                goodbye = Goodbye("expired", explain(error))
            if goodbye.parting in ("done", "retired"):
                self.log.info("the run is done" if goodbye.parting == "done" else "retired")
                return
            if goodbye.parting == "refused":
                raise SteenrodError(f"the coordinator turned {self.name} away: {goodbye.reason}")
            if goodbye.parting == "failed":
                raise SteenrodError(f"the run has failed: {goodbye.reason}")
            if goodbye.reason != reported:
                reported = goodbye.reason
                self.log.warning("waiting for the coordinator", at=locator.text, reason=reported)
            await asyncio.sleep(self._pause * self._jitter.uniform(0.5, 1))
            self._pause = min(2 * self._pause, LONGEST_PAUSE)

    async def _join(self, address: Address) -> Goodbye:
        async with call(self.network, address) as link:
            link.post(self.introduction(link))
            answer = (await link.receive()).message
            if isinstance(answer, Goodbye):
                return answer
            welcome = expect(answer, Welcome)
            self.run_id, self._pause = welcome.run, FIRST_PAUSE
            link.keep_alive(welcome.heartbeat_seconds, welcome.lease_seconds)
            self.log.info("joined", coordinator=str(address), run=welcome.run)
            self.link = link
            try:
                return await self.take_part(link, welcome)
            finally:
                self.link = None
