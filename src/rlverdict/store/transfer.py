"""Copies one database into another, of either kind: a backup, a restore, or a move to PostgreSQL."""

from pathlib import Path

from sqlalchemy import Connection, Table, func, insert, select, tuple_

from rlverdict.errors import InputError
from rlverdict.store.database import Database
from rlverdict.store.tables import metadata

_ROWS_A_WRITE = 2000


def copy(source: Database, target: Database) -> int:
    """One moment of `source`, in one transaction of `target`, which must be empty. Returns the number of rows."""
    rows = 0
    with source.reading(snapshot=True) as reading, target.writing() as writing:
        for table in metadata.sorted_tables:
            if writing.execute(select(table).limit(1)).first():
                raise InputError(f"{target.url} holds rlverdict data already; copy into an empty database")
        for table in metadata.sorted_tables:
            rows += _copy_table(reading, writing, table)
    return rows


def back_up(source: Database, path: Path) -> int:
    """A SQLite file that appears only once it is whole."""
    if path.exists():
        raise InputError(f"{path} exists; name a new file")
    draft = path.with_name(f"{path.name}.partial")
    draft.touch(mode=0o600, exist_ok=False)
    try:
        with Database(f"sqlite:///{draft.absolute()}") as target:
            rows = copy(source, target)
        draft.rename(path)
    finally:
        for suffix in ("", ".lock", "-wal", "-shm"):
            draft.with_name(draft.name + suffix).unlink(missing_ok=True)
    return rows


def _copy_table(reading: Connection, writing: Connection, table: Table) -> int:
    key = table.primary_key.columns
    query = select(table).order_by(*key).limit(_ROWS_A_WRITE)
    copied, page = 0, reading.execute(query).mappings().all()
    while page:
        writing.execute(insert(table), [dict(row) for row in page])
        copied += len(page)
        last = tuple(page[-1][column.name] for column in key)
        page = reading.execute(query.where(tuple_(*key) > last)).mappings().all()
    counter = table.autoincrement_column
    if copied and counter is not None and writing.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, counter.name)
        writing.execute(select(func.setval(sequence, func.max(counter))))
    return copied
