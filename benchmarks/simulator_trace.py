"""Plot hpa through one day of a trace.

python benchmarks/simulator_trace.py TRACE.csv docs/img/nasa_day.png
"""

import sys

import numpy as np
from matplotlib import pyplot as plt

from rlverdict import cloud

DAY = 5  # counted from 0; in the NASA trace, Thursday 6 July 1995

env = cloud.AutoscaleEnv("storefront", trace=sys.argv[1], days="all")
policy, episode = cloud.baseline("hpa", env.scenario), cloud.Episode(env.scenario, seed=DAY)
observation, steps = env.reset(seed=DAY)[0], []
while not episode.done:
    action = policy(observation)
    steps.append(episode.step(env.episode_action(action)).metrics)
    observation = env.step(action)[0]

hours = np.arange(len(steps)) * env.scenario.tick_seconds / 3600
figure, axes = plt.subplots(3, sharex=True, figsize=(9, 4.6), layout="constrained")
for axis, field, label in zip(
    axes, ("offered_rps", "nodes", "p95_ms"), ("requests/s", "nodes", "p95, ms"), strict=True
):
    axis.plot(hours, [getattr(step, field) for step in steps], linewidth=0.7)
    axis.set_ylabel(label)
axes[2].axhline(env.scenario.max_p95_ms, color="grey", linestyle="--", linewidth=0.8, label="SLA")
axes[2].set(yscale="log", xlabel="hour of the day", xlim=(0, 24), xticks=range(0, 25, 3))
axes[2].legend()
figure.savefig(sys.argv[2], dpi=90)
print(episode.totals)
