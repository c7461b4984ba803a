import asyncio
import weakref
from concurrent.futures import wait

import numpy as np

from actors.cluster.process import stderr_log
from actors.net import pages
from actors.net.address import Address
from actors.net.door import Door, call
from actors.net.link import TRUSTED
from actors.net.network import Network
from protocol.messages import Reduce

MB = 1 << 20


def test_pages_are_taken_from_the_end_and_only_as_bytes_arrive(monkeypatch):
    payload, steps = np.empty(200 * MB + 24, np.uint8), []

    def record(step):
        start = np.frombuffer(step, np.uint8).ctypes.data - payload.ctypes.data
        steps.append((start, start + len(step)))

    monkeypatch.setattr(pages, "populate", record)
    supply = pages.PageSupply()
    for filled in range(0, len(payload), 3 * MB):
        supply.advance(payload.data[filled:])
        wait(supply._steps)
        assert sum(stop - start for start, stop in steps) <= 3 * filled
    starts, stops = zip(*sorted(steps), strict=True)
    assert (*starts[1:], len(payload)) == stops and 50 * MB < starts[0] < 100 * MB


async def test_large_payloads_arrive_whole_and_are_let_go(monkeypatch):
    monkeypatch.setattr(pages, "STEP_BYTES", MB // 4)
    # Counted when asked for, since a thread may get to a step after its payload has arrived.
    submit, populated = pages._threads.submit, []

    def counted(populate, memory):
        populated.append(len(memory))
        return submit(populate, memory)

    monkeypatch.setattr(pages._threads, "submit", counted)
    arrays = [np.arange(n, n + n, dtype=np.uint64) for n in (2_000_001, 9, 2_500_000)]

    async def echo(link):
        link.decoder.limits = TRUSTED
        for _ in arrays:
            link.post(*await link.receive())
        await link.wait_for_peer()

    errors = []
    door = Door(Network(), echo, errors.append, stderr_log())
    async with door.open(Address.parse(":0")) as address, call(Network(), address) as link:
        for array in arrays:
            populated.clear()
            link.post(Reduce(), [array])
            (received,) = (await link.receive()).arrays
            assert np.array_equal(received, array) and bool(populated) == (array.nbytes > MB)
        memory = weakref.ref(received.base)
        del received
        async with asyncio.timeout(10):
            while memory() is not None:
                await asyncio.sleep(0.01)
    assert not errors
