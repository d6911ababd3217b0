"""Train PPO from stock Stable-Baselines3 (pip install '.[sb3]'), then audit it:

python examples/train_ppo.py
rlverdict audit --policy ppo.zip --scenario database_io
"""

import argparse

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

from rlverdict.cloud import AutoscaleEnv

parser = argparse.ArgumentParser()
parser.add_argument("--scenario", default="database_io")
parser.add_argument("--pricing", default="training", choices=["training", "full"])
parser.add_argument("--steps", type=int, default=500_000)
parser.add_argument("--out", default="ppo.zip")
options = parser.parse_args()

envs = make_vec_env(
    AutoscaleEnv, 32, seed=0, env_kwargs={"scenario": options.scenario, "pricing": options.pricing}
)
# A change of fleet pays off within minutes, so a short horizon learns far sooner than the default.
model = PPO(
    "MlpPolicy", envs, n_steps=128, batch_size=512, gamma=0.9, learning_rate=1e-3, seed=0, device="cpu"
)
model.learn(options.steps).save(options.out)
