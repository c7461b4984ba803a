"""What a listener does with callers that it should not trust, and what callers are told."""

import asyncio

import numpy as np
import pytest

from actors.cluster.process import stderr_log
from actors.cluster.shipping import Shipper
from actors.net.address import Address, Locator, publish
from actors.net.door import MAX_STRANGERS, Door, call
from actors.net.link import TRUSTED
from actors.net.network import Network, read_secret
from actors.testing.cluster import FakeCluster
from protocol import messages
from protocol.errors import RefusedError
from protocol.frames import HEADER, MESSAGE, Packet, encode
from protocol.handshake import Secret
from steenrod.errors import InputError
from steenrod.grading import Box
from steenrod.modules.lookup import load_module
from tests.cluster.certificates import certificate


def wire(message, *arrays):
    return b"".join(encode(Packet(message, arrays)))


def joining(name="x", instance="1", run=""):
    return messages.JoinAsWorker(name, instance, run, "card", "build", 1, 1, None, 1 << 20)


def reasons(fake, actor):
    return " ".join(str(m.get("reason")) for m in fake.messages if m["actor"] == actor)


@pytest.fixture
def cluster(tmp_path):
    return FakeCluster(tmp_path, load_module("S_2"), Box(5, 2), policy="first-come")


@pytest.mark.parametrize("listener", ["coordinator", "rref"])
@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "silent"),
        (wire(messages.Hello(1, bytes(32)))[:20], "silent"),
        (wire(messages.Hello(99, b"")), "wrong version"),
        (wire(messages.Hello(1, bytes(32))) + wire(messages.Proof(bytes(32))), "wrong secret"),
        (wire(joining()), "expected Hello"),
        (HEADER.pack(1 << 31, MESSAGE, 0), "oversized frame"),
        (wire(messages.Reduce(), np.ones(1, np.uint64)), "oversized arrays"),
        (b"GET / HTTP/1.1\r\n\r\n", "malformed"),
    ],
    ids=range(8),
)
async def test_a_bad_caller_is_dropped_and_the_run_goes_on(cluster, listener, data, reason):
    async with cluster as fake:
        fake.add_rref_server("rref")
        await asyncio.sleep(1)
        address = next(a for a in fake.switch.listeners if a.host == listener)
        reader, writer = await fake.network("stranger").connect(address)
        writer.write(data)
        async with asyncio.timeout(15):
            await reader.read()
        writer.close()
        assert reason in reasons(fake, listener)
        fake.add_worker("a")
        assert (await fake.finish()).outcome == "done"


async def test_idle_strangers_cannot_lock_a_worker_out(cluster):
    async with cluster as fake:
        await asyncio.sleep(0.1)
        network, address = fake.network("stranger"), fake.locator.find()
        idlers = [await network.connect(address) for _ in range(MAX_STRANGERS + 20)]
        fake.add_worker("a")
        assert (await fake.finish(within=8)).outcome == "done"
        assert sum(reader.at_eof() for reader, _ in idlers) >= 20
        for _, writer in idlers:
            writer.close()


async def test_another_run_a_taken_name_a_wrong_shape_and_silence(cluster):
    async with cluster as fake:
        fake.add_rref_server("rref")
        await asyncio.sleep(1)
        network, address = fake.network("laptop"), fake.locator.find()
        for target, first in [
            (address, joining(run="elsewhere")),
            (next(a for a in fake.switch.listeners if a != address), messages.Offer("?", 1, 1, 1)),
        ]:
            async with call(network, target) as link:
                link.post(first)
                with pytest.raises(RefusedError, match="other run"):
                    await link.receive_a(messages.Welcome)
        async with call(network, address) as link, call(network, address) as twin:
            link.post(joining())
            await link.receive_a(messages.Welcome)
            twin.post(joining(instance="2"))
            assert "has the name x" in (await twin.receive_a(messages.Goodbye))[0].reason
            await link.receive_a(messages.Servers)
            run, _ = await link.receive_a(messages.Run)
            link.post(messages.Result(run.attempt, digest=fake.settings.known_digest))
            run, _ = await link.receive_a(messages.Run)
            link.post(messages.Result(run.attempt), [np.ones((1, 9), np.uint64)] * run.stop)
            await asyncio.sleep(2 * fake.settings.lease_seconds)
        assert "wrong shape" in fake.log_file.read_text()
        assert fake.coordinator.status()["finished"] == 0 and "x" not in fake.coordinator.peers


async def test_a_busy_rref_server_sends_the_rest_away(cluster):
    async with cluster as fake:
        fake.add_rref_server("rref")
        await asyncio.sleep(1)
        shipper = Shipper(fake.network("laptop"), stderr_log())
        shipper.run_id = fake.coordinator.run_id
        shipper.servers = [
            server["address"] for server in fake.coordinator.status()["rref_servers"]
        ]
        matrix = np.array([[2], [3], [1]], np.uint64)
        answers = await asyncio.gather(*(shipper.reduce(matrix, 2) for _ in range(5)))
        assert [answer[1].tolist() for answer in answers if answer] == [[1, 0]] * 2
        assert await shipper.reduce(matrix, 2) is not None


async def test_arrays_cross_real_sockets_under_tls_and_only_with_our_certificate(tmp_path):
    async def echo(link):
        link.decoder.limits = TRUSTED
        link.post(*await link.receive())
        await link.wait_for_peer()

    secret, array = Secret(b"key"), np.arange(700_000, dtype=np.uint64)
    ours = Network(secret, certificate(tmp_path, "ours"))
    async with Door(ours, echo, pytest.fail, stderr_log()).open(Address.parse(":0")) as address:
        async with call(ours, address) as link:
            link.post(messages.Reduce(), [array])
            assert np.array_equal((await link.receive()).arrays[0], array)
        for other in (Network(secret, certificate(tmp_path, "theirs")), Network(secret)):
            with pytest.raises(OSError, match="--tls"):
                async with call(other, address):
                    pass
    plain = Door(Network(secret), echo, pytest.fail, stderr_log())
    async with plain.open(Address.parse(":0")) as address:
        with pytest.raises(OSError, match="both ends need --tls"):
            async with call(ours, address):
                pass


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "node7", "127.0.0.1.example"])
def test_only_the_loopback_needs_no_secret(host):
    Network().check_listener(Address("::1", 1))
    Network(Secret(b"key")).check_listener(Address(host, 1))
    with pytest.raises(InputError, match="--secret-file"):
        Network().check_listener(Address(host, 1))


@pytest.mark.parametrize(
    "text", ["", "host", "h:70000", "h:-1", "::1:80", "a b:1", "a..b:1", "h:²"]
)
def test_bad_addresses(text):
    with pytest.raises(InputError, match="HOST:PORT"):
        Address.parse(text)


def test_the_address_file_is_read_afresh(tmp_path):
    locator = Locator(f"@{tmp_path / 'address'}")
    with pytest.raises(OSError):
        locator.find()
    for address in (Address("::1", 5), Address("node7", 6), None):
        publish(tmp_path, address)
        assert locator.find() == address


def test_a_secret_is_the_same_however_an_editor_saved_it(tmp_path):
    hello, challenge = messages.Hello(1, b"a"), messages.Challenge(b"b", True)
    path, signatures = tmp_path / "secret", set()
    for content in (b"key", b"key\n", b"\xef\xbb\xbfkey\r\n"):
        path.write_bytes(content)
        signatures.add(read_secret(path).sign(b"caller", hello, challenge))
    assert len(signatures) == 1
    path.write_bytes(b" \n")
    with pytest.raises(InputError, match="must hold"):
        read_secret(path)
