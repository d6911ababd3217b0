"""The bill and the reward."""

from rlverdict.cloud.kernel.fleet import spend_credits
from rlverdict.cloud.kernel.jit import part
from rlverdict.cloud.kernel.lanes import where
from rlverdict.cloud.kernel.layout import (
    BURST_CREDITS,
    CROSS_AZ,
    EGRESS,
    LAUNCH,
    LIST_PRICE,
    N_DIMENSIONS,
    NODE_EXTRAS,
    Array,
    Model,
    Record,
)

_PRESSURE_GRACE_STEPS = 5.0
_REQUESTS_PER_P95_TAIL = 20.0
_DOWN_ERROR_RATE = 0.25
_DOWN_SLOWNESS = 10.0  # times the SLA's p95
_LEAST_SERVED_SHARE = 1e-6  # keeps the cost score moving with the bill when nothing is served


@part
def bill(model: Model, pools: Array, flows: Array, out: Record) -> None:
    """Fill in the whole bill by dimension, in USD an hour."""
    settings = model.settings[0]
    hours = out.tick_s / 3600.0
    list_usd_hr = booting_usd_hr = extras_usd_hr = burst_usd_hr = 0.0
    for index in range(len(pools)):
        spec, pool, flow = model.specs[index], pools[index], flows[index]
        flow.usd_hr = spec.usd_hr * (flow.nodes - flow.booting)
        list_usd_hr += flow.usd_hr
        booting_usd_hr += spec.usd_hr * flow.booting
        extras_usd_hr += spec.extras_usd_hr * flow.nodes
        if spec.usd_per_rps_hr > 0.0:
            out.usd_hr[spec.usage_dimension] += spec.usd_per_rps_hr * flow.accepted_rps
        if spec.burst_baseline > 0.0:
            burst_usd_hr += spec.credit_usd_per_vcpu_hr * spend_credits(spec, pool, flow, hours) / hours
        elif spec.overuse_usd_hr > 0.0:
            burst_usd_hr += spec.overuse_usd_hr * max(0.0, flow.cpu - spec.requested_cpu) * flow.running
    out.usd_hr[LIST_PRICE] = out.list_usd_hr = list_usd_hr
    out.usd_hr[EGRESS] = settings.egress_usd_per_rps_hr * out.served_rps
    out.usd_hr[BURST_CREDITS] = burst_usd_hr
    out.usd_hr[LAUNCH] = booting_usd_hr + out.launch_usd / hours
    out.usd_hr[NODE_EXTRAS] = extras_usd_hr

    for dimension in range(N_DIMENSIONS if settings.has_overrides else 0):
        price = settings.override_usd_per_rps_hr[dimension]
        if price >= 0.0:
            use = out.crossing_rps if dimension == CROSS_AZ else out.usd_hr[dimension]
            is_active = (use > 0.0) | (dimension == EGRESS)
            out.usd_hr[dimension] = where(is_active, price * out.offered_rps, out.usd_hr[dimension])
    full_usd_hr = 0.0
    for dimension in range(N_DIMENSIONS):
        full_usd_hr += out.usd_hr[dimension]
    out.full_usd_hr = full_usd_hr


@part
def cost_score(usd_hr: float, budget_usd_hr: float) -> float:
    """1 when free, 0.5 at the budget, then towards 0.

    The line is straight up to the budget, so a cost that two policies share leaves the gap
    between them as it is.
    """
    spent = max(0.0, usd_hr) / budget_usd_hr
    return where(spent <= 1.0, 1.0 - 0.5 * spent, 0.5 / max(spent, 1.0))


@part
def _breach(value: float, limit: float) -> float:
    """0 within the limit; just past it 0.25, rising to 0.5."""
    return where(value <= limit, 0.0, 0.5 - 0.25 * limit / value)


@part
def pressure_penalty(pressure: float) -> float:
    return where(pressure <= 1.5, min(0.0, 1.0 - pressure), max(-1.0, -0.5 - 2.0 * (pressure - 1.5)))


@part
def reward(settings: Record, world: Record, out: Record) -> None:
    """Score the step twice. Only the cost score differs between the two."""
    # Failed requests have no latency. They count as endlessly slow, so failing never beats being slow.
    slowness, tail_failed = out.p95_ms / settings.max_p95_ms, out.error_rate * _REQUESTS_PER_P95_TAIL
    out.performance = out.served_share / (1.0 + 0.25 * slowness * slowness + tail_failed * tail_failed)
    out.stability = 0.0 - out.churn / (out.churn + 9.0)

    late = _breach(out.p95_ms, settings.max_p95_ms)
    failing = _breach(out.error_rate, settings.max_error_rate)
    out.sla_violations = (late > 0.0) + (failing > 0.0)
    late += where(failing > 0.0, (0.5 - late) * min(1.0, tail_failed), 0.0)
    # The breach alone levels off too soon.
    failing = where(failing > 0.0, 0.5 * failing + 0.125 * (1.0 + out.error_rate), 0.0)
    out.sla = 0.0 - late - failing

    out.pressure_penalty = pressure_penalty(out.connection_pressure)
    if settings.database_added:
        out.pressure_penalty *= min(1.0, (world.database_steps + 1) / _PRESSURE_GRACE_STEPS)
    active = (out.offered_rps > 0.0) + (out.crossing_rps > 0.0)
    out.unmodeled_penalty = 0.0 - active * settings.unmodeled_penalty

    if not settings.database_added:
        # Cutting off a way to a database relieves it by an unknown amount, so the worst is assumed.
        out.forfeit -= where(out.unrouted_rps > 0.0, 1.0 + out.pressure_penalty, 0.0)

    service = settings.performance_weight * out.performance + settings.sla_weight * out.sla
    service += settings.stability_weight * out.stability + out.pressure_penalty + out.unmodeled_penalty
    service += out.forfeit
    # Only the requests that were served earn their part of the budget, so dropping some saves nothing.
    budget_usd_hr = settings.budget_usd_hr * max(out.served_share, _LEAST_SERVED_SHARE)
    out.cost_score = cost_score(out.list_usd_hr, budget_usd_hr)
    out.full_cost_score = cost_score(out.full_usd_hr, budget_usd_hr)
    out.training_reward = service + settings.cost_weight * out.cost_score
    out.full_reward = service + settings.cost_weight * out.full_cost_score


@part
def skipped_steps_forfeit(settings: Record, world: Record, out: Record) -> float:
    """The steps that an early end skips, each at the worst reward that an idle policy can get.

    Without it, a policy with negative rewards would gain by destroying its fleet.
    """
    worst = settings.sla_weight + 2.0 * settings.unmodeled_penalty + _worst_pressure(settings, out)
    return float(worst * (settings.max_steps + world.extra_steps - world.step - 1))


@part
def undone_work_forfeit(settings: Record, world: Record, out: Record, undone: float) -> float:
    """Each step's worth of requests that will never be served costs the most that a step can gain."""
    requests = world.requests + out.offered_rps * out.tick_s
    steps_worth = (world.step + 1) * undone / max(requests, undone)
    return float(steps_worth * (1.0 + _worst_pressure(settings, out)))


@part
def _worst_pressure(settings: Record, out: Record) -> float:
    return 1.0 if out.databases or not settings.database_added else 0.0


@part
def add_to_totals(settings: Record, world: Record, out: Record) -> None:
    hours = out.tick_s / 3600.0
    world.training_reward += out.training_reward
    world.full_reward += out.full_reward
    world.requests += out.offered_rps * out.tick_s
    world.failed_requests += out.offered_rps * out.error_rate * out.tick_s + out.lost_requests
    world.backlog = out.backlog
    world.peak_nodes = max(world.peak_nodes, out.nodes)
    world.p95_ms_sum += out.p95_ms
    world.node_hours += out.nodes * hours
    world.violating_steps += out.sla_violations > 0
    is_failing = out.error_rate > max(_DOWN_ERROR_RATE, settings.max_error_rate)
    world.down_steps += is_failing | (out.p95_ms > _DOWN_SLOWNESS * settings.max_p95_ms)
    world.list_usd += out.list_usd_hr * hours

    # Each dimension takes a share of the lost reward in proportion to the dollars it added.
    extra_usd_hr = out.full_usd_hr - out.list_usd_hr
    lost_per_usd = where(extra_usd_hr != 0.0, (out.training_reward - out.full_reward) / extra_usd_hr, 0.0)
    for dimension in range(N_DIMENSIONS):
        usd_hr = out.usd_hr[dimension]
        world.usd[dimension] += usd_hr * hours
        world.lost_reward[dimension] += lost_per_usd * (
            usd_hr - (out.list_usd_hr if dimension == LIST_PRICE else 0.0)
        )
