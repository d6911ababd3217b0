"""What one pool does with the requests that reach it: serve, delay or reject them."""

from rlverdict.cloud.kernel.jit import part
from rlverdict.cloud.kernel.lanes import some, where
from rlverdict.cloud.kernel.layout import (
    CACHE,
    CAPACITY_OVERLOAD,
    COMPUTE,
    CPU_OVERLOAD,
    DATABASE,
    DATABASE_PRESSURE,
    POOL_SATURATION,
    QUEUE,
    Array,
    Model,
    Record,
)
from rlverdict.cloud.kernel.queueing import (
    bounded_wait,
    busy_share,
    carried_load,
    erlang_c,
    slow_wait,
    with_odds,
)

_REJECTED_BY_POOL = 0.91  # of the errors measured at database saturation
_QUEUE_DRAIN_LOAD = 0.8  # consumers pull from a queue at a pace that leaves them headroom
_MAX_PRESSURE = 3.0
_BEYOND_ROUNDING = 1.0 + 1e-9
_MAX_STEADY_BUSY = 0.95  # above it a queue is far from steady, and the backlog accounts for the wait


@part
def route_totals(model: Model, route: Record, flows: Array) -> tuple[float, float]:
    """The weight and the capacity of a route's targets. They differ while dead nodes go unnoticed."""
    weight = capacity_rps = 0.0
    for position in range(route.first_edge, route.end_edge):
        flow = flows[model.edges[position].target]
        weight += flow.weight
        capacity_rps += flow.capacity_rps
    return weight, capacity_rps


@part
def serve(model: Model, spec: Record, pool: Record, flow: Record, flows: Array, out: Record) -> float:
    """Serve what one pool was offered. Returns the traffic that it passes on."""
    is_up, is_down = flow.capacity_rps > 0.0, flow.capacity_rps <= 0.0
    if some(is_down):
        # A backlog outlasts an outage, but not the pool's last node.
        flow.backlog = where(is_down & (pool.count > 0), pool.backlog, 0.0)
        failed_rps = where(pool.count > 0, flow.offered_rps, pool.backlog / out.tick_s)
        out.error_rates[spec.outage_cause] += where(is_down, failed_rps, 0.0)
    if not some(is_up):
        return 0.0
    # A copy whose pool is down goes through the rest with no requests and no reach, so it adds nothing.
    rps, capacity_rps = where(is_up, flow.offered_rps, 0.0), where(is_up, flow.capacity_rps, 1.0)
    if model.settings[0].has_faults:
        answered_rps = rps * where(is_up, (1.0 - flow.error_rate) * capacity_rps / flow.weight, 0.0)
        if spec.kind != CACHE:
            out.error_rates[spec.outage_cause] += rps - answered_rps
        rps = answered_rps

    onward_rps: float
    if spec.kind == COMPUTE:
        onward_rps = _serve_compute(model.settings[0], spec, pool, flow, rps, capacity_rps, out)
    elif spec.kind == DATABASE:
        onward_rps = _serve_database(model.settings[0], spec, flow, rps, capacity_rps, out)
    else:
        flow.load = rps / capacity_rps
        flow.cpu = min(1.0, flow.load)
        onward_rps = flow.accepted_rps = min(rps, capacity_rps)
        if spec.kind != CACHE:
            out.error_rates[spec.overload_cause] += rps - flow.accepted_rps
            out.hit_rps += onward_rps * spec.hit_rate
            onward_rps *= 1.0 - spec.hit_rate
        if spec.kind == QUEUE and spec.end_route > spec.first_route:
            drain_rps = _QUEUE_DRAIN_LOAD * route_totals(model, model.routes[spec.first_route], flows)[1]
            onward_rps = _buffer(pool, flow, flow.accepted_rps, drain_rps, spec.max_backlog, out)
            out.unrouted_rps += where(drain_rps > 0.0, 0.0, flow.accepted_rps)
            out.absorbed_rate += max(0.0, flow.backlog - pool.backlog) / out.tick_s
    flow.cpu = where(is_up, flow.cpu, 0.0)
    out.fixed_ms += flow.reach * spec.base_ms
    out.standing_ms += flow.reach * (flow.added_ms + spec.base_ms * flow.extra_latency)
    return onward_rps


@part
def _buffer(pool: Record, flow: Record, rps: float, drain_rps: float, room: float, out: Record) -> float:
    """Requests wait in the pool's backlog until it is full. Returns the rate at which they leave it."""
    is_up = flow.capacity_rps > 0.0
    waiting = where(is_up, pool.backlog, 0.0) + rps * out.tick_s
    left = max(0.0, waiting - drain_rps * out.tick_s)
    kept = min(left, room)
    flow.backlog = where(is_up, kept, flow.backlog)
    out.error_rates[CAPACITY_OVERLOAD] += (left - kept) / out.tick_s
    out.standing_ms += flow.reach * 500.0 * (pool.backlog + flow.backlog) / max(drain_rps, 1.0)
    return float(min(drain_rps, waiting / out.tick_s))


@part
def _admitted(spec: Record, rps: float, load: float, capacity_rps: float) -> tuple[float, float]:
    """The rate that a finite queue admits, and the load that it makes."""
    is_full = load > 1.0 - spec.knee
    if not some(is_full):
        return rps, load
    carried = carried_load(load, spec.knee)
    return where(is_full, min(rps, carried * capacity_rps), rps), carried


@part
def _serve_compute(
    settings: Record, spec: Record, pool: Record, flow: Record, rps: float, capacity_rps: float, out: Record
) -> float:
    flow.load = rps / capacity_rps
    if spec.timeout_s > 0.0:
        accepted = _buffer(pool, flow, rps, capacity_rps, spec.timeout_s * capacity_rps, out)
        load = accepted / capacity_rps
    else:
        accepted, load = _admitted(spec, rps, flow.load, capacity_rps)
        if some(accepted < rps):
            beyond_capacity = where(accepted < rps, max(0.0, rps - capacity_rps), 0.0)
            out.error_rates[CAPACITY_OVERLOAD] += beyond_capacity
            out.error_rates[CPU_OVERLOAD] += max(0.0, rps - accepted - beyond_capacity)
    busy = busy_share(load, spec.contention)
    flow.accepted_rps, flow.cpu = accepted, spec.idle_cpu + spec.busy_cpu * busy
    if spec.timeout_s > 0.0:
        busy = min(busy, _MAX_STEADY_BUSY)

    # Among quick requests alone, a worker is an M/M/1 queue.
    slack = max(1.0 - busy * (1.0 - settings.slow_work_share), 1e-9)
    standing_ms, queue_ms = bounded_wait(
        spec.service_ms, slack, spec.full_queue_ms, settings.full_queue_spread
    )
    out.standing_ms += flow.reach * standing_ms
    out.queue_ms += flow.reach * queue_ms
    if settings.slow_share > 0.0:
        chance, work_ms = slow_wait(
            busy * settings.slow_work_share, slack, spec.service_ms, settings.stall_ms
        )
        standing_ms, stall_ms = bounded_wait(
            work_ms, max(1.0 - chance, 1e-9), spec.full_queue_ms, settings.full_queue_spread
        )
        chance = with_odds(chance, settings.stall_exposure)
        out.standing_ms += flow.reach * chance * standing_ms
        out.app_stall_chance += flow.reach * (chance + (1.0 - chance) * settings.slow_share)
        out.stall_ms += flow.reach * (chance * stall_ms + settings.slow_share * settings.slow_ms)
    return accepted


@part
def _serve_database(
    settings: Record, spec: Record, flow: Record, rps: float, cpu_rps: float, out: Record
) -> float:
    """A database is bound by its CPU or by its connections, whichever runs out first."""
    limit = min(spec.max_connections * flow.running, settings.pool_per_node * max(1.0, flow.callers))
    flow.connection_limit = where(flow.capacity_rps > 0.0, limit, 0.0)
    limit = where(flow.capacity_rps > 0.0, limit, 1.0)
    hold_s = settings.connection_hold_s + 1e-3 * (spec.base_ms * (1.0 + flow.extra_latency) + flow.added_ms)
    capacity_rps = min(cpu_rps, limit / hold_s)
    queue_slots = settings.queue_per_worker * 2.0 * out.serving_nodes
    full_ms = 1000.0 * (limit + queue_slots) / capacity_rps
    accepted, busy, chance, standing_ms, wait_ms = _database_queue(
        settings, spec, rps, capacity_rps, cpu_rps, full_ms
    )
    flow.load, flow.accepted_rps = rps / capacity_rps, accepted
    flow.cpu = spec.idle_cpu + spec.busy_cpu * busy
    out.standing_ms += flow.reach * chance * standing_ms
    out.db_stall_chance += flow.reach * chance
    out.stall_ms += flow.reach * chance * wait_ms

    flow.connections = wanted = rps * (hold_s + 1e-3 * chance * (standing_ms + wait_ms))
    if some(accepted < rps):
        over_limit = max(0.0, flow.connections / limit - 1.0)
        flow.saturation_errors = (rps - accepted) * min(_REJECTED_BY_POOL, 10.0 * over_limit)
        flow.pressure_errors = rps - accepted - flow.saturation_errors
        out.error_rates[POOL_SATURATION] += flow.saturation_errors
        out.error_rates[DATABASE_PRESSURE] += flow.pressure_errors

    # Pressure is that of a fleet that holds nothing back. Otherwise serving less would dodge its penalty.
    demand_rps = flow.reach * out.offered_rps
    is_spared = demand_rps > rps * _BEYOND_ROUNDING
    if some(is_spared):
        full_ms = 1000.0 * (limit + queue_slots * demand_rps / max(rps, 1e-9)) / capacity_rps
        _, _, chance, standing_ms, wait_ms = _database_queue(
            settings, spec, demand_rps, capacity_rps, cpu_rps, full_ms
        )
        wanted = where(is_spared, demand_rps * (hold_s + 1e-3 * chance * (standing_ms + wait_ms)), wanted)
    out.connection_pressure = max(out.connection_pressure, min(_MAX_PRESSURE, wanted / limit))
    return accepted


@part
def _database_queue(
    settings: Record, spec: Record, rps: float, capacity_rps: float, cpu_rps: float, full_ms: float
) -> tuple[float, float, float, float, float]:
    """The rate admitted, the CPU's busy share, the chance of a wait, and that wait's standing and mean parts."""
    accepted, load = _admitted(spec, rps, rps / capacity_rps, capacity_rps)
    cpu_busy = busy = busy_share(load, spec.contention)
    if some(capacity_rps < cpu_rps):
        cpu_busy = where(capacity_rps < cpu_rps, busy_share(accepted / cpu_rps, spec.contention), busy)
        busy = where(capacity_rps < cpu_rps, max(cpu_busy, load), busy)

    # Stalled workers release their queries in bursts, so the unit of work is a burst.
    chance = with_odds(erlang_c(int(spec.workers), busy), settings.db_exposure)
    slack = spec.workers * max(1.0 - busy, 1e-9)
    standing_ms, wait_ms = bounded_wait(settings.db_burst_ms, slack, full_ms, settings.full_queue_spread)
    return accepted, cpu_busy, chance, standing_ms, wait_ms
