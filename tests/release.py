"""Installs the committed project in two ways, each into a clean environment, and uses it there.

python -m tests.release
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests import harness

ROOT = Path(__file__).resolve().parents[1]


def check(requirement, folder):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", requirement], check=True)
    harness.COMMAND[:] = [str(folder / "bin/rlverdict")]
    server = harness.Server(folder / "home")
    started = time.perf_counter()
    demo = harness.rlverdict("demo", "--no-serve", env=server.env, timeout=300)
    seconds = time.perf_counter() - started
    assert demo.returncode == 0 and "Exploit:" in demo.stdout and "No exploit:" in demo.stdout, (
        demo.stdout + demo.stderr
    )
    with server, server.http() as browser:
        browser.post("/sign-in", data={"key": server.owner_key})
        assert "Trained at list price" in browser.get("/").text
        for path in ("/static/style.css", "/static/live.js", "/environments"):
            assert browser.get(path).status_code == 200
    print(f"{requirement}: the demo took {seconds:.0f} s, and the console shows it")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.chdir(folder)
        subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", ROOT], check=True)
        check(str(next(folder.glob("*.whl"))), folder / "from-wheel")
        check(f"git+{ROOT.as_uri()}", folder / "from-git")


if __name__ == "__main__":
    main()
