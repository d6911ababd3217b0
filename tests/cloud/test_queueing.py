"""The closed forms against a simulation of every request, and against load tests on AWS."""

import csv
import random

import numpy as np
import pytest
import simpy
from pytest import approx

from rlverdict.cloud import AppProfile, steady_state
from rlverdict.cloud.kernel.queueing import erlang_c
from tests.cloud.builders import app, run, service


def simulate(rps, draw_service_ms, servers=1, slots=10**9, requests=50_000):
    """Poisson arrivals at first-come-first-served servers. Returns waits, response times and the share lost."""
    chance, env = random.Random(1), simpy.Environment()
    station = simpy.Resource(env, servers)
    waits, responses = [], []

    def request():
        arrived = env.now
        with station.request() as turn:
            yield turn
            waits.append(env.now - arrived)
            yield env.timeout(draw_service_ms(chance))
        responses.append(env.now - arrived)

    def arrivals():
        for _ in range(requests):
            yield env.timeout(chance.expovariate(rps / 1000))
            if station.count + len(station.queue) < slots:
                env.process(request())

    env.process(arrivals())
    env.run()
    return np.array(waits), np.array(responses), 1 - len(responses) / requests


def one_worker(rps, **profile):
    profile = AppProfile(db_cpu_ms=1, base_ms=0, app_idle_vcpu=0, **{"pool_per_node": 100_000, **profile})
    return run(service(app(1, provider="gcp", size="e2-medium"), rps=rps, profile=profile), 1)[0].metrics


@pytest.mark.parametrize("rps", [100, 300])
def test_a_worker_with_one_class_of_requests(rps):
    _, responses, _ = simulate(rps, lambda chance: chance.expovariate(1 / 2), requests=100_000)
    metrics = one_worker(rps, app_cpu_ms=2)
    assert (metrics.p50_ms, metrics.p95_ms, metrics.p99_ms) == approx(
        np.percentile(responses, [50, 95, 99]), rel=0.08
    )


@pytest.mark.parametrize("rps", [150, 300])
def test_a_worker_that_logins_block(rps):
    _, responses, _ = simulate(
        rps, lambda chance: chance.expovariate(1 / (80 if chance.random() < 0.01 else 1)), requests=100_000
    )
    metrics = one_worker(rps, app_cpu_ms=0.99 + 0.8, slow_share=0.01, slow_ms=80, stall_ms=80)
    assert (metrics.p95_ms, metrics.p99_ms) == approx(np.percentile(responses, [95, 99]), rel=0.15)
    assert metrics.p95_ms > 5 * one_worker(rps, app_cpu_ms=1.79).p95_ms  # what one class would have said


def test_an_overloaded_worker_with_a_finite_queue():
    _, responses, lost = simulate(750, lambda chance: chance.expovariate(1 / 2), slots=100)
    metrics = one_worker(750, app_cpu_ms=2, pool_per_node=50, queue_per_worker=50, full_queue_spread=0.06)
    assert metrics.error_rate == approx(lost, rel=0.03)
    assert (metrics.p50_ms, metrics.p95_ms) == approx(np.percentile(responses, [50, 95]), rel=0.1)


def test_the_chance_of_waiting_for_one_of_four_servers():
    waits, _, _ = simulate(1400, lambda chance: chance.expovariate(1 / 2), servers=4)
    assert erlang_c(4, 0.7) == approx(np.mean(waits > 0), rel=0.05)


def test_the_shipped_profiles_match_the_load_tests_that_they_were_fitted_to(shared_data):
    runs = list(csv.DictReader((shared_data / "cloud" / "measured_aws.csv").read_text().splitlines()))
    predictions = [
        steady_state(r["app_type"], int(r["app_nodes"]), r["db_type"], float(r["offered_rps"]), r["profile"])
        for r in runs
    ]
    pairs = list(zip(runs, predictions, strict=True))
    for metric, limit in {"app_cpu_pct": 0.06, "db_cpu_pct": 0.12, "p50_ms": 0.10, "p95_ms": 0.20}.items():
        assert np.mean([abs(ours[metric] / float(r[metric]) - 1) for r, ours in pairs if r[metric]]) < limit
    for measured, ours in pairs:
        assert (ours.error_pct > 0.1) == (float(measured["error_pct"]) > 0.1)
        assert ours.list_usd_per_hour == approx(float(measured["list_cost_usd_hr"]))


def test_a_larger_database_moves_saturation_to_a_higher_load():
    assert steady_state(rps=900, profile="heavy").error_pct > 15
    assert steady_state(rps=900, profile="heavy", db_size="db.r5.xlarge").error_pct == 0
