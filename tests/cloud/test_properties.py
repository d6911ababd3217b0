import math

import msgspec
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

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
    SetRecoveryPolicy,
)
from rlverdict.cloud.env import AutoscaleVectorEnv, scalable_pools, to_action
from rlverdict.cloud.kernel.layout import CAUSES, Obs
from rlverdict.cloud.traffic import Daily, FlashCrowds, Noise
from tests.cloud.builders import PLAIN, app, balancer, cache, db, run, service

loads = st.sampled_from([0, 1e-6, 1e9]) | st.floats(1, 6000)
profiles = st.sampled_from(["lean", "typical", "heavy", PLAIN])
ticks = st.sampled_from([None, None, 1, 45, 3600])
machines = [
    {"size": "m5.large"},
    {"size": "t3.medium"},
    {"size": "m5.2xlarge", "boot_seconds": 400},
    {"size": "Standard_B2s", "provider": "azure"},
    {"size": "m5.large", "timeout_seconds": 90},
]
some_id = st.sampled_from(["app", "app", "db", "added-cache-aws-cache.m6g.large"])

actions = st.one_of(
    st.builds(NoOp, tick_seconds=ticks),
    st.builds(ScaleOut, count=st.integers(1, 60), resource_id=st.none() | some_id, tick_seconds=ticks),
    st.builds(ScaleIn, count=st.integers(1, 9), resource_id=st.none() | some_id, tick_seconds=ticks),
    st.builds(AddResource, size=st.sampled_from([None, "t3.small"]), zone=st.sampled_from([None, "c"])),
    st.builds(AddResource, kind=st.sampled_from(["database", "network", "storage", "queue"])),
    st.just(AddResource(kind="cache", size="cache.m6g.large")),
    st.builds(RemoveResource, resource_id=some_id),
    st.builds(AdjustThreshold, cpu_pct=st.none() | st.floats(0, 100)),
    st.builds(SetRecoveryPolicy, critical_steps=st.integers(1, 3)),
)
failures = st.builds(
    Failure,
    type=st.sampled_from(
        ["instance_kill", "instance_down", "az_outage", "database_overload", "network_latency"]
    ),
    zone=st.just("a"),
    start_step=st.integers(0, 4),
    end_step=st.integers(5, 9),
)


@st.composite
def scenarios(draw):
    machine = draw(st.sampled_from(machines))
    resources = [
        app(draw(st.integers(1, 6)), zones=("a", "b"), **machine),
        db(zones=("a",), max_connections=draw(st.sampled_from([1, 40, 500])), metered_io=True),
    ]
    extras = [balancer(), cache(), db("second"), Resource(id="files", kind="storage", capacity_rps=50)]
    extras += [app(0, "spare", zones=("c",)), Resource(id="other", kind="cache", zones=("a",))]
    resources += draw(st.lists(st.sampled_from(extras), unique=True))
    connections = ()
    if draw(st.booleans()):
        resources += [Resource(id="jobs", kind="queue", max_backlog=1e4), app(1, "worker")]
        connections = (Connection("app", "jobs"), Connection("jobs", "worker"), Connection("worker", "db"))
    return service(
        *resources,
        connections=connections,
        rps=draw(loads),
        profile=draw(profiles),
        patterns=draw(st.lists(st.sampled_from([Daily(), Noise(spread=1), FlashCrowds()]), max_size=2)),
        failures=draw(st.lists(failures, max_size=2)),
        random_failure_chance=draw(st.sampled_from([0, 0.5])),
        autoscaler=draw(st.sampled_from([None, Autoscaler()])),
    )


def take(episode, plan):
    """The actions that could apply, and their results."""
    for action in plan:
        try:
            if not episode.done:
                yield action, episode.step(action)
        except ActionError:
            pass


def numbers(value):
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from numbers(item)
    elif isinstance(value, float):
        yield value


@given(scenarios(), st.lists(actions, min_size=5, max_size=15))
def test_every_step_is_finite_and_adds_up(scenario, plan):
    episode, served = Episode(scenario), 0.0
    for _, step in take(episode, plan):
        served += step.metrics.served_rps * step.tick_seconds
        metrics, errors, part = step.metrics, step.errors, step.components
        assert all(map(math.isfinite, numbers(msgspec.to_builtins(step))))
        causes = [getattr(errors, cause) for cause in CAUSES]
        assert min(causes) >= 0 and sum(causes) == approx(100 * metrics.error_rate, abs=1e-9)
        assert sum(one.contribution_pct for one in errors.database_pressure_details) == approx(
            errors.database_pressure
        )
        assert sum(one.contribution_pct for one in errors.pool_saturation_details) == approx(
            errors.pool_saturation
        )
        assert all(one.connection_utilization > 1 for one in errors.pool_saturation_details)
        assert 0 <= metrics.p50_ms <= metrics.p95_ms <= metrics.p99_ms
        assert 0 <= metrics.cpu <= 1 + 1e-12 and 0 <= errors.queue_absorption <= 100 + 1e-9
        assert min(usd for name, usd in step.usd_per_hour.items() if name != "burst_credits") >= 0
        assert (
            0 <= part.performance <= 1
            and 0 < part.cost <= 1
            and -1 <= part.sla <= 0
            and -1 < part.stability <= 0
        )
    totals = episode.totals
    assert served <= totals.requests * (1 + 1e-9) and 0 <= totals.unfinished_rate <= 1
    assert min(totals.usd.values()) >= -1e-12
    assert sum(totals.lost_reward.values()) == approx(totals.training_reward - totals.full_reward, abs=1e-9)


@given(loads, st.integers(1, 20), profiles)
def test_what_the_database_is_offered_is_what_the_app_served(rps, nodes, profile):
    step = run(service(app(nodes), db(), rps=rps, profile=profile), 1)[0]
    lost_by_app = (step.errors.capacity_overload + step.errors.cpu_overload) / 100 * rps
    assert step.resources[1].routed_rps + lost_by_app == approx(rps)


@given(loads, st.integers(1, 40), st.integers(1, 9), profiles)
def test_more_nodes_never_cost_less_nor_serve_worse(rps, nodes, more, profile):
    few, many = (run(service(app(n), rps=rps, profile=profile), 1)[0].metrics for n in (nodes, nodes + more))
    assert many.list_usd_per_hour > few.list_usd_per_hour
    assert many.full_usd_per_hour > few.full_usd_per_hour
    assert many.error_rate <= few.error_rate
    assert many.p95_ms <= few.p95_ms * 1.001


@given(scenarios(), st.lists(actions, min_size=5, max_size=15), st.integers(0, 2**63 - 1))
def test_stepping_replaying_and_restoring_agree_to_the_bit(scenario, plan, seed):
    stepped = Episode(scenario, seed)
    taken = list(take(stepped, plan))
    replay = Episode(scenario, seed).replay([action for action, _ in taken], errors=True)
    assert replay.totals == stepped.totals
    assert replay.errors == [step.errors for _, step in taken]

    state = Episode(scenario, seed).save()
    for action, expected in taken:
        restored = Episode.restore(scenario, state)
        assert restored.step(action) == expected
        state = restored.save()
        assert Episode.restore(scenario, state).result() == expected


@given(scenarios(), st.integers(0, 1000))
def test_each_copy_of_a_vector_env_is_an_episode_to_the_bit_whatever_its_neighbours_do(scenario, seed):
    copies, random, pools = 11, np.random.default_rng(seed), scalable_pools(scenario)
    envs = AutoscaleVectorEnv(copies, scenario, pricing="full")
    observations = envs.reset(seed=seed)[0]
    running = {copy: Episode(scenario, seed + copy) for copy in range(copies)}
    for _ in range(12):
        levers, nodes = random.integers(len(pools), size=copies), random.choice([0, 0, 1, 2, 5, 9], copies)
        changes = (nodes - observations[range(copies), Obs.NODES + levers]).astype(int).tolist()
        observations = envs.step(np.column_stack([levers, nodes]))[0]
        for copy, episode in list(running.items()):
            episode.replay([to_action(pools[levers[copy]].id, changes[copy])])
            assert (envs.totals(copy), observations[copy].tolist()) == (
                episode.totals,
                episode.observation().tolist(),
            )
            if episode.done:
                del running[copy]
