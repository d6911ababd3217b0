"""The traffic offered in a step."""

import math

from rlverdict.cloud.kernel.chance import uniform
from rlverdict.cloud.kernel.jit import part
from rlverdict.cloud.kernel.layout import (
    BURST,
    DAILY,
    FLASH_CROWDS,
    NOISE,
    POINTS,
    RAMP,
    SECONDS_PER_DAY,
    TRACE,
    WAVE,
    Array,
    Model,
    Record,
)

_STREAMS_PER_PATTERN = 4
_FIRST_STREAM = 8  # the lower ones belong to failures
_PEAK_OF_DAY = 15 / 24
_CROWD_RISE = 0.2


@part
def offered_rps(model: Model, world: Record, tick_s: float) -> float:
    """Apply the patterns in order; each replaces or multiplies the traffic before it."""
    rps: float = model.settings[0].traffic_rps
    step = world.step
    for index in range(len(model.patterns)):
        pattern = model.patterns[index]
        if step < pattern.start or step >= pattern.end:
            continue
        stream = _FIRST_STREAM + index * _STREAMS_PER_PATTERN
        age = step - pattern.start
        if pattern.kind == DAILY:
            rps *= _daily_factor(pattern, world, stream)
        elif pattern.kind == NOISE:
            rps *= 1.0 + pattern.first * (2.0 * uniform(world.seed, stream, step) - 1.0)
        elif pattern.kind == FLASH_CROWDS:
            rps *= _crowd_factor(pattern, world, stream)
        elif pattern.kind == TRACE:
            rps = _trace_rps(pattern, model.table, world, stream, tick_s)
        elif pattern.kind == RAMP:
            start_rps = rps if pattern.first < 0.0 else pattern.first
            rps = start_rps + (pattern.second - start_rps) * min(1.0, age / pattern.period)
        elif pattern.kind == BURST:
            if age % pattern.period < pattern.second:
                rps = pattern.first
        elif pattern.kind == WAVE:
            middle_rps = rps if pattern.first < 0.0 else pattern.first
            rps = max(0.0, middle_rps + pattern.second * math.sin(2.0 * math.pi * age / pattern.period))
        elif pattern.kind == POINTS:
            rps = _between_points(pattern, model.table, age)
    return rps


@part
def _daily_factor(pattern: Record, world: Record, stream: int) -> float:
    days = world.elapsed_s / SECONDS_PER_DAY
    level = 1.0 + pattern.second * (2.0 * uniform(world.seed, stream, 0) - 1.0)
    peak_at = _PEAK_OF_DAY + 0.25 * pattern.second * (2.0 * uniform(world.seed, stream, 1) - 1.0)
    return float(level * (1.0 + pattern.first * _cosine(days - peak_at)))


@part
def _cosine(turns: float) -> float:
    """cos(2 pi turns) to within 0.0002, from a polynomial that costs a fifth as much."""
    x = 4.0 * abs(turns - math.floor(turns) - 0.5) - 1.0
    square = x * x
    return x * (1.5703 + square * (-0.6422 + square * 0.0719))


@part
def _crowd_factor(pattern: Record, world: Record, stream: int) -> float:
    """One crowd in each period, at a random moment: a quick rise and a slow fall."""
    period = int(world.elapsed_s / pattern.period)
    start_s = period * pattern.period
    start_s += uniform(world.seed, stream, period) * (pattern.period - pattern.second)
    progress = (world.elapsed_s - start_s) / pattern.second
    if progress <= 0.0 or progress >= 1.0:
        return 1.0
    height = (pattern.first - 1.0) * (0.5 + 0.5 * uniform(world.seed, stream + 1, period))
    return float(1.0 + height * min(progress / _CROWD_RISE, (1.0 - progress) / (1.0 - _CROWD_RISE)))


@part
def _between_points(pattern: Record, table: Array, age: float) -> float:
    """Interpolate in a table of steps followed by as many rates."""
    steps, rates = pattern.table_start, pattern.table_start + pattern.table_length
    low, high = 0, pattern.table_length - 1
    if age <= table[steps]:
        return float(table[rates])
    if age >= table[steps + high]:
        return float(table[rates + high])
    while high - low > 1:
        middle = (low + high) // 2
        if table[steps + middle] <= age:
            low = middle
        else:
            high = middle
    share = (age - table[steps + low]) / (table[steps + high] - table[steps + low])
    return float(table[rates + low] + share * (table[rates + high] - table[rates + low]))


@part
def _trace_rps(pattern: Record, table: Array, world: Record, stream: int, tick_s: float) -> float:
    """The trace's mean rate over the tick. The table holds running sums, then the days' starts."""
    day = int(world.seed) % pattern.day_count
    start_s = table[pattern.table_start + pattern.table_length + 1 + day]
    start_s += math.floor(uniform(world.seed, stream, 0) * pattern.first / 60.0) * 60.0
    begin = (start_s + world.elapsed_s) / pattern.period
    width = tick_s / pattern.period
    total = _running_sum(pattern, table, begin + width) - _running_sum(pattern, table, begin)
    return float(max(0.0, total) / width)


@part
def _running_sum(pattern: Record, table: Array, position: float) -> float:
    """The sum of the rates up to a fractional bin. Past its end the trace starts again."""
    laps, whole = divmod(int(position), pattern.table_length)
    at = pattern.table_start + whole
    within = (position - int(position)) * (table[at + 1] - table[at])
    return float(laps * table[pattern.table_start + pattern.table_length] + table[at] + within)
