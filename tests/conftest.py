from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the real samples in ../shared/data, which are not part of the repository")
    return SHARED_DATA


@pytest.fixture(autouse=True)
def isolated_settings(monkeypatch, tmp_path):
    """No test may touch the developer's own data folder or server."""
    for name in ("RLVERDICT_URL", "RLVERDICT_API_KEY", "RLVERDICT_DATABASE_URL", "RLVERDICT_WORKLOAD_ID"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("RLVERDICT_HOME", str(tmp_path / "home"))
