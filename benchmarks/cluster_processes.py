"""Real processes for the cluster benchmarks. Each is ended by its id when the block is left."""

import json
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

ACTORS = (sys.executable, "-m", "actors")


def actors(*arguments: object) -> str:
    command = [*ACTORS, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def digest(save: Path) -> str:
    info = json.loads(actors("info", save, "--json"))
    assert info["complete"], f"{save} is not complete"
    return info["digest"]


def log_lines(save: Path) -> list[dict]:
    log = save / "log.jsonl"
    lines = log.read_bytes().split(b"\n")[:-1] if log.exists() else []
    return [json.loads(line) for line in lines]


def tally(save: Path) -> dict[str, dict]:
    """For each worker: its tasks, their seconds and the reductions that it shipped."""
    totals: dict[str, Counter] = {}
    for event in (line["event"] for line in log_lines(save)):
        if event["type"] == "Done":
            counts = totals.setdefault(event["worker"], Counter())
            counts.update(tasks=1, seconds=event.get("seconds", 0), shipped=event.get("shipped", 0))
    return {name: {k: round(v, 2) for k, v in counts.items()} for name, counts in totals.items()}


def wait_for(condition: Callable[[], object], what: str, seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.1)


class Processes:
    def __init__(self, logs: Path) -> None:
        self.logs = logs
        self.running: dict[str, subprocess.Popen] = {}

    def start(self, name: str, *arguments: object, program: Sequence[str] = ACTORS) -> None:
        with (self.logs / f"{name}.log").open("ab") as log:
            self.running[name] = subprocess.Popen([*program, *map(str, arguments)], stderr=log)

    def stderr(self, name: str) -> str:
        return (self.logs / f"{name}.log").read_text()

    def kill_and_restart(self, name: str) -> None:
        process = self.running[name]
        assert process.poll() is None, f"{name} had already ended:\n{self.stderr(name)}"
        process.kill()
        process.wait()
        self.start(name, program=process.args)

    def finish(self, *names: str, seconds: float = 600) -> None:
        for name in names or self.running:
            code = self.running[name].wait(seconds)
            assert code == 0, f"{name} exited with {code}:\n{self.stderr(name)}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for process in self.running.values():
            process.kill()
            process.wait()
