import json
import os

import pytest

from tests.events import event, marked, paired, phase, report
from tests.harness import Server, rlverdict


def printed(*arguments, **options):
    done = rlverdict(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_real_pair_before_and_after_a_restart(shared_data):
    pair = [shared_data / "results/verifiers" / f"wiki_qwen3_4b_{when}" for when in ("before", "after")]
    sentence = rlverdict("compare", *pair).stdout.splitlines()[0]
    assert (
        sentence == "Improved: 55% to 89%, +34 points (95% interval +24.0 to +44.2); 36 tasks gained, 2 lost."
    )
    imported = printed("import", *pair)
    assert imported["verdict"] == printed("compare", *pair)["verdict"]
    for _ in range(2):
        with Server(os.environ["RLVERDICT_HOME"]) as server, server.http(server.owner_key) as api:
            assert (
                api.get(f"/v1/workloads/{imported['workload_id']}/rl-summary").json()["comparison"][
                    "change_pp"
                ]
                == 34
            )


def test_an_export_imports_again(server, key, api, tmp_path):
    events = [*paired(5, 1, 20, 5), *phase("training", 2, 4, step=3, rewards={"format": 1}, output="é\n")]
    path = report(api, events, dropped_events=2, dropped_training_events=2)
    api.post(f"{path}/rl-events", json={"events": [event("baseline", "t0", "failed")], "generation": 2})
    api.post(f"{path}/rl-events", json={"events": [event("baseline", "t1", "error")], "stage_id": "other"})
    export = tmp_path / "export.jsonl"
    export.write_text(
        rlverdict(
            "export", path.rpartition("/")[2], env={"RLVERDICT_URL": server.url, "RLVERDICT_API_KEY": key}
        ).stdout
    )
    copy, original = printed("import", export), api.get(f"{path}/rl-summary").json()
    assert copy["summary"] == original | {"workload_id": copy["workload_id"]}
    assert copy["verdict"] == api.get(f"{path}/rl-verdict").json()
    assert printed("summarize", export)["summary"]["phases"] == original["phases"]

    export.write_text("".join(export.read_text().splitlines(keepends=True)[:-3]))
    assert "export again" in rlverdict("import", export).stderr
    assert len(printed("list")) == 1


def test_a_phase_past_the_cap_stores_nothing(tmp_path):
    log = tmp_path / "train.log"
    log.write_text(marked(paired(5, 1, 20, 5)))
    done = rlverdict("import", log, env={"RLVERDICT_EVENTS_PER_PHASE": "10"})
    assert done.returncode == 2 and printed("list") == []


def test_summarize_reads_standard_input_among_other_output():
    text = "loading\n" + marked(paired(1, 1, 7, 12)).replace("\n", "\r\n") + '{"loss": 0.3}\nbye'
    result = printed("summarize", "-", stdin=text)
    assert result["summary"]["comparison"]["reason"] == "comparable"
    assert result["verdict"]["interval"] == pytest.approx([0.0260, 0.5172], abs=5e-5)


def test_a_bad_event_names_its_line_and_field(tmp_path):
    log = tmp_path / "events.jsonl"
    log.write_text("".join(json.dumps(e) + "\n" for e in [event("baseline", "a"), event("eval", "a")]))
    done = rlverdict("summarize", log)
    assert (
        done.returncode == 2 and done.stderr.count("\n") == 1 and "events.jsonl, line 2: phase" in done.stderr
    )


def test_a_log_still_being_written_is_provisional(tmp_path):
    log = tmp_path / "train.log"
    log.write_text(marked(paired(5, 0, 20, 5)) + 'nodus.rl_event {"event_id": "x')
    done = rlverdict("summarize", log, "--require", "improved")
    assert done.returncode == 1 and done.stdout.startswith("Improved so far")
