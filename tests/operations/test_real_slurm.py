"""`actors submit` on a real Slurm. These tests take minutes, and need root:

deploy/slurm/one-node.sh pytest tests/operations/test_real_slurm.py
"""

import os
import subprocess
import time
from pathlib import Path

import pytest

from actors.ops.slurm import scripts
from steenrod.grading import Box
from steenrod.save.reader import Save
from steenrod.secondary.store import stored_filtrations

PATIENCE = 600
NO_WORKERS_YET = "--worker-sbatch=--hold"  # so that the run lasts as long as a test needs


def is_the_one_node_slurm():
    """The tests must never run on a cluster that this machine happens to belong to."""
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
        time.sleep(0.2)


def wait_for_an_empty_queue():
    wait_for(lambda: not slurm("squeue", "--noheader"))


@pytest.fixture(autouse=True)
def empty_queue():
    yield
    slurm("scancel", "--user=root")
    wait_for_an_empty_queue()


def field(job, name):
    return slurm("scontrol", "--oneliner", "show", "job", job).split(f" {name}=")[1].split()[0]


def log(save, role, job):
    path = save / "slurm" / f"{role}-{job}.log"
    return path.read_text() if path.exists() else ""


def submit(cli, save, stem, *options, module="S_2"):
    common = "--cpu", "--threads", 1, "--workers", 2
    result = cli("submit", module, "--stem", stem, "--save", save, *common, *options)
    assert result.code == 0, result.err
    return dict(line.split() for line in result.out.splitlines())


def one_machine_digest(cli, folder, stem, module="S_2"):
    assert cli("resolve", module, "--stem", stem, "--save", folder, "--device", "cpu").code == 0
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
    wait_for_an_empty_queue()

    assert (field(coordinator, "JobState"), field(coordinator, "Restarts")) == ("COMPLETED", "1")
    assert field(worker, "Restarts") == "1"
    assert Save(save).digest(Box.checked(100)) == expected
    assert log(save, "coordinator", coordinator).count("listening") == 2
    assert cli("replay", save / "log.jsonl").code == 0


def test_d2_and_products_survive_a_requeue_of_the_coordinator(cli, tmp_path):
    alone, save = tmp_path / "alone", tmp_path / "save"
    one_machine_digest(cli, alone, 110)
    coordinator = submit(cli, save, 110, "--d2", "--products")["coordinator"]
    wait_for(lambda: stored_filtrations(Save(save)) or field(coordinator, "JobState") == "FAILED")
    slurm("scontrol", "requeue", coordinator)
    wait_for_an_empty_queue()

    assert (field(coordinator, "JobState"), field(coordinator, "Restarts")) == ("COMPLETED", "1")
    assert cli("replay", save / "log.jsonl").code == 0
    size = (save / "data.bin").stat().st_size
    for command in "d2", "products":
        options = "--stem", 110, "--max-s", 57, "--device", "cpu"
        found = cli(command, save, *options)
        assert found.code == 0 and found.out == cli(command, alone, *options).out
    assert (save / "data.bin").stat().st_size == size, "the cluster left nothing to compute"


def test_a_job_requeues_itself_before_each_time_limit(cli, tmp_path):
    jobs = submit(cli, tmp_path / "save", 40, "--sbatch=--time=2", NO_WORKERS_YET)
    wait_for(lambda: field(jobs["coordinator"], "Restarts") == "2")
    slurm("scontrol", "release", jobs["worker"])
    wait_for_an_empty_queue()
    assert field(jobs["coordinator"], "JobState") == "COMPLETED"
    assert Save(tmp_path / "save").digest() == one_machine_digest(cli, tmp_path / "alone", 40)


def test_the_users_options_and_variables_do_not_disturb_a_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("module", "convert", "C2[-30]", "-o", "shifted.json").code == 0
    expected = one_machine_digest(cli, tmp_path / "alone", 0, "shifted.json")
    save = tmp_path / "save"
    theirs = "--job-name=mine", "--chdir=/", "--export=PYTHONPATH", "--dependency=singleton"
    options = [f"--sbatch={option}" for option in (*theirs, "--mem-per-cpu=2G", "--no-requeue")]
    options += ["--worker-sbatch=--cpus-per-task=2", "--memory=1G", "--time=0"]
    options += ["--rref-servers=1", "--rref-sbatch=--hold"]
    variables = {"SBATCH_ARRAY_INX": "0-3", "SBATCH_TIMELIMIT": "1", "SQUEUE_PARTITION": "urgent"}
    with monkeypatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        jobs = submit(cli, save, 0, *options, module="shifted.json")
        again = cli("submit", "shifted.json", "--stem", 0, "--save", save)
    assert f"job {jobs['coordinator']} already runs" in again.err
    wait_for_an_empty_queue()

    assert Save(save).digest() == expected
    assert field(jobs["coordinator"], "TimeLimit") == "UNLIMITED"
    assert field(jobs["rref-server"], "JobState") == "CANCELLED"
    assert "srun" not in log(save, "coordinator", jobs["coordinator"])


def test_a_worker_gets_one_card_however_else_it_asks(cli, tmp_path):
    save = tmp_path / "save"
    submit(cli, save, 10, "--sbatch=--hold")
    for option, wanted in ("--gres=scratch:3", "gres:scratch:3,gres:gpu:1"), ("--gpus=1", None):
        job = submit(cli, save, 10, "--join", "--gpu", f"--worker-sbatch={option}")["worker"]
        description = slurm("scontrol", "show", "job", job)
        assert (
            f"TresPerNode={wanted}" in description if wanted else "TresPerNode" not in description
        )


def test_preempted_jobs_drain_within_the_grace_time_and_come_back(cli, tmp_path):
    save = tmp_path / "save"
    jobs = submit(cli, save, 40, "--rref-servers", 1, NO_WORKERS_YET)
    preempted = {"coordinator": jobs["coordinator"], "rref-server": f"{jobs['rref-server']}_0"}
    wait_for(lambda: "joined" in log(save, "rref-server", preempted["rref-server"]))
    slurm("sbatch", "--partition=urgent", "--cpus-per-task=16", "--output=/dev/null", "--wrap=true")
    for role, job in preempted.items():
        wait_for(lambda job=job: field(job, "Restarts") == "1")
        # Only a job that drained before the grace time ended can have requeued itself.
        assert "preempted: requeueing" in log(save, role, job)
    assert "the same command resumes" in log(save, "coordinator", jobs["coordinator"])
    slurm("scontrol", "release", jobs["worker"])
    wait_for_an_empty_queue()
    assert Save(save).digest() == one_machine_digest(cli, tmp_path / "alone", 40)
    assert not list(save.glob("slurm/*.crashes"))


def test_cancelling_the_coordinator_ends_the_run_and_submit_resumes_it(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(scripts, "POLL_SECONDS", 2)
    save = tmp_path / "save"
    jobs = submit(cli, save, 30, "--rref-servers", 1, NO_WORKERS_YET)
    server = f"{jobs['rref-server']}_0"
    wait_for(lambda: "joined" in log(save, "rref-server", server))
    slurm("scancel", jobs["coordinator"], jobs["worker"])
    wait_for_an_empty_queue()
    assert "the coordinator's job has ended" in log(save, "rref-server", server)
    assert field(jobs["coordinator"], "Restarts") == field(server, "Restarts") == "0"
    submit(cli, save, 30)
    wait_for_an_empty_queue()
    assert Save(save).digest() == one_machine_digest(cli, tmp_path / "alone", 30)


def test_a_submission_that_slurm_refuses_leaves_nothing(cli, tmp_path):
    save = tmp_path / "save"
    result = cli("submit", "S_2", "--stem", 9, "--save", save, "--worker-sbatch=--partition=none")
    assert (result.code, save.exists()) == (1, False)
    assert "invalid partition" in result.err
    assert slurm("squeue", "--noheader") == ""
