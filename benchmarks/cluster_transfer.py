"""One large array between two processes over the loopback, with heartbeats both ways.

python benchmarks/cluster_transfer.py [--bytes 2G]
"""

import argparse
import asyncio
import itertools
import multiprocessing
import time

import numpy as np
import uvloop

from actors.cluster.process import stderr_log
from actors.net.address import LOOPBACK, Address
from actors.net.door import Door, call
from actors.net.link import TRUSTED, Link
from actors.net.network import Network
from actors.sizes import parse_bytes
from protocol.messages import Go, Goodbye, Reduce

HEARTBEAT_SECONDS = 0.1  # fifty times as often as in a run
PATIENCE_SECONDS = 30.0


def send(address: Address, words: int) -> None:
    async def main() -> None:
        array = np.arange(words, dtype=np.uint64)
        async with call(Network(), address) as link:
            link.keep_alive(HEARTBEAT_SECONDS, PATIENCE_SECONDS)
            link.post(Go())
            await link.receive_a(Go)
            link.post(Reduce(), [array])
            await link.receive_a(Goodbye)

    uvloop.run(main())


async def receive(words: int) -> None:
    finished = asyncio.get_running_loop().create_future()

    async def serve(link: Link) -> None:
        link.decoder.limits = TRUSTED
        link.keep_alive(HEARTBEAT_SECONDS, PATIENCE_SECONDS)
        await link.receive_a(Go)
        # A virtual machine's host may supply untouched memory more slowly than any link.
        began = time.perf_counter()
        await asyncio.to_thread(lambda: np.ones(words, np.uint64).size)
        print(f"touching that much memory beforehand took {time.perf_counter() - began:.2f} s")
        link.post(Go())
        heard = [time.perf_counter()]
        while not (arrays := (await link.receive()).arrays):
            heard.append(time.perf_counter())
        heard.append(time.perf_counter())
        link.part(Goodbye("done"))
        await link.wait_for_peer()
        finished.set_result((arrays[0], heard))

    door = Door(Network(), serve, finished.set_exception, stderr_log())
    async with door.open(Address(LOOPBACK, 0)) as address:
        sender = multiprocessing.get_context("spawn").Process(target=send, args=(address, words))
        sender.start()
        array, heard = await finished
    sender.join()
    assert len(array) == words and array[0] == 0 and (array[1:] > array[:-1]).all()
    assert array[-1] == words - 1
    seconds, gap = heard[-1] - heard[0], max(b - a for a, b in itertools.pairwise(heard))
    print(
        f"{array.nbytes / 1e9:.2f} GB in {seconds:.2f} s: {array.nbytes / 1e6 / seconds:.0f} MB/s"
    )
    print(
        f"{len(heard) - 2} heartbeats, sent every {HEARTBEAT_SECONDS} s; "
        f"the longest gap was {gap:.3f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bytes", type=parse_bytes, default="2G")
    uvloop.run(receive(parser.parse_args().bytes // 8))
