"""An episode's state as bytes. Servers keep these, so every earlier layout must still load."""

from typing import NamedTuple

import msgspec
import numpy as np

from rlverdict.cloud.compiler import MODEL_VERSION
from rlverdict.cloud.kernel import layout
from rlverdict.cloud.kernel.layout import Array, record_type
from rlverdict.cloud.topology import Resource
from rlverdict.errors import InputError


class EpisodeState(NamedTuple):
    added: tuple[Resource, ...]
    world: Array
    pools: Array
    flows: Array
    outcome: Array


class _Encoded(msgspec.Struct, array_like=True):
    model_version: str
    added: tuple[Resource, ...]
    world: bytes
    pools: bytes
    flows: bytes
    outcome: bytes


_WORLD_1 = record_type(
    """elapsed_s cooldown_until_s mean_rps peak_rps out_cpu out_load out_p95_ms
    training_reward full_reward requests failed_requests p95_ms_sum node_hours list_usd owed_usd""",
    "step done autoscaler_on database_steps violating_steps seed_is_fresh",
    seeds="seed",
    usd=8,
    lost_reward=8,
)
_POOL_1 = record_type(
    "credit_vcpu_hr backlog known_down",
    "count removed status calm_steps cohorts",
    recovery=4,
    cohort_size=4,
    cohort_age_s=4,
    cohort_steps=4,
)
_FLOW_1 = record_type(
    """down killed capacity_factor added_ms latency_factor error_rate
    booting warmth capacity_rps weight reach offered_rps accepted_rps onward_rps load cpu backlog usd_hr
    connections connection_limit pressure_errors saturation_errors"""
)
_OUTCOME_1 = record_type(
    """tick_s offered_rps served_rps error_rate absorbed_rate crossing_rps hit_rps backlog
    cpu load database_cpu connection_pressure p50_ms p95_ms p99_ms
    fixed_ms standing_ms queue_ms app_stall_chance db_stall_chance stall_ms churn launch_usd
    performance cost_score full_cost_score stability sla pressure_penalty unmodeled_penalty forfeit
    training_reward full_reward list_usd_hr full_usd_hr warming""",
    "nodes serving_nodes databases sla_violations pool requested applied limit autoscaled",
    error_rates=8,
    usd_hr=8,
)
_WORLD_2 = record_type(
    """elapsed_s cooldown_until_s mean_rps peak_rps out_cpu out_load out_p95_ms
    training_reward full_reward requests failed_requests backlog p95_ms_sum node_hours list_usd owed_usd""",
    "step extra_steps done autoscaler_on database_steps violating_steps peak_nodes seed_is_fresh",
    seeds="seed",
    usd=8,
    lost_reward=8,
)
_RECORD_TYPES = {
    "1": (_WORLD_1, _POOL_1, _FLOW_1, _OUTCOME_1),
    "2": (_WORLD_2, layout.POOL, layout.FLOW, layout.OUTCOME),
    MODEL_VERSION: (layout.WORLD, layout.POOL, layout.FLOW, layout.OUTCOME),
}


def encode_state(state: EpisodeState) -> bytes:
    added, *arrays = state
    return msgspec.msgpack.encode(_Encoded(MODEL_VERSION, added, *(one.tobytes() for one in arrays)))


def decode_state(data: bytes, declared_resources: int) -> EpisodeState:
    try:
        saved = msgspec.msgpack.decode(data, type=_Encoded)
    except msgspec.DecodeError as error:
        raise InputError(f"this is not a saved episode: {error}") from None
    if saved.model_version not in _RECORD_TYPES:
        raise InputError(
            f"the episode is from model version {saved.model_version}, not {MODEL_VERSION}; reset it"
        )
    count = declared_resources + len(saved.added)
    arrays = []
    parts = saved.world, saved.pools, saved.flows, saved.outcome
    for part, dtype, length in zip(
        parts, _RECORD_TYPES[saved.model_version], (1, count, count, 1), strict=True
    ):
        if len(part) != length * dtype.itemsize:
            raise InputError("the episode was saved with other resources than this scenario has; reset it")
        arrays.append(np.frombuffer(bytearray(part), dtype))
    if saved.model_version != MODEL_VERSION:
        arrays = _upgraded(arrays, saved.model_version)
    return EpisodeState(saved.added, *arrays)


def _upgraded(old: list[Array], version: str) -> list[Array]:
    """A total that the version did not keep counts from now on."""
    new = [np.zeros(len(one), dtype) for one, dtype in zip(old, _RECORD_TYPES[MODEL_VERSION], strict=True)]
    for source, target in zip(old, new, strict=True):
        for name in set(source.dtype.names) & set(target.dtype.names or ()):
            target[name] = source[name]
    if version == "1":  # it kept no peak, and no figures by tier
        world, _, _, outcome = new
        world["backlog"], world["peak_nodes"] = outcome["backlog"], outcome["nodes"]
        outcome["tier_cpu"] = outcome["cpu"]
    return new
