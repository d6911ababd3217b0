"""Checks shared by the structs that users fill in."""

import difflib
from collections.abc import Iterable

from rlverdict.errors import InputError

MAX_RPS = 1e9
MAX_STEPS = 2_000_000_000
MAX_NODES = 100_000


def check_range(owner: object, low: float, high: float, *fields: str) -> None:
    """Each named field is None or lies in [low, high]. NaN never does."""
    for field in fields:
        value = getattr(owner, field)
        if value is not None and not low <= value <= high:
            raise InputError(f"{field} must be between {low:,.10g} and {high:,.10g}, not {value!r}")


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest of them."""
    names = list(known)
    if len(names) > 12:
        near = difflib.get_close_matches(str(name), names, n=5, cutoff=0.0)
        return InputError(f"unknown {what} {name!r}; the nearest are {', '.join(map(repr, near))}")
    return InputError(f"unknown {what} {name!r}; choose from {', '.join(map(repr, names)) or 'none'}")
