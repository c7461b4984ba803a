"""Large windows are copied, hashed and read back on several threads, with the same results."""

import numpy as np

import actors
from gpu.cuda import runtime
from steenrod import bulk
from steenrod.resolution.finished import checksum_of
from tests.gpu.emulator import EmulatedDevice


def test_a_run_has_the_same_digest_when_every_window_counts_as_large(tmp_path, monkeypatch):
    monkeypatch.setattr(bulk, "LEAST_BYTES", 0)
    assert actors.resolve("S_2", 30, save=tmp_path, device="cpu").digest().startswith("c21b8868")


def test_the_checksum_of_a_window_sees_every_bit_and_every_degree(monkeypatch):
    rng = np.random.default_rng(1)
    window = {t: rng.integers(0, 2**63, (t % 3, 5), np.uint64) for t in range(20, 36)}
    alone = checksum_of(window)
    monkeypatch.setattr(bulk, "LEAST_BYTES", 0)
    assert checksum_of(dict(reversed(window.items()))) == alone
    for t, rows in window.items():
        assert checksum_of({**window, t: rows ^ np.uint64(1)}) != alone or not len(rows)
        assert checksum_of({u: window[u] for u in window if u != t}) != alone


def test_copies_of_every_size_come_back_from_a_card(monkeypatch):
    monkeypatch.setattr(bulk, "LEAST_BYTES", 1)
    monkeypatch.setattr(runtime, "PART_BYTES", 150_000)
    device, rng = EmulatedDevice(), np.random.default_rng(2)

    def comes_back(data):
        memory = device.upload(data)
        return np.array_equal(device.download(memory.address, len(data), np.uint8), data)

    sizes = [0, 1, 65_536, 65_537, 150_000, 262_144, 262_145, *rng.integers(0, 900_000, 20)]
    assert all(bulk.map_in_bulk(comes_back, [rng.integers(0, 256, n, np.uint8) for n in sizes], 1))
