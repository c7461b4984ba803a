"""The two ends of the handshake. Nothing larger than 4 kB is read before it succeeds."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from structlog.typing import FilteringBoundLogger

from actors.net.address import Address
from actors.net.link import LINGER_SECONDS, LINK_ERRORS, TRUSTED, Link, explain
from actors.net.network import HANDSHAKE_SECONDS, Network
from protocol import handshake
from protocol.errors import RefusedError
from protocol.messages import Refused, as_text

MAX_STRANGERS = 256  # connections that have not finished the handshake


@asynccontextmanager
async def call(
    network: Network, address: Address, patience: float = HANDSHAKE_SECONDS
) -> AsyncIterator[Link]:
    """Raises RefusedError, or one of LINK_ERRORS."""
    async with asyncio.timeout(patience):
        link = Link(*await network.connect(address), patience)
    try:
        caller = handshake.Caller(network.secret)
        link.post(caller.hello)
        try:
            challenge = (await link.receive()).message
        except ConnectionError as error:
            if network.uses_tls:
                raise
            raise ConnectionError(f"{explain(error)}; if it uses TLS, give --tls") from None
        link.post(caller.prove(challenge))
        caller.confirm((await link.receive()).message)
        link.decoder.limits = TRUSTED
        yield link
    finally:
        link.close()


class Door:
    """Hands each caller that knows the secret to `serve`, and drops the rest with a reason."""

    def __init__(
        self,
        network: Network,
        serve: Callable[[Link], Awaitable[None]],
        on_error: Callable[[Exception], None],
        log: FilteringBoundLogger,
    ) -> None:
        self._network, self._serve, self._on_error, self._log = network, serve, on_error, log
        self._calls: dict[asyncio.Task[None], Link] = {}
        self._strangers: dict[Link, None] = {}  # oldest first

    @asynccontextmanager
    async def open(self, address: Address) -> AsyncIterator[Address]:
        self._network.check_listener(address)
        bound, stop_listening = await self._network.listen(address, self._on_connection)
        try:
            yield bound
        finally:
            stop_listening()
            for task, link in list(self._calls.items()):
                task.cancel()
                link.close()

    async def wait_until_empty(self) -> None:
        if self._calls:
            await asyncio.wait(list(self._calls), timeout=LINGER_SECONDS)

    def _on_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._strangers) >= MAX_STRANGERS:
            oldest = next(iter(self._strangers))  # so that idlers cannot lock the workers out
            del self._strangers[oldest]
            oldest.close()
        link = Link(reader, writer, HANDSHAKE_SECONDS)
        self._strangers[link] = None
        task = asyncio.create_task(self._answer(link))
        self._calls[task] = link
        task.add_done_callback(self._calls.pop)

    async def _answer(self, link: Link) -> None:
        try:
            listener = handshake.Listener(self._network.secret, (await link.receive()).message)
            link.post(listener.challenge)
            link.post(listener.accept((await link.receive()).message))
            self._strangers.pop(link, None)
            await self._serve(link)
        except RefusedError as error:
            self._log.warning("refused a caller", peer=link.peer, reason=str(error))
            link.part(Refused(as_text(error)))
            await link.wait_for_peer()
        except LINK_ERRORS as error:
            self._log.warning("dropped a caller", peer=link.peer, reason=explain(error))
        except Exception as error:
            self._on_error(error)
        finally:
            self._strangers.pop(link, None)
            link.close()
