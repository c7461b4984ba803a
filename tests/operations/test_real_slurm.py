"""Runs on a real Slurm. They take minutes, and need root:

deploy/slurm/one-node.sh pytest tests/operations/test_real_slurm.py
"""

import os
import subprocess
import time
from pathlib import Path

import pytest

from steenrod.grading import Box
from steenrod.save.reader import Save

PATIENCE = 600


def is_the_one_node_slurm():
    """Never a cluster that this machine happens to belong to."""
    configuration = Path(os.environ.get("SLURM_CONF", ""))
    return configuration.is_file() and "ClusterName=one-node\n" in configuration.read_text()


pytestmark = pytest.mark.skipif(
    not is_the_one_node_slurm(), reason="run it under deploy/slurm/one-node.sh"
)


def slurm(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, slurm("scontrol", "show", "job")
        time.sleep(0.1)


def field(job, name):
    return slurm("scontrol", "--oneliner", "show", "job", job).split(f" {name}=")[1].split()[0]


def submit(cli, save, stem, *options):
    common = "--cpu", "--threads", 1, "--workers", 2
    result = cli("submit", "S_2", "--stem", stem, "--save", save, *common, *options)
    assert result.code == 0, result.err
    return dict(line.split() for line in result.out.splitlines())


def one_machine_digest(cli, folder, stem):
    assert cli("resolve", "S_2", "--stem", stem, "--save", folder, "--device", "cpu").code == 0
    return Save(folder).digest()


def test_a_run_survives_requeues_of_a_worker_and_of_the_coordinator(cli, tmp_path):
    expected, save = one_machine_digest(cli, tmp_path / "alone", 100), tmp_path / "a b%j 'c"
    jobs = submit(cli, save, 100, "--rref-servers", 1, '--sbatch=--comment=a"b')
    coordinator, worker = jobs["coordinator"], f"{jobs['worker']}_1"
    assert field(coordinator, "Comment") == 'a"b'

    def finished():
        return len(Save(save).index.records)

    wait_for(lambda: finished() > 500)
    slurm("scontrol", "requeue", worker)
    wait_for(lambda: finished() > 1200)
    slurm("scontrol", "requeue", coordinator)
    wait_for(lambda: field(coordinator, "JobState") == "PENDING")
    assert not Save(save).is_complete()
    wait_for(lambda: not slurm("squeue", "--noheader"))

    assert (field(coordinator, "JobState"), field(coordinator, "Restarts")) == ("COMPLETED", "1")
    assert field(worker, "Restarts") == "1"
    assert Save(save).digest(Box.checked(100)) == expected
    assert (save / "slurm" / f"coordinator-{coordinator}.log").read_text().count("listening") == 2
    assert cli("replay", save / "log.jsonl").code == 0


def test_a_job_requeues_itself_before_its_time_limit(cli, tmp_path):
    held = "--worker-sbatch=--hold"  # so that the run outlasts the limit
    jobs = submit(cli, tmp_path / "save", 40, "--time", 2, held)
    wait_for(lambda: field(jobs["coordinator"], "Restarts") == "1")
    slurm("scontrol", "release", jobs["worker"])
    wait_for(lambda: not slurm("squeue", "--noheader"))
    assert field(jobs["coordinator"], "JobState") == "COMPLETED"
    assert Save(tmp_path / "save").digest() == one_machine_digest(cli, tmp_path / "alone", 40)
