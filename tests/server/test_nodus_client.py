"""The vendor's own client, pointed at our server."""

import json
import sys

import nodus
import pytest

from tests.events import paired, report
from tests.warm import rlverdict

TRAINER = """
import os
from nodus import RLEventEmitter

emit = RLEventEmitter(os.environ["NODUS_WORKLOAD_ID"])
for phase, passing in (("baseline", 5), ("evaluation", 25)):
    for task in range(30):
        emit.task_started(phase, f"t{task}")
        emit.task_completed(phase, f"t{task}", outcome="passed" if task < passing else "failed", reward=0.5)
emit.task_exception("training", "x", exception=KeyError("secret"))
print("done")
"""


@pytest.fixture
def vendor(server, key):
    with nodus.Client(key, base_url=server.url) as client:
        yield client


def test_it_reads_summaries_events_and_lists(api, vendor):
    workload_id = report(api, paired(53, 2, 36, 9)).rpartition("/")[2]
    summary = vendor.rl.summary(workload_id)
    assert (summary.comparison.change_pp, summary.comparison.reason) == (34, "comparable")
    first = vendor.rl.events(workload_id, limit=150)
    second = vendor.rl.events(workload_id, after=first.next_cursor)
    assert (len(first.events), first.has_more, len(second.events), second.has_more) == (150, True, 50, False)
    assert [workload.id for workload in vendor.list()] == [workload_id]
    vendor.cancel(workload_id)
    assert vendor.get(workload_id).status == "cancelled"
    with pytest.raises(nodus.NotFoundError):
        vendor.rl.summary("wl_none")


def test_its_emitter_runs_unchanged_under_the_wrapper(server, key, vendor):
    env = {"RLVERDICT_URL": server.url, "RLVERDICT_API_KEY": key}
    done = rlverdict("run", "--json", "--", sys.executable, "-c", TRAINER, env=env)
    result = json.loads(done.stdout)
    assert done.returncode == 0 and "done\n" in done.stderr and result["verdict"]["outcome"] == "improved"
    assert vendor.rl.summary(result["workload_id"]).phases["training"].errors == 1
    assert vendor.get(result["workload_id"]).status == "completed"
