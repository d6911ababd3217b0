"""Which column of a plain table holds what."""

import re
from collections.abc import Iterable

from rlverdict.readers.content.base import Content
from rlverdict.readers.options import ReadOptions
from rlverdict.readers.values import listed, quoted

# In order of preference.
USUAL_NAMES = {
    "task": ("task_id", "example_id", "instance_id", "problem_id", "question_id", "task", "id"),
    "outcome": ("outcome", "passed"),
    "reward": ("reward", "score"),
    "attempt": ("attempt",),
    "phase": ("phase",),
    "step": ("step",),
    "kind": ("kind",),
    "error": ("error", "message"),
    "prompt": ("prompt",),
    "output": ("output", "completion"),
    "duration_ms": ("duration_ms",),
}
_SEPARATORS = re.compile(r"[\s_\-\ufeff]+")


def spelling(name: str) -> str:
    """One form for `task_id`, `Task ID` and `taskId`."""
    return _SEPARATORS.sub("", name).casefold()


def header_names(options: ReadOptions) -> list[str]:
    usual = (*USUAL_NAMES["task"], *USUAL_NAMES["outcome"], *USUAL_NAMES["reward"])
    names = [name for name in (*usual, options.task_column, options.metric) if name]
    return [*names, *map(spelling, names)]


def is_header(names: Iterable[str], options: ReadOptions) -> bool:
    return not set(header_names(options)).isdisjoint(map(spelling, names))


def task_key(content: Content, options: ReadOptions) -> str | None:
    """The task column of a format that usually has none."""
    keys = {spelling(key): key for key in content.columns}
    if options.task_column and spelling(options.task_column) not in keys:
        raise content.error(
            f"there is no column {quoted(options.task_column)}; it has {listed(content.columns)}"
        )
    names = [options.task_column] if options.task_column else [n for n in USUAL_NAMES["task"] if n != "task"]
    return next((keys[spelling(name)] for name in names if spelling(name) in keys), None)


class Columns:
    """Maps roles to keys as they turn up, since a row of JSON may leave out any key."""

    def __init__(self, content: Content, options: ReadOptions) -> None:
        self._content = content
        self._seen: dict[str, list[str]] = {}
        self._known: set[str] = set()
        self._chosen: dict[str, str] = {}
        self._named = {
            "task": options.task_column,
            "attempt": options.attempt_column,
            "phase": options.phase_column,
        }
        self._candidates = {role: [spelling(name) for name in names] for role, names in USUAL_NAMES.items()}
        if options.metric is not None:
            is_outcome = spelling(options.metric) in self._candidates["outcome"]
            self._named["outcome" if is_outcome else "reward"] = options.metric
            if not is_outcome:
                self._candidates["outcome"] = []
        taken = {spelling(name) for name in self._named.values() if name}
        for role, candidates in self._candidates.items():
            name = self._named.get(role)
            self._candidates[role] = [spelling(name)] if name else [c for c in candidates if c not in taken]
        self._has_metric = options.metric is not None

    def notice(self, keys: set[str]) -> None:
        if keys <= self._known:
            return
        for key in sorted(keys - self._known):
            self._seen.setdefault(spelling(key), []).append(key)
        self._known |= keys
        for role, candidates in self._candidates.items():
            found = [name for name in candidates if name in self._seen]
            if role == "reward" and len(found) > 1 and not self._has_metric and not self.keys("outcome"):
                names = listed(self._seen[name][0] for name in found)
                raise self._content.error(f"it has several metrics; choose one with --metric: {names}")
            if found:
                self._chosen.setdefault(role, found[0])

    def keys(self, role: str) -> list[str]:
        """The spellings that the role's column has had so far."""
        return self._seen[self._chosen[role]] if role in self._chosen else []

    def other_task_keys(self) -> list[str]:
        return [self._seen[name][0] for name in self._candidates["task"] if name in self._seen][1:]

    def require_task(self) -> None:
        if not self.keys("task"):
            raise self._missing("task", "task", USUAL_NAMES["task"], "--task-column")

    def require_rest(self) -> None:
        for role, name in self._named.items():
            if name and not self.keys(role):
                raise self._missing(role, role, (), "")
        if not self.keys("outcome") and not self.keys("reward"):
            raise self._missing("", "result", (*USUAL_NAMES["outcome"], *USUAL_NAMES["reward"]), "--metric")

    def _missing(self, role: str, what: str, usual: tuple[str, ...], option: str) -> Exception:
        present = listed(sorted(self._known))
        if name := self._named.get(role):
            return self._content.error(f"there is no column {quoted(name)}; it has {present}")
        return self._content.error(
            f"found no {what} column ({', '.join(usual)}) among {present}; name it with {option}"
        )
