PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

# The tests start many processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench faults release-check

demo: .venv/installed
	$(BIN)/rlverdict demo

test: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev .venv-peers/installed
	$(BIN)/python -m benchmarks.service .venv-peers/bin/python
	$(BIN)/python -m benchmarks.environments
	$(BIN)/python benchmarks/simulator_speed.py
	$(BIN)/python benchmarks/compare_files.py

faults: .venv/installed-dev
	$(BIN)/python -m benchmarks.faults

release-check: .venv/installed-dev
	$(BIN)/python -m tests.release

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/installed

# The peers get an environment of their own, so that their pins and ours cannot clash.
.venv-peers/installed:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet mlflow==3.18.2 trackio==0.47.0 psutil
	touch $@
