import gymnasium
import pytest

import rlverdict
from tests.integrations.reported import reported
from tests.readers.files import load

sb3 = pytest.importorskip("stable_baselines3")


@pytest.mark.parametrize("normalised", [False, True])
def test_the_callback_agrees_with_the_trainer_s_own_files(tmp_path, normalised):
    from stable_baselines3.common.callbacks import EvalCallback
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    from rlverdict.client.integrations.sb3 import ReportCallback

    def environments(count, **options):
        envs = make_vec_env("CartPole-v1", count, **options)
        return VecNormalize(envs) if normalised else envs

    run = rlverdict.Run()
    model = sb3.PPO("MlpPolicy", environments(2, monitor_dir=str(tmp_path / "monitors")), n_steps=64, seed=0)
    theirs = EvalCallback(environments(1), n_eval_episodes=2, eval_freq=64, log_path=str(tmp_path), verbose=0)
    model.learn(
        256, [ReportCallback(run, gymnasium.make("CartPole-v1"), seeds=[1, 2], eval_every=128), theirs]
    )
    attempts = reported(run)

    trained = sorted(attempt.reward for attempt in attempts if attempt.phase == "training")
    assert trained == sorted(attempt.reward for attempt in load(tmp_path / "monitors").attempts)
    judged = {(a.phase, a.step, a.task_id): a.reward for a in attempts if a.phase != "training"}
    steps = [("baseline", None), ("evaluation", 128), ("evaluation", 256)]
    assert list(judged) == [(*step, f"seed-{seed}") for step in steps for seed in (1, 2)]
    assert judged["evaluation", 256, "seed-2"] == played_by_hand(model, seed=2)
    saved = [attempt.reward for attempt in load(tmp_path / "evaluations.npz").attempts]
    assert saved == [reward for rewards in theirs.evaluations_results for reward in rewards]


def played_by_hand(model, seed):
    env, normaliser = gymnasium.make("CartPole-v1"), model.get_vec_normalize_env()
    (observation, _), total, ended = env.reset(seed=seed), 0.0, False
    while not ended:
        seen = normaliser.normalize_obs(observation) if normaliser else observation
        observation, reward, terminated, truncated, _ = env.step(model.predict(seen, deterministic=True)[0])
        total, ended = total + reward, terminated or truncated
    return total
