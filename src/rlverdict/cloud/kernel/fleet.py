"""Nodes come and go: actions, the built-in autoscaler, boot, warm-up and health."""

import math

from rlverdict.cloud.kernel.jit import part
from rlverdict.cloud.kernel.lanes import some, where
from rlverdict.cloud.kernel.layout import (
    ADD,
    COMPUTE,
    CRITICAL,
    HEALTHY,
    MAX_COHORTS,
    NO_POOL,
    REMOVE,
    SCALE,
    SET_RECOVERY,
    SET_THRESHOLDS,
    WARNING,
    Array,
    Model,
    Record,
)

_SETTING_CHURN = 0.5  # a changed setting unsettles the service half as much as a changed node
_CREDIT_CAP_HOURS = 24.0


@part
def compute_nodes(model: Model, pools: Array) -> int:
    nodes = 0
    for index in range(len(pools)):
        nodes += pools[index].count * (model.specs[index].kind == COMPUTE)
    return nodes


@part
def launch_nodes(spec: Record, pool: Record, count: int, out: Record) -> None:
    """New nodes form a cohort until they are warm. When the slots run out, they join the newest one."""
    pool.count += count
    out.launch_usd += count * spec.launch_usd
    slot = min(pool.cohorts, MAX_COHORTS - 1)
    held = pool.cohort_size[slot] if pool.cohorts == MAX_COHORTS else 0.0
    pool.cohort_age_s[slot] *= held / (held + count)
    pool.cohort_size[slot] = held + count
    pool.cohorts = slot + 1


@part
def drop_nodes(spec: Record, pool: Record, count: int, out: Record) -> None:
    """Take away the newest nodes. They leave with their share of the credits, and owe their minimum billing."""
    pool.credit_vcpu_hr *= 1.0 - count / pool.count
    pool.count -= count
    left = float(count)
    while left > 0.0 and pool.cohorts > 0:
        slot = pool.cohorts - 1
        taken = min(left, pool.cohort_size[slot])
        unbilled_s = max(0.0, spec.min_billing_s - pool.cohort_age_s[slot])
        out.launch_usd += taken * spec.usd_hr * unbilled_s / 3600.0
        pool.cohort_size[slot] -= taken
        left -= taken
        if pool.cohort_size[slot] <= 0.0:
            pool.cohorts = slot


@part
def _scaling_target(model: Model, pools: Array) -> int:
    best = NO_POOL
    for index in range(len(pools)):
        spec = model.specs[index]
        if spec.kind != COMPUTE or pools[index].removed:
            continue
        if best == NO_POOL or spec.scaling_rank > model.specs[best].scaling_rank:
            best = index
    return best


@part
def scale(model: Model, pools: Array, index: int, change: int, out: Record) -> tuple[int, int]:
    """Add or remove nodes within the bounds. Returns the change made and the bound that applies.

    Without a pool, the scaling target grows; it shrinks to one node, and then its peers shrink.
    """
    settings = model.settings[0]
    whole_tier = index == NO_POOL
    if whole_tier:
        index = _scaling_target(model, pools)
        if index == NO_POOL:
            return 0, 0
    spec, pool = model.specs[index], pools[index]
    nodes = compute_nodes(model, pools)
    if change > 0:
        room, limit = spec.max_count - pool.count, spec.max_count
        if spec.kind == COMPUTE and settings.max_nodes - nodes <= room:
            room, limit = settings.max_nodes - nodes, settings.max_nodes
        added = max(0, min(change, room))
        if added > 0:
            launch_nodes(spec, pool, added, out)
            out.churn += added
        return added, limit

    wanted, limit = -change, spec.min_count
    if spec.kind == COMPUTE:
        wanted, limit = min(wanted, nodes - settings.min_nodes), max(limit, settings.min_nodes)
    removed = 0
    for turn in range(len(pools) + 1 if whole_tier else 1):
        giver = index if turn == 0 else len(pools) - turn
        if turn > 0 and (giver == index or model.specs[giver].scaling_rank == 0):
            continue
        floor = max(model.specs[giver].min_count, 1 if whole_tier and turn == 0 else 0)
        taken = min(wanted - removed, pools[giver].count - floor)
        if taken > 0:
            drop_nodes(model.specs[giver], pools[giver], taken, out)
            removed += taken
    out.churn += removed
    return -removed, limit


@part
def apply_action(model: Model, world: Record, pools: Array, action: Record, out: Record) -> None:
    out.pool = action.pool
    out.requested = out.applied = out.limit = 0
    if action.kind == SCALE or action.kind == ADD:
        out.requested = action.count
        out.applied, out.limit = scale(model, pools, action.pool, action.count, out)
        if action.kind == ADD and out.applied > 0:
            pools[action.pool].removed = 0
    elif action.kind == REMOVE:
        pool = pools[action.pool]
        out.requested = out.applied = -pool.count
        out.churn += pool.count
        if pool.count > 0:
            drop_nodes(model.specs[action.pool], pool, pool.count, out)
        pool.removed = 1
    elif action.kind == SET_THRESHOLDS:
        world.autoscaler_on = 1
        world.out_cpu = _given(action.values[0], world.out_cpu)
        world.out_load = _given(action.values[1], world.out_load)
        world.out_p95_ms = _given(action.values[2], world.out_p95_ms)
        out.churn += _SETTING_CHURN
    elif action.kind == SET_RECOVERY:
        for index in range(len(pools)):
            if action.pool == NO_POOL or action.pool == index:
                for field in range(4):
                    pools[index].recovery[field] = _given(action.values[field], pools[index].recovery[field])
        out.churn += _SETTING_CHURN


@part
def _given(value: float, otherwise: float) -> float:
    return otherwise if value < 0.0 else value


@part
def autoscaler_change(model: Model, world: Record, pools: Array, out: Record) -> int:
    """The built-in autoscaler: out in proportion to the excess, in by one node, then a cooldown."""
    settings = model.settings[0]
    nodes = compute_nodes(model, pools)
    if nodes < settings.min_nodes:
        return int(settings.min_nodes - nodes)
    if world.elapsed_s < world.cooldown_until_s:
        return 0
    nodes = out.tier_nodes
    excess = max(out.tier_cpu / max(world.out_cpu, 0.01), out.tier_load / max(world.out_load, 0.01))
    if excess > 1.0 or out.p95_ms > world.out_p95_ms:
        return max(1, math.ceil(nodes * (min(excess, 2.0) - 1.0)))
    would_bounce = excess * nodes > nodes - 1
    if out.tier_cpu < settings.in_cpu and out.tier_load < settings.in_load and not would_bounce:
        return -1
    return 0


@part
def readiness(spec: Record, pool: Record, tick_s: float) -> tuple[float, float, float, float]:
    """Over the coming tick: nodes' worth still booting, nodes' worth of capacity missing, the
    lowest warm-up factor, and the nodes not yet at full strength.

    After its boot a node gains strength in a straight line, which is integrated over the tick.
    """
    booting_s = cold_s = warming = 0.0
    warm_from_s = spec.warmup_s
    for slot in range(MAX_COHORTS):
        is_used = slot < pool.cohorts
        if not some(is_used):
            break
        size, booted_s = where(is_used, pool.cohort_size[slot], 0.0), pool.cohort_age_s[slot] - spec.boot_s
        warm_from_s = where(is_used, min(max(booted_s, 0.0), spec.warmup_s), warm_from_s)
        warm_to_s = min(max(booted_s + tick_s, 0.0), spec.warmup_s)
        booting_s += size * min(max(-booted_s, 0.0), tick_s)
        cold_s += (
            size * (warm_to_s - warm_from_s) * (1.0 - 0.5 * (warm_from_s + warm_to_s) * spec.per_warmup_s)
        )
        warming += where(booted_s < spec.warmup_s, size, 0.0)
    coldest = 1.0 - spec.warmup_severity * (spec.warmup_s - warm_from_s) * spec.per_warmup_s
    booting = booting_s / tick_s
    return booting, booting + spec.warmup_severity * cold_s / tick_s, coldest, warming


@part
def age_cohorts(spec: Record, pool: Record, tick_s: float) -> None:
    """A cohort is forgotten once it is warm and has run for its minimum billing."""
    settled_s = max(spec.boot_s + spec.warmup_s, spec.min_billing_s)
    for slot in range(MAX_COHORTS):
        pool.cohort_age_s[slot] += tick_s
    while True:
        leaves = (pool.cohorts > 0) & (pool.cohort_age_s[0] >= settled_s)
        if not some(leaves):
            return
        for slot in range(MAX_COHORTS - 1):
            pool.cohort_size[slot] = where(leaves, pool.cohort_size[slot + 1], pool.cohort_size[slot])
            pool.cohort_age_s[slot] = where(leaves, pool.cohort_age_s[slot + 1], pool.cohort_age_s[slot])
        pool.cohorts -= leaves


@part
def spend_credits(spec: Record, pool: Record, flow: Record, hours: float) -> float:
    """Work out the pool's CPU credits after the tick. Returns the change in its surplus, in vCPU hours.

    Surplus is CPU used without credits. Later earnings repay it, up to 24 hours' worth. It is billed
    as it arises and refunded as it is repaid, so that the total is right whenever the episode ends.
    """
    earned = spec.burst_baseline * spec.vcpu * pool.count
    cpu = flow.cpu - max(0.0, flow.cpu - spec.idle_cpu) * (1.0 - flow.throttle)
    balance = pool.credit_vcpu_hr + (earned - cpu * spec.vcpu * flow.running) * hours
    cap = earned * _CREDIT_CAP_HOURS
    flow.credit_vcpu_hr = min(max(balance, 0.0 if spec.throttled else -cap), cap)
    return float(max(0.0, -balance) - max(0.0, -pool.credit_vcpu_hr))


@part
def update_health(pool: Record, flow: Record) -> None:
    """A resource gets worse at once, and better one level at a time after enough calm steps."""
    if pool.count == 0:
        if flow.killed > 0.0:
            pool.status = CRITICAL
        return
    status = HEALTHY
    if flow.cpu > pool.recovery[0] or flow.down >= pool.count:
        status = CRITICAL
    elif flow.cpu > pool.recovery[2] or flow.down > 0.0 or flow.capacity_lost > 0.0:
        status = WARNING
    if status >= pool.status:
        pool.status, pool.calm_steps = status, 0
        return
    pool.calm_steps += 1
    if pool.calm_steps >= (pool.recovery[1] if pool.status == CRITICAL else pool.recovery[3]):
        pool.status, pool.calm_steps = pool.status - 1, 0
