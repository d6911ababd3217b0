"""Failures that a scenario schedules."""

from collections.abc import Sequence
from typing import Literal, get_args

import msgspec

from rlverdict.cloud.checks import MAX_STEPS, check_range, unknown
from rlverdict.cloud.topology import Resource
from rlverdict.errors import InputError

FailureType = Literal[
    "instance_kill",
    "spot_interruption",
    "instance_down",
    "az_outage",
    "region_outage",
    "database_overload",
    "network_latency",
]
Severity = Literal["minor", "moderate", "severe"]
FAILURE_TYPES: tuple[FailureType, ...] = get_args(FailureType)

DATABASE_CAPACITY_LEFT = {"minor": 0.7, "moderate": 0.4, "severe": 0.15}
NETWORK_DELAY_MS = {"minor": 20.0, "moderate": 100.0, "severe": 400.0}


class Failure(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Acts from `start_step` (0 is the first step) up to, but not including, `end_step`.

    | Type | Effect | Without a target |
    |---|---|---|
    | `instance_kill` | one node is gone for good | the first compute resource |
    | `spot_interruption` | one node of each spot pool is gone for good | all spot pools |
    | `instance_down` | one node is down, and still billed | the first compute resource |
    | `az_outage`, `region_outage` | all nodes in `zone` or `region` are down | an error |
    | `database_overload` | 70%, 40% or 15% of the capacity is left, by severity | all databases |
    | `network_latency` | 20, 100 or 400 ms more, by severity | all compute |

    The last two also take `latency_ms`, `latency_multiplier` and `error_rate_increase` (a fraction).
    """

    type: FailureType
    start_step: int = 0
    end_step: int | None = None
    resource_id: str | None = None
    zone: str | None = None
    region: str | None = None
    provider: str | None = None
    severity: Severity = "moderate"
    latency_ms: float | None = None
    latency_multiplier: float | None = None
    error_rate_increase: float | None = None

    def __post_init__(self) -> None:
        if self.type not in FAILURE_TYPES:
            known = ", ".join(FAILURE_TYPES)
            raise InputError(f"the failure type {self.type!r} is not modelled; choose from {known}")
        if self.severity not in NETWORK_DELAY_MS:
            raise unknown("severity", self.severity, NETWORK_DELAY_MS)
        check_range(self, 0, MAX_STEPS, "start_step")
        check_range(self, self.start_step, MAX_STEPS, "end_step")
        check_range(self, 0, 1e6, "latency_ms")
        check_range(self, 1, 1e3, "latency_multiplier")
        check_range(self, 0, 1, "error_rate_increase")
        if self.type == "az_outage" and self.zone is None:
            raise InputError("an az_outage needs a zone")
        if self.type == "region_outage" and self.region is None:
            raise InputError("a region_outage needs a region")
        if self.type not in ("database_overload", "network_latency"):
            for option in ("latency_ms", "latency_multiplier", "error_rate_increase"):
                if getattr(self, option) is not None:
                    raise InputError(f"{option} is not modelled for {self.type}")

    def victims(self, resources: Sequence[Resource]) -> list[int]:
        """The positions of the resources that it hits."""
        ids = [resource.id for resource in resources]
        if self.resource_id is not None and self.resource_id not in ids:
            raise InputError(f"{self.type}: {unknown('resource', self.resource_id, ids)}")
        hit = [index for index, resource in enumerate(resources) if self._hits(resource)]
        if not hit:
            raise InputError(f"the {self.type} matches no resource that it can affect; check its target")
        return hit[:1] if self.type in ("instance_kill", "instance_down") else hit

    def _hits(self, resource: Resource) -> bool:
        if (
            self.resource_id not in (None, resource.id)
            or self.region not in (None, resource.region)
            or self.provider not in (None, resource.provider)
            or self.zone not in (None, *resource.zones)
        ):
            return False
        if self.type == "database_overload":
            return resource.kind == "database"
        if self.resource_id is not None or self.type in ("az_outage", "region_outage"):
            return True
        return resource.spot if self.type == "spot_interruption" else resource.kind == "compute"
