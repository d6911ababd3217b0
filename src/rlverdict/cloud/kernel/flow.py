"""Requests pass along the connections, and what happened to them is summed up."""

import math

from rlverdict.cloud.kernel.fleet import readiness
from rlverdict.cloud.kernel.jit import part
from rlverdict.cloud.kernel.lanes import some, where
from rlverdict.cloud.kernel.layout import (
    CACHE,
    COMPUTE,
    CROSS_AZ,
    DATABASE,
    DATABASE_PRESSURE,
    N_CAUSES,
    N_DIMENSIONS,
    POOL_SATURATION,
    Array,
    Model,
    Record,
)
from rlverdict.cloud.kernel.queueing import stall_quantile
from rlverdict.cloud.kernel.serving import route_totals, serve

_LOG_2, _LOG_20, _LOG_100 = math.log(2.0), math.log(20.0), math.log(100.0)
_CPU_SAVED_BY_REJECTION = 0.5  # of a request's app CPU, when the database turns it away


@part
def measure_capacity(model: Model, pools: Array, flows: Array, out: Record) -> None:
    """What each pool can serve in this tick, and the weight that balancers give it."""
    settings, tick_s = model.settings[0], out.tick_s
    nodes = tier_nodes = databases = tier_warming = down_nodes = 0.0
    for index in range(len(pools)):
        spec, pool, flow = model.specs[index], pools[index], flows[index]
        count = float(pool.count)
        booting = missing = warming = 0.0
        warmth = throttle = 1.0
        if some(pool.cohorts > 0):
            booting, missing, warmth, warming = readiness(spec, pool, tick_s)
        if spec.throttled:
            banked = pool.credit_vcpu_hr * 3600.0 / (spec.vcpu * count * tick_s)
            throttle = where(count > 0, min(1.0, spec.burst_baseline + banked), 1.0)
        flow.offered_rps = flow.accepted_rps = flow.reach = flow.load = flow.cpu = flow.backlog = 0.0
        flow.callers = flow.connections = flow.connection_limit = 0.0
        flow.pressure_errors = flow.saturation_errors = 0.0
        flow.nodes, flow.booting, flow.running = count, booting, count - booting
        flow.warmth, flow.throttle = warmth, throttle
        flow.capacity_rps = flow.weight = max(0.0, count - missing) * throttle * spec.capacity_rps
        if settings.has_faults:
            _take_out_broken(settings, spec, pool, flow, tick_s)
        if spec.kind == COMPUTE:
            nodes += count
            down_nodes += flow.down
        elif spec.kind == DATABASE:
            databases += count > 0
        if spec.scaling_rank > 0:
            tier_nodes += count
            tier_warming += warming
    out.nodes, out.tier_nodes, out.serving_nodes = nodes, tier_nodes, nodes - down_nodes
    out.databases, out.warming = databases, tier_warming


@part
def _take_out_broken(settings: Record, spec: Record, pool: Record, flow: Record, tick_s: float) -> None:
    flow.down = min(flow.down, pool.count)
    up_share = 1.0 - flow.down / max(pool.count, 1)
    flow.booting *= up_share
    flow.running = pool.count - flow.down - flow.booting
    flow.capacity_rps *= up_share * (1.0 - flow.capacity_lost)
    # Dead nodes keep their share of the traffic until a health check notices.
    newly_lost = where(pool.count > 0, flow.killed + max(0.0, flow.down - pool.known_down), 0.0)
    unnoticed = min(1.0, settings.health_check_s / tick_s)
    flow.weight = flow.capacity_rps + newly_lost * spec.capacity_rps * unnoticed


@part
def route_traffic(model: Model, pools: Array, flows: Array, out: Record) -> None:
    """Errors are counted in requests a second, until `summarise` makes them rates.

    Latency is that of the requests that are answered: each pool's waits count by its `reach`,
    the share of those requests that pass through it.
    """
    _clear_sums(out)
    _send(model, model.routes[0], out.offered_rps, 1.0, flows, out)
    for index in model.order:
        spec, pool, flow = model.specs[index], pools[index], flows[index]
        flow.onward_rps = serve(model, spec, pool, flow, flows, out)
        if some(pool.count > 0):
            _pass_on(model, spec, flow, pools, flows, out)


@part
def _clear_sums(out: Record) -> None:
    for cause in range(N_CAUSES):
        out.error_rates[cause] = 0.0
    for dimension in range(N_DIMENSIONS):
        out.usd_hr[dimension] = 0.0
    out.fixed_ms = out.standing_ms = out.queue_ms = out.stall_ms = 0.0
    out.app_stall_chance = out.db_stall_chance = 0.0
    out.absorbed_rate = out.crossing_rps = out.hit_rps = out.unrouted_rps = out.connection_pressure = 0.0


@part
def _pass_on(model: Model, spec: Record, flow: Record, pools: Array, flows: Array, out: Record) -> None:
    rps, reach = flow.onward_rps, flow.reach * (1.0 - spec.hit_rate)
    missed = 1.0
    for position in range(spec.first_route, spec.end_route):
        route = model.routes[position]
        if route.kind == CACHE:
            missed -= _look_aside(model, route, rps, reach, pools, flows, out)
            continue
        share = route.visit_share
        if route.kind == DATABASE:
            share = missed
            for at in range(route.first_edge, route.end_edge):
                flows[model.edges[at].target].callers += flow.running
        _send(model, route, rps * share, reach * share, flows, out)


@part
def _send(model: Model, route: Record, rps: float, reach: float, flows: Array, out: Record) -> None:
    """Share traffic among a route's targets in proportion to their capacity."""
    weight, capacity_rps = route_totals(model, route, flows)
    is_cut = capacity_rps <= 0.0
    if some(is_cut):
        out.error_rates[route.outage_cause] += where(is_cut, rps, 0.0)
        out.unrouted_rps += where(is_cut, rps, 0.0)
        rps, reach = where(is_cut, 0.0, rps), where(is_cut, 0.0, reach)
        weight, capacity_rps = where(is_cut, 1.0, weight), where(is_cut, 1.0, capacity_rps)
    if route.first_edge + 1 == route.end_edge:
        edge = model.edges[route.first_edge]
        _deliver(edge, flows[edge.target], rps, reach, out)
        return
    for position in range(route.first_edge, route.end_edge):
        edge = model.edges[position]
        flow = flows[edge.target]
        _deliver(edge, flow, rps * (flow.weight / weight), reach * (flow.capacity_rps / capacity_rps), out)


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
    capacity_rps = route_totals(model, route, flows)[1]
    hit_rate = 0.0
    for position in range(route.first_edge, route.end_edge):
        edge = model.edges[position]
        spec, flow = model.specs[edge.target], flows[edge.target]
        if some(flow.capacity_rps > 0.0):
            share = where(flow.capacity_rps > 0.0, flow.capacity_rps / capacity_rps, 0.0)
            _deliver(edge, flow, rps * share, reach * share, out)
            strength = flow.capacity_rps / (spec.capacity_rps * max(pools[edge.target].count, 1))
            hit_rate += share * spec.hit_rate * strength * (1.0 - flow.error_rate)
    if some((out.offered_rps > capacity_rps) & (hit_rate > 0.0)):
        hit_rate *= where(out.offered_rps > capacity_rps, capacity_rps / out.offered_rps, 1.0)
    out.hit_rps += rps * hit_rate
    return min(1.0, hit_rate)


@part
def summarise(model: Model, pools: Array, flows: Array, out: Record) -> None:
    """Turn the sums into rates and utilisations."""
    failed_rps = 0.0
    for cause in range(N_CAUSES):
        failed_rps += out.error_rates[cause]
    # Two branches can fail the same request, and a backlog can fail more than arrive.
    per_request = 1.0 / max(max(out.offered_rps, failed_rps), 1e-9)
    if some(failed_rps > 0.0):
        for cause in range(N_CAUSES):
            out.error_rates[cause] *= per_request
        for index in range(len(flows)):
            flows[index].pressure_errors *= per_request
            flows[index].saturation_errors *= per_request
    out.error_rate = min(1.0, failed_rps * per_request)
    out.absorbed_rate *= per_request
    out.served_share = 1.0 - out.error_rate
    out.served_rps = out.offered_rps * out.served_share
    out.backlog = out.lost_requests = 0.0
    if model.settings[0].has_backlogs:
        _count_backlog(pools, flows, failed_rps, out)
    _average_cpu(model, flows, out)


@part
def _count_backlog(pools: Array, flows: Array, failed_rps: float, out: Record) -> None:
    """A request that waits is served in the tick that takes it from the backlog."""
    before = after = 0.0
    for index in range(len(flows)):
        before += pools[index].backlog
        after += flows[index].backlog
    out.backlog = after
    out.lost_requests = max(0.0, min(before - after, (failed_rps - out.offered_rps) * out.tick_s))
    out.served_rps = max(0.0, out.served_rps + (before - after - out.lost_requests) / out.tick_s)
    kept_up = where((before != after) & (out.offered_rps > 0.0), out.served_rps / out.offered_rps, 1.0)
    out.served_share = min(out.served_share, kept_up)


@part
def _average_cpu(model: Model, flows: Array, out: Record) -> None:
    """Over all compute, and over the tier of the scaling target."""
    turned_away = out.error_rates[POOL_SATURATION] + out.error_rates[DATABASE_PRESSURE]
    nodes = cpu = rps = capacity_rps = tier_nodes = tier_cpu = tier_rps = tier_capacity_rps = 0.0
    out.database_cpu = 0.0
    for index in range(len(flows)):
        spec, flow = model.specs[index], flows[index]
        if spec.kind == COMPUTE:
            if some(turned_away > 0.0):
                saved = (flow.cpu - spec.idle_cpu) * turned_away * _CPU_SAVED_BY_REJECTION
                flow.cpu -= where(flow.cpu > 0.0, saved, 0.0)
            nodes += flow.running
            cpu += flow.running * flow.cpu
            rps += flow.offered_rps
            capacity_rps += flow.capacity_rps
            if spec.scaling_rank > 0:
                tier_nodes += flow.running
                tier_cpu += flow.running * flow.cpu
                tier_rps += flow.offered_rps
                tier_capacity_rps += flow.capacity_rps
        elif spec.kind == DATABASE:
            out.database_cpu = max(out.database_cpu, flow.cpu)
    out.cpu, out.tier_cpu = cpu / max(nodes, 1e-9), tier_cpu / max(tier_nodes, 1e-9)
    out.load, out.tier_load = rps / max(capacity_rps, 1e-9), tier_rps / max(tier_capacity_rps, 1e-9)


@part
def percentiles(settings: Record, out: Record) -> None:
    standing_ms, fixed_ms, queue_ms = out.standing_ms, out.fixed_ms, out.queue_ms
    chance = 1.0 - (1.0 - min(1.0, out.app_stall_chance)) * (1.0 - min(1.0, out.db_stall_chance))
    stall_ms = out.stall_ms / max(chance, 1e-12)
    out.p95_ms = standing_ms + fixed_ms * settings.spread_p95 + queue_ms * _LOG_20
    out.p95_ms += stall_quantile(chance, stall_ms, 20.0)
    if settings.observations_only:
        return
    out.p50_ms = standing_ms + fixed_ms + queue_ms * _LOG_2 + stall_quantile(chance, stall_ms, 2.0)
    out.p99_ms = standing_ms + fixed_ms * settings.spread_p99 + queue_ms * _LOG_100
    out.p99_ms += stall_quantile(chance, stall_ms, 100.0)
