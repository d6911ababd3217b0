"""The `rlverdict` command. Each command's module imports what is heavy only when it runs."""

import sys
from typing import Annotated

import typer

from rlverdict.attempts.text import printable
from rlverdict.cli import audit, compare, database, demo, import_, keys, run, serve, worker, workloads
from rlverdict.errors import RLVerdictError

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)

app.command()(demo.demo)
app.command()(compare.compare)
app.command()(compare.summarize)
app.command(context_settings={"allow_interspersed_args": False})(run.run)
app.command("import")(import_.import_)
app.command("list")(workloads.list_)
app.command()(workloads.show)
app.command()(workloads.export)
app.command()(workloads.sync)
app.command()(audit.audit)
app.command()(serve.serve)
app.command()(worker.worker)
app.command()(database.backup)
app.command()(database.move)
app.add_typer(keys.app, name="keys")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"rlverdict {version('rlverdict')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Did a reinforcement-learning run get better, and did it cheat?"""


def main() -> None:
    try:
        app(prog_name="rlverdict")
    except RLVerdictError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    print(f"error: {printable(message)}", file=sys.stderr)
    sys.exit(2)
