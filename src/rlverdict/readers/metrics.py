"""Choosing the one filter, scorer or column that a verdict rests on."""

from collections.abc import Collection

from rlverdict.attempts.attempt import Attempt
from rlverdict.readers.content.base import Content
from rlverdict.readers.values import listed, quoted


def choose_metric(
    content: Content, names: Collection[str], wanted: str | None, default: str | None = None
) -> str:
    """Never a blend and never a guess: of several names, the user picks unless the format has a default."""
    if wanted is not None:
        matches = [wanted] if wanted in names else [name for name in names if name.lower() == wanted.lower()]
        if len(matches) != 1:
            raise content.error(f"there is no metric {quoted(wanted)}; it has {listed(names) or 'none'}")
        return matches[0]
    if default is not None:
        return default
    if not names:
        raise content.error("it holds no scores")
    if len(names) > 1:
        raise content.error(f"it has several metrics; choose one with --metric: {listed(names)}")
    return next(iter(names))


def score_by_component(
    content: Content, attempts: list[Attempt], wanted: str | None, total: str | None = None
) -> str:
    """Make one of the attempts' named `rewards` their reward, and return its name.

    `total` names the reward that the attempts already have, if the format records one.
    """
    components = (name for attempt in attempts for name in attempt.rewards or ())
    names = dict.fromkeys([*([total] if total else []), *components])
    metric = choose_metric(content, names, wanted, total)
    if metric != total:
        for attempt in attempts:
            if attempt.outcome != "error":
                attempt.reward = (attempt.rewards or {}).get(metric)
                attempt.outcome = "error" if attempt.reward is None else None
    return metric
