PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin

.PHONY: demo test test-long test-live bench lint services

demo: .venv/.base
	$(BIN)/python examples/demo/run.py

test: .venv/.dev services
	$(BIN)/python -m compileall -q traverse storage tasks worker
	$(BIN)/pytest -q -n 4 --dist worksteal

test-long: .venv/.dev services
	$(BIN)/pytest -q -n 3 -m long

# Downloads Ollama and a small model, and takes some minutes.
test-live: .venv/.dev services
	scripts/live-model --size 1.7B $(BIN)/pytest -q -s -m live

bench: .venv/.dev services
	$(BIN)/python -m pip install -q -e '.[bench]'
	$(BIN)/python -m compileall -q traverse storage tasks worker
	$(BIN)/python -m benchmarks

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

services:
	scripts/install-services

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@
