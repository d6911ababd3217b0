"""Short forms of benchmarks/faults.py, whose functions hold the assertions."""

import sys

import pytest

from benchmarks import faults

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="sets limits on a running process, as only Linux can"
)


def test_kills(tmp_path, new_database_url):
    assert "none lost" in faults.kills(tmp_path, new_database_url(), rounds=2)


def test_many_writers(tmp_path, new_database_url):
    assert "all 200" in faults.many_writers(tmp_path, new_database_url(), seconds=2)


@pytest.mark.usefixtures("postgres")
def test_postgres_restart(tmp_path):
    assert "arrived afterwards" in faults.postgres_restart(tmp_path)


def test_full_disk(tmp_path):
    assert "arrived afterwards" in faults.full_disk(tmp_path)


def test_oversized_bodies(tmp_path):
    assert "refused" in faults.oversized_bodies(tmp_path)


def test_the_whole_openapi_document(tmp_path):
    assert "no 500" in faults.schema_fuzz(tmp_path, None, examples=5)


def test_damaged_event_lines():
    assert "refused with a message" in faults.line_fuzz(5000)
