"""The simulator, run on stored simulations and environments. Nothing here needs HTTP.

Its modules load Numba, which takes a second and 120 MB. A server imports them after `load_simulator()`.
"""

import functools
import importlib
import threading

_loading = threading.Lock()


def load_simulator() -> None:
    """Import and compile it, once, and before any transaction could be kept waiting by that."""
    with _loading:
        _load()


@functools.cache
def _load() -> None:
    from rlverdict.cloud import Episode, load_scenario

    for module in ("simulations", "environments", "evaluation"):
        importlib.import_module(f"{__name__}.{module}")
    Episode(load_scenario())
