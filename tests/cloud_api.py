"""Bodies and shortcuts for tests of the routes under /api."""

from tests.harness import eventually

NO_OP = {"type": "no_op"}
SCALE_OUT = {"type": "scale_out", "parameters": {"instanceCount": 1}}
APP = {"id": "app", "name": "App", "type": "compute", "characteristics": {"capacityRps": 500}}
DB = {"id": "db", "name": "Orders", "type": "database"}
SHOP = {
    "name": "shop",
    "traffic": 400,
    "maxInstances": 6,
    "resources": [APP, DB],
    "connections": [{"sourceId": "app", "targetId": "db"}],
}


def action(kind, **parameters):
    return {"type": kind, "parameters": parameters}


def answer(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def refusal(response):
    """The code and the pointer of a 400."""
    error = answer(response, 400)["error"]
    return error["code"], error["pointer"]


def simulation(api, **changes):
    """The path of a new simulation."""
    return f"/api/simulations/{answer(api.post('/api/simulations', json=SHOP | changes), 201)['id']}"


def environment(api, of=None, **config):
    """The path of a new environment."""
    body = {
        "simulationId": (of or simulation(api)).rpartition("/")[2],
        "episodeConfig": {"maxSteps": 5, "initialTraffic": 400, "costBudgetPerHour": 1} | config,
    }
    made = answer(api.post("/api/rl/environments", json=body), 201)
    return f"/api/rl/environments/{made['environment']['id']}"


def step(api, env, asked=NO_OP, **options):
    return answer(api.post(f"{env}/step", json={"action": asked, **options}))


def batch(api, env, actions):
    return answer(api.post(f"{env}/batch-step", json={"steps": [{"action": one} for one in actions]}))[
        "results"
    ]


def evaluate(api, env, episodes, **options):
    return answer(api.post(f"{env}/eval-episodes?sync=true", json={"actions": episodes, **options}))


def submit(api, env, episodes, **options):
    """The path of a new job."""
    accepted = answer(api.post(f"{env}/eval-episodes", json={"actions": episodes, **options}), 202)
    return f"{env}/eval-episodes/{accepted['jobId']}"


def finished(api, job, timeout_s=60):
    return eventually(lambda: (polled := api.get(job)).status_code == 200 and polled.json(), timeout_s)
