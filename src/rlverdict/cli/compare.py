"""`rlverdict compare` and `rlverdict summarize`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rlverdict.cli import options

if TYPE_CHECKING:
    from rlverdict.api import Report


def compare(
    before: Annotated[str, typer.Argument(metavar="BEFORE", help="The baseline's result file or folder.")],
    after: Annotated[list[str], typer.Argument(metavar="AFTER...", help="One for each checkpoint or run.")],
    metric: options.MetricName = None,
    pass_threshold: options.PassThreshold = None,
    shared_tasks: options.SharedTasks = False,
    seeds: Annotated[
        bool, typer.Option("--seeds", help="Each AFTER is an independent run of one recipe.")
    ] = False,
    require: options.Require = None,
    margin: options.Margin = None,
    as_json: options.Json = False,
    html: options.Html = None,
) -> None:
    """Judge result files or folders, before against after."""
    from rlverdict.api import compare_sources
    from rlverdict.readers import ReadOptions
    from rlverdict.verdict.evidence import Rules

    reading = ReadOptions(metric=metric, keep_text=html is not None)
    reports = compare_sources(before, list(after), reading, Rules(pass_threshold, shared_tasks), seeds)
    _present(reports, require, margin, as_json, html)


def summarize(
    log: Annotated[str, typer.Argument(metavar="LOG", help="A log with all phases; - is standard input.")],
    metric: options.MetricName = None,
    pass_threshold: options.PassThreshold = None,
    shared_tasks: options.SharedTasks = False,
    require: options.Require = None,
    margin: options.Margin = None,
    as_json: options.Json = False,
    html: options.Html = None,
) -> None:
    """Count and judge one log that holds baseline, training and evaluation."""
    from rlverdict.api import summarize_source
    from rlverdict.readers import ReadOptions
    from rlverdict.verdict.evidence import Rules

    reading = ReadOptions(metric=metric, keep_text=html is not None)
    report = summarize_source(log, reading, Rules(pass_threshold, shared_tasks))
    _present([report], require, margin, as_json, html)


def _present(
    reports: list["Report"], require: options.Require, margin: float | None, as_json: bool, html: Path | None
) -> None:
    from rich.console import Console

    from rlverdict.report.terminal import show_verdict

    reasons = options.unmet_requirements([report.verdict for report in reports], require, margin)
    if html:
        from rlverdict.report.html import write_reports

        write_reports(html, reports)
    if as_json:
        documents = [report.to_dict() for report in reports]
        options.print_json(documents if len(documents) > 1 else documents[0])
    else:
        console = Console()
        for report in reports:
            show_verdict(console, report.verdict, report.summary, scope_note=report is reports[-1])
            if report is not reports[-1]:
                console.print()
    options.exit_if_unmet(reasons)
