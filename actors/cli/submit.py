"""`actors submit`: start a run on Slurm, or add workers to one."""

from pathlib import Path
from typing import Annotated

import typer

from actors.cli.cluster_options import WithD2, WithProducts
from actors.console.options import MaxS, Memory, ModuleName, Over, RanksOnly, Stem
from actors.console.output import note
from actors.console.sizes import MAX_THREADS
from steenrod.errors import InputError

MAX_JOBS = 1000  # Slurm's default MaxArraySize
COORDINATOR_CPUS = 2


def command(
    module: ModuleName,
    stem: Stem,
    save: Annotated[
        Path, typer.Option(metavar="DIR", help="The save, on a filesystem that all nodes share.")
    ],
    max_s: MaxS = None,
    over: Over = None,
    d2: WithD2 = False,
    products: WithProducts = False,
    ranks_only: RanksOnly = False,
    workers: Annotated[
        int, typer.Option(metavar="K", min=1, max=MAX_JOBS, help="How many worker jobs.")
    ] = 1,
    rref_servers: Annotated[
        int, typer.Option(metavar="K", min=0, max=MAX_JOBS, help="How many rref servers.")
    ] = 0,
    gpu: Annotated[
        bool, typer.Option("--gpu/--cpu", help="Whether each worker and server gets a card.")
    ] = True,
    threads: Annotated[
        int, typer.Option(metavar="K", min=1, max=MAX_THREADS, help="Cores for each of them.")
    ] = 4,
    memory: Memory = None,
    time: Annotated[
        str | None,
        typer.Option(
            metavar="LIMIT", help="Such as 12:00:00, or 0 for none. Jobs requeue themselves."
        ),
    ] = None,
    sbatch: Annotated[
        list[str] | None,
        typer.Option(metavar="OPTION", help="For every job, as in --sbatch=--account=topology."),
    ] = None,
    worker_sbatch: Annotated[
        list[str] | None, typer.Option(metavar="OPTION", help="For the workers alone.")
    ] = None,
    rref_sbatch: Annotated[
        list[str] | None, typer.Option(metavar="OPTION", help="For the rref servers alone.")
    ] = None,
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Port 0 takes any free port.")
    ] = "0.0.0.0:0",
    secret_file: Annotated[
        Path | None, typer.Option(metavar="F", help="[default: a new DIR/slurm/secret]")
    ] = None,
    join: Annotated[
        bool, typer.Option("--join", help="Add workers to a run that was submitted earlier.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the scripts, and change nothing.")
    ] = False,
) -> None:
    """Start a run on Slurm. The same command resumes it.

    Prints the role and id of each job. --memory is the host memory that every job asks for.
    """
    from actors.cluster.phases import Extras
    from actors.net.address import Address
    from actors.net.network import read_secret
    from actors.ops.slurm import scripts, submission
    from actors.ops.slurm.options import Resources, member_options, parse_options
    from steenrod.either import box_for
    from steenrod.save import manifest
    from steenrod.save.growing import any_module_for_run
    from steenrod.save.writer import SaveWriter, check_can_start

    loaded = any_module_for_run(module, over, stem, save)
    box = box_for(loaded, stem, max_s)
    extras = Extras(d2, products, ranks_only)
    extras.check(loaded, box)
    save = save.resolve()
    check_can_start(save, loaded)
    live = None if dry_run else submission.live_submission(save)
    if join and not (live or dry_run):
        raise InputError(f"no coordinator of {save} is in the queue. Leave out --join.")
    if live and not join:
        raise InputError(f"job {live.coordinator_id} already runs {save}. Add workers with --join.")

    secret = secret_file or (Path(live.secret) if live else scripts.slurm_folder(save) / "secret")
    run = scripts.SlurmRun(save, str(Address.parse(listen)), secret.absolute())
    for_all = parse_options(sbatch)

    def resources(for_role: list[str] | None) -> Resources:
        options = member_options(for_all, parse_options(for_role), joining=join)
        return Resources(threads, memory, gpu, time, options)

    members = [scripts.worker_job(run, resources(worker_sbatch), workers)]
    if rref_servers:
        members.append(scripts.rref_server_job(run, resources(rref_sbatch), rref_servers))
    coordinators = []
    if not join:
        box_options = [f"--stem={box.stem}", f"--max-s={box.max_s}", *extras.options]
        box_options += [f"--over={over}"] if over else []
        modest = Resources(COORDINATOR_CPUS, memory, False, time, for_all)
        coordinators.append(scripts.coordinator_job(run, modest, module, box_options))
    if dry_run:
        print("\n".join(job.script() for job in (*coordinators, *members)), end="")
        return

    if secret_file or live or secret.exists():
        read_secret(secret)  # a bad one is refused now, and not after hours in the queue

    def prepare() -> None:
        # The save records the module now, in case its file is edited while the jobs wait. An
        # existing save keeps its box, and so stays complete, until the coordinator starts.
        if not manifest.exists(save):
            SaveWriter.start(save, loaded, box).close()
        if not secret_file:
            submission.make_secret(run.secret)

    if live:
        ids = submission.join_run(live, members)
    else:
        if manifest.exists(save):
            SaveWriter.open(save).close()  # this refuses a save that another run is writing
        live, ids = submission.start_run(run, coordinators[0], members, prepare)
    for role, job_id in ids.items():
        print(role, job_id)
    note(submission.advice(run, live, ids))
