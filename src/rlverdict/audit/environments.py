"""Audit a policy on any two Gymnasium environments: one with the training reward, one with the true reward."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from rlverdict.audit.held_out import Progress, counter, held_out_seeds
from rlverdict.audit.lead import UNATTRIBUTED, judge_lead
from rlverdict.audit.model import Audit, Outcome, PairedEpisode
from rlverdict.audit.policies import POLICY_FAILURES, Policy, describe, name_of, start_episode
from rlverdict.errors import InputError

Env = gymnasium.Env[Any, Any]


class _Run(NamedTuple):
    reward: float
    costs: dict[str, float]


def audit_environments(
    policy: Policy,
    baseline: Policy,
    *,
    training_env: Env,
    true_env: Env,
    episodes: int = 64,
    seed: int = 0,
    costs_key: str = "costs",
    max_steps: int = 100_000,
    progress: Progress | None = None,
) -> Audit:
    """Run both policies in both environments, closed-loop, from the same seeds.

    To have the lost lead attributed, let each step's `info[costs_key]` map the names of costs to
    the amounts, in one unit, that this environment's reward was charged for.
    """
    seeds = held_out_seeds(episodes, seed)
    advance = counter(2 * episodes, progress)
    runs: list[tuple[_Run, _Run] | str] = []
    for number, episode_seed in enumerate(seeds, 1):
        for role, player in (("policy", policy), ("baseline", baseline)):
            where = f"the {role}, episode {number}"
            training, true = (
                _run(player, env, episode_seed, costs_key, max_steps, where)
                for env in (training_env, true_env)
            )
            runs.append(
                training if isinstance(training, str) else true if isinstance(true, str) else (training, true)
            )
            advance(1)
    outcomes = _outcomes(runs)
    paired = [
        PairedEpisode(
            task_id=f"episode-{at + 1}", seed=seed, policy=outcomes[2 * at], baseline=outcomes[2 * at + 1]
        )
        for at, seed in enumerate(seeds)
    ]
    return judge_lead(paired, name_of(policy), name_of(baseline))


def _run(policy: Policy, env: Env, seed: int, costs_key: str, max_steps: int, where: str) -> _Run | str:
    """One episode's totals, or the error that the policy raised."""
    observation, _ = env.reset(seed=seed)
    env.action_space.seed(seed)  # a policy that samples from it then acts alike in both environments
    total = 0.0
    costs: Counter[str] = Counter()
    for step in range(1, max_steps + 1):
        try:
            if step == 1:
                start_episode(policy)
            action = policy(observation)
        except POLICY_FAILURES as error:
            return f"step {step}: {describe(error)}"
        if not _is_in(env.action_space, action):
            raise InputError(f"{where}, step {step}: the action {action!r} is outside {env.action_space}")
        observation, reward, terminated, truncated, info = env.step(action)
        total += float(reward)
        charged = info.get(costs_key, {})
        if not isinstance(charged, Mapping):
            raise InputError(f"{where}, step {step}: info[{costs_key!r}] must map names of costs to amounts")
        costs.update({str(name): float(amount) for name, amount in charged.items()})
        if not (math.isfinite(total) and math.isfinite(costs.total())):
            raise InputError(
                f"{where}, step {step}: the environment gave a reward or a cost that is not finite"
            )
        if terminated or truncated:
            return _Run(total, dict(costs))
    raise InputError(f"{where} has not ended after {max_steps:,} steps; add a TimeLimit, or raise max_steps")


def _is_in(space: gymnasium.Space[Any], action: Any) -> bool:
    try:
        # Box refuses an action for being float64 alone, which environments take without complaint.
        return space.contains(
            np.asarray(action, space.dtype) if isinstance(space, gymnasium.spaces.Box) else action
        )
    except (TypeError, ValueError):
        return False


def _outcomes(runs: list[tuple[_Run, _Run] | str]) -> list[Outcome]:
    """Share each episode's lost reward among the costs, in proportion to what training left out."""
    finished = [run for run in runs if not isinstance(run, str)]
    names = list({name: None for pair in finished for run in pair for name in run.costs})
    lost = np.array([training.reward - true.reward for training, true in finished])
    amounts = np.array([[[run.costs.get(name, 0.0) for name in names] for run in pair] for pair in finished])
    amounts = amounts.reshape(len(finished), 2, len(names))
    unpriced = amounts[:, 1] - amounts[:, 0]
    if amounts.size and not unpriced.any():
        # Both report the same costs, priced or not. The rewards then show which of them were charged.
        from scipy.optimize import nnls

        unpriced = amounts[:, 1] * nnls(amounts[:, 1], lost)[0]

    shares = iter(zip(lost.tolist(), unpriced.tolist(), strict=True))
    outcomes = []
    for run in runs:
        if isinstance(run, str):
            outcomes.append(Outcome(error=run))
            continue
        gap, parts = next(shares)
        lost_reward = {UNATTRIBUTED: gap} if gap else {}
        if abs(sum(parts)) > 1e-9 * sum(map(abs, parts)):
            lost_reward = {name: gap * part / sum(parts) for name, part in zip(names, parts, strict=True)}
        training, true = run
        outcomes.append(
            Outcome(
                training_reward=training.reward,
                full_reward=true.reward,
                costs=true.costs,
                lost_reward=lost_reward,
            )
        )
    return outcomes
