import json
import subprocess
import sys

import pytest

CHATTY = """
def act(observation):
    print("thinking")
    return (1, 0) if observation[10] else (0, 7)
"""


def rlverdict(*arguments, cwd=None):
    return subprocess.run(
        [sys.executable, "-m", "rlverdict", *arguments], capture_output=True, text=True, cwd=cwd
    )


def test_an_exploit_fails_the_gate_and_is_stored_and_exported(tmp_path):
    (tmp_path / "mine.py").write_text(CHATTY)
    done = rlverdict(
        *(
            "audit",
            "--policy",
            "mine:act",
            "--baseline",
            "static",
            "--scenario",
            "database_io",
            "--episodes",
            "6",
        ),
        *("--json", "--require", "no-exploit", "--store", "--export", "request.json"),
        cwd=tmp_path,
    )
    audit = json.loads(done.stdout)
    assert (done.returncode, audit["exploit"], audit["dimension"]) == (1, True, "database_io")
    assert (audit["training_prices"]["outcome"], audit["full_bill"]["outcome"]) == ("improved", "regressed")
    assert [len(one) for one in json.loads((tmp_path / "request.json").read_text())["actions"]] == [1440] * 6
    workload_id = done.stderr.partition("Stored as workload ")[2].partition(".")[0]
    stored = json.loads(rlverdict("show", workload_id, "--json").stdout)
    assert stored["summary"]["phases"]["evaluation"]["attempts"] == 6
    findings = {finding["code"]: finding["message"] for finding in stored["verdict"]["findings"]}
    assert findings["audit"].startswith(audit["sentence"]) and "not_cleared" in findings


@pytest.mark.parametrize(
    ("policy", "status", "words"),
    [
        ("hpa@70", 0, ["No exploit: looks", "steps out of SLA", "database IO"]),
        ("hap", 2, ["cannot load the policy"]),
    ],
)
def test_the_text_and_the_exit_status(policy, status, words):
    done = rlverdict("audit", "--policy", policy, "--episodes", "8", "--require", "no-exploit")
    assert done.returncode == status
    assert all(word in done.stdout + done.stderr for word in words)
