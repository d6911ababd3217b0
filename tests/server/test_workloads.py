import json

import pytest

from tests.events import event, paired, phase, report

RL = {"schema_version": 1, "environment_id": "gsm8k", "mode": "evaluate", "model": "m", "planned_tasks": 3}


def summary(api, path):
    return api.get(f"{path}/rl-summary").json()


def test_the_vendors_example(api):
    events = [*phase("baseline", 51, 64), *phase("evaluation", 56, 64), event("training", "x", "started")]
    for item in events[:-1]:
        item["reward"] = float(item["outcome"] == "passed")
    path = report(api, events)
    counts = {"attempts": 64, "scored": 64, "errors": 0, "in_progress": 0, "reward_samples": 64}
    assert summary(api, path) == {
        "schema_version": 1,
        "workload_id": path.rpartition("/")[2],
        "phases": {
            "baseline": counts | {"passed": 51, "failed": 13, "pass_rate": 0.796875, "mean_reward": 0.796875},
            "training": dict.fromkeys([*counts, "passed", "failed"], 0)
            | {"in_progress": 1, "pass_rate": None, "mean_reward": None},
            "evaluation": counts | {"passed": 56, "failed": 8, "pass_rate": 0.875, "mean_reward": 0.875},
        },
        "comparison": {
            "baseline_pass_rate": 0.796875,
            "evaluation_pass_rate": 0.875,
            "change_pp": 7.8125,
            "resolution_pp": 1.5625,
            "comparable": True,
            "measurable": True,
            "reason": "comparable",
            "message": "",
        },
        "dropped_events": 0,
        "truncated": False,
    }


@pytest.mark.parametrize(
    ("events", "lost", "reason", "comparable", "measurable"),
    [
        (paired(1, 0, 3, 1), 1, "incomplete_events", False, False),
        ([*paired(1, 0, 3, 1), event("baseline", "more")], 0, "different_attempt_counts", False, False),
        ([event("baseline", "a"), event("evaluation", "b")], 0, "different_tasks", False, False),
        (
            [*paired(2, 0, 0, 0), event("baseline", "t0", attempt=2), event("evaluation", "t1", attempt=2)],
            0,
            "different_tasks",
            False,
            False,
        ),
        (paired(0, 0, 0, 3), 0, "none_passed", True, False),
        (paired(3, 0, 0, 0), 0, "all_passed", True, False),
        (paired(1, 1, 0, 1), 0, "smallest_step", True, True),
        (paired(1, 1, 1, 1), 0, "comparable", True, True),
        (paired(0, 0, 4, 0), 0, "comparable", True, True),
    ],
)
def test_each_reason(api, events, lost, reason, comparable, measurable):
    found = summary(api, report(api, events, dropped_events=lost))["comparison"]
    assert (found["reason"], found["comparable"], found["measurable"]) == (reason, comparable, measurable)
    assert bool(found["message"]) == (reason != "comparable")


def test_comparison_is_null_until_both_phases_have_a_score(api):
    events = [
        event("baseline", "a"),
        event("evaluation", "a", "error"),
        event("evaluation", "b", None, reward=0.5),
    ]
    found = summary(api, report(api, events, dropped_events=2))
    assert found["comparison"] is None and found["truncated"]
    assert [found["phases"]["evaluation"][name] for name in ("attempts", "errors", "reward_samples")] == [
        2,
        1,
        0,
    ]


def test_a_resend_is_a_duplicate_and_other_content_is_a_conflict(api):
    first = event("baseline", "a", rewards={"x": 1, "y": 2})
    path = report(api, [first])
    resend = [first | {"rewards": {"y": 2.0, "x": 1.0}}, event("baseline", "b"), event("baseline", "b")]
    assert api.post(f"{path}/rl-events", json={"events": resend}).json() == {"accepted": 1, "duplicates": 2}
    changed = {"events": [event("baseline", "c"), first | {"outcome": "failed"}]}
    conflict = api.post(f"{path}/rl-events", json=changed)
    assert (conflict.status_code, conflict.json()["error"], conflict.json()["index"]) == (
        409,
        "event_conflict",
        1,
    )
    assert summary(api, path)["phases"]["baseline"]["attempts"] == 2
    assert api.post(f"{path}/rl-events", json=changed | {"generation": 2}).json()["accepted"] == 2
    assert summary(api, path)["phases"]["baseline"]["failed"] == 1


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"attempt": 0}, "attempt"),
        ({"attempt": True}, "attempt"),
        ({"attempt": "1"}, "attempt"),
        ({"phase": "eval"}, "phase"),
        ({"task_id": " a"}, "task_id"),
        ({"task_id": "é" * 65}, "task_id"),
        ({"event_id": "a\x00"}, "event_id"),
        ({"outcome": None}, "outcome"),
        ({"kind": "task_started"}, "outcome"),
        ({"reward": "1"}, "reward"),
        ({"duration_ms": -1}, "duration_ms"),
        ({"message": "\x1b[2J"}, "message"),
        ({"output": "x" * 4097}, "output"),
        ({"rewrad": 1}, "rewrad"),
        ({"step": -1}, "step"),
    ],
)
def test_an_invalid_event_is_named_and_nothing_is_stored(api, change, field):
    path = report(api, [])
    answer = api.post(
        f"{path}/rl-events", json={"events": [event("baseline", "a"), event("baseline", "b") | change]}
    )
    assert answer.status_code == 400
    assert (answer.json()["index"], answer.json()["field"]) == (1, field)
    assert f"events[1].{field}" in answer.json()["message"]
    assert api.get(f"{path}/rl-events").json()["events"] == []


@pytest.mark.parametrize("number", ["NaN", "Infinity", "-Infinity", "1e999"])
def test_a_number_that_json_lacks_is_named_too(api, number):
    body = json.dumps({"events": [event("baseline", "a"), event("baseline", "b", reward=7)]}).replace(
        "7", number
    )
    answer = api.post(f"{report(api, [])}/rl-events", content=body)
    assert answer.status_code == 400 and "events[1].reward" in answer.json()["message"]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b"[]", 400),
        (b'{"events": [', 400),
        (b'{"events": [], "stage_id": "\xff"}', 400),
        (b'{"events": ' + b"[" * 100_000, 400),
        (json.dumps({"events": [event("baseline", "a", input='"' * 4096, output='"' * 4096)]}).encode(), 400),
        (json.dumps({"events": phase("baseline", 0, 10_001)}).encode(), 413),
        (b" " * (32 * 2**20 + 1), 413),
    ],
    ids=["empty", "array", "cut", "not-utf8", "deep", "large-event", "many-events", "many-bytes"],
)
def test_bad_bodies(api, body, status):
    answer = api.post(f"{report(api, [])}/rl-events", content=body)
    assert answer.status_code == status and {"error", "message"} <= answer.json().keys()


def test_losses_keep_the_highest_count_of_each_stream(api):
    path = report(api, paired(5, 0, 20, 5), dropped_events=3, dropped_training_events=3)
    api.post(f"{path}/rl-events", json={"events": [], "dropped_events": 2, "dropped_training_events": 2})
    assert summary(api, path)["dropped_events"] == 3
    assert api.get(f"{path}/rl-verdict").json()["outcome"] == "improved"
    api.post(f"{path}/rl-events", json={"events": [], "generation": 2, "dropped_events": 4})
    assert summary(api, path)["dropped_events"] == 7
    assert api.get(f"{path}/rl-verdict").json()["outcome"] == "not_comparable"


def test_event_pages(api):
    path = report(api, phase("baseline", 3, 5, step=7, rewards={"format": 1}))
    first = api.get(f"{path}/rl-events", params={"limit": 3, "after": ""})
    assert first.headers["cache-control"] == "no-store" and first.json()["has_more"]
    row = first.json()["events"][0]
    assert row.keys() == {"id", "stage_id", "generation", "received_at", "event"} and row["id"].isdigit()
    assert row["event"].keys() == {"event_id", "phase", "task_id", "attempt", "kind", "outcome"}
    rest = api.get(f"{path}/rl-events", params={"after": first.json()["next_cursor"]}).json()
    assert [row["event"]["task_id"] for row in rest["events"]] == ["t3", "t4"] and not rest["has_more"]
    assert api.get(f"{path}/rl-events", params={"after": rest["next_cursor"]}).json() == rest | {"events": []}
    for name, value in [("after", row["id"]), ("after", "c99"), ("limit", 0), ("limit", 201), ("limit", "x")]:
        answer = api.get(f"{path}/rl-events", params={name: value})
        assert (answer.status_code, answer.json()["error"]) == (
            400,
            f"invalid_{name}".replace("after", "cursor"),
        )


def test_idempotency_key(api):
    post = lambda name: api.post("/v1/workloads", json={"name": name}, headers={"Idempotency-Key": "k"})  # noqa: E731
    first, again, other = post("a"), post("a"), post("b")
    assert first.status_code == again.status_code == 202 and first.json() == again.json()
    assert "idempotent-replayed" not in first.headers and again.headers["idempotent-replayed"] == "true"
    assert (other.status_code, other.json()["error"]) == (409, "idempotency_conflict")


@pytest.mark.parametrize(
    "body", [{"command": "x"}, {"source": {"command": ["x"]}}, {"stages": [{"source": {"command": ["x"]}}]}]
)
def test_a_command_is_refused(api, body):
    answer = api.post("/v1/workloads", json=body)
    assert answer.status_code == 400 and "rlverdict run" in answer.json()["message"]


def test_rl_metadata(api):
    path = f"/v1/workloads/{api.post('/v1/workloads', json={'rl': RL}).json()['id']}"
    assert api.get(path).json()["payload"]["rl"] == RL
    refused = api.post(f"{path}/rl-events", json={"events": [event("training", "a")]})
    assert "events[0].phase" in refused.json()["message"]
    assert api.post("/v1/workloads", json={"rl": RL | {"mode": "x"}}).status_code == 400


def test_lifecycle(api):
    path = report(api, [event("baseline", "a")])
    assert api.get(path).json()["status"] == "running"
    assert api.post(f"{path}/finish", json={"status": "completed"}).json()["status"] == "completed"
    assert api.post(f"{path}/cancel").json()["status"] == "cancel_requested"
    assert api.post(f"{path}/rl-events", json={"events": [event("baseline", "late")]}).json()["accepted"] == 1
    assert api.get(path).json()["status"] == "completed"
    assert api.post(f"{path}/resume").json()["generation"] == 2
    assert api.delete(path).status_code == 204
    assert api.get(f"{path}/rl-summary").status_code == 404


def test_listing(api):
    paths = [report(api, [], name) for name in ("Über 100%", "b", "c")]
    api.post(f"{paths[1]}/cancel")

    def names(**params):
        page = api.get("/v1/workloads", params=params).json()
        return [row["name"] for row in page["workloads"]], page.get("next_offset")

    assert names(limit=2) == (["c", "b"], 2)
    assert names(limit="many", offset=2) == (["Über 100%"], None)
    assert names(status="active,nonsense") == (["c", "Über 100%"], None)
    assert names(status="terminal") == (["b"], None)
    assert names(search="über") == names(search="%") == (["Über 100%"], None)


def test_task_filters(api):
    path = report(api, [*paired(1, 2, 3, 1), event("evaluation", "t0", "error", attempt=2)])
    page = api.get(f"{path}/rl-tasks", params={"filter": "gained", "limit": 2}).json()
    assert page["counts"] == {"all": 7, "gained": 3, "lost": 2, "errored": 1} and page["next_offset"] == 2
    assert [(row["task_id"], row["change"]) for row in page["tasks"]] == [("t3", 1), ("t4", 1)]
    assert api.get(f"{path}/rl-tasks", params={"filter": "best"}).status_code == 400


def test_the_verdict_follows_new_events_and_judges_the_last_checkpoint(api):
    path = report(api, [*phase("baseline", 10, 40), *phase("evaluation", 30, 40, step=9)])
    assert api.get(f"{path}/rl-verdict").json()["outcome"] == "improved"
    api.post(f"{path}/rl-events", json={"events": phase("evaluation", 11, 40, step=10)})
    verdict = api.get(f"{path}/rl-verdict").json()
    assert (verdict["outcome"], verdict["step"]) == ("inconclusive", 10)
    assert [(c["step"], c["outcome"], c["confidence"]) for c in verdict["checkpoints"]] == [
        (9, "improved", 0.975)
    ]


@pytest.mark.parametrize("strange", ["%00", "x" * 500, "%ff", "a%20b"])
def test_strange_ids_are_not_found(api, strange):
    answer = api.get(f"/v1/workloads/{strange}/rl-summary")
    assert (answer.status_code, answer.json()["error"]) == (404, "not_found")
