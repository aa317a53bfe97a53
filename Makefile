PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint torch

demo: .venv/.runtime
	$(BIN)/divcheck check

test: .venv/.dev
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# PyTorch is large, so the test of its recipe is skipped unless this has been run.
torch: .venv/.dev
	$(BIN)/pip install --quiet --editable ".[torch-recipe]"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
