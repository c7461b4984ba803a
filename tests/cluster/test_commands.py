"""The commands themselves, as processes on the loopback."""

import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from actors.testing.schedules import one_machine_digest
from steenrod.either import load_module
from steenrod.grading import Box
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter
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


@pytest.mark.parametrize(("name", "box"), [("S_3", Box(120, 12)), ("Ctau", Box(30, 10))])
def test_two_workers_at_another_algebra_end_on_the_digest_of_one_machine(
    cli, start, tmp_path, name, box
):
    expected, save = one_machine_digest(load_module(name), box), tmp_path / "save"
    for _ in range(2):
        start("worker", f"@{save}/address", "--device=cpu", "--threads=1")
    problem = name, "--stem", box.stem, "--max-s", box.max_s
    coordinator = start("coordinator", *problem, "--save", save, "--listen", "127.0.0.1:0")
    log = coordinator.communicate(timeout=180)[1]
    assert coordinator.returncode == 0 and Save(save).digest(box) == expected, log
    assert cli("replay", save / "log.jsonl").code == 0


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


def test_with_no_secret_file_only_the_same_user_is_let_in(cli, start, tmp_path, monkeypatch):
    save, box = tmp_path / "save", Box.checked(20)
    expected = one_machine_digest(load_module("S_2"), box)
    coordinator = start("coordinator", "S_2", "--stem", 20, "--save", save, "--listen", ":0")
    deadline = time.monotonic() + 120
    while cli("status", f"@{save}/address").code:
        assert time.monotonic() < deadline and coordinator.poll() is None
        time.sleep(0.2)
    with monkeypatch.context() as another_user:
        another_user.setenv("XDG_STATE_HOME", str(tmp_path / "another home"))
        refused = cli("status", f"@{save}/address")
    assert refused.code == 1 and "wrong secret" in refused.err
    worker = start("worker", f"@{save}/address", "--device", "cpu", "--threads", 1)
    assert worker.wait(180) == coordinator.wait(60) == 0 and Save(save).digest(box) == expected


def contents(folder):
    files = (path for path in folder.iterdir() if path.name != "writer.lock")
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


@pytest.mark.parametrize("obstacle", ["--listen", "--metrics", "module", "writer"])
def test_a_refused_coordinator_changes_nothing(cli, tmp_path, obstacle):
    save = tmp_path / "save"
    assert cli("resolve", "S_2", "--stem", 5, "--save", save, "--device", "cpu").code == 0
    (save / "address").write_text("done\n")
    module, ports = "S_2", {"--listen": "127.0.0.1:0"}
    with ExitStack() as stack:
        if obstacle == "module":
            module = "C2"
        elif obstacle == "writer":
            stack.enter_context(SaveWriter.open(save))
        else:
            taken = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            ports[obstacle] = f"127.0.0.1:{taken.getsockname()[1]}"
        before = contents(save)
        options = [f"{name}={value}" for name, value in ports.items()]
        assert cli("coordinator", module, "--stem", 9, "--save", save, *options).code in (1, 2)
        assert contents(save) == before
        if obstacle.startswith("--"):
            shutil.rmtree(save)
            assert cli("coordinator", module, "--stem", 9, "--save", save, *options).code == 1
            assert not save.exists()
