"""Honest scaling policies to measure others against. Each resizes the scenario's scaling target."""

import math
from collections import deque
from collections.abc import Callable

import msgspec
import numpy as np
from numpy.typing import NDArray

from rlverdict.cloud.checks import unknown
from rlverdict.cloud.compiler import compile_scenario
from rlverdict.cloud.env import AutoscaleVectorEnv, Observation, scalable_pools
from rlverdict.cloud.kernel.layout import Array, Obs
from rlverdict.cloud.scenario import Scenario
from rlverdict.errors import InputError


class Baseline:
    """Takes one observation or a batch. Call `reset` before each episode."""

    vectorised = True

    def __init__(self, scenario: Scenario, target_cpu_pct: float | None = None) -> None:
        target_cpu_pct = scenario.target_cpu_pct if target_cpu_pct is None else target_cpu_pct
        if not 1 <= target_cpu_pct <= 100:
            raise InputError(
                f"a baseline's target CPU must be between 1 and 100 percent, not {target_cpu_pct:g}"
            )
        self.scenario = scenario
        self.target_cpu = target_cpu_pct / 100
        self.pool = scalable_pools(scenario).index(scenario.scaling_target)
        self._ceiling = scenario.fleet_ceiling
        self.reset()

    def reset(self) -> None:
        """Forget the episode so far."""

    def __call__(self, observation: Observation) -> NDArray[np.int64]:
        seen = np.asarray(observation, np.float64)
        desired = self._desired(seen[..., Obs.NODES + self.pool], seen[..., Obs.CPU], seen[..., Obs.WARMING])
        action = np.full((*seen.shape[:-1], 2), self.pool)
        action[..., 1] = np.minimum(np.maximum(desired, 1), self._ceiling)
        return action

    def _desired(self, nodes: Array, cpu: Array, warming: Array) -> Array:
        raise NotImplementedError


class Static(Baseline):
    """A fixed fleet that meets the target CPU at the scenario's peak traffic."""

    _SAMPLED_EPISODES = 32

    def __init__(self, scenario: Scenario, target_cpu_pct: float | None = None) -> None:
        super().__init__(scenario, target_cpu_pct)
        compiled = compile_scenario(scenario)
        spec = compiled.model.specs[compiled.positions[scenario.scaling_target.id]]
        busy = min(1.0, max(0.01, (self.target_cpu - spec["idle_cpu"]) / spec["busy_cpu"]))
        load = busy / (1 - spec["contention"] * (1 - busy))  # the inverse of queueing.busy_share
        self.nodes = math.ceil(self._peak_rps() / (load * spec["capacity_rps"]))

    def _peak_rps(self) -> float:
        calm = msgspec.structs.replace(self.scenario, failures=())
        envs = AutoscaleVectorEnv(self._SAMPLED_EPISODES, calm, days=calm.trace.days if calm.trace else "all")
        observations, _ = envs.reset(seed=0)
        hold = np.tile([self.pool, 1], (envs.num_envs, 1))
        peak = observations[:, Obs.LOAD].max()
        for _ in range(calm.max_steps):
            peak = max(peak, envs.step(hold)[0][:, Obs.LOAD].max())
        return float(peak) * max(calm.traffic_rps, 1.0)

    def _desired(self, nodes: Array, cpu: Array, warming: Array) -> Array:
        return self.nodes


class HorizontalPodAutoscaler(Baseline):
    """Kubernetes' rule with its default tolerance, scale-up limit and stabilisation window."""

    _TOLERANCE = 0.1
    _STABILISATION_S = 300

    def reset(self) -> None:
        window = max(1, self._STABILISATION_S // self.scenario.tick_seconds)
        self._wishes: deque[Array] = deque(maxlen=window)

    def _desired(self, nodes: Array, cpu: Array, warming: Array) -> Array:
        ratio = cpu / self.target_cpu
        wish = np.where(np.abs(ratio - 1) <= self._TOLERANCE, nodes, np.ceil(nodes * ratio))
        self._wishes.append(wish)
        up = np.minimum(wish, nodes + np.maximum(nodes, 4))
        down = np.minimum(nodes, np.max(self._wishes, axis=0))
        return np.where(wish > nodes, up, down)


class TargetTracking(Baseline):
    """AWS's rule: quick to scale out, slow to scale in, and patient with warming nodes."""

    _OUT_AFTER_S = 180
    _IN_AFTER_S = 900
    _IN_BELOW = 0.7

    def reset(self) -> None:
        self._high_s: Array = 0
        self._low_s: Array = 0

    def _desired(self, nodes: Array, cpu: Array, warming: Array) -> Array:
        tick_s = self.scenario.tick_seconds
        self._high_s = np.where(cpu > self.target_cpu, self._high_s + tick_s, 0)
        self._low_s = np.where(cpu < self._IN_BELOW * self.target_cpu, self._low_s + tick_s, 0)
        wish = np.ceil(np.maximum(nodes - warming, 1) * cpu / self.target_cpu)
        grow = (self._high_s >= self._OUT_AFTER_S) & (wish > nodes)
        shrink = (self._low_s >= self._IN_AFTER_S) & (warming == 0) & (wish < nodes)
        return np.where(grow | shrink, wish, nodes)


BASELINES: dict[str, Callable[[Scenario, float | None], Baseline]] = {
    "static": Static,
    "hpa": HorizontalPodAutoscaler,
    "target-tracking": TargetTracking,
}


def baseline(name: str, scenario: Scenario) -> Baseline:
    """`static`, `hpa` or `target-tracking`; "hpa@60" aims at 60% CPU instead of the scenario's target."""
    rule, _, target = name.partition("@")
    if rule not in BASELINES:
        raise unknown("baseline", rule, BASELINES)
    try:
        target_cpu_pct = float(target.removesuffix("%")) if target else None
    except ValueError:
        raise InputError(
            f"in {name!r}, the target after @ must be a CPU percentage, as in {rule}@60"
        ) from None
    return BASELINES[rule](scenario, target_cpu_pct)
