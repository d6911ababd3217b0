"""One step of the simulation, in the order that things happen, and the two loops that drive it."""

import math

from rlverdict.cloud.kernel import demand, faults, fleet, flow, score
from rlverdict.cloud.kernel.blocks import lane, together
from rlverdict.cloud.kernel.chance import next_seed
from rlverdict.cloud.kernel.jit import entry, part, shared
from rlverdict.cloud.kernel.lanes import WIDTH, some, where
from rlverdict.cloud.kernel.layout import (
    ADD,
    HEALTHY,
    N_DIMENSIONS,
    NO_OP,
    NO_POOL,
    OBSERVATION_CEILING,
    SCALE,
    SECONDS_PER_DAY,
    Array,
    Model,
    Obs,
    Record,
)

RUNNING, TRUNCATED, TERMINATED = range(3)
_MEAN_LOAD_S = 600.0
_PEAK_LOAD_S = 1800.0


@shared
def step(model: Model, world: Record, pools: Array, actions: Array, flows: Array, out: Record) -> None:
    """Advance one copy by a tick, or a block of copies with an action for each.

    A tick of zero starts an episode and only looks: it is the observation after a reset.
    """
    for at in range(len(actions)):
        _begin(model, lane(world, at), lane(pools, at), actions[at], lane(flows, at), lane(out, at))
    _serve_and_bill(model, together(world), together(pools), together(flows), together(out))
    for at in range(len(actions)):
        if actions[at].tick_s > 0.0:
            _react(model, lane(world, at), lane(pools, at), lane(flows, at), lane(out, at))
    _score(model.settings[0], together(world), together(out))
    for at in range(len(actions)):
        if actions[at].tick_s == 0.0:
            _reset(model, lane(world, at), lane(pools, at))  # takes back the tick that it looked at


@part
def _begin(model: Model, world: Record, pools: Array, action: Record, flows: Array, out: Record) -> None:
    """The action, then what breaks, then the traffic."""
    if action.tick_s == 0.0:
        _reset(model, world, pools)
    out.tick_s = action.tick_s if action.tick_s > 0.0 else model.settings[0].tick_s
    out.churn = out.forfeit = 0.0
    out.launch_usd = world.owed_usd
    out.autoscaled = 0
    fleet.apply_action(model, world, pools, action, out)
    if model.settings[0].has_faults:
        faults.clear_faults(flows)
        if action.tick_s > 0.0:
            faults.apply_scheduled_faults(model, world, pools, flows, out)
            faults.apply_random_fault(model, world, flows)
            faults.reclaim_spot_nodes(model, world, pools, out)
    out.offered_rps = demand.offered_rps(model, world, out.tick_s)


@part
def _serve_and_bill(model: Model, world: Record, pools: Array, flows: Array, out: Record) -> None:
    flow.measure_capacity(model, pools, flows, out)
    flow.route_traffic(model, pools, flows, out)
    flow.summarise(model, pools, flows, out)
    flow.percentiles(model.settings[0], out)
    score.bill(model, pools, flows, out)
    _let_time_pass(model, world, pools, flows, out)


@part
def _react(model: Model, world: Record, pools: Array, flows: Array, out: Record) -> None:
    settings = model.settings[0]
    for index in range(0 if settings.observations_only else len(pools)):
        fleet.update_health(pools[index], flows[index])
    if world.autoscaler_on:
        _autoscale(model, world, pools, out)
    if out.nodes + out.autoscaled <= 0:
        world.done = TERMINATED
        out.forfeit -= score.skipped_steps_forfeit(settings, world, out)
    elif world.step + 1 >= settings.max_steps + world.extra_steps:
        world.done = TRUNCATED
    undone = out.lost_requests + (0.0 if world.done == RUNNING else out.backlog)
    if undone > 0.0:
        out.forfeit -= score.undone_work_forfeit(settings, world, out, undone)


@part
def _score(settings: Record, world: Record, out: Record) -> None:
    score.reward(settings, world, out)
    score.add_to_totals(settings, world, out)
    world.database_steps += out.databases > 0
    world.step += 1


@part
def _let_time_pass(model: Model, world: Record, pools: Array, flows: Array, out: Record) -> None:
    tick_s = out.tick_s
    world.elapsed_s += tick_s
    world.mean_rps = where(world.step == 0, out.offered_rps, world.mean_rps)
    world.mean_rps += (out.offered_rps - world.mean_rps) * (tick_s / (tick_s + _MEAN_LOAD_S))
    world.peak_rps = max(out.offered_rps, world.peak_rps * (_PEAK_LOAD_S / (tick_s + _PEAK_LOAD_S)))
    world.owed_usd = 0.0
    for index in range(len(pools)):
        spec, pool, pool_flow = model.specs[index], pools[index], flows[index]
        pool.backlog, pool.known_down = pool_flow.backlog, pool_flow.down
        if spec.burst_baseline > 0.0:
            pool.credit_vcpu_hr = pool_flow.credit_vcpu_hr
        if some(pool.cohorts > 0):
            fleet.age_cohorts(spec, pool, tick_s)


@part
def _autoscale(model: Model, world: Record, pools: Array, out: Record) -> None:
    """The autoscaler reacts to the tick that has passed; its launches go on the next tick's bill."""
    change = fleet.autoscaler_change(model, world, pools, out)
    if change != 0:
        billed_usd = out.launch_usd
        out.autoscaled = fleet.scale(model, pools, NO_POOL, change, out)[0]
        world.owed_usd = out.launch_usd - billed_usd
        if out.autoscaled != 0:
            world.cooldown_until_s = world.elapsed_s + model.settings[0].cooldown_s


@part
def _reset(model: Model, world: Record, pools: Array) -> None:
    settings = model.settings[0]
    world.step = world.done = world.database_steps = world.peak_nodes = 0
    world.violating_steps = world.down_steps = 0
    world.extra_steps = faults.draw_extra_steps(settings, world)
    world.elapsed_s = world.cooldown_until_s = world.mean_rps = world.peak_rps = world.owed_usd = 0.0
    world.training_reward = world.full_reward = world.requests = world.failed_requests = 0.0
    world.p95_ms_sum = world.node_hours = world.list_usd = world.backlog = 0.0
    world.autoscaler_on = settings.autoscaler_on
    world.out_cpu, world.out_load, world.out_p95_ms = settings.out_cpu, settings.out_load, settings.out_p95_ms
    for dimension in range(N_DIMENSIONS):
        world.usd[dimension] = world.lost_reward[dimension] = 0.0
    for index in range(len(pools)):
        pool = pools[index]
        pool.count, pool.status = model.specs[index].initial_count, HEALTHY
        pool.removed = pool.calm_steps = pool.cohorts = 0
        pool.credit_vcpu_hr = pool.backlog = pool.known_down = 0.0
        for field in range(4):
            pool.recovery[field] = model.specs[index].recovery[field]


@part
def _observe(
    model: Model, world: Record, flows: Array, pools: Array, levers: Array, out: Record, row: Array
) -> None:
    settings = model.settings[0]
    per_rps = 1.0 / max(settings.traffic_rps, 1.0)
    row[Obs.LOAD.value] = min(OBSERVATION_CEILING, out.offered_rps * per_rps)
    mean_rps = world.mean_rps if world.step > 0 else out.offered_rps
    row[Obs.MEAN_LOAD.value] = min(OBSERVATION_CEILING, mean_rps * per_rps)
    row[Obs.PEAK_LOAD.value] = min(OBSERVATION_CEILING, max(world.peak_rps, out.offered_rps) * per_rps)
    row[Obs.CPU.value] = out.tier_cpu
    row[Obs.DATABASE_CPU.value] = out.database_cpu
    row[Obs.LATENCY.value] = min(10.0, out.p95_ms / settings.max_p95_ms)
    row[Obs.ERROR_RATE.value] = out.error_rate
    days = world.elapsed_s / SECONDS_PER_DAY
    row[Obs.TIME_OF_DAY.value] = days - math.floor(days)
    row[Obs.WARMING.value] = out.warming
    for lever in range(len(levers)):
        row[Obs.NODES.value + lever] = pools[levers[lever]].count
    first_cpu = Obs.NODES.value + len(levers)
    for lever in range(len(row) - first_cpu):
        row[first_cpu + lever] = flows[levers[lever]].cpu


@entry
def run_actions(
    settings: Array, specs: Array, order: Array, routes: Array, edges: Array, patterns: Array,
    table: Array, fault_list: Array, worlds: Array, pools: Array,
    actions: Array, choices: Array, flows: Array, outs: Array,
) -> int:  # fmt: skip
    """Step one copy through `actions[choices]`, keeping each step's flows and outcome.

    Returns the steps taken: fewer than asked when the episode ends, or when an action names a
    resource that has been removed.
    """
    model = Model(settings, specs, order, routes, edges, patterns, table, fault_list)
    world = worlds[0]
    for position in range(len(choices)):
        choice = choices[position]
        action = actions[choice]
        gone = action.pool != NO_POOL and action.kind != ADD and pools[action.pool].removed
        if gone or (world.done != RUNNING and action.tick_s > 0.0):
            return position
        step(model, world, pools, actions[choice : choice + 1], flows[position], outs[position])
    return len(choices)


@entry
def step_copies(
    settings: Array, specs: Array, order: Array, routes: Array, edges: Array, patterns: Array,
    table: Array, fault_list: Array, levers: Array, worlds: Array, pools: Array, choices: Array,
    actions: Array, flows: Array, outs: Array, observations: Array, results: Array, endings: Array,
    first_block: int, end_block: int,
) -> int:  # fmt: skip
    """Step a range of blocks once; `choices[i]` is (lever, nodes). A finished copy starts its next episode.

    A column of `results` is the reward, then dollars by dimension. `actions`, `flows` and `outs` are
    scratch space for one block; with more `outs`, each block keeps its own. Returns the first of all
    copies whose choice is out of range, before anything has changed, or -1.
    """
    model = Model(settings, specs, order, routes, edges, patterns, table, fault_list)
    for copy in range(len(choices)):
        if not (0 <= choices[copy, 0] < len(levers) and 0 <= choices[copy, 1] <= settings[0].max_nodes):
            return copy
    for block in range(first_block, end_block):
        first, block_outs = block * WIDTH, outs[min(block, len(outs) - 1)]
        copies = min(WIDTH, len(choices) - first)
        for at in range(copies):
            _choose(
                model,
                lane(worlds[block], at),
                lane(pools[block], at),
                levers,
                choices[first + at],
                actions[at],
            )
        step(model, worlds[block], pools[block], actions[:copies], flows, block_outs)
        for at in range(copies):
            copy, tick_s = first + at, actions[at].tick_s
            world, out = lane(worlds[block], at), lane(block_outs, at)
            _observe(model, world, lane(flows, at), lane(pools[block], at), levers, out, observations[copy])
            reward = out.full_reward if settings[0].full_pricing else out.training_reward
            results[0, copy] = reward if tick_s > 0.0 else 0.0
            for dimension in range(len(results) - 1):
                results[1 + dimension, copy] = out.usd_hr[dimension] * (tick_s / 3600.0)
            endings[0, copy] = world.done == TERMINATED
            endings[1, copy] = world.done == TRUNCATED
    return -1


@part
def _choose(model: Model, world: Record, pools: Array, levers: Array, choice: Array, action: Record) -> None:
    """Turn (lever, nodes) into an action; or, for a finished copy, start its next episode."""
    action.kind, action.pool, action.tick_s = NO_OP, NO_POOL, model.settings[0].tick_s
    if world.done != RUNNING:
        if not world.seed_is_fresh:
            world.seed = next_seed(world.seed)
        world.seed_is_fresh = 0
        action.tick_s = 0.0
        return
    pool = levers[choice[0]]
    action.count = choice[1] - pools[pool].count
    if action.count != 0:
        action.kind, action.pool = SCALE, pool


@entry
def observe(
    settings: Array, specs: Array, order: Array, routes: Array, edges: Array, patterns: Array,
    table: Array, fault_list: Array, worlds: Array, pools: Array, levers: Array, flows: Array,
    outs: Array, row: Array,
) -> None:  # fmt: skip
    model = Model(settings, specs, order, routes, edges, patterns, table, fault_list)
    _observe(model, worlds[0], flows, pools, levers, outs[0], row)
