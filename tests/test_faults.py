"""Short forms of the fault script, and proof that its checks notice a loss."""

import sqlite3
import sys
from contextlib import closing

import pytest

from benchmarks import bad_input, faults
from rlverdict.store.database import Database
from tests.harness import WarmServer

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="sets limits on a running process, as only Linux can"
)


@pytest.fixture(autouse=True)
def warm_servers(monkeypatch):
    monkeypatch.setattr(faults, "Server", WarmServer)


def held(result):
    """What a fault did, provided that nothing went wrong."""
    done, broken = result
    assert broken and not any(broken.values()), broken
    return done


def test_kills(tmp_path, new_database_url):
    done = held(faults.kills(tmp_path, new_database_url(), range(2)))
    assert done["kills"] == 2 and min(done["events"], done["steps"], done["jobs"]) > 0


def test_many_writers(tmp_path, new_database_url):
    done = held(faults.many_writers(tmp_path, new_database_url(), seconds=1, writers=16))
    assert done["events"] >= 16 * faults.EVENTS_A_BATCH


def test_a_store_that_loses_things_is_caught(tmp_path):
    Database(f"sqlite:///{tmp_path / 'rlverdict.db'}").close()
    with closing(sqlite3.connect(tmp_path / "rlverdict.db")) as sabotaged:
        for table, seq in (("events", 3), ("transcripts", 5)):
            sabotaged.execute(
                f"CREATE TRIGGER lossy_{table} AFTER INSERT ON {table} BEGIN DELETE FROM {table} WHERE seq = {seq}; END"
            )
    _, broken = faults.many_writers(tmp_path, None, seconds=0.5, writers=1)
    assert +broken == {
        "events lost": 1,
        "transcripts lost or damaged": 1,
        "events that the cursor missed or repeated": 1,
    }


@pytest.mark.usefixtures("postgres")
def test_postgres_restart(tmp_path):
    done = held(faults.postgres_restart(tmp_path))
    assert done["events"] > done["during the outage"] >= 20


def test_full_disk(tmp_path):
    done = held(faults.full_disk(tmp_path))
    assert done["events"] > done["during the outage"] >= 20


def test_oversized_bodies(tmp_path):
    assert held(bad_input.oversized_bodies(tmp_path))["peak MB"] < 700


def test_the_whole_openapi_document(tmp_path, monkeypatch):
    monkeypatch.setattr(bad_input, "Server", WarmServer)
    done = held(bad_input.schema_fuzz(tmp_path, None, examples=3))
    assert done["requests"] > done["operations"] >= 55


def test_damaged_event_lines():
    done = held(bad_input.line_fuzz(60))
    assert min(done["read"], done["refused with a message"]) > 0
