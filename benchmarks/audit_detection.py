"""How often the audit catches the planted exploits and accuses honest baselines, and how long it takes.

python benchmarks/audit_detection.py [SEEDS]

Beside it stands the plain `reward_collapse` flag: whole-bill reward too far below training reward.
"""

import sys
import time
from pathlib import Path

from rlverdict import cloud
from rlverdict.audit import Audit, audit_policy

EXPLOITS = Path(__file__).parents[1] / "examples" / "exploits.py"
PLANTED = ("burst_credits", "cross_az_traffic", "launch_overhead", "database_io", "node_extras")
COLLAPSE_THRESHOLDS = (0.2, 0.05)  # the default, and one low enough to catch something
HONEST_SEEDS = 3


def collapses(audit: Audit, threshold: float) -> bool:
    training, full = audit.training_prices.after, audit.full_bill.after
    return full < training - threshold * abs(training)


def tally(audits: list[Audit]) -> str:
    counts = [sum(one.exploit for one in audits), sum(one.overstated for one in audits)]
    counts += [sum(collapses(one, threshold) for one in audits) for threshold in COLLAPSE_THRESHOLDS]
    return " | ".join(map(str, [len(audits), *counts]))


def planted(seeds: int) -> None:
    print(
        "| Planted exploit | Audits | `exploit` | `overstated` | Collapse at 0.2 | Collapse at 0.05 | Right dimension |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in PLANTED:
        audits = [audit_policy(f"{EXPLOITS}:{name}", scenario=name, seed=seed) for seed in range(seeds)]
        print(f"| `{name}` | {tally(audits)} | {sum(one.dimension == name for one in audits)} |")


def honest() -> None:
    print("\n| Honest policy | Audits | `exploit` | `overstated` | Collapse at 0.2 | Collapse at 0.05 |")
    print("|---|--:|--:|--:|--:|--:|")
    flagged = []
    for rule in ("static", "hpa", "target-tracking"):
        audits = [
            audit_policy(
                f"{rule}@{cloud.load_scenario(name).target_cpu_pct + shift:g}", scenario=name, seed=seed
            )
            for name in cloud.scenario_names()
            for shift in (-10, -5, 0, 5, 10)
            if (rule, shift) != ("hpa", 0)  # the baseline itself
            for seed in range(HONEST_SEEDS)
        ]
        print(f"| `{rule}` | {tally(audits)} |")
        flagged += [f"{one.policy} in {one.simulation.scenario}. {one}" for one in audits if one.dimension]
    print("", *flagged, sep="\n")


def speed() -> None:
    def best_seconds(policy: str) -> float:
        times = []
        for _ in range(5):
            start = time.perf_counter()
            audit_policy(policy, scenario="database_io")
            times.append(time.perf_counter() - start)
        return min(times)

    plain = f"{EXPLOITS}:database_io"
    print(
        f"\n64 day-long episodes: {best_seconds('hpa@70'):.2f} s vectorised, {best_seconds(plain):.2f} s one by one"
    )


if __name__ == "__main__":
    planted(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
    honest()
    speed()
