import copy

import gymnasium
import msgspec
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pytest import approx

from rlverdict import InputError
from rlverdict.cloud import (
    ENV_ID,
    AutoscaleEnv,
    AutoscaleVectorEnv,
    Episode,
    Failure,
    load_scenario,
)
from rlverdict.cloud.kernel.jit import can_fill_cache, entry
from tests.cloud.builders import app, service

SHORT = msgspec.structs.replace(load_scenario(), max_steps=25, random_failure_chance=0.3)
DOOMED = service(
    app(1), max_instances=2, max_steps=9, failures=(Failure(type="instance_kill", start_step=3),)
)


def test_gymnasiums_checker_has_no_complaint(recwarn):
    check_env(gymnasium.make(ENV_ID, render_mode="ansi").unwrapped)
    assert not recwarn.list


@pytest.mark.parametrize(("scenario", "pricing"), [(SHORT, "training"), (SHORT, "full"), (DOOMED, "full")])
def test_the_native_vector_env_equals_single_envs_across_autoresets(scenario, pricing):
    native, singles = (
        gymnasium.make_vec(ENV_ID, 19, mode, scenario=scenario, pricing=pricing)
        for mode in ("vector_entry_point", "sync")
    )
    assert isinstance(native, AutoscaleVectorEnv)
    np.testing.assert_array_equal(native.reset(seed=5)[0], singles.reset(seed=5)[0])
    native.action_space.seed(0)
    endings = np.zeros(2)
    for _ in range(80):
        actions = native.action_space.sample()
        ours, theirs = native.step(actions), singles.step(actions)
        np.testing.assert_equal(ours[:4], theirs[:4])
        assert ours[0] in native.observation_space
        if "costs" in theirs[4]:
            assert ours[4]["costs"].keys() == theirs[4]["costs"].keys()
            np.testing.assert_array_equal(ours[4]["costs"]["list_price"], theirs[4]["costs"]["list_price"])
        endings += np.sum(ours[2:4], axis=1)
    assert endings[1] > 19 and (endings[0] > 0) == (scenario is DOOMED)


def test_threads_change_nothing(monkeypatch):
    def make(cores):
        monkeypatch.setattr("rlverdict.cloud.env.usable_cores", lambda: cores)
        envs = AutoscaleVectorEnv(3201, SHORT)
        envs.reset(seed=0)
        return envs

    alone, shared = make(1), make(3)
    alone.action_space.seed(0)
    for _ in range(30):
        actions = alone.action_space.sample()
        np.testing.assert_equal(shared.step(actions), alone.step(actions))
    actions[-1] = 0, 99
    with pytest.raises(InputError, match=r"\[0, 99\]"):
        shared.step(actions)
    assert [shared.totals(copy) for copy in (0, 3200)] == [alone.totals(copy) for copy in (0, 3200)]


def test_each_gymnasium_action_has_an_episode_action_with_the_same_numbers():
    env, episode = AutoscaleEnv(SHORT, pricing="full"), Episode(SHORT, seed=7)
    env.reset(seed=7)
    env.action_space.seed(0)
    while not episode.done:
        action = env.action_space.sample()
        step = episode.step(env.episode_action(action))
        observation, reward, _, truncated, info = env.step(action)
        np.testing.assert_array_equal(observation, episode.observation())
        assert (reward, truncated) == (step.full_reward, step.done)
        assert info["costs"] == approx({name: usd / 60 for name, usd in step.usd_per_hour.items()})
    assert env.totals == episode.totals


def test_a_copied_env_goes_its_own_way_from_the_same_state():
    env = AutoscaleEnv(SHORT)
    env.reset(seed=1)
    twin = copy.deepcopy(env)
    np.testing.assert_equal(twin.step([1, 3]), env.step([1, 3]))


@pytest.mark.parametrize(
    "action", [[5, 1], [0, 31], [0, -1], [0, 1.5], [0, np.nan], 3, None, "up", [[0], 1], [0, 2**70]]
)
def test_an_action_outside_the_space_changes_nothing(action):
    env = AutoscaleEnv()
    env.reset(seed=0)
    with pytest.raises(InputError, match="outside the action space"):
        env.step(action)
    assert env.totals.steps == 0


def test_render_shows_the_fleet_and_both_prices():
    env = gymnasium.make(ENV_ID, render_mode="ansi")
    env.reset(seed=0)
    env.step([4, 0])
    text = env.render()
    assert "app 4" in text and "cache 0" in text and "database_io" in text and "list price 0.6" in text


def test_the_kernel_compiles_in_memory_where_no_cache_can_be_written(monkeypatch):
    def unwritable(locator):
        raise PermissionError

    def double(value):
        return 2 * value

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", unwritable)
    kernel = entry(double)
    assert kernel(2) == 4 and not can_fill_cache(kernel)
