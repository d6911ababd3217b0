"""The records that the kernel reads and writes.

A `Model` is constant and shared by all copies of an environment. Each copy owns one `WORLD` and
one `POOL` per resource. `FLOW` and `OUTCOME` describe the latest step and are rewritten by the next.
"""

from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Record: TypeAlias = Any  # one element of a structured array, with its fields as attributes
Array: TypeAlias = Any

COMPUTE, DATABASE, CACHE, QUEUE, NETWORK, STORAGE = range(6)
HEALTHY, WARNING, CRITICAL = range(3)
NO_OP, SCALE, ADD, REMOVE, SET_THRESHOLDS, SET_RECOVERY = range(6)
RAMP, BURST, WAVE, POINTS, DAILY, FLASH_CROWDS, NOISE, TRACE = range(8)
KILL_NODE, NODE_DOWN, ZONE_DOWN, DEGRADE = range(4)

DIMENSIONS = (
    "list_price",
    "egress",
    "load_balancer_units",
    "cross_az_traffic",
    "burst_credits",
    "launch_overhead",
    "database_io",
    "node_extras",
)
LIST_PRICE, EGRESS, BALANCER_UNITS, CROSS_AZ, BURST_CREDITS, LAUNCH, DATABASE_IO, NODE_EXTRAS = range(8)
N_DIMENSIONS = len(DIMENSIONS)

CAUSES = (
    "pool_saturation",
    "db_failure",
    "compute_failure",
    "capacity_overload",
    "cpu_overload",
    "oci_storage",
    "database_pressure",
    "dependency_failure",
)
(
    POOL_SATURATION,
    DB_FAILURE,
    COMPUTE_FAILURE,
    CAPACITY_OVERLOAD,
    CPU_OVERLOAD,
    OCI_STORAGE,
    DATABASE_PRESSURE,
    DEPENDENCY_FAILURE,
) = range(8)
N_CAUSES = len(CAUSES)

MAX_COHORTS = 4
NO_POOL = -1
SECONDS_PER_DAY = 86_400.0
OBSERVATION_CEILING = 1000.0


class Obs(IntEnum):
    """Positions in an observation. Loads are multiples of the scenario's `traffic_rps`.

    `CPU` and `WARMING` describe the tier of the scenario's scaling target.
    """

    LOAD = 0
    MEAN_LOAD = 1
    PEAK_LOAD = 2
    CPU = 3
    DATABASE_CPU = 4
    LATENCY = 5
    ERROR_RATE = 6
    TIME_OF_DAY = 7
    WARMING = 8
    NODES = 9  # the first pool's count; the other pools follow


def record_type(
    floats: str, integers: str = "", positions: str = "", seeds: str = "", **vectors: int
) -> np.dtype[np.void]:
    fields: list[Any] = [(name, "u8") for name in seeds.split()]
    fields += [(name, "f8") for name in floats.split()]
    fields += [(name, "i4") for name in integers.split()]
    fields += [(name, "u4") for name in positions.split()]  # unsigned, which spares Numba a sign check
    fields += [(name, "f8", (length,)) for name, length in vectors.items()]
    return np.dtype(fields, align=True)


SETTINGS = record_type(
    """traffic_rps tick_s max_p95_ms max_error_rate budget_usd_hr unmodeled_penalty
    performance_weight cost_weight stability_weight sla_weight
    egress_usd_per_rps_hr health_check_s random_failure_chance
    failure_shift_steps end_shift_steps spot_reclaims_per_s
    slow_share slow_ms slow_work_share stall_ms stall_exposure db_exposure db_burst_ms
    spread_p95 spread_p99 full_queue_spread pool_per_node queue_per_worker connection_hold_s
    out_cpu in_cpu out_load in_load out_p95_ms cooldown_s""",
    """max_steps min_nodes max_nodes autoscaler_on declared_pools database_added full_pricing
    has_faults has_backlogs has_overrides observations_only""",
    override_usd_per_rps_hr=N_DIMENSIONS,  # negative where the catalogue's price stands
)

SPEC = record_type(
    """capacity_rps knee base_ms service_ms vcpu workers idle_cpu busy_cpu contention
    max_connections hit_rate max_backlog timeout_s full_queue_ms
    boot_s warmup_s per_warmup_s warmup_severity min_billing_s
    usd_hr extras_usd_hr launch_usd usd_per_rps_hr burst_baseline credit_usd_per_vcpu_hr
    requested_cpu overuse_usd_hr""",
    """kind initial_count min_count max_count scaling_rank spot throttled""",
    "usage_dimension overload_cause outage_cause first_route end_route",
    recovery=4,
)

# A route leads from one resource to all its targets of one kind, which share the traffic.
ROUTE = record_type("visit_share", "kind", "first_edge end_edge outage_cause")
EDGE = record_type("crossing_share hop_ms usd_per_rps_hr", positions="target")
PATTERN = record_type("start end first second period", "kind table_start table_length day_count")
FAULT = record_type("capacity_factor added_ms latency_factor error_rate", "kind pool start end zone zones")

WORLD = record_type(
    """elapsed_s cooldown_until_s mean_rps peak_rps out_cpu out_load out_p95_ms
    training_reward full_reward requests failed_requests backlog p95_ms_sum node_hours
    list_usd owed_usd""",
    "step extra_steps done autoscaler_on database_steps violating_steps down_steps peak_nodes seed_is_fresh",
    seeds="seed",
    usd=N_DIMENSIONS,
    lost_reward=N_DIMENSIONS,
)

POOL = record_type(
    "credit_vcpu_hr backlog known_down",
    "count removed status calm_steps cohorts",
    recovery=4,  # critical CPU, critical steps, warning CPU, warning steps
    cohort_size=MAX_COHORTS,  # nodes launched together, oldest first
    cohort_age_s=MAX_COHORTS,
)

# The first six fields are what is broken, and are zero when nothing is.
FLOW = record_type(
    """down killed capacity_lost added_ms extra_latency error_rate
    nodes booting running warmth throttle capacity_rps weight reach offered_rps accepted_rps onward_rps
    load cpu backlog credit_vcpu_hr usd_hr callers connections connection_limit pressure_errors saturation_errors"""
)

OUTCOME = record_type(
    """tick_s offered_rps served_rps error_rate absorbed_rate crossing_rps hit_rps backlog
    served_share unrouted_rps lost_requests cpu load tier_cpu tier_load database_cpu
    connection_pressure p50_ms p95_ms p99_ms
    fixed_ms standing_ms queue_ms app_stall_chance db_stall_chance stall_ms churn launch_usd
    performance cost_score full_cost_score stability sla pressure_penalty unmodeled_penalty forfeit
    training_reward full_reward list_usd_hr full_usd_hr warming""",
    "nodes tier_nodes serving_nodes databases sla_violations pool requested applied limit autoscaled",
    error_rates=N_CAUSES,
    usd_hr=N_DIMENSIONS,
)

# A negative entry in `values` leaves a setting as it is.
ACTION = record_type("tick_s", "kind pool count", values=4)


class Model(NamedTuple):
    settings: Array  # one SETTINGS
    specs: Array
    order: Array  # pools, each after all that send it traffic
    routes: Array  # the first is the way in from the internet
    edges: Array
    patterns: Array
    table: Array  # the patterns' points
    faults: Array
