"""A worker's end of the rref service. Any trouble at all means: do it here."""

import asyncio
from concurrent.futures import CancelledError

import numpy as np
from structlog.typing import FilteringBoundLogger

from actors.net.address import Address
from actors.net.door import call
from actors.net.link import LINK_ERRORS, Link, explain
from actors.net.network import Network
from protocol.errors import ProtocolError, RefusedError
from protocol.handshake import expect
from protocol.messages import Busy, Go, Offer, Reduce, Reduced
from steenrod.arrays import Ints, Words
from steenrod.errors import InputError

PATIENCE_SECONDS = 5.0
HEARTBEAT_SECONDS = 1.0
LONGEST_REDUCTION_SECONDS = 600.0
SHUN_SECONDS = 10.0

Reduction = tuple[Words, Ints]


class Shipper:
    def __init__(self, network: Network, log: FilteringBoundLogger) -> None:
        self.run_id = ""
        self.servers: list[str] = []
        self.shipped = 0
        self.used: set[str] = set()  # the servers whose answers may be in the caches
        self._network, self._log = network, log
        self._shunned: dict[str, float] = {}
        self._loop = asyncio.get_running_loop()

    def reduce_from_thread(self, matrix: Words, columns: int) -> Reduction | None:
        if not self.servers:
            return None
        try:
            future = asyncio.run_coroutine_threadsafe(self.reduce(matrix, columns), self._loop)
            return future.result(2 * LONGEST_REDUCTION_SECONDS)
        except (CancelledError, RuntimeError, TimeoutError):  # the worker is shutting down
            return None

    def distrust_used(self) -> None:
        self._log.warning("no longer using rref servers", servers=sorted(self.used))
        self._shunned.update(dict.fromkeys(self.used, float("inf")))
        self.used.clear()

    async def reduce(self, matrix: Words, columns: int) -> Reduction | None:
        turn = self.shipped % max(len(self.servers), 1)
        for server in self.servers[turn:] + self.servers[:turn]:
            if self._shunned.get(server, 0) > self._loop.time():
                continue
            try:
                async with (
                    asyncio.timeout(LONGEST_REDUCTION_SECONDS),
                    call(self._network, Address.parse(server), PATIENCE_SECONDS) as link,
                ):
                    reduction = await self._ask(link, matrix, columns)
            except (*LINK_ERRORS, RefusedError, InputError) as error:
                self._log.warning("reducing here", rref_server=server, reason=explain(error))
                until = max(self._shunned.get(server, 0), self._loop.time() + SHUN_SECONDS)
                self._shunned[server] = until
                continue
            if reduction is not None:
                self.shipped += 1
                self.used.add(server)
                return reduction
        return None

    async def _ask(self, link: Link, matrix: Words, columns: int) -> Reduction | None:
        rows, words = matrix.shape
        link.post(Offer(self.run_id, rows, words, columns))
        answer = (await link.receive()).message
        if isinstance(answer, Busy):
            return None
        expect(answer, Go)
        link.keep_alive(HEARTBEAT_SECONDS, PATIENCE_SECONDS)
        link.post(Reduce(), [matrix])
        _, arrays = await link.receive_a(Reduced)
        if [array.shape for array in arrays] != [matrix.shape, (columns,)]:
            raise ProtocolError("the reduction has the wrong shape")
        pivot_rows = arrays[1].view(np.int64)
        paired = pivot_rows[pivot_rows != -1]
        if ((paired < 0) | (paired >= rows)).any() or len(np.unique(paired)) != len(paired):
            raise ProtocolError("the reduction's pivot rows are impossible")
        return arrays[0], pivot_rows
