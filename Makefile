PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs torch

demo: .venv/.runtime
	$(BIN)/divcheck check

test: .venv/.dev
	$(BIN)/pytest -q -n 2 --dist loadfile
	NUMBA_DISABLE_JIT=1 $(BIN)/pytest -q -n 2 -m interpreted

lint: .venv/.dev
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.docs
	rm -rf build/pages
	mkdir -p build/pages
	cp -R README.md CHANGELOG.md LICENSE CITATION.cff docs theory notebooks build/pages
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build
	grep -q 'id="divcheck.check"' build/site/docs/reference.html  # It has the lazy names too.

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

.venv/.docs: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[docs]"
	touch $@
