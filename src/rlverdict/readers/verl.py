"""verl's generation dumps: one `<step>.jsonl` for each training or validation step."""

import re
from collections.abc import Sequence
from pathlib import Path

from rlverdict.attempts.attempt import Attempt
from rlverdict.attempts.results import Results
from rlverdict.errors import InputError
from rlverdict.readers.content.base import Content, FileContent, Row
from rlverdict.readers.folder import combine
from rlverdict.readers.identity import derived_task_id, note_derived_ids, number_repeats
from rlverdict.readers.metrics import score_by_component
from rlverdict.readers.options import ReadOptions
from rlverdict.readers.table_columns import task_key
from rlverdict.readers.values import (
    add_text,
    as_score,
    as_step,
    as_task_id,
    as_text,
    listed,
    numeric_fields,
    scored,
)

_NOT_COMPONENTS = frozenset({"score", "step", "gts"})
# An agent's session writes a row for each of its outputs, all with the session's score.
_LATER_OUTPUT = re.compile(r"[0-9a-f-]{32,36}_\d+_[1-9]\d*")


def recognises(content: Content, options: ReadOptions) -> bool:
    if not content.has("input", "output", "score", "step"):
        return False
    return content.has("gts") or not (content.has("task") or task_key(content, ReadOptions()))


def read(content: Content, options: ReadOptions) -> Results:
    return _finish(_read_step(content, options), content, options)


def read_together(name: str, contents: Sequence[FileContent], options: ReadOptions) -> Results:
    folders: dict[Path, list[FileContent]] = {}
    for content in contents:
        folders.setdefault(content.file.path.parent, []).append(content)
    training = [folder for folder, files in folders.items() if _is_training(folder, files)]
    if len(training) > 1 or len(folders) - len(training) > 1:
        raise InputError(f"{name}: the folder holds several runs; name one of {listed(folders, most=6)}")
    parts = []
    for folder, files in folders.items():
        steps = [_read_step(content, options) for content in files]
        numbers = [part.attempts[0].step for part in steps if part.attempts]
        if len(set(numbers)) < len(numbers):
            raise InputError(f"{folder}: two files are of one step, so they are not one run; name one file")
        for attempt in (attempt for part in steps for attempt in part.attempts):
            attempt.phase = "training" if folder in training else "evaluation" if attempt.step else "baseline"
        parts += steps
    results = combine(name, parts)
    results.attempts.sort(key=lambda attempt: attempt.step or 0)
    results.has_phases = any(attempt.phase != "evaluation" for attempt in results.attempts)
    return _finish(results, Content(name), options)


def _is_training(folder: Path, files: list[FileContent]) -> bool:
    """Both kinds of dump have one layout, so the folder's name decides. Only validation has a step 0."""
    name = folder.resolve().name.lower()
    if any(file.first.get("step") == 0 for file in files) or re.search("val|test", name):
        return False
    return bool(re.search("rollout|train", name))


def _read_step(content: Content, options: ReadOptions) -> Results:
    key = task_key(content, options) if options.task_column else None

    def to_attempt(row: Row) -> Attempt | None:
        if _LATER_OUTPUT.fullmatch(str(row.get("uid"))):
            return None
        prompt = as_text(row.get("input"))
        task_id = as_task_id(row.get(key)) if key else derived_task_id(prompt, as_text(row.get("gts")))
        attempt = scored(task_id, as_score(row.get("score")))
        attempt.step = as_step(row.get("step"))
        attempt.rewards = numeric_fields(row, _NOT_COMPONENTS) or None
        if options.keep_text:
            add_text(attempt, prompt, row.get("output"))
        return attempt

    return content.results("verl", [attempt for attempt in content.map_rows(to_attempt) if attempt], "score")


def _finish(results: Results, content: Content, options: ReadOptions) -> Results:
    number_repeats(results.attempts)
    # Training dumps often lack the extra keys that validation has; the curve then stays on `score`.
    judged = [attempt for attempt in results.attempts if attempt.phase != "training"] or results.attempts
    results.metric = score_by_component(content, judged, options.metric, total="score")
    if not options.task_column:
        note_derived_ids(results, "prompt and ground truth")
    return results
