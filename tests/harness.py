"""Real servers, databases and commands for tests and benchmarks. Everything listens on loopback."""

import io
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import httpx
import pytest
from sqlalchemy import make_url

from rlverdict.cli import main
from rlverdict.store import keys
from rlverdict.store.database import Database
from tests import warm

COMMAND = [sys.executable, "-m", "rlverdict"]
# Each client would take 30 ms to load the certificates again.
_TLS = httpx.create_ssl_context(trust_env=False)


def rlverdict(*arguments, env=None, stdin=None, timeout=120):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        input=stdin,
        capture_output=True,
        text=True,
        timeout=timeout,
    )


def rlverdict_in_process(*arguments, env=None, stdin=""):
    """As `rlverdict`, without the second that a new interpreter takes."""
    arguments, stdout, stderr = [*map(str, arguments)], io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with (
        mock.patch.dict(os.environ, env or {}),
        mock.patch.object(sys, "argv", ["rlverdict", *arguments]),
        mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()))),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    stdout.seek(0)
    return subprocess.CompletedProcess(arguments, ended.value.code, stdout.read(), stderr.getvalue())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, timeout_s=30):
    """The first true value of `check`."""
    deadline = time.monotonic() + timeout_s
    while not (value := check()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout_s} s"
        time.sleep(0.05)
    return value


class Server:
    """`rlverdict serve` in a process of its own. It keeps its port across restarts."""

    def __init__(self, home, database_url=None, arguments=(), env=None, port=0):
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        self.database_url = database_url or f"sqlite:///{self.home / 'rlverdict.db'}"
        self.env = {
            "RLVERDICT_HOME": str(self.home),
            "RLVERDICT_DATABASE_URL": self.database_url,
            **(env or {}),
        }
        self.arguments, self.port = list(arguments), port
        self.log = self.home / f"serve-{uuid.uuid4().hex[:8]}.log"
        self.process = None

    def _launch(self, arguments, **options):
        return subprocess.Popen([*COMMAND, *arguments], **options)

    def start(self):
        with self.log.open("wb") as log:
            arguments = ["serve", "--port", str(self.port), *self.arguments]
            self.process = self._launch(arguments, env={**os.environ, **self.env}, stdout=log, stderr=log)

        def announced():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"serving at (http://\S+:(\d+))\n", self.log.read_text())

        address = eventually(announced, 60)
        self.url, self.port = address[1], int(address[2])
        with self.http() as http:
            http.get("/healthz").raise_for_status()
        return self

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(60)

    def kill(self):
        self.stop(signal.SIGKILL)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    @property
    def owner_key(self):
        return (self.home / "owner.key").read_text().strip()

    def new_key(self, scopes=("read", "write"), **options):
        """A secret, of a new owner unless `owner_id` is given."""
        with Database(self.database_url) as database, database.writing() as connection:
            return keys.create(connection, "test", scopes, **options)[1]

    def http(self, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False, verify=_TLS)


class WarmServer(Server):
    """A `Server` that starts with its imports done."""

    _launch = warm.Process


def postgres_programs():
    """The folder with `initdb`, or None."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    return next((Path(path).resolve().parent for path in found if path), None)


class Postgres:
    """A throwaway PostgreSQL cluster."""

    def __init__(self, options=""):
        self.port, self.options = free_port(), options
        self.folder = Path(tempfile.mkdtemp(prefix="rlverdict-postgres-"))
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run(
            "initdb",
            "--auth=trust",
            "--username=postgres",
            "--encoding=UTF8",
            "--locale=C.UTF-8",
            "--no-sync",
        )

    def _run(self, program, *arguments):
        command = [postgres_programs() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c max_connections=300 {self.options}"
        self._run("pg_ctl", "start", "--wait", "-l", self.folder / "log", "-o", options)
        return self

    def stop(self, mode="immediate"):
        self._run("pg_ctl", "stop", "--wait", "-m", mode)

    def new_database(self):
        import psycopg

        url, name = (
            make_url(f"postgresql://postgres@127.0.0.1:{self.port}/postgres"),
            f"test_{uuid.uuid4().hex}",
        )
        with psycopg.connect(str(url), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return str(url.set(database=name))

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)
