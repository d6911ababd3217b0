"""Breaks a running service in the ways that real ones break, and checks that nothing is lost.

    python -m benchmarks.faults

Each function raises if a promise is broken, and returns what it saw. tests/test_faults.py runs short forms.
Needs Linux. Every request goes to a server that this script starts on loopback.
"""

import itertools
import json
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

import rlverdict
from rlverdict.errors import InputError
from rlverdict.readers.event_log import read_event_log
from tests.events import event, marked, paired, report
from tests.harness import Postgres, Server, eventually

SIMULATION = {
    "name": "shop",
    "traffic": 400,
    "resources": [
        {"id": "app", "name": "App", "type": "compute"},
        {"id": "db", "name": "DB", "type": "database"},
    ],
    "connections": [{"sourceId": "app", "targetId": "db"}],
}
NO_OP = {"type": "no_op"}


@contextmanager
def repeating(*chores):
    """Runs each chore over and over in a thread of its own, until the block ends."""
    stop = threading.Event()

    def repeat(chore):
        while not stop.is_set():
            chore()

    with ThreadPoolExecutor(len(chores)) as pool:
        futures = [pool.submit(repeat, chore) for chore in chores]
        try:
            yield
        finally:
            stop.set()
    for future in futures:
        future.result()


def post(api, path, body):
    """The answer, or None where the server died or asked for a retry."""
    try:
        answer = api.post(path, json=body)
    except httpx.TransportError:
        answer = None
    if answer is None or answer.status_code == 503:
        time.sleep(0.05)
        return None
    return answer.raise_for_status().json()


def new_environment(api):
    simulation = post(api, "/api/simulations", SIMULATION)["id"]
    made = post(
        api,
        "/api/rl/environments",
        {"simulationId": simulation, "episodeConfig": {"maxSteps": 10_000, "initialTraffic": 400}},
    )
    return f"/api/rl/environments/{made['environment']['id']}"


def passed_in_training(api, path):
    return api.get(f"{path}/rl-summary").json()["phases"]["training"]["passed"]


def kills(folder, database_url, rounds):
    server, chance = Server(folder, database_url), random.Random(0)
    with server, server.http(server.owner_key) as api:
        workload, stepped, replayed = report(api, []), new_environment(api), new_environment(api)
        job = {"actions": [[NO_OP] * 300] * 10, "includeSteps": False}
        expected = post(api, f"{replayed}/eval-episodes?sync=true", job)["episodes"]
        seen, jobs = Counter(), []

        def ingest():
            """A batch that got no answer is sent again, as the reporter does."""
            events = [event("training", f"{seen['batches']}-{i}") for i in range(200)]
            if receipt := post(api, f"{workload}/rl-events", {"events": events}):
                assert {receipt["accepted"], receipt["duplicates"]} == {0, 200}, "half a batch was stored"
                seen["batches"] += 1
                seen["resent"] += receipt["duplicates"] > 0

        def step():
            if result := post(api, f"{stepped}/step", {"action": NO_OP}):
                assert 1 <= result["t"] - seen["t"] <= 1 + seen["unanswered"], "a step was lost or made twice"
                seen["t"], seen["unanswered"], seen["steps"] = result["t"], 0, seen["steps"] + 1
                time.sleep(0.01)
            else:
                seen["unanswered"] = 1 + seen["unanswered"]

        def submit():
            if accepted := post(api, f"{replayed}/eval-episodes", job):
                jobs.append(f"{replayed}/eval-episodes/{accepted['jobId']}")
                time.sleep(0.3)

        with repeating(ingest, step, submit):
            for _ in range(rounds):
                steps_before = seen["steps"]
                eventually(lambda before=steps_before: seen["steps"] > before, 60)
                time.sleep(chance.uniform(0.05, 1.5))
                server.kill()
                server.start()
        ingest()
        assert (
            passed_in_training(api, workload) == api.get(workload).json()["events"] == 200 * seen["batches"]
        )
        for path in jobs:
            eventually(lambda path=path: api.get(path).status_code == 200, 90)
            assert api.get(path).json()["episodes"] == expected
    return (
        f"{rounds} kills; {200 * seen['batches']:,} events, {seen['steps']:,} steps and {len(jobs)} jobs acknowledged, "
        f"none lost or counted twice; {seen['resent']} batches were stored unanswered and resent"
    )


def many_writers(folder, database_url, seconds, writers=32):
    """Through two servers, while readers poll and one follows the event cursor."""
    with Server(folder, database_url) as first, Server(folder, database_url) as second:
        apis = [server.http(first.owner_key) for server in (first, second)]
        path, numbers = report(apis[0], []), itertools.count()
        sent, followed, statuses, cursor = [], [], [], ""

        def write(api):
            events = [event("training", str(next(numbers))) for _ in range(20)]
            statuses.append(api.post(f"{path}/rl-events", json={"events": events}).status_code)
            sent.extend(item["task_id"] for item in events)

        def poll(api, part):
            statuses.append(api.get(f"{path}/{part}").status_code)
            time.sleep(0.02)

        def follow():
            nonlocal cursor
            page = (
                apis[len(followed) % 2]
                .get(f"{path}/rl-events", params={"after": cursor, "limit": 200})
                .json()
            )
            followed.extend(row["event"]["task_id"] for row in page["events"])
            cursor = page["next_cursor"]
            return not page["has_more"]

        chores = [lambda api=apis[i % 2]: write(api) for i in range(writers)]
        chores += [
            lambda api=api, part=part: poll(api, part)
            for api in apis
            for part in ("rl-summary", "rl-verdict")
        ]
        with repeating(follow, *chores):
            time.sleep(seconds)
        while not follow():
            pass
        assert set(statuses) == {200}, Counter(statuses)
        assert sorted(followed) == sorted(sent) and passed_in_training(apis[1], path) == len(sent)
        for api in apis:
            api.close()
    return f"{len(statuses):,} requests, all 200; the cursor gave each of {len(sent):,} events once"


def outage(server, broken):
    """A reporter logs before, during and after `broken`, a block in which the database takes no writes."""
    logged, numbers = itertools.count(), itertools.count()
    with server.http(server.owner_key) as api:
        probe = report(api, [])

        def write():
            return api.post(
                f"{probe}/rl-events",
                json={"events": [event("training", str(next(numbers)), output="x" * 4000)]},
            )

        with rlverdict.Run(url=server.url, api_key=server.owner_key) as run:

            def log():
                run.log("training", next(logged), True)
                time.sleep(0.001)

            with repeating(log):
                eventually(lambda: api.get(f"/v1/workloads/{run.id}").json().get("events"))
                with broken:
                    refusal = eventually(lambda: (answer := write()).status_code != 200 and answer)
                    assert refusal.status_code == 503 and int(refusal.headers["retry-after"]) > 0, (
                        refusal.text
                    )
                    time.sleep(1.5)
                eventually(lambda: write().status_code == 200)
        total = next(logged)
        assert passed_in_training(api, f"/v1/workloads/{run.id}") == total
        assert not re.search(r" 500 [\d.]+ms", server.log.read_text())
    return f"503 with Retry-After; all {total:,} events of a running reporter arrived afterwards"


def postgres_restart(folder):
    with Postgres() as cluster, Server(folder, cluster.new_database()) as server:

        @contextmanager
        def stopped():
            cluster.stop()
            try:
                yield
            finally:
                cluster.start()

        return outage(server, stopped())


def full_disk(folder):
    """The server's files cannot grow. A limit on their size does that without the right to mount a small disk."""
    with Server(folder) as server:

        @contextmanager
        def full():
            size = (server.home / "rlverdict.db-wal").stat().st_size
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
            yield
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)

        return outage(server, full())


def memory_mb(server, field):
    return (
        int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1])
        // 1024
    )


def oversized_bodies(folder, cap_mb=400):
    with Server(folder) as server, server.http(server.owner_key) as api:
        events, environment = f"{report(api, [])}/rl-events", new_environment(api)
        small_event = json.dumps(event("baseline", "a")).encode() + b","
        bodies = [
            (events, b" " * (32 * 2**20 + 1)),
            (events, (b" " * 2**20 for _ in range(1024))),
            (events, b'{"events": [' + small_event * 250_000 + small_event[:-1] + b"]}"),
            (
                events,
                b'{"events": [{"rewards": {' + b",".join(b'"%d":1' % i for i in range(2_000_000)) + b"}}]}",
            ),
            (events, b'{"events": ' + b"[" * 30_000_000),
            ("/v1/workloads", b'{"source": ' + b"[" * 1_000_000),
            ("/v1/workloads", b'{"other": ' + b'{"a":' * 200_000),
            ("/v1/workloads", b" " * (2**20 + 1)),
            ("/api/simulations", b'{"name": "x", "resources": [{"metadata": ' + b'{"a":' * 200_000),
            (f"{environment}/step", b'{"action": {"parameters": {"x": ' + b"[" * 1_000_000),
            (f"{environment}/batch-step", json.dumps({"steps": [{"action": NO_OP}] * 1001}).encode()),
            (f"{environment}/eval-episodes", json.dumps({"actions": [[NO_OP]] * 1001}).encode()),
            (f"{environment}/eval-episodes", json.dumps({"actions": [[NO_OP] * 1001] * 1000}).encode()),
        ]
        cap = (memory_mb(server, "VmData") + cap_mb) * 2**20
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, cap))
        slowest_s = 0.0
        for path, body in bodies:
            started = time.perf_counter()
            answer = api.post(path, content=body)
            slowest_s = max(slowest_s, time.perf_counter() - started)
            assert answer.status_code in (400, 413), (path, answer.text)
        assert api.get(environment).json()["currentStep"] == 0
        peak_mb = memory_mb(server, "VmHWM")
    return (
        f"{len(bodies)} bodies refused with {cap_mb} MB to spare, "
        f"the slowest in {slowest_s:.1f} s; peak memory {peak_mb} MB"
    )


def schema_fuzz(folder, database_url, examples):
    """Ids of things that exist are filled in, so that requests get past the 404."""
    with (
        Server(folder, database_url) as server,
        server.http(key := server.new_key(["admin"], rate_limit=10**9)) as api,
    ):
        environment = api.get(new_environment(api)).json()
        ids = {
            "^/v1/": {"id": report(api, paired(3, 1, 4, 2)).rpartition("/")[2]},
            "^/api/simulations/": {
                "id": environment["simulationId"],
                "simulationId": environment["simulationId"],
            },
            "^/api/rl/": {"environmentId": environment["id"]},
        }
        config = "".join(
            f'[[operations]]\ninclude-path-regex = "{pattern}"\nparameters = {{ '
            + ", ".join(f'"path.{name}" = "{value}"' for name, value in known.items())
            + " }\n"
            for pattern, known in ids.items()
        )
        (folder / "schemathesis.toml").write_text(config)
        checks = (
            "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
        )
        phases = "coverage,fuzzing" if examples > 10 else "fuzzing"
        options = f"--seed 1 --max-examples {examples} --checks {checks} --phases {phases} --suppress-health-check all"
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
            *options.split(),
        ]
        command += ["--header", f"Authorization: Bearer {key}", "--generation-database", "none"]
        operations = cases = 0
        # Deleting comes last, and revoking last of all: the fuzzer finds the id of its own key.
        revoke = "DELETE /api/keys/{keyId}"
        passes = [["--exclude-method", "DELETE"], ["--include-method", "DELETE", "--exclude-name", revoke]]
        for chosen in (*passes, ["--include-name", revoke]):
            env = {**os.environ, "NO_PROXY": "127.0.0.1"}
            done = subprocess.run([*command, *chosen], cwd=folder, env=env, capture_output=True, text=True)
            tracebacks = re.findall(r"^Traceback.*?^\S.*?$", server.log.read_text(), re.DOTALL | re.MULTILINE)
            assert done.returncode == 0, "\n".join(
                [done.stdout[-8000:], done.stderr[-2000:], *tracebacks[:2]]
            )
            operations += int(re.search(r"Tested: (\d+)", done.stdout)[1])
            cases += int(re.search(r"(\d+) generated", done.stdout)[1])
    return f"{cases:,} requests to {operations} operations; no 500 or off-schema answer"


def line_fuzz(cases):
    chance = random.Random(0)
    extra = event("training", "é", reward=0.5, step=3, rewards={"a": 1}, input="x\n", duration_ms=1)
    sound = marked([*paired(1, 1, 1, 0), extra]).encode()
    splinters = [
        b"NaN",
        b"1e999",
        b"null",
        b"\\ud800",
        b"\xff",
        b"\0",
        b"\n",
        b'"',
        b"[" * 5000,
        b"-",
        b"9" * 400,
        b"{",
    ]
    read = 0
    for case in range(cases):
        text = bytearray(sound if case % 2 else sound.replace(b"nodus.rl_event ", b""))
        for _ in range(chance.randint(1, 4)):
            start = chance.randrange(len(text) + 1)
            text[start : start + chance.choice([0, 1, 3, 8, 200])] = chance.choice(
                [*splinters, chance.randbytes(2)]
            )
        with suppress(InputError):
            read += bool(
                read_event_log(bytes(text).splitlines(keepends=True), "fuzz", keep_text=True).attempts
            )
    assert 0 < read < cases
    return f"{cases:,} damaged logs: {read:,} read, the rest refused with a message"


def main():
    with tempfile.TemporaryDirectory() as name, Postgres() as cluster:
        os.environ["RLVERDICT_HOME"] = name
        folders = (Path(name) / str(number) for number in itertools.count())
        faults = {
            "`kill -9`, SQLite": lambda: kills(next(folders), None, 50),
            "`kill -9`, PostgreSQL": lambda: kills(next(folders), cluster.new_database(), 50),
            "32 writers, SQLite": lambda: many_writers(next(folders), None, 20),
            "32 writers, PostgreSQL": lambda: many_writers(next(folders), cluster.new_database(), 20),
            "PostgreSQL restarted": lambda: postgres_restart(next(folders)),
            "Full disk": lambda: full_disk(next(folders)),
            "Bodies past the limits": lambda: oversized_bodies(next(folders)),
            "Schemathesis, SQLite": lambda: schema_fuzz(next(folders), None, 50),
            "Schemathesis, PostgreSQL": lambda: schema_fuzz(next(folders), cluster.new_database(), 50),
            "Event lines": lambda: line_fuzz(200_000),
        }
        print("| Fault | Result |\n|---|---|")
        for title, fault in faults.items():
            if re.search(sys.argv[1] if len(sys.argv) > 1 else "", title):
                print(f"| {title} | {fault()} |", flush=True)


if __name__ == "__main__":
    main()
