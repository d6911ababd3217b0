"""Runs that are spread over the files of a folder."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from rlverdict.attempts.results import Results
from rlverdict.errors import InputError
from rlverdict.readers.content.base import File
from rlverdict.readers.values import listed

MAX_DEPTH = 6
MAX_ENTRIES = 200_000
_SUFFIXES = {".csv", ".eval", ".json", ".jsonl", ".log", ".ndjson", ".npz", ".parquet", ".tsv"}
# NeMo Gym's sidecars look like results, and are read along with them.
_SIDECARS = ("_failures.jsonl", "_materialized_inputs.jsonl")


def files_by_depth(folder: Path, progress: Callable[[int], None] | None) -> Iterator[list[File]]:
    """The files that may be results, nearest first: what lies deeper is often an agent's own output."""
    level, seen = [folder], 0
    for _ in range(MAX_DEPTH):
        entries = sorted(entry for parent in level for entry in parent.iterdir() if entry.name[0] != ".")
        if (seen := seen + len(entries)) > MAX_ENTRIES:
            raise InputError(f"{folder}: no results among its first {MAX_ENTRIES:,} entries; name a file")
        yield [
            File(str(entry), entry, progress)
            for entry in entries
            if entry.suffix.lower() in _SUFFIXES and not entry.name.endswith(_SIDECARS) and entry.is_file()
        ]
        level = [entry for entry in entries if entry.is_dir()]


def combine(name: str, parts: Sequence[Results]) -> Results:
    """The parts of one run, which hold different attempts, as one."""
    metrics = dict.fromkeys(part.metric for part in parts)
    if len(metrics) > 1:
        raise InputError(f"{name}: its files have different metrics ({listed(metrics)}); name one file")
    return Results(
        name,
        parts[0].format,
        [attempt for part in parts for attempt in part.attempts],
        parts[0].metric,
        setup={key: value for part in parts for key, value in part.setup.items()},
        findings=[finding for part in parts for finding in part.findings],
        unpaired=parts[0].unpaired,
        unfinished=any(part.unfinished for part in parts),
    )
