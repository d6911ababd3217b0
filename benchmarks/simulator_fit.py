"""Fit the app profiles to load tests on AWS, and measure the error on runs left out of the fit.

    python benchmarks/simulator_fit.py measured_aws.csv [--write] [--plot docs/img/fidelity.png]

The load tests are Canvas Cloud AI's cwm-bench. `--write` replaces the package's profiles.json.
"""

import argparse
import csv
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.optimize import least_squares

import rlverdict.cloud
from rlverdict.cloud import AppProfile, steady_state
from rlverdict.cloud.steady import SteadyState

Run = dict[str, str]
Pair = tuple[Run, SteadyState]

# How far repeats of one run lie apart, roughly, as a log ratio. Each residual is divided by it.
NOISE = {"app_cpu_pct": 0.04, "db_cpu_pct": 0.08, "p50_ms": 0.08, "p95_ms": 0.14, "p99_ms": 0.6}
REPORTED = ("app_cpu_pct", "db_cpu_pct", "p50_ms", "p95_ms")
ERRORS_BEGIN_PCT = 0.1  # below it, the measured errors are unclassified and do not follow the load
RAMP_SHARE = 0.875  # typical runs include their ramp, so their CPU is that of this share of the load


class Constant(NamedTuple):
    guess: float
    doubt: float  # the standard deviation of its prior, as a log ratio
    low: float = 1e-3
    high: float = 1e4


# typical and heavy are two builds of one app. They differ in CPU time, and share the rest.
FULL_APP = {
    "app_cpu_ms": Constant(1.9, 1.0),
    "db_cpu_ms": Constant(1.4, 1.0),
    "heavy_app_factor": Constant(1 / RAMP_SHARE, 0.1),
    "heavy_db_factor": Constant(1 / RAMP_SHARE, 0.1),
    "app_idle_vcpu": Constant(0.01, 0.5, high=0.5),
    "db_idle_vcpu": Constant(0.08, 0.3, high=0.5),
    "app_contention": Constant(0.1, 0.5, high=0.9),
    "db_contention": Constant(0.3, 0.5, high=0.9),
    "base_ms": Constant(3.5, 1.0),
    "spread_p95": Constant(1.3, 0.5, low=1, high=2.5),
    "app_max_cpu": Constant(0.9, 0.15, low=0.5, high=1),
    "zone_crossing_ms": Constant(1.5, 1.0),
    "stall_ms": Constant(80, 0.5),
    "stall_exposure": Constant(0.7, 0.7, low=0.01, high=100),
    "db_burst_ms": Constant(80, 0.7),
    "db_exposure": Constant(0.7, 0.7, low=0.01, high=100),
    "app_knee": Constant(0.1, 0.5, high=0.5),
    "db_knee": Constant(0.1, 0.5, high=0.5),
    "full_queue_spread": Constant(0.25, 0.5, high=1),
}
LEAN_APP = {
    "app_cpu_ms": Constant(0.5, 1.0),
    "db_cpu_ms": Constant(0.15, 1.0),
    "app_idle_vcpu": Constant(0.01, 0.5, high=0.5),
    "db_idle_vcpu": Constant(0.08, 0.3, high=0.5),
    "base_ms": Constant(1.7, 1.0),
    "app_batching": Constant(1.5, 0.5, low=1, high=4),
    "spread_p95": Constant(1.3, 0.5, low=1, high=2.5),
}
FULL_APP_KNOWN = {"slow_share": 0.01, "slow_ms": 80.0, "connection_hold_ms": 20.0}
LEAN_APP_KNOWN = {
    "workers_per_vcpu": 0.5,
    "db_contention": 0.0,
    "db_burst_ms": 0.15,
    "spread_p99": 3.5,
    "zone_crossing_ms": 0.5,
}


def profiles_from(values: dict[str, float]) -> dict[str, AppProfile]:
    if values.keys() == LEAN_APP.keys():
        contention = 1 - values.pop("app_batching")
        return {"lean": AppProfile(**values, **LEAN_APP_KNOWN, app_contention=contention)}
    shared = {name: value for name, value in values.items() if not name.startswith("heavy_")}
    typical = AppProfile(**shared, **FULL_APP_KNOWN)
    heavy = msgspec.structs.replace(
        typical,
        app_cpu_ms=typical.app_cpu_ms * values["heavy_app_factor"],
        db_cpu_ms=typical.db_cpu_ms * values["heavy_db_factor"],
    )
    return {"typical": typical, "heavy": heavy}


def predict(run: Run, profiles: dict[str, AppProfile]) -> SteadyState:
    nodes, rps = int(run["app_nodes"]), float(run["offered_rps"])
    return steady_state(run["app_type"], nodes, run["db_type"], rps, profiles[run["profile"]])


def residuals(run: Run, predicted: SteadyState) -> Iterable[float]:
    for metric, noise in NOISE.items():
        if run[metric]:
            yield math.log(predicted[metric] / float(run[metric])) / noise
    floor = ERRORS_BEGIN_PCT
    yield math.log((predicted.error_pct + floor) / (float(run["error_pct"]) + floor)) / 0.5


def fit(runs: list[Run]) -> dict[str, AppProfile]:
    """Robust least squares on log ratios, with weak priors for what the runs leave open."""
    constants = LEAN_APP if runs[0]["profile"] == "lean" else FULL_APP
    guess, doubt, low, high = np.array(list(constants.values())).T

    def profiles_at(logs: np.ndarray) -> dict[str, AppProfile]:
        return profiles_from(dict(zip(constants, np.clip(np.exp(logs), low, high).tolist(), strict=True)))

    def misfit(logs: np.ndarray) -> np.ndarray:
        profiles = profiles_at(logs)
        errors = [residual for run in runs for residual in residuals(run, predict(run, profiles))]
        return np.concatenate([errors, (logs - np.log(guess)) / doubt])

    bounds = np.log(low), np.log(high)
    return profiles_at(least_squares(misfit, np.log(guess), bounds=bounds, loss="soft_l1", ftol=1e-5).x)


def campaign_of(run: Run) -> str:
    """lean has only one campaign, so there a load level is left out at a time."""
    return run["offered_rps"] if run["profile"] == "lean" else run["campaign"]


def run_of(run: Run) -> str:
    """A run is left out together with its repeats."""
    return f"{run['campaign']} {run['run']}"


def cross_validate(runs: list[Run], fold: Callable[[Run], str]) -> list[Pair]:
    pairs = []
    for left_out in dict.fromkeys(map(fold, runs)):
        profiles = fit([run for run in runs if fold(run) != left_out])
        pairs += [(run, predict(run, profiles)) for run in runs if fold(run) == left_out]
    return pairs


def percentage_error(pairs: Iterable[tuple[str, float | str]]) -> str:
    errors = [abs(float(ours) / float(measured) - 1) for measured, ours in pairs if measured and ours]
    return f"{np.mean(errors):.1%}" if errors else "-"


def print_table(title: str, pairs: list[Pair]) -> None:
    print(f"\n{title}\n\n| Campaign | Runs | App CPU | Database CPU | p50 | p95 | Vendor's p95 |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    campaigns = dict.fromkeys(run["campaign"] for run, _ in pairs)
    groups = {name: [pair for pair in pairs if pair[0]["campaign"] == name] for name in campaigns}
    for name, group in (groups | {"all": pairs}).items():
        cells = [percentage_error((run[metric], ours[metric]) for run, ours in group) for metric in REPORTED]
        vendor = percentage_error((run["p95_ms"], run["vendor_p95_ms"]) for run, _ in group)
        print(f"| {name} | {len(group)} | {' | '.join(cells)} | {vendor} |")
    for name, group in groups.items():
        measured = [
            float(run["offered_rps"]) for run, _ in group if float(run["error_pct"]) > ERRORS_BEGIN_PCT
        ]
        ours = [float(run["offered_rps"]) for run, ours in group if ours.error_pct > ERRORS_BEGIN_PCT]
        if measured or ours:
            print(
                f"{name}: errors begin at {min(measured, default=None)}, predicted {min(ours, default=None)} rps"
            )


def plot(pairs: list[Pair], path: Path) -> None:
    from matplotlib import pyplot as plt

    figure, axes = plt.subplots(1, 4, figsize=(11, 3.1), layout="constrained")
    titles = ("App CPU, %", "Database CPU, %", "p50, ms", "p95, ms")
    for axis, metric, title in zip(axes, REPORTED, titles, strict=True):
        for profile, marker in (("lean", "s"), ("typical", "o"), ("heavy", "^")):
            chosen = [(run, ours) for run, ours in pairs if run["profile"] == profile and run[metric]]
            measured = [float(run[metric]) for run, _ in chosen]
            axis.loglog(measured, [ours[metric] for _, ours in chosen], marker, alpha=0.6, label=profile)
        axis.axline((4, 4), (5, 5), color="grey", linewidth=0.8)
        axis.set(title=title, xlabel="measured")
    axes[2].set(xscale="linear", yscale="linear")
    axes[0].set_ylabel("predicted, campaign left out")
    axes[0].legend()
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurements", type=Path)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    runs = list(csv.DictReader(arguments.measurements.read_text().splitlines()))
    apps = [[run for run in runs if (run["profile"] == "lean") == lean] for lean in (True, False)]

    profiles = {name: profile for app in apps for name, profile in fit(app).items()}
    print_table("Fitted to all runs", [(run, predict(run, profiles)) for run in runs])
    print_table("One run left out", [pair for app in apps for pair in cross_validate(app, run_of)])
    held_out = [pair for app in apps for pair in cross_validate(app, campaign_of)]
    print_table("One campaign left out", held_out)
    if arguments.plot:
        plot(held_out, arguments.plot)
    if arguments.write:
        rounded = {
            name: {field: type(value)(f"{value:.4g}") for field, value in msgspec.structs.asdict(one).items()}
            for name, one in profiles.items()
        }
        target = Path(rlverdict.cloud.__file__).with_name("profiles.json")
        target.write_bytes(msgspec.json.format(msgspec.json.encode(rounded)) + b"\n")


if __name__ == "__main__":
    main()
