PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test test-installed lint

demo: .venv/installed
	$(BIN)/parsewatch demo

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal

test-installed: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile -rP tests/installed

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@ .venv/installed
