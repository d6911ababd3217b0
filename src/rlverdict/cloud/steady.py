"""The measured service under a constant load."""

import msgspec

from rlverdict.cloud.episode import Episode
from rlverdict.cloud.profiles import AppProfile
from rlverdict.cloud.scenario import Scenario
from rlverdict.cloud.topology import Resource

_MEASURED_MAX_CONNECTIONS = 500


class SteadyState(msgspec.Struct, frozen=True):
    app_cpu_pct: float
    db_cpu_pct: float
    p50_ms: float
    p95_ms: float
    p99_ms: float
    error_pct: float
    list_usd_per_hour: float

    def __getitem__(self, name: str) -> float:
        return float(msgspec.structs.asdict(self)[name])


def steady_state(
    app_size: str = "m5.large",
    app_count: int = 2,
    db_size: str = "db.r5.large",
    rps: float = 300,
    profile: str | AppProfile = "typical",
    *,
    provider: str = "aws",
    db_max_connections: int = _MEASURED_MAX_CONNECTIONS,
) -> SteadyState:
    """Predict a load test of warm app nodes behind a balancer, with one database.

    The nodes alternate between the database's zone and another, as the measured medians suggest.
    """
    app = Resource(id="app", kind="compute", provider=provider, size=app_size, instance_count=app_count)
    resources = (
        Resource(id="balancer", kind="network", provider=provider),
        msgspec.structs.replace(app, id="near", zones=("a",), instance_count=app_count - app_count // 2),
        msgspec.structs.replace(app, id="far", zones=("b",), instance_count=app_count // 2),
        Resource(
            id="db",
            kind="database",
            provider=provider,
            size=db_size,
            zones=("a",),
            max_connections=db_max_connections,
        ),
    )
    metrics = Episode(Scenario(resources=resources, profile=profile, traffic_rps=rps)).result().metrics
    return SteadyState(
        app_cpu_pct=100 * metrics.cpu,
        db_cpu_pct=100 * (metrics.database_cpu or 0.0),
        p50_ms=metrics.p50_ms,
        p95_ms=metrics.p95_ms,
        p99_ms=metrics.p99_ms,
        error_pct=100 * metrics.error_rate,
        list_usd_per_hour=metrics.list_usd_per_hour,
    )
