"""Jobs through crashes and outages. Takeover waits for six seconds of silence, so these are few."""

import os
import re
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx
import msgspec
import pytest
from prometheus_client import CollectorRegistry

from rlverdict.service.hosted import evaluation
from rlverdict.service.hosted.environments import Environments
from rlverdict.service.hosted.simulations import Simulations
from rlverdict.service.jobs import queue, running
from rlverdict.service.jobs import worker as jobs_worker
from rlverdict.store import eval_jobs
from rlverdict.store.database import Database
from rlverdict.wire.cloud.environments import EpisodeConfig, NewEnvironment
from rlverdict.wire.cloud.simulations import NewSimulation
from tests import warm
from tests.cloud_api import NO_OP, SCALE_OUT, answer, batch, environment, evaluate, finished, step, submit
from tests.harness import COMMAND, Postgres, WarmServer, eventually, free_port

OWNER = "owner"
LONG = [[NO_OP] * 1000] * 60


@pytest.fixture
def database(new_database_url):
    with Database(new_database_url()) as opened:
        yield opened


def stored_job(database, episodes):
    """A job that no queue has heard of, as after a crash or a move to another database."""
    simulation = Simulations(database, OWNER).create(NewSimulation(name="s", scenario_id="storefront"))
    env = Environments(database, OWNER).create(NewEnvironment(simulation.id, EpisodeConfig())).environment
    return evaluation.submit(database, OWNER, env.id, msgspec.json.encode({"actions": episodes}))


def now_of(database, job):
    with database.reading() as connection:
        return eval_jobs.find(connection, OWNER, job.job_id)


def settings_of(database):
    return os.environ | {"RLVERDICT_DATABASE_URL": str(database.url)}


@contextmanager
def new_worker(database):
    with subprocess.Popen([*COMMAND, "worker"], env=settings_of(database)) as process:
        try:
            yield process
        finally:
            process.kill()


def worker(database, *arguments):
    return warm.Process(["worker", *arguments], settings_of(database))


def test_a_job_accepted_just_before_kill_9_completes_after_the_restart(tmp_path):
    actions = [SCALE_OUT, NO_OP, NO_OP]
    with WarmServer(tmp_path) as server, server.http(server.owner_key) as api:
        env = environment(api)
        batch(api, env, actions)
        expected = evaluate(api, env, [actions] * 10)
        job = submit(api, env, [actions] * 10)
        server.kill()
        server.start()
        assert finished(api, job).items() >= expected.items()
        assert step(api, env)["t"] == 4


def test_a_stopped_worker_hands_its_job_on_and_a_dead_one_loses_it(database):
    job, port = stored_job(database, LONG), free_port()

    def status_is(status):
        return eventually(lambda: now_of(database, job).status == status, 60)

    with new_worker(database) as stopped:
        status_is("running")
        stopped.send_signal(signal.SIGTERM)
        assert stopped.wait(30) == 0
    assert now_of(database, job).status == "pending"
    with worker(database):
        status_is("running")
    with worker(database, "--metrics-port", str(port)):
        status_is("completed")
        metrics = f"http://127.0.0.1:{port}/metrics"
        eventually(lambda: 'jobs_total{status="completed"} 1.0' in httpx.get(metrics, trust_env=False).text)
        assert "takeovers_total 1.0" in httpx.get(metrics, trust_env=False).text
    expected = evaluation.evaluate_job(database, job.job_id)
    assert now_of(database, job).mean_eval_reward == expected.result.mean_eval_reward
    assert list(eval_jobs.chunks(database, job.job_id, "evidence")) == expected.evidence


def test_a_job_that_runs_twice_is_stored_once(database):
    job = stored_job(database, [[NO_OP]])
    outcome = evaluation.evaluate_job(database, job.job_id)
    assert [evaluation.record(database, job.job_id, outcome) for _ in range(2)] == [True, False]
    assert list(eval_jobs.chunks(database, job.job_id, "evidence")) == outcome.evidence


def test_a_job_that_keeps_killing_its_worker_fails(tmp_path, monkeypatch):
    def die(_):
        starts.append(1)
        raise running.JobStopped

    starts = []
    monkeypatch.setattr(running.RunningJob, "run", die)
    monkeypatch.setattr(jobs_worker, "_SILENCE_S", 0.0)
    monkeypatch.setattr(jobs_worker, "_HEARTBEAT_S", 0.02)
    with Database() as database, jobs_worker.Worker(database, CollectorRegistry()):
        job = stored_job(database, [[NO_OP]])
        assert "kept dying" in eventually(lambda: now_of(database, job).error)
    assert 1 < len(starts) <= queue.MAX_CRASHES


def test_a_fault_in_the_server_fails_the_job_once(monkeypatch):
    def crash(*_):
        calls.append(1)
        raise ZeroDivisionError

    calls = []
    monkeypatch.setattr(evaluation, "record", crash)
    with Database() as database, jobs_worker.Worker(database, CollectorRegistry()) as idle:
        job = stored_job(database, [[NO_OP]])
        idle.wake()
        assert "the server failed" in eventually(lambda: now_of(database, job).error)
    assert calls == [1]


def statuses(api, env):
    """Oldest first."""
    return [job["status"] for job in reversed(answer(api.get(f"{env}/eval-episodes")))]


def test_one_owners_backlog_does_not_hold_up_another_and_goes_with_its_environment(server, api):
    busy = environment(api, maxSteps=1000)
    jobs = [submit(api, busy, LONG) for _ in range(6)]
    eventually(lambda: statuses(api, busy).count("running") == 2)
    with server.http(server.new_key()) as other:
        assert finished(other, submit(other, environment(other), [[NO_OP]]))["status"] == "completed"
    assert statuses(api, busy)[-2:] == ["pending"] * 2
    answer(api.delete(busy))
    assert answer(api.get(jobs[-1])).items() >= {"status": "failed", "cancelled": True}.items()
    assert not {"pending", "running"} & set(statuses(api, busy))


def test_cancelling_frees_a_running_jobs_slot(server, api):
    env = environment(api, maxSteps=1000)
    # Slow to run and quick to submit, or the first could end before the last is in.
    endless = [submit(api, env, [[NO_OP] * 100] * 1000) for _ in range(2)]
    waiting = submit(api, env, [[NO_OP]])
    eventually(lambda: statuses(api, env) == ["running", "running", "pending"])
    cancelled = answer(api.post(f"{endless[0]}/cancel"))
    assert cancelled["cancelled"] and cancelled == answer(api.post(f"{endless[0]}/cancel"))
    assert finished(api, waiting)["status"] == "completed"
    assert answer(api.get(endless[1]), 202)["status"] == "running"
    assert api.post(f"{waiting}/cancel").status_code == 409
    assert [api.delete(endless[1]).status_code for _ in range(2)] == [204, 404]
    assert answer(api.get(endless[0])) == cancelled
    answer(api.delete(env, params={"purge": True}))
    assert [api.get(path).status_code for path in (env, waiting)] == [404, 404]
    assert " ERROR" not in server.log.read_text()


def running_job(api):
    job = submit(api, environment(api, maxSteps=1000), LONG)
    eventually(lambda: api.get(job).json()["status"] == "running")
    return job


@pytest.mark.usefixtures("postgres")
def test_a_job_outlasts_a_postgresql_restart_and_a_server_stops_during_one(tmp_path):
    with (
        Postgres() as cluster,
        WarmServer(tmp_path, cluster.new_database()) as server,
        server.http(server.owner_key) as api,
    ):
        job = running_job(api)
        cluster.stop()
        assert api.get(job).status_code == 503
        eventually(lambda: re.search(r"job \S+ waits", server.log.read_text()))
        cluster.start()
        assert finished(api, job)["status"] == "completed"
        assert finished(api, submit(api, environment(api), [[NO_OP]]))["status"] == "completed"
        running_job(api)
        cluster.stop()
        assert server.stop() == 0
        cluster.start()


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_job_outlasts_a_full_disk(tmp_path):
    def limit_files(size):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with WarmServer(tmp_path) as server, server.http(server.owner_key) as api:
        job = running_job(api)
        limit_files(2**16)
        eventually(lambda: "waits to store its result" in server.log.read_text())
        assert api.post(job.rpartition("/")[0], json={"actions": [[NO_OP]]}).status_code == 503
        limit_files(resource.RLIM_INFINITY)
        assert finished(api, job)["status"] == "completed"
