"""The commands themselves, as processes on the loopback."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from actors.testing.schedules import one_machine_digest
from steenrod.grading import Box
from steenrod.modules.lookup import load_module
from steenrod.save.reader import Save
from tests.cluster.certificates import certificate


@pytest.fixture
def start():
    with ExitStack() as stack:

        def spawn(*arguments):
            command = [sys.executable, "-m", "actors", *map(str, arguments)]
            process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield spawn


def test_a_run_that_is_drained_and_resumed_on_another_port(cli, start, tmp_path):
    box, save, secret = Box(30, 9), tmp_path / "save", tmp_path / "secret"
    expected = one_machine_digest(load_module("S_2"), box)  # this also compiles the kernels
    secret.write_text("open sesame\n")
    access = f"@{save}/address", "--secret-file", secret
    device = "--device", "cpu", "--threads", 1
    command = "coordinator", "S_2", "--stem", 30, "--max-s", 9, "--save", save, "--listen", ":0"
    first = start(*command, *access[1:])
    server = start("rref-server", *access, *device)
    deadline = time.monotonic() + 120
    while not json.loads(cli("status", *access, "--json").out or "{}").get("rref_servers"):
        assert time.monotonic() < deadline and first.poll() is None and server.poll() is None
        time.sleep(0.2)
    assert "no workers" in cli("status", *access).out
    refused = cli("status", access[0])
    assert refused.code == 1 and "--secret-file" in refused.err
    first.terminate()
    assert first.wait(60) == 143

    second = start(*command, *access[1:])
    worker = start("worker", *access, *device, "--rref-above", 10)
    for process in (second, worker, server):
        log = process.communicate(timeout=180)[1]
        assert process.returncode == 0 and "sesame" not in log, log
    assert Save(save).digest(box) == expected
    report = json.loads(cli("replay", save / "log.jsonl", "--json").out)
    assert report["starts"] == 2 and report["status"]["checks"]["passed"] >= 3
    assert cli("status", *access).out == "the run is done\n"


def test_a_whole_run_under_tls(cli, start, tmp_path):
    box, save, secret = Box(24, 7), tmp_path / "save", tmp_path / "secret"
    expected = one_machine_digest(load_module("S_2"), box)
    secret.write_text("open sesame\n")
    with_key, public = certificate(tmp_path, "run"), tmp_path / "public.pem"
    public.write_text("".join(with_key.read_text().partition("-----BEGIN CERTIFICATE")[1:]))
    access, device = (f"@{save}/address", "--secret-file", secret), ("--device", "cpu")
    problem = "S_2", "--stem", box.stem, "--max-s", box.max_s, "--save", save
    coordinator = start("coordinator", *problem, "--listen", ":0", *access[1:], "--tls", with_key)
    server = start("rref-server", *access, *device, "--threads", 1, "--tls", with_key)
    deadline, status = time.monotonic() + 120, ("status", *access, "--json")
    while not json.loads(cli(*status, "--tls", public).out or "{}").get("rref_servers"):
        assert time.monotonic() < deadline and coordinator.poll() is None and server.poll() is None
        time.sleep(0.2)
    for wrong in (), ("--tls", certificate(tmp_path, "other")):
        refused = cli(*status, *wrong)
        assert refused.code == 1 and "--tls" in refused.err, refused.err

    worker = start("worker", *access, *device, "--threads", 1, "--tls", public, "--rref-above", 5)
    for process in (coordinator, worker, server):
        log = process.communicate(timeout=180)[1]
        assert process.returncode == 0, log
    assert Save(save).digest(box) == expected
    events = [json.loads(line)["event"] for line in (save / "log.jsonl").read_text().splitlines()]
    assert sum(event.get("shipped", 0) for event in events) > 0


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("--listen", "0.0.0.0:0"), "--secret-file"),
        (("--listen", "nowhere"), "HOST:PORT"),
        (("--secret-file", "absent"), "absent"),
        (("--tls", __file__), "PEM"),
        (("--policy", "luck"), "first-come"),
        (("--check-fraction", "nan"), "between 0 and 1"),
    ],
)
def test_bad_options_are_refused_before_anything_is_saved(cli, tmp_path, arguments, reason):
    result = cli("coordinator", "S_2", "--stem", 5, "--save", tmp_path / "save", *arguments)
    assert result.code == 2 and reason in result.err
    assert not (tmp_path / "save").exists()
