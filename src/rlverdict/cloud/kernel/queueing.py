"""Closed forms for load, loss and waiting. Times are in milliseconds."""

import math

from rlverdict.cloud.kernel.jit import part
from rlverdict.cloud.kernel.lanes import some, where


@part
def carried_load(load: float, knee: float) -> float:
    """The load that a station accepts, out of `load` times its capacity.

    Bursts overflow a finite queue before the mean reaches capacity, so the corner of
    min(load, 1) is rounded by a parabola from 1 - knee to 1 + knee.
    """
    over = load - 1.0 + knee
    return where(load <= 1.0 - knee, load, where(load >= 1.0 + knee, 1.0, load - over * over / (4.0 * knee)))


@part
def busy_share(load: float, contention: float) -> float:
    """The share of time spent working. A request takes more CPU when the other threads are busy."""
    return load * (1.0 - contention) / (1.0 - contention * load)


@part
def slow_wait(
    slow_busy: float, quick_slack: float, service_ms: float, stall_ms: float
) -> tuple[float, float]:
    """A single-threaded worker with quick and slow requests: an M/G/1 queue of two classes.

    By Pollaczek and Khinchine a wait is a geometric number of residual service times. The slow
    ones among them are geometric too, which separates the wait into its two time scales.
    `quick_slack` is the share of time that quick requests leave free, and `stall_ms` the mean
    residual time of a slow request.

    Returns the chance of waiting for a slow request, and the mean wait for each one.
    """
    per_slack = 1.0 / quick_slack
    return min(1.0, slow_busy * per_slack), stall_ms + service_ms * (per_slack - 1.0)


@part
def erlang_c(servers: int, busy: float) -> float:
    """The chance of having to wait in an M/M/c queue."""
    work = servers * busy
    term, below = 1.0, 0.0
    for count in range(1, servers + 1):
        below += term
        term *= work / count
    return term / (term + (1.0 - busy) * below)


@part
def bounded_wait(work_ms: float, slack: float, full_ms: float, full_spread: float) -> tuple[float, float]:
    """Fit an unbounded queue's wait, `work_ms / slack`, to one that takes `full_ms` to drain when full.

    A full queue delays everybody alike, so the wait is returned as a standing part and the mean
    of an exponential part.
    """
    fill = work_ms / (work_ms + full_ms * slack)
    wait_ms = fill * full_ms
    standing_ms = wait_ms * fill * fill
    return standing_ms, wait_ms - (1.0 - full_spread) * standing_ms


@part
def stall_quantile(chance: float, mean_ms: float, one_in: float) -> float:
    """The wait exceeded by one in so many requests, when `chance` of them wait exponentially.

    That is mean * log(chance * one_in), or 0 where that is negative; the corner is rounded, since
    the ordinary response times blur it.
    """
    ratio = chance * one_in
    ratio *= ratio
    ratio *= ratio
    ratio *= ratio
    # Two terms of its series serve for small values: the logarithm is the dearest operation of a step.
    logarithm, is_large = ratio * (1.0 - 0.5 * ratio), ratio >= 1e-3
    if some(is_large):
        logarithm = where(is_large, math.log(1.0 + ratio), logarithm)
    return 0.125 * mean_ms * logarithm


@part
def with_odds(chance: float, factor: float) -> float:
    """The chance whose odds are `factor` times as high."""
    return chance * factor / (1.0 + chance * (factor - 1.0))
