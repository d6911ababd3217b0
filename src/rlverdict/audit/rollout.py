"""Run a policy in the simulator, closed-loop."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlverdict.audit.policies import POLICY_FAILURES, Policy, describe, start_episode
from rlverdict.cloud.actions import Action
from rlverdict.cloud.env import ActionOutsideSpace, AutoscaleVectorEnv, scalable_pools, to_action
from rlverdict.cloud.kernel.layout import Array, Obs
from rlverdict.cloud.results import Totals
from rlverdict.cloud.scenario import Scenario
from rlverdict.errors import InputError

_BATCH = 256
_PROGRESS_EVERY_STEPS = 100


class Played(NamedTuple):
    totals: Totals
    moves: NDArray[np.int32] | None  # for each step, the pool and the change in nodes that was asked for

    def actions(self, scenario: Scenario) -> list[Action]:
        pools = scalable_pools(scenario)
        moves = [] if self.moves is None else [tuple(move) for move in self.moves.tolist()]
        distinct = {move: to_action(pools[move[0]].id, move[1]) for move in set(moves)}
        return [distinct[move] for move in moves]


class _PolicyRaised(Exception):
    pass


class Rollout:
    """One policy in one scenario. `advance` is told of the episodes played, in fractions too."""

    def __init__(
        self, policy: Policy, role: str, scenario: Scenario, advance: Callable[[float], None]
    ) -> None:
        self._policy, self._role, self._scenario, self._advance = policy, role, scenario, advance
        self._vectorised = bool(getattr(policy, "vectorised", False))
        self._envs: dict[int, AutoscaleVectorEnv] = {}

    def play(self, seeds: Sequence[int], keep_all_moves: bool) -> list[Played | str]:
        """An episode for each seed, or the error that the policy raised in it.

        Moves are kept for all episodes, or only for the first batch.
        """
        size = _BATCH if self._vectorised else 1
        played: list[Played | str] = []
        for first in range(0, len(seeds), size):
            played += self._play_isolating_errors(
                seeds[first : first + size], first, keep_all_moves or first < _BATCH
            )
        return played

    def _play_isolating_errors(
        self, seeds: Sequence[int], first: int, keep_moves: bool
    ) -> list[Played | str]:
        """A batch does not say which episode raised, so halve it until one does."""
        try:
            return [*self._play_batch(seeds, first, keep_moves)]
        except _PolicyRaised as error:
            if len(seeds) == 1:
                self._advance(1)
                return [str(error)]
        half = len(seeds) // 2
        earlier = self._play_isolating_errors(seeds[:half], first, keep_moves)
        return earlier + self._play_isolating_errors(seeds[half:], first + half, keep_moves)

    def _play_batch(self, seeds: Sequence[int], first: int, keep_moves: bool) -> list[Played]:
        count, max_steps = len(seeds), self._scenario.max_steps
        if count not in self._envs:
            trace = self._scenario.trace
            self._envs[count] = AutoscaleVectorEnv(count, self._scenario, days=trace.days if trace else "all")
        envs = self._envs[count]
        observations, _ = envs.reset(seed=list(seeds))
        nodes, choices = [], []
        totals: dict[int, Totals] = {}
        reported = 0.0
        actions: Array
        for step in range(1, max_steps + 1):
            if keep_moves:
                nodes.append(observations[:, Obs.NODES :].copy())
            try:
                if step == 1:
                    start_episode(self._policy)
                actions = self._policy(observations) if self._vectorised else [self._policy(observations[0])]
            except POLICY_FAILURES as error:
                self._advance(-reported)
                raise _PolicyRaised(f"step {step}: {describe(error)}") from error
            try:
                observations, _, terminated, truncated, _ = envs.step(actions)
            except ActionOutsideSpace as error:
                raise InputError(
                    f"the {self._role}, episode {first + error.copy + 1}, step {step}: {error}"
                ) from None
            if keep_moves:
                choices.append(np.array(actions, np.int32))
            for copy in (terminated | truncated).nonzero()[0].tolist():
                totals.setdefault(copy, envs.totals(copy))
            if len(totals) == count:
                break
            if step % _PROGRESS_EVERY_STEPS == 0 and count > 1:
                self._advance(count * step / max_steps - reported)
                reported = count * step / max_steps
        self._advance(count - reported)

        if not keep_moves:
            return [Played(totals[copy], None) for copy in range(count)]
        moves = np.array(choices)
        moves[..., 1:] -= np.take_along_axis(np.array(nodes, np.int32), moves[..., :1], axis=2)
        return [Played(totals[copy], moves[: totals[copy].steps, copy]) for copy in range(count)]
