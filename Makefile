PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint reference

demo: .venv/installed
	$(BIN)/nnclass fit configs/cirrhosis-study.yaml

test: .venv/installed
	$(BIN)/python -m pytest -n 2

lint: .venv/installed
	$(BIN)/python -m pip install --quiet -e ".[lint]"
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Makes the current results of configs/ the baseline that CI holds them to.
reference: .venv/installed
	$(BIN)/nnclass batch configs --force --no-plots
	$(BIN)/nnclass baseline --out results/reference

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -e ".[test]"
	touch $@
