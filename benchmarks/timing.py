"""Timing that the benchmarks share."""

import statistics
import time


def medians_ms(*calls, repeats):
    """Interleaved, so that a busy moment falls on all alike."""
    times = [[] for _ in calls]
    for _ in range(repeats):
        for call, spent in zip(calls, times, strict=True):
            started = time.perf_counter()
            call()
            spent.append(1000 * (time.perf_counter() - started))
    return [statistics.median(spent) for spent in times]
