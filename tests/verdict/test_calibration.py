"""A short form of benchmarks/calibration.py, whose cells are too noisy at this length to be judged singly."""

import itertools

import numpy as np
import pytest

from benchmarks.calibration import DIFFICULTY, side, simulate
from rlverdict.verdict.evidence import Evidence
from rlverdict.verdict.judge import judge


@pytest.mark.parametrize("tasks", [10, 100])
def test_false_improvements_and_coverage(tasks):
    cells = np.array([simulate(tasks, *cell, runs=250) for cell in itertools.product((1, 2, 8), DIFFICULTY)])
    assert cells[:, 0].mean() <= 0.03 and cells[:, 1].mean() >= 0.93 and cells[:, 1].min() >= 0.9


def test_twenty_unchanged_checkpoints_are_corrected():
    random, false = np.random.default_rng(0), np.zeros(2)
    for _ in range(100):
        chances = random.beta(0.7, 0.7, 100)
        before = side(random, chances, 1)
        runs = [Evidence(before, [side(random, chances, 1)]) for _ in range(20)]
        false += [any(judge(run, comparisons=m).outcome == "improved" for run in runs) for m in (1, 20)]
    assert false[0] >= 10 and false[1] <= 3


@pytest.mark.parametrize("seeds", [2, 3, 8])
def test_the_spread_between_training_runs_is_in_the_interval(seeds):
    random, false = np.random.default_rng(seeds), 0
    for _ in range(200):
        chances = random.uniform(0.3, 0.7, 300)
        runs = [side(random, chances + random.normal(0, 0.08), 1) for _ in range(seeds)]
        false += judge(Evidence(side(random, chances, 1), runs)).outcome != "inconclusive"
    assert false <= 12
