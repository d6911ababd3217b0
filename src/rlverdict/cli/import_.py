"""`rlverdict import`."""

from typing import Annotated

import typer

from rlverdict.cli import destination, options


def import_(
    sources: Annotated[
        list[str], typer.Argument(metavar="LOG | BEFORE AFTER...", help="One log or export, or result files.")
    ],
    name: Annotated[str | None, typer.Option(help="The workload's name.")] = None,
    metric: options.MetricName = None,
    pass_threshold: options.PassThreshold = None,
    as_json: options.Json = False,
) -> None:
    """Store result files as a workload. Several AFTERs become its checkpoints 1, 2, ..."""
    from rlverdict.importing import import_files
    from rlverdict.readers import ReadOptions
    from rlverdict.verdict.evidence import Rules

    rules = Rules(pass_threshold)
    with destination.open_destination() as store:
        reading = ReadOptions(metric=metric, keep_text=True)
        workload_id = import_files(store, sources, name, reading, rules.pass_threshold)
        destination.present(store.verdict(workload_id), store.summary(workload_id), as_json)
    destination.say_where(workload_id, as_json)
