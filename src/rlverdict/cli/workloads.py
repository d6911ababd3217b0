"""`rlverdict list`, `show`, `export` and `sync`: stored workloads from the terminal."""

import sys
from typing import Annotated

import typer

from rlverdict import settings
from rlverdict.cli import destination, options
from rlverdict.errors import RLVerdictError

WorkloadId = Annotated[
    str, typer.Argument(metavar="ID", help="A workload's id, as `rlverdict list` gives it.")
]


def list_(as_json: options.Json = False) -> None:
    """List stored workloads, newest first."""
    with destination.open_destination(with_spool=True) as store:
        workloads = list(store.workloads())
    if as_json:
        options.print_json(workloads)
        return
    for workload in workloads:
        when = f"{workload.created_at.astimezone():%Y-%m-%d %H:%M}"
        print(
            f"{workload.id}  {when}  {workload.status:<9}  {workload.events:>10,} events  {workload.name or ''}"
        )
    if not workloads:
        print("No workloads yet. `rlverdict run`, `rlverdict import` and rlverdict.Run make them.")


def show(
    workload_id: WorkloadId,
    pass_threshold: options.PassThreshold = None,
    shared_tasks: options.SharedTasks = False,
    require: options.Require = None,
    margin: options.Margin = None,
    as_json: options.Json = False,
) -> None:
    """Print a stored workload's verdict."""
    with destination.open_destination(with_spool=True) as store:
        verdict = store.verdict(workload_id, pass_threshold=pass_threshold, shared_tasks=shared_tasks)
        reasons = options.unmet_requirements([verdict], require, margin)
        destination.present(verdict, store.summary(workload_id), as_json)
    options.exit_if_unmet(reasons)


def export(workload_id: WorkloadId) -> None:
    """Write a workload to standard output as JSON Lines, which `rlverdict import` takes."""
    with destination.open_destination(with_spool=True) as store:
        sys.stdout.buffer.writelines(store.export(workload_id))


def sync(
    redirect: Annotated[
        bool, typer.Option("--redirect", help="Also send the runs that wait for another address.")
    ] = False,
) -> None:
    """Deliver the runs that wait on this machine, to RLVERDICT_URL or else to the local database."""
    from rlverdict.client.spool import Spool, readdress, waiting

    url = (settings.server_url() or "").rstrip("/") or None
    if redirect:
        readdress(url)
    with destination.open_destination() as store:
        spool = Spool(store, url, retry_refused=True)
        delivered = dict.fromkeys(spool.deliver())
        spool.close()
    print("\n".join(f"Delivered {workload_id}." for workload_id in delivered) or "Nothing was delivered.")
    for other in {header.url for _, header in waiting()} - {url}:
        print(f"Other runs wait for {other or 'the local database'}; --redirect sends them here instead.")
    if spool.refusals:
        raise RLVerdictError(f"{len(spool.refusals)} of the runs were refused, and stay in the spool")
