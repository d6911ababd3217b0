"""Options and endings that several commands share."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
import typer

from rlverdict.errors import InputError

if TYPE_CHECKING:
    from rlverdict.verdict.gate import Requirement
    from rlverdict.verdict.model import Verdict

Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a report that opens offline.")]
MetricName = Annotated[
    str | None, typer.Option("--metric", metavar="NAME", help="The filter, scorer or column to judge.")
]
TaskColumn = Annotated[str | None, typer.Option(metavar="NAME", help="The column that names the task.")]
AttemptColumn = Annotated[str | None, typer.Option(metavar="NAME", help="The column that numbers attempts.")]
PhaseColumn = Annotated[str | None, typer.Option(metavar="NAME", help="The column that names the phase.")]
PassThreshold = Annotated[
    float | None, typer.Option(metavar="X", help="Count a reward of X or more as a pass.")
]
SharedTasks = Annotated[
    bool, typer.Option("--shared-tasks", help="Judge only the tasks that both phases have.")
]
Require = Annotated[
    Literal["improved", "no-regression"] | None, typer.Option(help="Exit with status 1 unless this holds.")
]
Margin = Annotated[
    float | None,
    typer.Option(metavar="X", help="With no-regression: also rule out a fall of X (0.02 is 2 points)."),
]


def refuse_overwriting(inputs: Sequence[str | Path], outputs: dict[str, Path | None]) -> None:
    read = {Path(name).resolve() for name in inputs}
    for flag, output in outputs.items():
        if output and output.resolve() in read:
            raise InputError(f"{flag} would overwrite {output}, which is an input; name another file")


def print_json(document: object) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
    sys.stdout.flush()


def unmet_requirements(
    verdicts: Sequence["Verdict"], require: "Requirement | None", margin: float | None
) -> list[str]:
    """Call before printing anything: a margin that makes no sense is bad usage."""
    from rlverdict.verdict.gate import unmet

    if require is None:
        if margin is not None:
            raise InputError("--margin goes with --require no-regression")
        return []
    reasons = [unmet(verdict, require, margin) for verdict in verdicts]
    return [
        f"--require {require} is not met{f' by checkpoint {place}' if len(reasons) > 1 else ''}: {reason}."
        for place, reason in enumerate(reasons, 1)
        if reason
    ]


def exit_if_unmet(reasons: list[str]) -> None:
    if reasons:
        print("\n".join(reasons), file=sys.stderr)
        raise typer.Exit(1)
