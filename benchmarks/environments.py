"""Remote steps and eval jobs against a real server, each beside its peer in the same run. Linux only.

python -m benchmarks.environments [--postgresql]
"""

import random
import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import msgspec
from sqlalchemy import update

from benchmarks.timing import medians_ms
from rlverdict.store.database import Database
from rlverdict.store.tables import api_keys, now
from tests.cloud_api import NO_OP, action, answer, environment, step, submit
from tests.events import event, report
from tests.harness import Postgres, Server

CHOICES = [NO_OP] + [
    action(kind, instanceCount=count, resourceId="app")
    for kind in ("scale_out", "scale_in")
    for count in (1, 2)
]


def episodes(count, steps):
    chance = random.Random(0)
    return [chance.choices(CHOICES, k=steps) for _ in range(count)]


def row(name, figure, limit, unit, basis=""):
    print(f"{name:44} {figure:8.2f} {unit:2}  {'within' if figure <= limit else 'OVER'} {limit:.2f}  {basis}")


def megabytes(server, field):
    return (
        int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) / 1024
    )


def remote_step(server, api):
    env = environment(api, maxSteps=10**6)
    with Database(server.database_url) as database:

        def commit():
            with database.writing() as connection:
                connection.execute(update(api_keys).values(last_used_at=now()))

        stepped, health, committed = medians_ms(
            lambda: api.post(f"{env}/step", json={"action": NO_OP}).raise_for_status(),
            lambda: api.get("/healthz").raise_for_status(),
            commit,
            repeats=1000,
        )
    row(
        "remote step",
        stepped,
        3 * health + committed,
        "ms",
        f"3 x /healthz {health:.2f} + commit {committed:.2f}",
    )


def small_job(api):
    env, actions = environment(api, maxSteps=300), episodes(10, 300)
    summary = f"{report(api, [event('baseline', 'a')])}/rl-summary"

    def run_job():
        job = submit(api, env, actions)
        while (polled := api.get(job)).status_code == 202:
            time.sleep(0.005)
        assert answer(polled)["status"] == "completed"

    run_job()
    job, read = medians_ms(run_job, lambda: api.get(summary).raise_for_status(), repeats=30)
    row("job of 10 x 300 steps, submit to result", job, 5 * read + 250, "ms", f"5 x summary {read:.2f} + 250")


def large_job(server, api, evidence):
    env, beside = environment(api, maxSteps=10**6), environment(api, maxSteps=10**6)
    body = msgspec.json.encode({"actions": episodes(1, 10**6), "includeSteps": evidence})

    def run_job():
        with server.http(server.owner_key) as own:
            job = (
                f"{env}/eval-episodes/{answer(own.post(f'{env}/eval-episodes', content=body), 202)['jobId']}"
            )
            while answer(own.get(f"{env}/eval-episodes"))[0]["status"] in ("pending", "running"):
                time.sleep(0.1)
            with own.stream("GET", job) as polled:
                chunks = polled.iter_bytes()
                assert b'"status":"completed"' in next(chunks)
                for _ in chunks:
                    pass

    started, waits_ms = time.perf_counter(), []
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run_job)
        while not running.done():
            waits_ms += medians_ms(lambda: step(api, beside), repeats=1)
            time.sleep(0.02)
        running.result()
    name = f"1M actions {'with' if evidence else 'without'} evidence, peak memory"
    row(
        name,
        megabytes(server, "VmHWM"),
        500,
        "MB",
        f"{len(body) / 2**20:.0f} MB body, {time.perf_counter() - started:.1f} s",
    )
    print(f"  a step meanwhile: median {statistics.median(waits_ms):.1f} ms, longest {max(waits_ms):.0f} ms")


def main():
    with ExitStack() as stack:
        url = stack.enter_context(Postgres()).new_database() if "--postgresql" in sys.argv else None
        server = stack.enter_context(Server(stack.enter_context(tempfile.TemporaryDirectory()), url))
        api = stack.enter_context(server.http(server.owner_key))
        time.sleep(4)
        row("idle memory", megabytes(server, "VmRSS"), 260, "MB")
        remote_step(server, api)
        small_job(api)
        row("idle memory with the simulator loaded", megabytes(server, "VmRSS"), 260, "MB")
        large_job(server, api, evidence=False)
        large_job(server, api, evidence=True)


if __name__ == "__main__":
    main()
