"""What is broken during a step."""

import math

from rlverdict.cloud.kernel.chance import uniform
from rlverdict.cloud.kernel.fleet import drop_nodes
from rlverdict.cloud.kernel.jit import part
from rlverdict.cloud.kernel.layout import (
    CACHE,
    COMPUTE,
    DATABASE,
    DEGRADE,
    KILL_NODE,
    NODE_DOWN,
    SHARE_DOWN,
    Array,
    Model,
    Record,
)

INCIDENT_STEPS = 5
_INCIDENT_DATABASE_CAPACITY = 0.6
_INCIDENT_DELAY_MS = 50.0


@part
def clear_faults(flows: Array) -> None:
    for index in range(len(flows)):
        flow = flows[index]
        flow.down = flow.killed = flow.added_ms = flow.error_rate = 0.0
        flow.capacity_factor = flow.latency_factor = 1.0


@part
def apply_scheduled_faults(model: Model, world: Record, pools: Array, flows: Array, out: Record) -> None:
    for index in range(len(model.faults)):
        fault = model.faults[index]
        pool, flow = pools[fault.pool], flows[fault.pool]
        if world.step < fault.start or world.step >= fault.end or pool.count == 0:
            continue
        if fault.kind == KILL_NODE:
            drop_nodes(model.specs[fault.pool], pool, 1, out)
            flow.killed += 1.0
        elif fault.kind == NODE_DOWN:
            flow.down += 1.0
        elif fault.kind == SHARE_DOWN:
            flow.down += math.ceil(pool.count * fault.share - 1e-9)
        elif fault.kind == DEGRADE:
            flow.capacity_factor *= fault.capacity_factor
            flow.added_ms += fault.added_ms
            flow.latency_factor = min(1e6, flow.latency_factor * fault.latency_factor)
            flow.error_rate = min(1.0, flow.error_rate + fault.error_rate)


@part
def apply_random_fault(model: Model, world: Record, flows: Array) -> None:
    """Each run of five steps may hold one incident, on a resource that the scenario declared."""
    settings = model.settings[0]
    window = world.step // INCIDENT_STEPS
    if settings.random_failure_chance == 0.0:
        return
    if uniform(world.seed, 0, window) >= settings.random_failure_chance:
        return
    victim = int(uniform(world.seed, 1, window) * settings.declared_pools)
    kind, flow = model.specs[victim].kind, flows[victim]
    if kind == COMPUTE or kind == CACHE:  # noqa: SIM109
        flow.down += 1.0
    elif kind == DATABASE:
        flow.capacity_factor *= _INCIDENT_DATABASE_CAPACITY
    else:
        flow.added_ms += _INCIDENT_DELAY_MS
