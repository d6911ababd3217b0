import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cloud_api import (
    APP,
    NO_OP,
    SCALE_OUT,
    action,
    answer,
    batch,
    environment,
    refusal,
    simulation,
    step,
)
from tests.harness import WarmServer


def resources_of(stepped):
    return {resource["id"]: resource for resource in stepped["resources"]}


def test_an_empty_config_has_the_documented_defaults(api):
    body = {"simulationId": simulation(api).rpartition("/")[2], "episodeConfig": {"tickSeconds": 5}}
    made = answer(api.post("/api/rl/environments", json=body), 201)
    assert made["environment"]["episodeConfig"] == {
        "maxSteps": 300,
        "initialTraffic": 10_000,
        "targetSLA": {"maxLatencyP95": 200, "maxErrorRate": 1},
        "costBudgetPerHour": 10,
        "enableFailures": False,
        "tick_seconds": 60,
        "unmodeled_cost_penalty_per_dimension": 0.1,
        "seed": 0,
    }
    assert (made["observation"]["traffic"], made["observation"]["currentTime"]) == (10_000, 0)
    assert answer(api.get("/api/rl/environments")) == [made["environment"]]


def test_an_episode_from_start_to_reset(api):
    source = simulation(api)
    env = environment(api, source, maxSteps=2)
    assert api.delete(source).status_code == 204
    first, last = step(api, env, SCALE_OUT, tick_seconds=45), step(api, env)
    assert (first["t"], first["done"], first["sim_time_human"], first["obs"]["instances"]) == (
        1,
        False,
        "45s",
        2,
    )
    assert first["unmodeled_cost_warning"] == ["egress"] and first["unmodeled_cost_penalty"] == -0.1
    assert (last["done"], last["sim_time_human"], last["obs"]["currentTime"]) == (True, "1m 45s", 105)
    assert "tradeoffSummary" in last and "tradeoffSummary" not in first
    seen = answer(api.get(f"{env}/observation"))
    assert (seen["obs"], seen["metrics"]) == (last["obs"], last["metrics"])
    stored = answer(api.get(env))
    assert (stored["currentStep"], stored["totalReward"]) == (2, first["reward"] + last["reward"])

    assert refusal(api.post(f"{env}/step", json={"action": NO_OP})) == ("INVALID_REQUEST", "/action")
    again = answer(api.post(f"{env}/reset", headers={"Content-Type": "application/json"}))
    assert (again["environment"]["totalReward"], again["info"]) == (0, {"sim_time_human": "0s"})
    assert step(api, env, SCALE_OUT, tick_seconds=45) == first


def test_all_seven_actions_take_effect(api):
    env = environment(api, maxSteps=20)
    clamped = step(api, env, action("scale_out", instanceCount=9))["info"]
    assert [clamped[name] for name in ("scale_clamped", "requested", "actual", "limit")] == [True, 9, 5, 6]
    assert step(api, env, action("scale_in", instanceCount=3, resourceId="app"))["obs"]["instances"] == 3
    added = step(api, env, action("add_resource", resourceType="cache", zoneKey="b"))
    cache_id = added["info"]["resource_id"]
    assert resources_of(added)[cache_id]["location"] == {"zoneKey": "b"}
    assert cache_id not in resources_of(step(api, env, action("remove_resource", resourceId=cache_id)))
    changed = step(
        api, env, action("set_recovery_policy", resourceId="db", recoveryPolicy={"criticalSteps": 9})
    )
    assert [one["recoveryPolicy"]["criticalSteps"] for one in changed["resources"]] == [4, 9]
    step(api, env, action("adjust_threshold", cpuThreshold=10))
    assert step(api, env, NO_OP)["obs"]["instances"] > 3


def test_a_batch_is_its_steps_one_by_one_up_to_the_end(api):
    actions = [
        SCALE_OUT,
        action("add_resource", targetSize="t3.medium"),
        NO_OP,
        action("scale_in"),
        NO_OP,
        NO_OP,
    ]
    source = simulation(api)
    one, other = (
        environment(api, source, targetTrafficPattern="wave", enableFailures=True) for _ in range(2)
    )
    assert batch(api, one, actions) == [step(api, other, asked) for asked in actions[:5]]
    assert answer(api.get(one))["totalReward"] == answer(api.get(other))["totalReward"]


def test_the_longest_batch_arrives_whole(api):
    results = batch(api, environment(api, maxSteps=1000), [NO_OP] * 1000)
    assert [result["t"] for result in results] == list(range(1, 1001))


def test_reward_weights_are_normalised_and_used(api):
    env = environment(api, unmodeled_cost_penalty_per_dimension=0)
    reset = answer(
        api.post(f"{env}/reset", json={"rewardWeights": {"cost": 4, "resilience": 0, "latency": 0}})
    )
    assert reset["environment"]["rewardWeights"]["cost"] == 1
    stepped = step(api, env)
    assert stepped["reward"] == stepped["reward_components"]["cost"]
    zeros = {"rewardWeights": {"cost": 0, "resilience": 0, "latency": 0}}
    assert refusal(api.post(f"{env}/reset", json=zeros))[1] == "/rewardWeights"


def test_a_cancelled_environment_can_be_read_and_not_stepped(api):
    env = environment(api)
    first, second = answer(api.delete(env)), answer(api.delete(env))
    assert first["cancelledAt"] == second["cancelledAt"] and first["message"] != second["message"]
    assert answer(api.get(env))["isActive"] is False
    assert (
        api.post(f"{env}/step", json={"action": NO_OP}).status_code
        == api.post(f"{env}/reset").status_code
        == 400
    )


def test_bad_steps_point_at_the_field_and_change_nothing(api):
    env = environment(api)
    step(api, env)
    before = answer(api.get(env)), answer(api.get(f"{env}/observation"))
    for body, code, pointer in [
        ({"action": {"type": "explode"}}, "INVALID_FIELD", "/action/type"),
        ({"action": NO_OP, "tickSeconds": 5}, "INVALID_FIELD", "/tickSeconds"),
        ({"action": NO_OP, "tick_seconds": 3601}, "INVALID_FIELD", "/tick_seconds"),
        ({}, "MISSING_REQUIRED", "/action"),
        (
            {"action": action("scale_out", instanceCount=0)},
            "INVALID_FIELD",
            "/action/parameters/instanceCount",
        ),
        (
            {"action": action("adjust_threshold", cpuThreshold=float("nan"))},
            "INVALID_FIELD",
            "/action/parameters/cpuThreshold",
        ),
        ({"action": action("remove_resource")}, "MISSING_REQUIRED", "/action/parameters/resourceId"),
        (
            {"action": action("remove_resource", resourceId="x")},
            "INVALID_FIELD",
            "/action/parameters/resourceId",
        ),
        (
            {"action": action("add_resource", targetSize="m5.lage")},
            "UNKNOWN_SIZE",
            "/action/parameters/targetSize",
        ),
        (
            {"action": action("add_resource", resourceType="security")},
            "INVALID_FIELD",
            "/action/parameters/resourceType",
        ),
        ({"action": action("add_resource", resource=APP)}, "INVALID_FIELD", "/action/parameters/resource"),
    ]:
        assert refusal(api.post(f"{env}/step", content=json.dumps(body))) == (code, pointer)
        in_batch = json.dumps({"steps": [{"action": SCALE_OUT}, body]})
        assert refusal(api.post(f"{env}/batch-step", content=in_batch)) == (code, f"/steps/1{pointer}")
    assert refusal(api.post(f"{env}/batch-step", json={"steps": [{"action": NO_OP}] * 1001}))[1] == "/steps"
    assert api.post(f"{env}/step", content=b" " * (2**20 + 1)).status_code == 413
    assert api.post(f"{env}/step", content=b'{"action":{"x":' + b"[" * 100_000).status_code == 400
    assert (answer(api.get(env)), answer(api.get(f"{env}/observation"))) == before


@pytest.mark.parametrize(
    ("change", "pointer"),
    [
        ({"webhookUrl": "https://127.0.0.1/hook"}, "/webhookUrl"),
        ({"episodeConfig": {"policyGate": {"enabled": True}}}, "/episodeConfig/policyGate/enabled"),
        ({"episodeConfig": {"evalCostOverrides": {"egres": 1}}}, "/episodeConfig/evalCostOverrides/egres"),
        ({"episodeConfig": {"targetTrafficPattern": "custom"}}, "/episodeConfig/targetTrafficPattern"),
        ({"episodeConfig": {"scenarioId": "storefront"}}, "/episodeConfig/scenarioId"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(api, change, pointer):
    body = {"simulationId": simulation(api).rpartition("/")[2], "episodeConfig": {}} | change
    assert refusal(api.post("/api/rl/environments", json=body))[1] == pointer


def test_steps_at_once_through_two_servers_are_all_applied(server, key, api, tmp_path):
    source, short = simulation(api), environment(api, maxSteps=1)
    env, alone = (environment(api, source, maxSteps=60, targetTrafficPattern="ramp") for _ in range(2))
    with (
        WarmServer(tmp_path, server.database_url) as second,
        second.http(key) as other,
        ThreadPoolExecutor(8) as pool,
    ):
        step(other, env)
        stepped = list(pool.map(lambda at: step((api, other)[at % 2], env), range(59)))
        list(pool.map(lambda at: answer((api, other)[at % 2].post(f"{source}/step")), range(20)))
        # Each server remembers the episode as it left it, which the other then changes.
        answer(other.post(f"{short}/reset"))
        assert step(api, short)["done"]
        assert other.post(f"{short}/step", json={"action": NO_OP}).status_code == 400
        answer(other.post(f"{short}/reset"))
        assert step(api, short)["t"] == 1
    assert sorted(stepped, key=lambda one: one["t"]) == batch(api, alone, [NO_OP] * 60)[1:]
    assert [one["timestamp"] for one in answer(api.get(f"{source}/metrics"))] == list(range(1, 21))
