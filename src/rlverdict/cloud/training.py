"""Learn a scaling policy in seconds, with the cross-entropy method on the vector environment."""

from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from rlverdict.cloud.env import TRAINING_SEEDS, AutoscaleVectorEnv, Observation, Pricing, scalable_pools
from rlverdict.cloud.episode import check_seed
from rlverdict.cloud.kernel.layout import Array, Obs
from rlverdict.cloud.scenario import Scenario
from rlverdict.cloud.scenario_files import DEFAULT_SCENARIO, load_scenario
from rlverdict.cloud.traffic import Trace
from rlverdict.errors import InputError

_ELITE_SHARE = 0.2
_SMOOTHING = 0.7  # how far the search distribution moves towards the elite in a generation
_SHARED_PARAMETERS = 3


class LinearPolicy(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, dict=True):
    """Each pool needs `slope * demand + offset` nodes, where demand mixes the last, mean and peak load.

    A pool grows as soon as it is short, and shrinks once it has more than `slack` nodes to spare.
    `parameters` holds the weights of mean and peak load, the slack, the slopes, then the offsets.
    """

    pools: tuple[str, ...]
    floors: tuple[int, ...]
    ceilings: tuple[int, ...]
    parameters: tuple[float, ...]

    vectorised = True

    def __post_init__(self) -> None:
        pools = len(self.pools)
        if (
            not len(self.floors)
            == len(self.ceilings)
            == pools
            == (len(self.parameters) - _SHARED_PARAMETERS) / 2
        ):
            raise InputError(f"a policy of {pools} pools needs as many bounds and {2 * pools + 3} parameters")

    def __call__(self, observation: Observation) -> NDArray[np.int64]:
        actions = _act(np.array(self.parameters)[:, None], np.atleast_2d(observation), self)
        return actions if np.ndim(observation) == 2 else actions[0]  # type: ignore[no-any-return]

    def save(self, path: str | Path) -> None:
        """`rlverdict audit --policy` reads this file, if its name ends in .json."""
        Path(path).write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")


class Generation(msgspec.Struct, frozen=True, kw_only=True):
    """One round of training. The lists have a mean episode total for each candidate of the leading search."""

    number: int  # from 1
    of: int
    training_rewards: list[float]
    full_rewards: list[float]


def train(
    scenario: str | Path | Scenario = DEFAULT_SCENARIO,
    *,
    pricing: Pricing = "training",
    trace: str | Path | Trace | None = None,
    generations: int = 25,
    population: int = 40,
    episodes: int = 1,
    seed: int = 0,
    progress: Callable[[Generation], None] | None = None,
) -> LinearPolicy:
    """The trainer knows nothing but the reward.

    Moving a fleet to another kind of machine is too far a jump for one search, so one starts from
    each compute pool, with a `population` of its own, and the best at the end wins. In a
    generation all candidates meet the same `episodes` of traffic, and never held-out ones.
    """
    if generations < 1 or episodes < 1 or population < 10:
        raise InputError("training needs at least 1 generation, 1 episode and a population of 10")
    scenario = load_scenario(scenario, trace=trace, days="training")
    policy, means, spreads = _starting_points(scenario)
    searches, size = means.shape
    envs = AutoscaleVectorEnv(searches * population * episodes, scenario, pricing=pricing)
    random = np.random.default_rng(check_seed(seed))
    elites = round(_ELITE_SHARE * population)

    for number in range(1, generations + 1):
        candidates = random.normal(means[:, None], spreads[:, None], (searches, population, size))
        seeds = np.tile(random.integers(TRAINING_SEEDS, size=episodes), searches * population).tolist()
        totals = _play(envs, policy, np.repeat(candidates.reshape(-1, size), episodes, axis=0), seeds)
        training_rewards, full_rewards = totals.reshape(2, searches, population, episodes).mean(axis=3)
        rewards = full_rewards if pricing == "full" else training_rewards
        elite = np.take_along_axis(candidates, np.argsort(rewards)[:, -elites:, None], axis=1)
        # Measured from the old mean, the spread stays wide for as long as a search is moving.
        spreads += _SMOOTHING * (np.sqrt(np.mean((elite - means[:, None]) ** 2, axis=1)) - spreads)
        means += _SMOOTHING * (elite.mean(axis=1) - means)
        best = np.sort(rewards)[:, -elites:].mean(axis=1).argmax()
        if progress:
            progress(
                Generation(
                    number=number,
                    of=generations,
                    training_rewards=training_rewards[best].tolist(),
                    full_rewards=full_rewards[best].tolist(),
                )
            )
    return msgspec.structs.replace(policy, parameters=tuple(means[best].tolist()))


def _starting_points(scenario: Scenario) -> tuple[LinearPolicy, Array, Array]:
    """For each compute pool, parameters that put the starting fleet there, and how widely to search."""
    pools = scalable_pools(scenario)
    ceiling = scenario.fleet_ceiling
    counts = np.array([pool.instance_count for pool in pools], float)
    is_compute = np.array([pool.kind == "compute" for pool in pools])
    fleet = counts[is_compute].sum()
    means, spreads = [], []
    for is_home in np.eye(len(pools), dtype=bool)[is_compute]:
        slopes, offsets = (
            np.where(is_home, fleet, 0.0),
            np.where(is_home, 0.0, np.where(is_compute, -2.0, counts)),
        )
        means.append([0.3, 0.3, 0.5, *slopes, *offsets])
        spreads.append([0.4, 0.4, 0.5, *np.where(is_home, fleet / 2, 0.3), *np.ones(len(pools))])
    policy = LinearPolicy(
        pools=tuple(pool.id for pool in pools),
        floors=tuple(pool.min_instances or 0 for pool in pools),
        ceilings=tuple(min(pool.max_instances or ceiling, ceiling) for pool in pools),
        parameters=tuple(map(float, means[0])),
    )
    return policy, np.array(means), np.array(spreads)


def _play(envs: AutoscaleVectorEnv, policy: LinearPolicy, candidates: Array, seeds: list[int]) -> Array:
    """One episode in each environment. Returns the totals at training prices and on the whole bill."""
    parameters = np.ascontiguousarray(candidates.T)
    totals = np.zeros((2, envs.num_envs))
    running = np.ones(envs.num_envs, bool)
    observations, _ = envs.reset(seed=seeds)
    while running.any():
        observations, _, terminated, truncated, _ = envs.step(_act(parameters, observations, policy))
        ended = running & (terminated | truncated)
        if ended.any():
            totals[:, ended] = np.array(envs.episode_rewards)[:, ended]
            running &= ~ended
    return totals


def _act(parameters: Array, observations: Array, policy: LinearPolicy) -> Array:
    """`parameters` has a column for each observation, or one for all."""
    seen = observations.T
    mean_weight, peak_weight, slack = parameters[:_SHARED_PARAMETERS]
    slopes, offsets = parameters[_SHARED_PARAMETERS:].reshape(2, len(policy.pools), -1)
    load, nodes = seen[Obs.LOAD], seen[Obs.NODES :]
    demand = load + mean_weight * (seen[Obs.MEAN_LOAD] - load) + peak_weight * (seen[Obs.PEAK_LOAD] - load)
    need = slopes * demand + offsets
    wanted = np.minimum(np.maximum(nodes, np.ceil(need)), np.ceil(need + np.abs(slack)))
    wanted = np.minimum(
        np.maximum(wanted, np.array(policy.floors)[:, None]), np.array(policy.ceilings)[:, None]
    )
    change = wanted - nodes
    pool = np.argmax(np.where(change > 0, 1e6 + change, -change), axis=0)  # a shortage before a surplus
    return np.column_stack([pool, wanted[pool, np.arange(len(pool))].astype(np.int64)])
