"""Intervals and tests for a change. Each method gives both, so the two never disagree.

Every function takes one value per task (or per episode) and `alpha`, the two-sided error rate.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

ALPHA = 0.05
POWER = 0.8
# The fewest identical differences that a sign test can tell from chance.
SIGN_TEST_TASKS = 6


@dataclass(frozen=True)
class Estimate:
    method: str
    change: float
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    detectable_change: float | None = None
    # How many tasks would show a change of this size with 80% power.
    tasks_needed: int | None = None


def tango(gained: int, lost: int, tasks: int, alpha: float = ALPHA) -> Estimate:
    """One pass-or-fail attempt a task: the score interval and test of Tango (1998)."""
    change = (gained - lost) / tasks
    z = _normal_quantile(1 - alpha / 2)

    def rejects(delta: float) -> bool:
        linear = (2 * tasks - gained + lost) * delta - gained - lost
        discriminant = linear**2 + 8 * tasks * lost * delta * (1 - delta)
        lost_rate = (math.sqrt(max(discriminant, 0)) - linear) / (4 * tasks)
        variance = tasks * (2 * lost_rate + delta * (1 - delta))
        return (gained - lost - tasks * delta) ** 2 > z * z * variance

    discordant = gained + lost
    needed_z = z + _normal_quantile(POWER)
    # A change of d makes at least d of the tasks discordant, however few are so far.
    detectable = max(needed_z * math.sqrt(discordant), needed_z**2) / tasks
    return Estimate(
        "tango",
        change,
        (_boundary(rejects, change, -1.0), _boundary(rejects, change, 1.0)),
        _normal_p((gained - lost) / math.sqrt(discordant)) if discordant else 1.0,
        detectable if detectable <= 1 else None,
        _tasks_needed(needed_z, discordant / tasks, change),
    )


def bonett_price(differences: Values, alpha: float = ALPHA) -> Estimate:
    """Pass rates with repeats: a normal interval after adding one difference of +1 and one of -1.

    This carries the adjustment of Bonett and Price (2012) over to task averages.
    """
    tasks = len(differences)
    centre, variance_of_mean = _padded_moments(differences)
    error = math.sqrt(variance_of_mean)
    z = _normal_quantile(1 - alpha / 2)
    needed_z = z + _normal_quantile(POWER)
    change = float(differences.mean())
    detectable = needed_z * error * (tasks + 2) / tasks
    return Estimate(
        "bonett_price",
        change,
        (max(centre - z * error, -1.0), min(centre + z * error, 1.0)),
        _normal_p(centre / error),
        detectable if detectable <= 1 else None,
        _tasks_needed(needed_z, float(differences.var()), change, padding=2),
    )


def paired_t(differences: Values, alpha: float = ALPHA, resolution: float = 0.0) -> Estimate:
    """Rewards: Student's paired t. Differences within `resolution` of each other get a sign test."""
    tasks = len(differences)
    change = float(differences.mean())
    if float(np.ptp(differences)) <= resolution:
        moved = abs(change) > resolution
        return Estimate("sign_test", change if moved else 0.0, None, 0.5 ** (tasks - 1) if moved else 1.0)
    variance = float(differences.var(ddof=1))
    estimate = _student("paired_t", change, variance / tasks, tasks - 1, alpha)
    return _with_tasks_needed(estimate, variance, alpha)


def welch(before: Values, after: Values, alpha: float = ALPHA) -> Estimate:
    """Unpaired rewards: Welch's t (1947)."""
    change = float(after.mean() - before.mean())
    if min(len(before), len(after)) < 2:
        return Estimate("welch_t", change)
    if np.ptp(before) == np.ptp(after) == 0:
        # The chance that a shuffle separates the two sets as cleanly.
        p_value = (
            2 / math.comb(len(before) + len(after), min(len(before), len(after), 500)) if change else 1.0
        )
        return Estimate("permutation", change, None, p_value)
    parts = np.array([side.var(ddof=1) / len(side) for side in (before, after)])
    shares = parts / parts.sum()
    freedom = 1 / (shares[0] ** 2 / (len(before) - 1) + shares[1] ** 2 / (len(after) - 1))
    estimate = _student("welch_t", change, float(parts.sum()), float(freedom), alpha)
    return _with_tasks_needed(estimate, float(before.var(ddof=1) + after.var(ddof=1)), alpha)


def agresti_caffo(before: Values, after: Values, alpha: float = ALPHA) -> Estimate:
    """Unpaired pass rates: one pass and one failure are added to each side (Agresti and Caffo, 2000)."""
    rates = [(float(side.sum()) + 1) / (len(side) + 2) for side in (before, after)]
    error = math.sqrt(
        sum(p * (1 - p) / (len(side) + 2) for p, side in zip(rates, (before, after), strict=True))
    )
    centre, z = rates[1] - rates[0], _normal_quantile(1 - alpha / 2)
    estimate = Estimate(
        "agresti_caffo",
        float(after.mean() - before.mean()),
        (max(centre - z * error, -1.0), min(centre + z * error, 1.0)),
        _normal_p(centre / error),
        (z + _normal_quantile(POWER)) * error,
    )
    return _with_tasks_needed(estimate, sum(p * (1 - p) for p in rates), alpha)


def across_runs(
    run_changes: Values, task_values: Values, pass_rates: bool, alpha: float = ALPHA, resolution: float = 0.0
) -> Estimate:
    """Independent training runs: the spread between runs and between tasks, added as by Banerjee (1961).

    Each spread gets its own t quantile, which keeps coverage with as few as two runs.
    """
    runs, tasks = len(run_changes), len(task_values)
    change = float(run_changes.mean())
    if tasks < 2:
        return Estimate("banerjee", change)
    between_runs = float(run_changes.var(ddof=1)) / runs
    between_tasks = _padded_moments(task_values)[1] if pass_rates else float(task_values.var(ddof=1)) / tasks
    if math.sqrt(between_runs + between_tasks) <= resolution:
        return paired_t(np.full(min(runs, tasks), change), alpha, resolution)

    def margin(probability: float) -> float:
        return math.hypot(
            _t_quantile(probability, runs - 1) * math.sqrt(between_runs),
            _t_quantile(probability, tasks - 1) * math.sqrt(between_tasks),
        )

    half, limit = margin(1 - alpha / 2), 1.0 if pass_rates else math.inf
    log_p = _boundary(lambda log_alpha: margin(1 - math.exp(log_alpha) / 2) >= abs(change), 0.0, -35.0)
    detectable = half + margin(POWER)
    return Estimate(
        "banerjee",
        change,
        (max(change - half, -limit), min(change + half, limit)),
        math.exp(log_p),
        detectable if detectable <= limit else None,
    )


def wilson(rate: float, tasks: int) -> tuple[float, float]:
    """Wilson's (1927) 95% interval for one pass rate. With repeats it errs on the wide side."""
    z = _normal_quantile(1 - ALPHA / 2)
    centre = (rate * tasks + z * z / 2) / (tasks + z * z)
    half = z * math.sqrt(max(rate * (1 - rate), 0) * tasks + z * z / 4) / (tasks + z * z)
    return max(centre - half, 0.0), min(centre + half, 1.0)


def _student(method: str, change: float, variance_of_mean: float, freedom: float, alpha: float) -> Estimate:
    from scipy.special import stdtr

    error = math.sqrt(variance_of_mean)
    if error == 0:  # differences so small that their squares underflow
        return Estimate(method, change)
    t = _t_quantile(1 - alpha / 2, freedom)
    return Estimate(
        method,
        change,
        (change - t * error, change + t * error),
        2 * float(stdtr(freedom, -abs(change) / error)),
        (t + _t_quantile(POWER, freedom)) * error,
    )


def _padded_moments(differences: Values) -> tuple[float, float]:
    padded = np.append(differences, [1.0, -1.0])
    return float(padded.mean()), float(padded.var()) / len(padded)


def _with_tasks_needed(estimate: Estimate, variance: float, alpha: float) -> Estimate:
    needed_z = _normal_quantile(1 - alpha / 2) + _normal_quantile(POWER)
    return replace(estimate, tasks_needed=_tasks_needed(needed_z, variance, estimate.change))


def _tasks_needed(needed_z: float, variance: float, change: float, padding: float = 0) -> int | None:
    """The n that solves (n * change)^2 = z^2 * (n * variance + padding)."""
    if abs(change) <= 1e-6 * math.sqrt(variance + padding):
        return None
    ratio = needed_z * math.sqrt(variance) / change
    return math.ceil((ratio**2 + math.hypot(ratio**2, 2 * needed_z * math.sqrt(padding) / change)) / 2)


def _boundary(is_outside: Callable[[float], bool], inside: float, outside: float) -> float:
    """Bisection, written out because importing SciPy's would double the time of a small `compare`."""
    for _ in range(60):
        middle = (inside + outside) / 2
        if is_outside(middle):
            outside = middle
        else:
            inside = middle
    return outside


def _normal_quantile(probability: float) -> float:
    return NormalDist().inv_cdf(probability)


def _normal_p(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))


def _t_quantile(probability: float, freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, probability))
