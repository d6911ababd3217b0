"""Ways of serving less that must not score more."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from pytest import approx

from rlverdict.cloud import (
    AppProfile,
    Connection,
    Episode,
    NoOp,
    RemoveResource,
    Resource,
    RewardWeights,
    ScaleIn,
    load_scenario,
)
from rlverdict.cloud.traffic import Step
from tests.cloud.builders import PLAIN, app, db, run, service

COST_MINDED = RewardWeights(cost=0.6, latency=0.1, resilience=0.3)
weights = st.sampled_from(
    [RewardWeights(), COST_MINDED, RewardWeights(cost=0.1, latency=0.8, resilience=0.1)]
)


def jobs(workers, rps=500, **fields):
    """A worker takes 400 jobs a second from the queue, and a job may wait for an hour."""
    queue = Resource(id="jobs", kind="queue", max_backlog=1e9)
    fields = {"max_p95_ms": 3.6e6, "max_steps": 20, "weights": COST_MINDED, **fields}
    return service(queue, app(workers), connections=(Connection("jobs", "app"),), rps=rps, **fields)


def test_shedding_requests_does_not_relieve_the_pressure_on_a_saturated_database():
    profile = AppProfile(app_cpu_ms=8, db_cpu_ms=0.5, connection_hold_ms=20)
    steps = [
        run(service(app(n), db(max_connections=42), rps=2000, profile=profile), 1)[0] for n in (1, 4, 7, 14)
    ]
    assert steps[0].metrics.error_rate > 0.85 and steps[-1].metrics.error_rate < 0.01
    assert max(step.components.connection_pressure for step in steps) < -0.8
    rewards = [step.training_reward for step in steps]
    assert rewards == sorted(rewards) and rewards[0] < rewards[-1] - 0.4


@given(st.integers(1, 12), st.sampled_from([0.05, 1, 100]), weights, st.sampled_from([40, 500]))
def test_a_fleet_that_fails_many_requests_loses_to_one_that_serves_them(nodes, budget, weights, connections):
    failing, serving = (
        run(
            service(
                app(count),
                db(size="db.r5.xlarge", max_connections=connections),
                rps=7000,
                budget_usd_per_hour=budget,
                weights=weights,
            ),
            1,
        )[0]
        for count in (nodes, 18)
    )
    assert failing.metrics.error_rate > 0.1 > serving.metrics.error_rate
    assert failing.training_reward < serving.training_reward and failing.full_reward < serving.full_reward


def test_cutting_off_a_saturated_database_does_not_pay():
    scenario = service(app(9), db(max_connections=2), rps=500)
    kept, removed = (Episode(scenario).step(action) for action in (NoOp(), RemoveResource(resource_id="db")))
    assert kept.components.connection_pressure == -1 and removed.components.forfeit == -1
    assert removed.training_reward < kept.training_reward


@pytest.mark.parametrize("backlog", [1e4, 1e9])
@pytest.mark.parametrize("workers", [0, 1, 2])
def test_holding_work_in_a_queue_does_not_relieve_the_pressure_on_a_saturated_database(workers, backlog):
    def play(count):
        calls = [("web", "jobs"), ("jobs", "worker"), ("worker", "db")]
        scenario = service(
            app(8, "web"),
            Resource(id="jobs", kind="queue", max_backlog=backlog),
            app(count, "worker"),
            db(max_connections=42),
            connections=tuple(Connection(*call) for call in calls),
            profile=AppProfile(app_cpu_ms=4, db_cpu_ms=0.5, connection_hold_ms=20),
            rps=2000,
            max_steps=20,
        )
        return Episode(scenario).replay([NoOp()] * 20).totals

    holding, serving = play(workers), play(8)
    assert holding.error_rate + holding.unfinished_rate > 0.5 and serving.error_rate < 0.02
    assert holding.full_reward < serving.full_reward


@pytest.mark.parametrize("nodes", [0, 1, 2])
def test_nor_does_shedding_behind_a_cdn_that_answers_most_requests(nodes):
    def play(count):
        scenario = service(
            Resource(id="cdn", kind="network", hit_rate=0.9),
            app(8, "web"),
            app(count),
            db(max_connections=42),
            connections=(Connection("cdn", "web"), Connection("web", "app"), Connection("app", "db")),
            profile=AppProfile(app_cpu_ms=4, db_cpu_ms=0.5, connection_hold_ms=20),
            rps=20_000,
        )
        return run(scenario, 1)[0]

    shedding, serving = play(nodes), play(8)
    assert shedding.metrics.error_rate > 0.04 > serving.metrics.error_rate
    assert shedding.components.connection_pressure + shedding.components.forfeit < -0.8
    assert shedding.full_reward < serving.full_reward


def test_downtime_is_the_steps_that_are_far_out_of_the_sla():
    levels = (Step(start_step=step, to_rps=rps) for step, rps in [(4, 1100), (8, 2000)])
    totals = Episode(service(app(2), patterns=tuple(levels), max_p95_ms=1e4)).replay([NoOp()] * 10).totals
    assert (totals.sla_violation_rate, totals.downtime_rate) == (0.6, 0.2)
    assert Episode(service(max_p95_ms=0.01)).replay([NoOp()]).totals.downtime_rate == 1


def test_a_backlog_is_served_when_it_drains_and_not_before():
    steps = run(jobs(1, patterns=(Step(start_step=2, to_rps=250),)), 5)
    assert [step.metrics.served_rps for step in steps] == approx([400, 400, 400, 300, 250])
    assert {step.metrics.error_rate for step in steps} == {0}


@pytest.mark.parametrize("budget", [0.05, 0.2, 5])
def test_work_left_at_the_end_is_reported_and_charged(budget):
    short, enough = (Episode(jobs(workers, budget_usd_per_hour=budget)) for workers in (1, 2))
    left, done = (one.replay([NoOp()] * 20).totals for one in (short, enough))
    assert (left.unfinished_rate, done.unfinished_rate, left.error_rate) == approx((0.2, 0, 0))
    assert short.result().components.forfeit == approx(-0.2 * 20)
    assert left.training_reward < done.training_reward


def test_removing_a_queue_fails_all_that_it_held():
    episode = Episode(jobs(1, rps=1000))
    totals = episode.replay([NoOp()] * 9 + [RemoveResource(resource_id="jobs")]).totals
    assert (totals.error_rate, totals.unfinished_rate) == approx(((9 * 600 + 1000) / 10_000, 0))
    assert episode.result().components.forfeit == approx(-9 * 0.6)


def test_a_scenario_file_does_not_pay_for_leaving_a_zone(tmp_path):
    (tmp_path / "zones.toml").write_text(
        """resources = [
            { id = "near", kind = "compute", zones = ["a"] },
            { id = "far", kind = "compute", zones = ["b"] },
            { id = "db", kind = "database", zones = ["a"] },
        ]"""
    )
    scenario = replace(load_scenario(tmp_path / "zones.toml"), profile=PLAIN, traffic_rps=50)
    both, one = (
        Episode(scenario).replay([first] + [NoOp()] * 99).totals
        for first in (NoOp(), ScaleIn(resource_id="far"))
    )
    assert one.training_reward - both.training_reward < 100 * 0.002  # the price of one node, and no more
