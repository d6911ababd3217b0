"""Requests pass along the connections; each resource serves, delays or rejects them."""

import math

from rlverdict.cloud.kernel.fleet import readiness
from rlverdict.cloud.kernel.jit import part
from rlverdict.cloud.kernel.layout import (
    CACHE,
    CAPACITY_OVERLOAD,
    COMPUTE,
    CPU_OVERLOAD,
    CROSS_AZ,
    DATABASE,
    DATABASE_PRESSURE,
    N_CAUSES,
    N_DIMENSIONS,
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
    stall_quantile,
    with_odds,
    worker_waits,
)

_LOG_2, _LOG_20, _LOG_100 = math.log(2.0), math.log(20.0), math.log(100.0)
_REJECTED_BY_POOL = 0.91  # of the errors measured at database saturation
_QUEUE_DRAIN_LOAD = 0.8  # consumers pull from a queue at a pace that leaves them headroom
_CPU_SAVED_BY_REJECTION = 0.5  # of a request's app CPU, when the database turns it away
_MAX_PRESSURE = 3.0


@part
def measure_capacity(model: Model, pools: Array, flows: Array, out: Record) -> None:
    """What each pool can serve in this tick, and the weight that balancers give it."""
    out.nodes = out.serving_nodes = out.databases = 0
    out.warming = 0.0
    for index in range(len(pools)):
        spec, pool, flow = model.specs[index], pools[index], flows[index]
        flow.offered_rps = flow.accepted_rps = flow.capacity_rps = flow.weight = flow.cpu = 0.0
        flow.load = flow.booting = flow.backlog = flow.connections = flow.connection_limit = 0.0
        flow.reach = flow.pressure_errors = flow.saturation_errors = 0.0
        flow.warmth = 1.0
        flow.down = min(flow.down, pool.count)
        if pool.count == 0:
            continue
        strength = float(pool.count)
        if pool.cohorts > 0:
            flow.booting, missing, flow.warmth, warming = readiness(spec, pool, out.tick_s)
            strength -= missing
            out.warming += warming if spec.kind == COMPUTE else 0.0
        if flow.down > 0.0:
            strength *= 1.0 - flow.down / pool.count
            flow.booting *= 1.0 - flow.down / pool.count
        if spec.burst_baseline > 0.0 and spec.credit_usd_per_vcpu_hr == 0.0:
            # Where surplus credits are not for sale, a node without credits is throttled.
            banked = pool.credit_vcpu_hr * 3600.0 / (spec.vcpu * pool.count * out.tick_s)
            strength *= min(1.0, spec.burst_baseline + banked)
        flow.capacity_rps = flow.weight = max(0.0, strength) * spec.capacity_rps * flow.capacity_factor
        newly_lost = flow.killed + max(0.0, flow.down - pool.known_down)
        if newly_lost > 0.0:
            # Dead nodes keep their share of the traffic until a health check notices.
            unnoticed = min(1.0, model.settings[0].health_check_s / out.tick_s)
            flow.weight += newly_lost * spec.capacity_rps * unnoticed
        if spec.kind == COMPUTE:
            out.nodes += pool.count
            out.serving_nodes += pool.count - int(flow.down)
        elif spec.kind == DATABASE:
            out.databases += 1


@part
def route_traffic(model: Model, pools: Array, flows: Array, outs: Array) -> None:
    """Errors are counted in requests a second, until `summarise` makes them rates.

    Latency is that of the requests that are answered: each pool's waits count by its `reach`,
    the share of those requests that pass through it.
    """
    for copy in range(len(pools)):
        _clear_sums(outs[copy])
        _send(model, model.routes[0], outs[copy].offered_rps, 1.0, flows[copy], outs[copy])
    for index in model.order:
        spec = model.specs[index]
        for copy in range(len(pools)):
            if pools[copy, index].count > 0:
                flow = flows[copy, index]
                flow.onward_rps = _serve(model, spec, pools[copy, index], flow, flows[copy], outs[copy])
        for copy in range(len(pools) if spec.end_route > spec.first_route else 0):
            if pools[copy, index].count > 0:
                _pass_on(model, spec, flows[copy, index], pools[copy], flows[copy], outs[copy])


@part
def _clear_sums(out: Record) -> None:
    for cause in range(N_CAUSES):
        out.error_rates[cause] = 0.0
    for dimension in range(N_DIMENSIONS):
        out.usd_hr[dimension] = 0.0
    out.fixed_ms = out.standing_ms = out.queue_ms = out.stall_ms = 0.0
    out.app_stall_chance = out.db_stall_chance = 0.0
    out.absorbed_rate = out.crossing_rps = out.hit_rps = 0.0


@part
def _pass_on(model: Model, spec: Record, flow: Record, pools: Array, flows: Array, out: Record) -> None:
    rps, reach = flow.onward_rps, flow.reach * (1.0 - spec.hit_rate)
    missed = 1.0
    for position in range(spec.first_route, spec.end_route):
        route = model.routes[position]
        if route.kind == CACHE:
            missed -= _look_aside(model, route, rps, reach, pools, flows, out)
        else:
            share = missed if route.kind == DATABASE else route.visit_share
            _send(model, route, rps * share, reach * share, flows, out)


@part
def _route_totals(model: Model, route: Record, flows: Array) -> tuple[float, float]:
    """The weight and the capacity of a route's targets. They differ while dead nodes go unnoticed."""
    weight = capacity_rps = 0.0
    for position in range(route.first_edge, route.end_edge):
        flow = flows[model.edges[position].target]
        weight += flow.weight
        capacity_rps += flow.capacity_rps
    return weight, capacity_rps


@part
def _send(model: Model, route: Record, rps: float, reach: float, flows: Array, out: Record) -> None:
    """Share traffic among a route's targets in proportion to their capacity."""
    if (
        route.first_edge + 1 == route.end_edge
        and flows[model.edges[route.first_edge].target].capacity_rps > 0.0
    ):
        edge = model.edges[route.first_edge]
        _deliver(edge, flows[edge.target], rps, reach, out)
        return
    weight, capacity_rps = _route_totals(model, route, flows)
    if capacity_rps <= 0.0:
        out.error_rates[route.outage_cause] += rps
        return
    for position in range(route.first_edge, route.end_edge):
        edge = model.edges[position]
        flow = flows[edge.target]
        if flow.weight == weight:
            _deliver(edge, flow, rps, reach, out)
        elif flow.weight > 0.0:
            _deliver(edge, flow, rps * flow.weight / weight, reach * flow.capacity_rps / capacity_rps, out)


@part
def _deliver(edge: Record, flow: Record, rps: float, reach: float, out: Record) -> None:
    flow.offered_rps += rps
    flow.reach += reach
    if edge.crossing_share > 0.0:
        out.crossing_rps += rps * edge.crossing_share
        out.standing_ms += reach * edge.hop_ms
        out.usd_hr[CROSS_AZ] += rps * edge.usd_per_rps_hr


@part
def _look_aside(
    model: Model, route: Record, rps: float, reach: float, pools: Array, flows: Array, out: Record
) -> float:
    """Ask the caches before the database, and return the hit rate. A missing cache only misses."""
    capacity_rps = _route_totals(model, route, flows)[1]
    hit_rate = 0.0
    for position in range(route.first_edge, route.end_edge):
        edge = model.edges[position]
        spec, flow = model.specs[edge.target], flows[edge.target]
        if flow.capacity_rps > 0.0:
            share = flow.capacity_rps / capacity_rps
            _deliver(edge, flow, rps * share, reach * share, out)
            strength = flow.capacity_rps / (spec.capacity_rps * pools[edge.target].count)
            hit_rate += share * spec.hit_rate * strength * (1.0 - flow.error_rate)
    if out.offered_rps > capacity_rps:
        hit_rate *= capacity_rps / out.offered_rps
    out.hit_rps += rps * hit_rate
    return min(1.0, hit_rate)


@part
def _serve(model: Model, spec: Record, pool: Record, flow: Record, flows: Array, out: Record) -> float:
    """Serve what one pool was offered. Returns the traffic that it passes on."""
    if flow.capacity_rps <= 0.0:
        flow.backlog = pool.backlog
        out.error_rates[spec.outage_cause] += flow.offered_rps
        return 0.0
    rps = flow.offered_rps
    if flow.weight > flow.capacity_rps or flow.error_rate > 0.0:
        rps *= (1.0 - flow.error_rate) * flow.capacity_rps / flow.weight
        if spec.kind != CACHE:
            out.error_rates[spec.outage_cause] += flow.offered_rps - rps

    onward_rps: float
    if spec.kind == COMPUTE:
        onward_rps = _serve_compute(model.settings[0], spec, pool, flow, rps, out)
    elif spec.kind == DATABASE:
        onward_rps = _serve_database(model.settings[0], spec, pool, flow, rps, out)
    else:
        flow.load = rps / flow.capacity_rps
        flow.cpu = min(1.0, flow.load)
        onward_rps = flow.accepted_rps = min(rps, flow.capacity_rps)
        if spec.kind != CACHE:
            out.error_rates[spec.overload_cause] += rps - flow.accepted_rps
            out.hit_rps += onward_rps * spec.hit_rate
            onward_rps *= 1.0 - spec.hit_rate
        if spec.kind == QUEUE and spec.end_route > spec.first_route:
            onward_rps = _buffer(model, spec, pool, flow, flows, out)
    out.fixed_ms += flow.reach * spec.base_ms
    out.standing_ms += flow.reach * (flow.added_ms + spec.base_ms * (flow.latency_factor - 1.0))
    return onward_rps


@part
def _accept(spec: Record, flow: Record, rps: float, capacity_rps: float) -> float:
    """Admit what fits and work out the CPU that it takes. Returns the busy share."""
    flow.load = rps / capacity_rps
    flow.accepted_rps = rps
    if flow.load > 1.0 - spec.knee:
        flow.accepted_rps = min(rps, carried_load(flow.load, spec.knee) * capacity_rps)
    cpu_load = flow.load if flow.accepted_rps == rps else flow.accepted_rps / capacity_rps
    if capacity_rps < flow.capacity_rps:
        cpu_load *= capacity_rps / flow.capacity_rps
    busy = busy_share(min(1.0, cpu_load), spec.contention)
    flow.cpu = spec.idle_cpu + spec.busy_cpu * busy
    return busy


@part
def _serve_compute(
    settings: Record, spec: Record, pool: Record, flow: Record, rps: float, out: Record
) -> float:
    busy = _accept(spec, flow, rps, flow.capacity_rps)
    accepted: float = flow.accepted_rps
    beyond_capacity = max(0.0, rps - flow.capacity_rps)
    out.error_rates[CAPACITY_OVERLOAD] += beyond_capacity
    out.error_rates[CPU_OVERLOAD] += max(0.0, rps - accepted - beyond_capacity)

    quick_ms, chance, stall_ms = worker_waits(
        busy, spec.service_ms, settings.slow_work_share, settings.stall_ms
    )
    chance = with_odds(chance, settings.stall_exposure)
    slots = settings.pool_per_node + settings.queue_per_worker * spec.workers
    full_ms = 1000.0 * slots / spec.capacity_rps
    standing_ms, queue_ms = bounded_wait(quick_ms, full_ms, settings.full_queue_spread)
    stall_standing_ms, stall_ms = bounded_wait(stall_ms, full_ms, settings.full_queue_spread)
    out.standing_ms += flow.reach * (standing_ms + chance * stall_standing_ms)
    out.queue_ms += flow.reach * queue_ms
    out.app_stall_chance += flow.reach * (chance + (1.0 - chance) * settings.slow_share)
    out.stall_ms += flow.reach * (chance * stall_ms + settings.slow_share * settings.slow_ms)
    return accepted


@part
def _serve_database(
    settings: Record, spec: Record, pool: Record, flow: Record, rps: float, out: Record
) -> float:
    """A database is bound by its CPU or by its connections, whichever runs out first."""
    limit = min(spec.max_connections * (pool.count - flow.down), settings.pool_per_node * max(1, out.nodes))
    hold_s = settings.connection_hold_s + 1e-3 * (spec.base_ms * flow.latency_factor + flow.added_ms)
    capacity_rps = min(flow.capacity_rps, limit / hold_s)
    busy = _accept(spec, flow, rps, capacity_rps)
    accepted: float = flow.accepted_rps
    if capacity_rps < flow.capacity_rps:
        busy = max(busy, min(1.0, accepted / capacity_rps))

    # Stalled workers release their queries in bursts, so the unit of work is a burst.
    chance = with_odds(erlang_c(int(spec.workers), busy), settings.db_exposure)
    wait_ms = settings.db_burst_ms / (spec.workers * max(1.0 - busy, 1e-9))
    full_ms = 1000.0 * (limit + settings.queue_per_worker * 2.0 * out.serving_nodes) / capacity_rps
    standing_ms, wait_ms = bounded_wait(wait_ms, full_ms, settings.full_queue_spread)
    out.standing_ms += flow.reach * chance * standing_ms
    out.db_stall_chance += flow.reach * chance
    out.stall_ms += flow.reach * chance * wait_ms

    flow.connection_limit = limit
    flow.connections = rps * (hold_s + 1e-3 * chance * (standing_ms + wait_ms))
    if accepted < rps:
        over_limit = max(0.0, flow.connections / limit - 1.0)
        flow.saturation_errors = (rps - accepted) * min(_REJECTED_BY_POOL, 10.0 * over_limit)
        flow.pressure_errors = rps - accepted - flow.saturation_errors
        out.error_rates[POOL_SATURATION] += flow.saturation_errors
        out.error_rates[DATABASE_PRESSURE] += flow.pressure_errors
    return accepted


@part
def _buffer(model: Model, spec: Record, pool: Record, flow: Record, flows: Array, out: Record) -> float:
    """A queue hands on what its consumers can take, and keeps the rest until it is full."""
    drain_rps = _QUEUE_DRAIN_LOAD * _route_totals(model, model.routes[spec.first_route], flows)[1]
    waiting = pool.backlog + flow.accepted_rps * out.tick_s
    onward_rps = min(drain_rps, waiting / out.tick_s)
    left = max(0.0, waiting - onward_rps * out.tick_s)
    flow.backlog = min(left, spec.max_backlog)
    overflow_rps = min(flow.accepted_rps, (left - flow.backlog) / out.tick_s)
    flow.accepted_rps -= overflow_rps
    out.error_rates[CAPACITY_OVERLOAD] += overflow_rps
    out.absorbed_rate += max(0.0, flow.backlog - pool.backlog) / out.tick_s
    out.standing_ms += flow.reach * 500.0 * (pool.backlog + flow.backlog) / max(drain_rps, 1.0)
    return float(onward_rps)


@part
def summarise(model: Model, pools: Array, flows: Array, out: Record) -> None:
    """Turn the sums into rates and utilisations."""
    failed_rps = 0.0
    for cause in range(N_CAUSES):
        failed_rps += out.error_rates[cause]
    # Two branches can fail the same request, and a backlog can fail more than arrive.
    per_request = 1.0 / max(out.offered_rps, failed_rps, 1e-9)
    if failed_rps > 0.0:
        for cause in range(N_CAUSES):
            out.error_rates[cause] *= per_request
        for index in range(len(flows)):
            flows[index].pressure_errors *= per_request
            flows[index].saturation_errors *= per_request
    out.error_rate = min(1.0, failed_rps * per_request)
    out.served_rps = out.offered_rps * (1.0 - out.error_rate)
    out.absorbed_rate *= per_request

    turned_away = out.error_rates[POOL_SATURATION] + out.error_rates[DATABASE_PRESSURE]
    nodes = cpu = compute_rps = compute_capacity_rps = 0.0
    out.database_cpu = out.connection_pressure = out.backlog = 0.0
    for index in range(len(flows)):
        kind, flow = model.specs[index].kind, flows[index]
        out.backlog += flow.backlog
        if kind == COMPUTE:
            if turned_away > 0.0 and flow.cpu > 0.0:
                flow.cpu -= (flow.cpu - model.specs[index].idle_cpu) * turned_away * _CPU_SAVED_BY_REJECTION
            running = pools[index].count - flow.down - flow.booting
            nodes += running
            cpu += running * flow.cpu
            compute_rps += flow.offered_rps
            compute_capacity_rps += flow.capacity_rps
        elif flow.connection_limit > 0.0:
            out.database_cpu = max(out.database_cpu, flow.cpu)
            pressure = min(_MAX_PRESSURE, flow.connections / flow.connection_limit)
            out.connection_pressure = max(out.connection_pressure, pressure)
    out.cpu = cpu / max(nodes, 1e-9)
    out.load = compute_rps / max(compute_capacity_rps, 1e-9)


@part
def percentiles(settings: Record, out: Record) -> None:
    standing_ms, fixed_ms, queue_ms = out.standing_ms, out.fixed_ms, out.queue_ms
    chance = 1.0 - (1.0 - min(1.0, out.app_stall_chance)) * (1.0 - min(1.0, out.db_stall_chance))
    stall_ms = out.stall_ms / max(chance, 1e-12)
    out.p95_ms = standing_ms + fixed_ms * settings.spread_p95 + queue_ms * _LOG_20
    out.p95_ms += stall_quantile(chance, stall_ms, 20.0)
    if settings.only_p95:  # the environments show no other
        return
    out.p50_ms = standing_ms + fixed_ms + queue_ms * _LOG_2 + stall_quantile(chance, stall_ms, 2.0)
    out.p99_ms = standing_ms + fixed_ms * settings.spread_p99 + queue_ms * _LOG_100
    out.p99_ms += stall_quantile(chance, stall_ms, 100.0)
