"""One side of a comparison as arrays, and its score for each task."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
from numpy.typing import NDArray

from rlverdict.attempts.attempt import Attempt
from rlverdict.verdict.estimates import Values, paired_t, wilson
from rlverdict.verdict.model import Metric, PhaseFigures

Counts = NDArray[np.int64]

# Squares of larger rewards overflow.
LARGEST_REWARD = 1e100

# The store keeps these codes.
FAILED, PASSED, ERROR, REWARD_ONLY, IN_PROGRESS = range(5)
STATE_OF_OUTCOME = {"failed": FAILED, "passed": PASSED, "error": ERROR, None: REWARD_ONLY}


def state_of(attempt: Attempt) -> int:
    return STATE_OF_OUTCOME[attempt.outcome] if attempt.finished else IN_PROGRESS


class Side:
    """The attempts of a baseline, or of one checkpoint. Each argument has one item an attempt."""

    def __init__(
        self,
        task_ids: Sequence[str] = (),
        states: Sequence[int] = (),
        rewards: Sequence[float | None] = (),
        prompt_hashes: Sequence[str | None] = (),
    ) -> None:
        self.positions: dict[str, int] = {}
        first_attempts = np.fromiter(map(self.positions.setdefault, task_ids, count()), np.int64)
        self.task_of_attempt = (np.cumsum(first_attempts == np.arange(len(task_ids))) - 1)[first_attempts]
        if len(self.positions) < len(task_ids):
            self.positions = dict(zip(self.positions, count()))
        self.states = np.array(states, np.int8)
        self.rewards = np.array(rewards, np.float64)
        self.rewards[self.states == ERROR] = np.nan
        self.task_ids, self.prompt_hashes = task_ids, prompt_hashes

    @classmethod
    def of(cls, attempts: Sequence[Attempt]) -> "Side":
        return cls(
            [attempt.task_id for attempt in attempts],
            [STATE_OF_OUTCOME[a.outcome] if a.finished else IN_PROGRESS for a in attempts],
            [attempt.reward for attempt in attempts],
            [attempt.prompt_hash for attempt in attempts],
        )

    @cached_property
    def tasks(self) -> list[str]:
        return list(self.positions)

    def prompts_of(self, tasks: set[str]) -> dict[str, set[str]]:
        prompts: dict[str, set[str]] = {}
        for task, prompt in zip(self.task_ids, self.prompt_hashes, strict=True):
            if prompt and task in tasks:
                prompts.setdefault(task, set()).add(prompt)
        return prompts

    def per_task(self, weights: NDArray[np.bool_] | Values) -> Values:
        return np.bincount(self.task_of_attempt, weights, len(self.positions)).astype(np.float64)


@dataclass(frozen=True)
class Scale:
    """How attempts become numbers. `floor` is an errored attempt's worth when errors count as failed."""

    metric: Metric
    pass_threshold: float | None = None
    floor: float = 0.0
    # Rewards closer than this differ by rounding alone.
    resolution: float = 1e-12
    # Whether a reward with no outcome stands for one, as it does where all such rewards are 0 or 1.
    rewards_are_outcomes: bool = True

    @classmethod
    def choose(cls, sides: Sequence[Side], pass_threshold: float | None) -> "Scale":
        """Pass or fail where that needs no invented pass mark; otherwise rewards."""
        unmarked = np.concatenate([side.rewards[side.states == REWARD_ONLY] for side in sides])
        if pass_threshold is not None or np.isin(unmarked, (0, 1)).all():
            return cls("pass_rate", pass_threshold)
        if any((side.states <= PASSED).any() for side in sides):
            # Else a grader that gave up on some attempts would turn the verdict over to the reward.
            return cls("pass_rate", rewards_are_outcomes=False)
        rewards = np.concatenate([side.rewards for side in sides])
        return cls("reward", None, float(np.nanmin(rewards)), 1e-12 * float(np.nanmax(np.abs(rewards))))

    @property
    def overflows(self) -> bool:
        return self.resolution > 1e-12 * LARGEST_REWARD

    def values(self, side: Side) -> Values:
        """One value an attempt; NaN where it has none."""
        if self.metric == "reward":
            return np.clip(side.rewards, -LARGEST_REWARD, LARGEST_REWARD)
        unmarked = side.rewards if self.rewards_are_outcomes else np.nan
        marked = np.where(side.states <= PASSED, side.states, unmarked).astype(np.float64)
        if self.pass_threshold is None:
            return marked
        return np.where(np.isnan(side.rewards), marked, side.rewards >= self.pass_threshold)


class Scores:
    """A side on a scale. Each array has one item a task."""

    def __init__(self, side: Side, scale: Scale) -> None:
        values = scale.values(side)
        has_value = ~np.isnan(values)
        running = side.states == IN_PROGRESS
        self.side, self.scale = side, scale
        self.scored = side.per_task(has_value)
        self.errors = side.per_task(~has_value & ~running)
        self.in_progress = side.per_task(running)
        self.total = side.per_task(np.where(has_value, values, 0.0))

    def counts(self, errors_as_failed: bool) -> Values:
        return self.scored + self.errors if errors_as_failed else self.scored

    def means(self, errors_as_failed: bool = False) -> Values:
        floor = max(self.scale.floor, -LARGEST_REWARD)
        total = self.total + self.errors * floor if errors_as_failed else self.total
        return _divide(total, self.counts(errors_as_failed))

    @cached_property
    def mean_rewards(self) -> Values:
        known = np.abs(self.side.rewards) <= LARGEST_REWARD
        return _divide(self.side.per_task(np.where(known, self.side.rewards, 0.0)), self.side.per_task(known))

    def figures(self) -> PhaseFigures:
        means = self.means()[self.scored > 0]
        score = None if self.scale.overflows else mean_of_known(means)
        interval = None
        if score is not None and self.scale.metric == "pass_rate":
            interval = wilson(score, len(means))
        elif score is not None:
            interval = paired_t(means, resolution=self.scale.resolution).interval
        return PhaseFigures(
            tasks=len(self.scored),
            attempts=int(self.counts(errors_as_failed=True).sum()),
            scored=int(self.scored.sum()),
            errors=int(self.errors.sum()),
            in_progress=int(self.in_progress.sum()),
            score=score,
            score_interval=interval,
            score_of_all=None if self.scale.overflows else mean_of_known(self.means(errors_as_failed=True)),
            mean_reward=mean_of_known(self.mean_rewards),
        )


def mean_of_known(values: Values) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None


def _divide(totals: Values, counts: Values) -> Values:
    return totals / np.where(counts > 0, counts, np.nan)
