import pytest

from rlverdict.cloud import scenario_names
from tests.cloud_api import APP, DB, SHOP, answer, refusal, simulation


def steps(api, path, count):
    return [answer(api.post(f"{path}/step")) for _ in range(count)]


def app_with(**characteristics):
    return {"resources": [APP | {"characteristics": characteristics}, DB]}


def test_a_simulation_from_creation_to_deletion(api):
    app = APP | {
        "x": 3,
        "metadata": {"team": "a\0b"},
        "characteristics": {"capacityRps": 500, "colour": "red"},
    }
    made = answer(api.post("/api/simulations", json=SHOP | {"resources": [app, DB], "unknown": 1}), 201)
    path = f"/api/simulations/{made['id']}"
    assert (made["currentTime"], made["effectiveMinInstances"], made["effectiveMaxInstances"]) == (0, 1, 6)
    assert made["resources"][0]["metadata"] == app["metadata"]
    assert made["resources"][0]["characteristics"].items() >= app["characteristics"].items()
    assert made["connections"][0]["id"]
    assert answer(api.get("/api/simulations")) == [answer(api.get(path))] == [made]
    assert api.get(f"{path}/cost-breakdown").status_code == 404

    first = answer(api.post(f"{path}/step"))
    second = answer(api.post(f"{path}/step", json={"traffic": 100}))
    third = answer(api.post(f"{path}/step"))
    assert [one["metrics"]["offeredRps"] for one in (first, second, third)] == [400, 100, 100]
    assert first["metrics"]["cpuUsage"] > 70 > third["metrics"]["cpuUsage"]
    assert answer(api.get(f"{path}/metrics")) == [one["metrics"] for one in (first, second, third)]

    costs = answer(api.get(f"{path}/cost-breakdown"))
    listed = sum(row["costPerHour"] for row in costs["resources"])
    assert listed == pytest.approx(third["metrics"]["costPerHour"])
    assert listed + costs["residualCostPerHour"] == pytest.approx(sum(costs["dimensions"].values()))

    assert api.patch(path, json={"resources": [APP]}).status_code == 409
    assert answer(api.patch(path, json={"name": "other", "maxInstances": 3}))["effectiveMaxInstances"] == 3
    assert api.delete(path).status_code == 204
    assert api.get(path).status_code == api.get(f"{path}/metrics").status_code == 404


def test_every_scenario_is_listed_and_its_resources_can_be_sent_back(api):
    listed = answer(api.get("/api/scenarios"))
    assert [one["id"] for one in listed] == scenario_names()
    for one in listed:
        own = simulation(api, resources=one["resources"], connections=one["connections"], maxInstances=None)
        built_in = simulation(api, scenarioId=one["id"], resources=None, connections=None, maxInstances=None)
        assert answer(api.get(own))["resources"] == answer(api.get(built_in))["resources"] == one["resources"]
    assert api.get("/api/scenarios/nothing").status_code == 404


@pytest.mark.parametrize(
    ("pattern", "traffic"),
    [
        ({"type": "step", "parameters": {"endTraffic": 100}}, [400, 100, 100, 100, 100]),
        ({"type": "burst", "endTime": 3, "parameters": {"peakTraffic": 900}}, [400, 900, 900, 400, 400]),
        ({"type": "ramp", "endTime": 3, "parameters": {"endTraffic": 600}}, [400, 400, 500, 600, 600]),
        ({"type": "wave", "parameters": {"amplitude": 100, "period": 4}}, [400, 400, 500, 400, 300]),
        (
            {
                "type": "custom",
                "parameters": {"points": [{"time": 0, "traffic": 0}, {"time": 2, "traffic": 20}]},
            },
            [400, 0, 10, 20, 20],
        ),
    ],
)
def test_patterns_shape_the_traffic_until_switched_off(api, pattern, traffic):
    path = simulation(api)
    made = answer(api.post(f"{path}/patterns", json={"name": "p", "startTime": 1} | pattern), 201)
    assert answer(api.get(f"{path}/patterns")) == [made]
    assert [one["metrics"]["offeredRps"] for one in steps(api, path, 5)] == pytest.approx(traffic)
    assert answer(api.patch(f"/api/patterns/{made['id']}", json={"isActive": False})) == made | {
        "isActive": False
    }
    assert steps(api, path, 1)[0]["metrics"]["offeredRps"] == 400
    assert api.delete(f"/api/failures/{made['id']}").status_code == 404
    assert [api.delete(f"/api/patterns/{made['id']}").status_code for _ in range(2)] == [204, 404]


def test_a_failure_lasts_for_its_duration_and_is_logged(api):
    path = simulation(api)
    down = {"name": "crash", "type": "instance_down", "startTime": 1, "duration": 2, "targetResourceId": "db"}
    answer(api.post(f"{path}/failures", json=down), 201)
    assert [one["metrics"]["errorRate"] > 50 for one in steps(api, path, 4)] == [False, True, True, False]
    note = answer(api.post(f"{path}/events", json={"message": "seen"}), 201)
    events = answer(api.get(f"{path}/events"))
    assert "crash began (instance_down)" in [event["message"] for event in events] and events[-1] == note
    assert api.delete(f"{path}/events").status_code == 204
    assert answer(api.get(f"{path}/events")) == [] and len(answer(api.get(f"{path}/metrics"))) == 4


def test_a_kill_scheduled_in_the_past_strikes_now(api):
    path = simulation(api, **app_with(instanceCount=3))
    steps(api, path, 2)
    answer(api.post(f"{path}/failures", json={"name": "k", "type": "instance_kill", "startTime": 0}), 201)
    assert steps(api, path, 2)[-1]["simulation"]["resources"][0]["characteristics"]["instanceCount"] == 2


def test_the_autoscaler_acts_when_it_is_configured(api):
    path = simulation(api, autoscalingConfig={"scaleOutCpuThreshold": 50})
    scaled = steps(api, path, 1)[0]["simulation"]
    assert scaled["scalingHistory"][0]["action"] == "scale_out"
    assert scaled["autoscalingConfig"]["maxInstances"] == 6


@pytest.mark.parametrize(
    ("change", "code", "pointer"),
    [
        ({"resources": None}, "MISSING_REQUIRED", "/resources"),
        ({"resources": [DB], "connections": []}, "INVALID_FIELD", "/resources"),
        ({"resources": [APP, APP, DB]}, "INVALID_FIELD", "/resources"),
        ({"resources": [APP, DB | {"type": "kubernetes"}]}, "INVALID_FIELD", "/resources/1/type"),
        ({"resources": [APP | {"provider": "ibm"}, DB]}, "UNKNOWN_PROVIDER", "/resources/0/provider"),
        (app_with(size="m5.lage"), "UNKNOWN_SIZE", "/resources/0/characteristics/size"),
        (app_with(capacityRps=-1), "INVALID_FIELD", "/resources/0/characteristics/capacityRps"),
        (app_with(replicaOf="db"), "INVALID_FIELD", "/resources/0/characteristics/replicaOf"),
        (app_with(serviceFamily="lambda"), "INVALID_FIELD", "/resources/0/characteristics/serviceFamily"),
        ({"connections": [{"sourceId": "app", "targetId": "x"}]}, "INVALID_FIELD", "/connections/0/targetId"),
        ({"minInstances": 7}, "INVALID_FIELD", "/maxInstances"),
        ({"resilienceConfig": {"enabled": True}}, "INVALID_FIELD", "/resilienceConfig"),
        ({"scenarioId": "storefront"}, "INVALID_FIELD", "/resources"),
        ({"scenarioId": "own.toml", "resources": None, "connections": None}, "INVALID_FIELD", "/scenarioId"),
        ({"seed": 2**63}, "INVALID_FIELD", "/seed"),
        ({"name": "a\0b"}, "INVALID_FIELD", "/name"),
    ],
)
def test_a_bad_simulation_is_refused_at_its_field(api, change, code, pointer):
    assert refusal(api.post("/api/simulations", json=SHOP | change)) == (code, pointer)
    assert answer(api.get("/api/simulations")) == []


def test_a_bad_schedule_is_refused_at_its_field(api):
    path = simulation(api)
    for kind, body, pointer in [
        ("patterns", {"type": "ramp", "parameters": {"duration": 5}}, "/parameters/endTraffic"),
        ("patterns", {"type": "step", "endTime": 2, "parameters": {"endTraffic": 5}}, "/endTime"),
        ("failures", {"type": "permanent_data_loss"}, "/type"),
        ("failures", {"type": "instance_down", "targetResourceId": "x"}, "/targetResourceId"),
    ]:
        assert refusal(api.post(f"{path}/{kind}", json={"name": "n", "startTime": 2} | body))[1] == pointer
        assert answer(api.get(f"{path}/{kind}")) == []
