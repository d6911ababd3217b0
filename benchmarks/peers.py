"""MLflow and Trackio, measured in their own environment. Prints one JSON object.

.venv-peers/bin/python benchmarks/peers.py mlflow|trackio FOLDER
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

os.environ |= {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "GRADIO_ANALYTICS_ENABLED": "False",
    "NO_PROXY": "127.0.0.1",
}

POINTS = 100_000


def mlflow_figures(folder: Path) -> dict[str, float]:
    import psutil
    import requests

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    started = time.perf_counter()
    server = subprocess.Popen(
        [*command, "--backend-store-uri", f"sqlite:///{folder}/mlflow.db"],
        cwd=folder,
        # Its job runners would add a process for each kind of job, which tracking does not need.
        env={**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        while True:
            try:
                requests.get(f"{url}/health", timeout=120).raise_for_status()
                break
            except requests.ConnectionError:
                assert server.poll() is None and time.perf_counter() - started < 120
                time.sleep(0.02)
        figures = {"start_s": time.perf_counter() - started}
        time.sleep(5)
        family = [psutil.Process(server.pid), *psutil.Process(server.pid).children(recursive=True)]
        figures["idle_mb"] = sum(process.memory_info().rss for process in family) / 2**20

        from mlflow import MlflowClient
        from mlflow.entities import Metric

        client = MlflowClient(url)
        run_id = client.create_run("0").info.run_id
        started = time.perf_counter()
        for first in range(0, POINTS, 1000):
            client.log_batch(
                run_id, [Metric("reward", step / 7, step, step) for step in range(first, first + 1000)]
            )
        figures["records_per_s"] = POINTS / (time.perf_counter() - started)
        started = time.perf_counter()
        assert len(client.get_metric_history(run_id, "reward")) == POINTS
        return figures | {"read_s": time.perf_counter() - started}
    finally:
        os.killpg(server.pid, signal.SIGKILL)


def trackio_figures(folder: Path) -> dict[str, float]:
    os.environ["TRACKIO_DIR"] = str(folder)
    import trackio

    trackio.init(project="benchmark")
    started = time.perf_counter()
    for step in range(POINTS):
        trackio.log({"task": step % 500, "passed": step % 2, "reward": step / 7}, step=step)
    elapsed = time.perf_counter() - started
    trackio.finish()
    return {"log_us": 1e6 * elapsed / POINTS}


if __name__ == "__main__":
    measure = {"mlflow": mlflow_figures, "trackio": trackio_figures}[sys.argv[1]]
    print(json.dumps(measure(Path(sys.argv[2]))))
