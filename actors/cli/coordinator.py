"""`actors coordinator`: direct a resolution, and then products and d2, on a cluster."""

from collections.abc import Awaitable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from actors.cli.cluster_options import Listen, SecretFile, TlsFile, WithD2, WithProducts
from actors.console.options import MaxS, ModuleName, Over, RanksOnly, Stem
from actors.console.output import note
from actors.core.settings import CHECK_FIRST, CHECK_FRACTION, Settings
from steenrod.errors import InputError, SteenrodError

if TYPE_CHECKING:
    from actors.cluster.coordinator import Coordinator
    from actors.cluster.phases import Extras
    from actors.core.commands import Stop
    from actors.net.address import Address
    from actors.net.network import Network
    from actors.ops.service import SystemdNotifier
    from steenrod.either import AnyModule
    from steenrod.grading import Box

DRAINED = 143  # the exit code of a process that SIGTERM ends; 0 would say that the box is done
REPORT_SECONDS, LONGEST_REPORT_SECONDS = 10.0, 600.0  # between two lines about the progress


def command(
    module: ModuleName,
    stem: Stem,
    save: Annotated[Path, typer.Option(metavar="DIR", help="The save, which also gets the log.")],
    listen: Listen = "127.0.0.1:7400",
    max_s: MaxS = None,
    over: Over = None,
    d2: WithD2 = False,
    products: WithProducts = False,
    ranks_only: RanksOnly = False,
    secret_file: SecretFile = None,
    tls: TlsFile = None,
    policy: Annotated[
        str | None, typer.Option(metavar="P", help="How to schedule, such as first-come.")
    ] = None,
    check_fraction: Annotated[
        float, typer.Option(metavar="X", help="The share of the work that a second worker checks.")
    ] = CHECK_FRACTION,
    lease: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long a worker may be silent.")
    ] = 30.0,
    metrics: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve Prometheus metrics.")
    ] = None,
) -> None:
    """Hand out the work to workers over TCP, and keep the save. The same command resumes."""
    import uvloop
    from msgspec.structs import replace

    from actors.cluster.phases import Extras
    from actors.cluster.process import network_from
    from actors.net.address import Address
    from actors.planning.algebras import family_of
    from actors.planning.model import models_json
    from actors.registry import DEFAULT_POLICY, RESOLUTION
    from actors.workloads.resolution.by_pieces import settings_for
    from actors.workloads.resolution.calibration import KNOWN_DIGEST
    from steenrod.either import box_for, description_of_algebra, name_of_algebra
    from steenrod.save.growing import any_module_for_run
    from steenrod.save.writer import check_can_start

    if not 0 <= check_fraction <= 1:
        raise InputError(f"--check-fraction must be between 0 and 1, not {check_fraction}")
    if not 0.5 <= lease <= 86400:
        raise InputError(f"--lease must be between 0.5 and 86400 seconds, not {lease}")
    settings = Settings(
        policy=policy or DEFAULT_POLICY,
        lease_seconds=lease,
        known_digest=KNOWN_DIGEST,
        inspect=True,
        check_first=CHECK_FIRST,
        check_fraction=check_fraction,
        audit=True,
    )
    RESOLUTION.policy_named(settings.policy)
    address, metrics_address = Address.parse(listen), Address.parse(metrics) if metrics else None
    loaded = any_module_for_run(module, over, stem, save)
    box, settings = box_for(loaded, stem, max_s), settings_for(loaded, settings)
    settings = replace(settings, cost_models=models_json(family=family_of(loaded)))
    extras = Extras(d2, products, ranks_only)
    extras.check(loaded, box)
    check_can_start(save, loaded)
    network = network_from(secret_file, tls, *filter(None, (address, metrics_address)))
    if name_of_algebra(loaded) != "A":
        note(description_of_algebra(loaded))
    run = _coordinate(save, loaded, box, extras, settings, network, address, metrics_address)
    if not uvloop.run(run):
        raise typer.Exit(DRAINED)


async def _coordinate(
    directory: Path,
    module: "AnyModule",
    box: "Box",
    extras: "Extras",
    settings: Settings,
    network: "Network",
    address: "Address",
    metrics: "Address | None",
) -> bool:
    """Run until the box is done, and return True; or until a signal stops it, and return False."""
    from actors.cluster.phases import PhasedRun, open_phases
    from actors.cluster.process import on_termination, stderr_log
    from actors.core.commands import RunOutcome
    from actors.net.address import hiding_old_end
    from actors.net.listener import PeerListener
    from actors.ops.service import supervised
    from steenrod.save.ranks_only import open_for_ranks

    log = stderr_log()
    # The ports are taken before the save is opened, so that a refusal of either changes nothing.
    async with supervised() as service, PeerListener(network, log).open(address) as listener:
        run = PhasedRun(settings, listener, log)
        if metrics:
            from actors.ops.metrics import serve_metrics

            serve_metrics(*metrics, run.status_from_thread)
        with hiding_old_end(directory), open_phases(directory, module, box, extras) as phases:
            on_termination(run.drain)
            stop = await run.finish(phases, partial(_supervise, service, listener.address))
            service.stopping()
            if stop.outcome is RunOutcome.FAILED:
                raise SteenrodError(f"{stop.reason}. What was finished is in {directory}.")
        if stop.outcome is RunOutcome.DRAINED:
            log.info("stopped: the same command resumes")
            return False
        done = open_for_ranks(directory, box.stem, box.max_s)
        log.info("done", save=str(directory), digest=done.digest(box))
        return True


async def _supervise(
    service: "SystemdNotifier",
    address: "Address",
    coordinator: "Coordinator",
    end: Awaitable["Stop"],
) -> "Stop":
    """Wait for a phase to end, and meanwhile report its progress."""
    import asyncio

    from actors.core.status import summary

    workload = coordinator.store.workload
    coordinator.log.info("listening", address=str(address), run=coordinator.run_id, phase=workload)
    service.ready(f"listening on {address}")
    finishing = asyncio.ensure_future(end)
    while not finishing.done():
        pause = max(REPORT_SECONDS, min(coordinator.now / 20, LONGEST_REPORT_SECONDS))
        if not (await asyncio.wait([finishing], timeout=pause))[0]:
            service.status(text := f"{workload}: {summary(coordinator.status())}")
            coordinator.log.info(text)
    return finishing.result()
