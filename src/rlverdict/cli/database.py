"""`rlverdict backup` and `rlverdict move`."""

from pathlib import Path
from typing import Annotated

import typer


def backup(file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file to write.")]) -> None:
    """Copy the database, SQLite or PostgreSQL, into one SQLite file. Servers may keep running."""
    from rlverdict.store.database import Database
    from rlverdict.store.transfer import back_up

    with Database(create=False) as source:
        print(f"Wrote {back_up(source, file):,} rows to {file}.")


def move(
    to: Annotated[str, typer.Option(metavar="URL", help="An empty database.")],
    source_url: Annotated[
        str | None, typer.Option("--from", metavar="URL", help="[default: the configured database]")
    ] = None,
) -> None:
    """Copy everything into another database. Stop the servers first; the source is kept."""
    from rlverdict.store.database import Database
    from rlverdict.store.transfer import copy

    with Database(source_url, create=False) as source, Database(to) as target:
        print(f"Copied {copy(source, target):,} rows to {target.url}. Set RLVERDICT_DATABASE_URL to it.")
