"""How often the verdict is wrong, by seeded simulation through the whole judge.

python -m benchmarks.calibration [RUNS]
"""

import itertools
import sys

import numpy as np

from rlverdict.verdict.evidence import Evidence
from rlverdict.verdict.judge import judge
from rlverdict.verdict.side import Side

TASKS = (10, 30, 100, 1000)
ATTEMPTS = (1, 2, 4, 8)
# The Beta distribution from which each task's chance of passing is drawn.
DIFFICULTY = {"easy": (9, 1), "hard": (1, 9), "mixed": (0.7, 0.7)}
# A changed run removes this share of each task's chance of failing.
GAIN = 0.2


def side(random: np.random.Generator, chances: np.ndarray, attempts: int) -> Side:
    passed = random.random((len(chances), attempts)) < chances[:, None]
    ids = np.arange(len(chances)).repeat(attempts).tolist()
    return Side(ids, passed.ravel(), np.full(passed.size, np.nan))


def simulate(tasks: int, attempts: int, difficulty: str, runs: int) -> tuple[float, float]:
    """The rate of a false `improved` in unchanged runs, and the lower coverage of unchanged and changed runs."""
    a, b = DIFFICULTY[difficulty]
    random = np.random.default_rng([tasks, attempts, int(10 * a)])
    false_improved, covered = 0, [0, 0]
    for _ in range(runs):
        chances = random.beta(a, b, tasks)
        before = side(random, chances, attempts)
        for place, gain in enumerate((0, GAIN)):
            verdict = judge(Evidence(before, [side(random, chances + gain * (1 - chances), attempts)]))
            covered[place] += verdict.interval[0] <= gain * b / (a + b) <= verdict.interval[1]
            false_improved += gain == 0 and verdict.outcome == "improved"
    return false_improved / runs, min(covered) / runs


def main(runs: int) -> None:
    print("| Tasks | Highest false `improved` | Lowest coverage |\n|---|---|---|")
    for tasks in TASKS:
        cells = [simulate(tasks, *cell, runs) for cell in itertools.product(ATTEMPTS, DIFFICULTY)]
        print(f"| {tasks:,} | {max(c[0] for c in cells):.1%} | {min(c[1] for c in cells):.1%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
