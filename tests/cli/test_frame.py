import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from actors.cli import COMMANDS, ranks
from actors.console.progress import Progress, TimeLeft
from actors.console.sizes import format_bytes, format_seconds, parse_bytes
from steenrod.errors import InputError, SteenrodError
from tests.saves import naive_save

ROOT = Path(__file__).parents[2]


def modules_loaded_by(*arguments):
    script = "import sys, actors.cli as c; assert c.run(sys.argv[1:]) == 0; print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    return set(output.splitlines()[-1].split())


def test_help_loads_nothing_heavy():
    assert not {"numpy", "numba", "matplotlib", "asyncio"} & modules_loaded_by("--help")


@pytest.mark.parametrize("command", ["ranks", "info", "verify", "chart"])
def test_reading_a_save_loads_no_compiler(tmp_path, command):
    assert "numba" not in modules_loaded_by(command, naive_save(tmp_path))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_and_is_in_the_manual(cli, name):
    outcome = cli(name, "--help")
    assert outcome.code == 0
    assert outcome.out.startswith(f"Usage: actors {name}")
    assert f"`actors {name}" in (ROOT / "docs" / "cli.md").read_text()


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        (InputError("bad"), 2, "error: bad\n"),
        (SteenrodError("failed"), 1, "error: failed\n"),
        (FileNotFoundError(2, "No such file", "x"), 2, "error: x: No such file\n"),
        (OSError(28, "No space left"), 1, "error: No space left\n"),
        (MemoryError(), 1, "error: out of memory"),
        (KeyError(3), 1, "error: KeyError: 3\nThis is a bug"),
        (KeyboardInterrupt(), 130, "stopped"),
    ],
)
def test_errors_become_a_message_and_an_exit_code(cli, monkeypatch, error, code, message):
    def fail():
        raise error

    monkeypatch.setattr(ranks, "command", fail)
    outcome = cli("ranks")
    assert (outcome.code, outcome.out) == (code, "")
    assert outcome.err.startswith(message)
    assert "Traceback" not in outcome.err


def test_a_closed_pipe_is_not_complained_of(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "actors", "ranks", naive_save(tmp_path)]
    assert subprocess.run(command, stdout=writing, stderr=subprocess.PIPE).stderr == b""
    os.close(writing)


def test_sizes():
    assert [parse_bytes(text) for text in ("16G", "1.5 gb", "512MiB", "4096")] == [
        16 << 30,
        3 << 29,
        512 << 20,
        4096,
    ]
    for text in ("", "16", "-1G", "1e9", "G", "16 gigs", "0G"):
        with pytest.raises(InputError):
            parse_bytes(text)
    assert format_bytes(3 << 29) == "1.5 GiB"
    assert [format_seconds(x) for x in (1.23, 119.9, 7260)] == ["1.2 s", "2 min 0 s", "2 h 1 min"]


def test_progress_off_a_terminal_is_plain_lines(capsys):
    lines = ""
    with Progress("resolving", 8, log_every=0.01) as progress:
        progress.update(2, detail="s=3")
        while not lines.endswith("s=3\n"):
            time.sleep(0.02)
            lines += capsys.readouterr().err
    assert re.match(r"resolving: 25%, [\d.]+ s, ", lines.splitlines()[-1])
    assert "\x1b" not in lines


def estimates(share_after, seconds):
    """What the display says in each second of a run."""
    time_left = TimeLeft()
    return {now: time_left.after(now, share_after(now)) for now in range(1, seconds + 1)}


def test_the_estimate_forgets_a_slow_start():
    assert estimates(lambda now: max(now - 30, 0) / 100, 100)[100] == pytest.approx(30)


@pytest.mark.parametrize("before", [lambda _: 0, lambda _: 2e-7, lambda now: min(now, 5) * 1e-9])
def test_there_is_no_estimate_from_setting_up(before):
    """Tables take 150 s and count as next to no work. The work then takes 500 s."""
    said = estimates(lambda now: before(now) + max(now - 150, 0) / 500, 640)
    assert not any(said[now] for now in range(8, 151))
    assert all(said[now] == pytest.approx(650 - now, rel=0.01) for now in range(156, 640))


def test_there_is_no_estimate_while_the_pace_of_the_first_tasks_grows():
    assert not any(estimates(lambda now: 1e-12 * now**5, 90).values())


def test_a_stall_gives_no_absurd_estimate():
    said = estimates(lambda now: min(now, 4) / 100 + now * 1e-8, 60)
    assert said[4] == pytest.approx(96, rel=0.01) and said[60] is None
    assert max(filter(None, said.values())) < 600


def test_a_run_of_days_has_an_estimate_in_its_first_minute():
    assert estimates(lambda now: now // 5 * 5 / 864_000, 60)[60] == pytest.approx(864_000, rel=0.2)
