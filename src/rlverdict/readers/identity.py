"""Which task and which attempt a row is, where the file does not say."""

import hashlib
from collections.abc import Hashable, Iterable
from operator import attrgetter

from rlverdict.attempts.attempt import Attempt
from rlverdict.attempts.results import Finding, Results

_task = attrgetter("task_id")
_group = attrgetter("phase", "step", "task_id")


def _groups(attempts: list[Attempt]) -> Iterable[Hashable]:
    """A key for each attempt's task, in its phase and step. Most files have only one of those."""
    alike = all(len(set(map(attrgetter(field), attempts))) == 1 for field in ("phase", "step"))
    return map(_task if alike else _group, attempts)


def number_repeats(attempts: list[Attempt]) -> list[Attempt]:
    """A task that comes again is a further attempt."""
    counts: dict[Hashable, int] = {}
    count = counts.get
    for attempt, group in zip(attempts, _groups(attempts), strict=True):
        attempt.number = counts[group] = count(group, 0) + 1
    return attempts


def latest_reports(attempts: list[Attempt]) -> list[Attempt]:
    """A numbered attempt that comes again is a later report of it."""
    keys = zip(_groups(attempts), map(attrgetter("number"), attempts), strict=True)
    return list(dict(zip(keys, attempts, strict=True)).values())


def derived_task_id(*parts: str) -> str:
    digest = hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()
    return f"prompt-{digest[:16]}"


def note_derived_ids(results: Results, basis: str) -> None:
    message = f"{results.source} has no usable task ids, so tasks are told apart by {basis}."
    results.findings.append(Finding("derived_task_ids", message))
