from rlverdict.cloud import AppProfile, Episode, Resource, Scenario

# 4 ms a request, with no idle load and no contention: a node of 2 vCPUs serves exactly 500 rps.
PLAIN = AppProfile(app_cpu_ms=4, db_cpu_ms=0.5, app_idle_vcpu=0, db_idle_vcpu=0, db_contention=0)


def app(count=2, id="app", **fields):
    return Resource(id=id, kind="compute", instance_count=count, **fields)


def db(id="db", **fields):
    return Resource(id=id, kind="database", **fields)


def cache(**fields):
    return Resource(id="cache", kind="cache", **fields)


def balancer():
    return Resource(id="balancer", kind="network")


def service(*resources, rps=300, **fields):
    return Scenario(resources=resources or (app(), db()), traffic_rps=rps, **{"profile": PLAIN, **fields})


def run(scenario, steps, seed=0):
    episode = Episode(scenario, seed)
    return [episode.step() for _ in range(steps)]


def by_id(result):
    return {resource.id: resource for resource in result.resources}
