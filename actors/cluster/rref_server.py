"""A card that only factors. It registers with the coordinator, which tells the workers."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from structlog.typing import FilteringBoundLogger

from actors.cluster.shipping import HEARTBEAT_SECONDS, PATIENCE_SECONDS
from actors.net.address import Address, Locator
from actors.net.door import Door
from actors.net.link import Link, explain
from actors.net.member import Member
from actors.net.network import Network
from protocol import messages
from protocol.errors import ProtocolError, RefusedError
from protocol.frames import STRANGER
from protocol.handshake import expect
from steenrod.arrays import word_count

if TYPE_CHECKING:
    from actors.cluster.hardware import Hardware


class RrefServer(Member):
    def __init__(
        self, name: str, hardware: "Hardware", network: Network, log: FilteringBoundLogger
    ) -> None:
        super().__init__(name, network, log)
        self.hardware = hardware
        self.served = 0
        self._in_hand = self._bytes_in_hand = 0

    async def serve(
        self, locator: Locator, listen: Address, on_ready: Callable[[str], None] = lambda text: None
    ) -> None:
        door = Door(self.network, self._reduce, self._note_failure, self.log)
        async with door.open(listen) as self._address:
            on_ready(f"listening on {self._address}")
            await self.hardware.run(self.hardware.test_reduction)
            self.log.info("listening", address=str(self._address))
            await self.attend(locator)
            await door.wait_until_empty()
        self.log.info("stopping", reductions=self.served)

    def introduction(self, link: Link) -> messages.Join:
        # The interface that reaches the coordinator is the one that workers can reach.
        host = link.local_host if self._address.is_wildcard else self._address.host
        address = str(Address(host, self._address.port))
        device = messages.as_text(self.hardware.description)
        return messages.JoinAsServer(self.name, self.instance, self.run_id, device, address)

    async def take_part(self, link: Link, welcome: messages.Welcome) -> messages.Goodbye:
        return (await link.receive_a(messages.Goodbye))[0]

    def _note_failure(self, error: Exception) -> None:
        self.log.error("a reduction failed", reason=explain(error))

    async def _reduce(self, link: Link) -> None:
        first = (await link.receive()).message
        if isinstance(first, messages.Join | messages.AskStatus):
            raise RefusedError("this is an rref server: call the coordinator's address instead")
        offer = expect(first, messages.Offer)
        if offer.run != self.run_id:
            raise RefusedError(
                f"other run: this rref server belongs to {self.run_id or 'none yet'}"
            )
        if not (offer.rows and 0 < word_count(offer.columns) <= offer.words):
            raise ProtocolError("the matrix is empty, or narrower than its columns")
        size = 8 * offer.rows * offer.words
        # One more than the slots, so that a matrix arrives while another is being reduced.
        if (
            self._in_hand > self.hardware.slots
            or self._bytes_in_hand + size > self.hardware.memory // 2
            or self.leaving.is_set()
        ):
            await asyncio.sleep(0)
            link.part(messages.Busy())
            await link.wait_for_peer()
            return
        self._in_hand += 1
        self._bytes_in_hand += size
        try:
            await self._answer(link, offer, size)
        finally:
            self._in_hand -= 1
            self._bytes_in_hand -= size

    async def _answer(self, link: Link, offer: messages.Offer, size: int) -> None:
        link.decoder.limits = STRANGER._replace(payload_bytes=size)
        link.post(messages.Go())
        link.keep_alive(HEARTBEAT_SECONDS, PATIENCE_SECONDS)
        _, arrays = await link.receive_a(messages.Reduce)
        if [array.shape for array in arrays] != [(offer.rows, offer.words)]:
            raise ProtocolError("the matrix is not the one that was offered")
        (matrix, pivot_rows), _ = await self.hardware.run(
            lambda: self.hardware.reduce(arrays[0], offer.columns)
        )
        link.post(messages.Reduced(), [matrix, pivot_rows.view(np.uint64)])
        self.served += 1
        try:
            while True:  # until the worker has read it all and hangs up
                await link.receive()
        except ConnectionError:
            pass
