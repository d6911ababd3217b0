"""The seeds that audits use, and their progress."""

from collections.abc import Callable

from rlverdict.errors import InputError

MAX_EPISODES = 100_000
_FIRST_SEED = 2**40  # an environment that resets on its own stays below it
_SEEDS_PER_AUDIT = 2**20

Progress = Callable[[float], None]  # is given the share of the work that is done, from 0 to 1


def held_out_seeds(episodes: int, seed: int) -> range:
    if not 2 <= episodes <= MAX_EPISODES:
        raise InputError(f"an audit needs from 2 to {MAX_EPISODES:,} episodes, not {episodes:,}")
    if not 0 <= seed < 2**32:
        raise InputError(f"the seed must be between 0 and 2**32 - 1, not {seed}")
    first = _FIRST_SEED + seed * _SEEDS_PER_AUDIT
    return range(first, first + episodes)


def counter(total: int, progress: Progress | None) -> Callable[[float], None]:
    """A function to call with each amount of work done. The share that it reports never goes back."""
    done = highest = 0.0

    def advance(amount: float) -> None:
        nonlocal done, highest
        done += amount
        highest = max(highest, round(done / total, 9))
        if progress:
            progress(highest)

    return advance
