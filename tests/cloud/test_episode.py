import itertools
import tracemalloc
from pathlib import Path

import msgspec
import pytest
from pytest import approx

from rlverdict import InputError
from rlverdict.cloud import (
    ActionError,
    AddResource,
    AdjustThreshold,
    Autoscaler,
    Connection,
    Episode,
    Failure,
    NoOp,
    RemoveResource,
    Resource,
    ScaleIn,
    ScaleOut,
    Scenario,
    SetRecoveryPolicy,
)
from rlverdict.cloud.results import Scaling
from rlverdict.cloud.traffic import Burst, Noise, Step
from tests.cloud.builders import app, balancer, by_id, cache, db, run, service


def test_a_new_node_boots_then_warms_up():
    episode = Episode(service(app(1), rps=300))
    steps = [episode.step(ScaleOut()), episode.step(), episode.step()]
    # It boots for 30 s, then rises from 60% to 100% of its strength in 90 s.
    strengths = [0.5 * (0.6 + 0.4 * 15 / 90), 0.6 + 0.4 * 60 / 90, 1]
    assert [step.metrics.cpu for step in steps] == approx([0.6 / (1 + new) for new in strengths])
    assert [step.resources[0].warmup_factor for step in steps] == approx([0.6, 0.6 + 0.4 / 3, 1])
    assert [step.resources[0].warmup_steps_remaining for step in steps] == [1, 0, 0]


@pytest.mark.parametrize("tick_seconds", [1, 5, 60, 300])
def test_boot_and_warm_up_take_the_same_time_at_any_tick(tick_seconds):
    episode = Episode(service(app(1), rps=10_000, tick_seconds=tick_seconds))
    totals = episode.replay([ScaleOut()] + [NoOp()] * (300 // tick_seconds - 1)).totals
    assert totals.requests * (1 - totals.error_rate) == approx(500 * (2 * 300 - 30 - 0.2 * 90))


def test_scaling_is_clamped_and_says_so():
    episode = Episode(service(app(3), min_instances=2, max_instances=5))
    assert episode.step(ScaleOut(count=9)).scaling == Scaling(
        resource_id=None, requested=9, applied=2, limit=5
    )
    assert episode.step(AddResource()).scaling.applied == 0
    assert episode.step(ScaleIn(count=9)).scaling == Scaling(
        resource_id=None, requested=-9, applied=-3, limit=2
    )
    assert not episode.step(ScaleOut()).scaling.clamped


def test_scale_in_goes_on_to_the_targets_peers_but_spares_other_tiers():
    links = [
        Connection("balancer", "a"),
        Connection("balancer", "b"),
        Connection("a", "api"),
        Connection("b", "api"),
    ]
    episode = Episode(service(balancer(), app(2, "a"), app(2, "b"), app(2, "api"), connections=links))
    assert [one.instance_count for one in episode.step(ScaleIn(count=9)).resources] == [1, 1, 0, 2]


def test_an_added_node_shares_the_traffic_and_pays_for_its_zone():
    episode = Episode(service(app(1, zones=("a",)), db(zones=("a",))))
    added = episode.step(AddResource(size="m5.xlarge", zone="b")).scaling.resource_id
    episode.replay([NoOp()] * 2)
    step = episode.result()
    assert by_id(step)[added].routed_rps == approx(200)
    assert step.usd_per_hour["cross_az_traffic"] == approx(200 * 3600 * 4e-6 * 0.02)
    assert added not in by_id(episode.step(RemoveResource(resource_id=added)))


def test_a_cache_spares_the_database_once_warm_however_it_is_connected():
    chained = (Connection("app", "cache"), Connection("cache", "db"))
    for connections in ((), chained):
        episode = Episode(service(app(), cache(), db(), connections=connections))
        assert by_id(episode.step())["db"].routed_rps == approx(60)
        assert by_id(episode.step(RemoveResource(resource_id="cache")))["db"].routed_rps == approx(300)
        loads = [
            by_id(episode.step(action))["db"].routed_rps
            for action in [AddResource(kind="cache")] + [NoOp()] * 5
        ]
        assert loads == approx([293.3, 246.7, 193.3, 140, 86.7, 60], abs=0.1)  # it fills in 270 s


def test_a_cdn_spares_the_app():
    step = run(service(cache(hit_rate=0.9), app(), connections=(Connection("cache", "app"),)), 1)[0]
    assert (by_id(step)["app"].routed_rps, step.metrics.served_rps) == approx((30, 300))


def test_a_queue_turns_a_burst_into_delay():
    jobs = Resource(id="jobs", kind="queue")
    burst = (Burst(peak_rps=1000, duration_steps=1),)
    first, *later = run(
        service(jobs, app(1), connections=(Connection("jobs", "app"),), rps=100, patterns=burst), 4
    )
    assert (first.metrics.error_rate, first.errors.queue_absorption) == approx((0, 60))
    assert [step.metrics.queue_depth for step in (first, *later)] == approx([36_000, 18_000, 0, 0])
    assert first.metrics.p50_ms > 10_000 > 100 > later[-1].metrics.p50_ms


def test_too_few_connections_name_their_database():
    step = run(service(app(9), db("small", max_connections=1), db("large"), rps=1000), 1)[0]
    assert step.metrics.error_rate == approx(0.3)  # one connection held for 5 ms serves 200 of 500 rps
    assert step.errors.pool_saturation > step.errors.database_pressure
    assert [one.resource_id for one in step.errors.pool_saturation_details] == ["small"]
    assert [one.cause for one in step.errors.database_pressure_details] == ["connection_pressure"]


def test_a_zone_outage_fails_requests_until_the_health_check_and_then_loads_the_survivors():
    outage = Failure(type="az_outage", zone="b", start_step=1, end_step=3)
    steps = run(service(app(4, zones=("a", "b")), failures=(outage,)), 4)
    assert [step.errors.compute_failure for step in steps] == approx([0, 25, 0, 0])
    assert [step.metrics.serving_nodes for step in steps] == [4, 2, 2, 4]
    assert steps[2].metrics.cpu == approx(2 * steps[0].metrics.cpu)


@pytest.mark.parametrize("nodes", [1, 2, 4])
def test_each_node_is_in_one_zone(nodes):
    def lost(seed):
        outages = [(Failure(type="az_outage", zone=zone),) for zone in "abc"]
        steps = [run(service(app(nodes, zones=("a", "b", "c")), failures=one), 1, seed)[0] for one in outages]
        return tuple(step.resources[0].down_count for step in steps)

    placements = {lost(seed) for seed in range(3)}
    assert len(placements) == 3 and {sum(one) for one in placements} == {nodes}


def test_only_running_callers_lend_database_connections():
    calls = (Connection("web", "app"), Connection("app", "db"))
    episode = Episode(
        service(app(1, boot_seconds=60, autoscaling=True), app(3, "web"), db(), connections=calls)
    )
    steps = episode.step(ScaleOut(count=2)), episode.step()
    assert [by_id(step)["db"].connection_limit for step in steps] == [250, 750]


@pytest.mark.parametrize(("multi_az", "failed_pct"), [(False, 100), (True, 0)])
def test_a_database_survives_its_zone_only_with_a_standby(multi_az, failed_pct):
    scenario = service(
        app(), db(zones=("a",), multi_az=multi_az), failures=(Failure(type="az_outage", zone="a"),)
    )
    assert run(scenario, 1)[0].errors.db_failure == failed_pct


def test_killing_the_last_node_ends_the_episode_but_a_passing_outage_does_not():
    killed = run(service(app(1), failures=(Failure(type="instance_kill", start_step=1),)), 2)[-1]
    assert killed.done and killed.ended_early and killed.errors.compute_failure == 100
    down = run(service(app(1), failures=(Failure(type="instance_down", end_step=1),)), 2)
    assert [(step.metrics.error_rate, step.done) for step in down] == [(1, False), (0, False)]


def test_a_spot_interruption_takes_a_spot_node_for_good():
    steps = run(service(app(2), app(2, "spot", spot=True), failures=(Failure(type="spot_interruption"),)), 3)
    assert [one.instance_count for one in steps[-1].resources] == [2, 1]


def test_slow_networks_and_overloaded_databases():
    def metrics(*failures):
        return run(service(failures=failures), 1)[0].metrics

    assert metrics(Failure(type="network_latency")).p95_ms == approx(metrics().p95_ms + 100)
    assert metrics(Failure(type="network_latency", error_rate_increase=0.2)).error_rate == approx(0.2)
    assert metrics(Failure(type="database_overload")).database_cpu == approx(metrics().database_cpu / 0.4)


def test_traffic_and_random_failures_depend_on_the_seed_and_not_on_the_actions():
    scenario = service(app(3), patterns=(Noise(),), random_failure_chance=0.5)

    def weather(seed, action):
        episode = Episode(scenario, seed)
        steps = [episode.step(action) for _ in range(40)]
        return [(step.metrics.offered_rps, step.resources[0].down_count) for step in steps]

    assert weather(1, NoOp()) == weather(1, ScaleOut()) != weather(2, NoOp())
    assert {down for _, down in weather(1, NoOp())} == {0, 1}


def test_the_autoscaler_follows_the_load_with_a_cooldown():
    scenario = service(app(1), rps=900, patterns=(Step(start_step=20, to_rps=50),), autoscaler=Autoscaler())
    changes = {step.step: step.autoscaled for step in run(scenario, 60) if step.autoscaled}
    assert changes == {1: 1, 6: 1, 21: -1, 26: -1}


def test_a_threshold_switches_the_autoscaler_on():
    episode = Episode(service(app(2), rps=300))
    assert episode.step(AdjustThreshold()).autoscaled == 0 and episode.thresholds is None
    assert episode.step(AdjustThreshold(cpu_pct=20)).autoscaled == 1
    assert episode.thresholds.cpu_pct == 20


def test_the_recovery_policy_sets_how_long_a_status_lingers():
    def statuses(first):
        episode = Episode(service(app(1), rps=100, patterns=(Burst(peak_rps=450, duration_steps=1),)))
        return "".join(episode.step(action).resources[0].status[0] for action in [first] + [NoOp()] * 8)

    assert statuses(NoOp()) == "ccccwwwhh"
    assert statuses(SetRecoveryPolicy(critical_steps=1, warning_steps=2)) == "cwwhhhhhh"


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (RemoveResource(resource_id="nope"), "step 3: unknown resource 'nope'"),
        (ScaleOut(resource_id="db"), "step 3: the resource 'db' has been removed"),
        (AddResource(size="m5.lage"), "step 3: unknown aws compute size 'm5.lage'"),
    ],
)
def test_an_action_that_cannot_apply_names_its_step_and_changes_nothing(action, message):
    plan = [NoOp(), RemoveResource(resource_id="db")]
    episode = Episode(service())
    episode.replay(plan)
    before = episode.save()
    with pytest.raises(ActionError, match=message):
        episode.step(action)
    assert episode.save() == before
    with pytest.raises(ActionError, match=message):
        Episode(service()).replay([*plan, action])
    assert Episode(service(max_steps=2)).replay([*plan, action]).totals.steps == 2


def test_a_finished_episode_refuses_steps_until_it_is_reset():
    episode = Episode(service(max_steps=1))
    first = episode.step(AddResource())
    with pytest.raises(InputError, match="over"):
        episode.step()
    episode.reset()
    assert len(episode.resources) == 2 and episode.step(AddResource()) == first


def test_a_long_replay_keeps_memory_flat_and_samples_its_series():
    episode = Episode(service(max_steps=300_000))
    episode.step()
    tracemalloc.start()
    replay = episode.replay(itertools.cycle([ScaleOut(), ScaleIn()]), series_every=100_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (replay.totals.steps, replay.series.step) == (300_000, [100_001, 200_001])
    assert peak < 30e6


def test_an_episode_saved_by_model_1_goes_on():
    scenario = Scenario(resources=(app(size="t3.medium"), db()), traffic_rps=100)
    old = Episode.restore(scenario, Path(__file__).with_name("model_1_episode.bin").read_bytes())
    assert (old.steps, old.totals.training_reward, old.result().metrics.p95_ms) == approx(
        (3, 1.457535, 8.302072)
    )
    assert old.observation()[[3, 8, 9]] == approx([0.03944458, 2, 4])

    new = Episode(scenario, seed=3)
    new.replay([NoOp(), AddResource(kind="cache"), ScaleOut(count=2)])
    assert Episode.restore(scenario, old.save()).step() == new.step()


def test_an_episode_saved_by_model_2_goes_on():
    scenario = Scenario(resources=(app(size="t3.medium"), db()), traffic_rps=100)
    old = Episode.restore(scenario, Path(__file__).with_name("model_2_episode.bin").read_bytes())
    new = Episode(scenario, seed=3)
    new.replay([NoOp(), AddResource(kind="cache"), ScaleOut(count=2)])
    assert (old.totals, old.result()) == (new.totals, new.result())
    assert Episode.restore(scenario, old.save()).step() == new.step()


def test_a_restored_episode_takes_new_traffic_but_not_new_resources():
    state = Episode(service()).save()
    assert (
        Episode.restore(msgspec.structs.replace(service(), traffic_rps=7), state).step().metrics.offered_rps
        == 7
    )
    with pytest.raises(InputError, match="other resources"):
        Episode.restore(service(app()), state)
    with pytest.raises(InputError, match="not a saved episode"):
        Episode.restore(service(), b"junk")
