# Each target sets up what it needs in .venv, from nothing but Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint bench validate docs dev-env

run: $(VENV)/has-mujoco
	mkdir -p out
	$(BIN)/fractal run scenarios/paper.py -o out/paper.h5
	$(BIN)/fractal report out/paper.h5 -o out/paper.html

test: lint
	$(BIN)/pytest -n 2 --dist loadfile

lint: dev-env
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/has-bench
	$(BIN)/python benchmarks/run.py

validate: $(VENV)/has-dev
	$(BIN)/python benchmarks/validation.py docs/validation.md

docs: dev-env
	$(BIN)/mkdocs build --strict

dev-env: $(VENV)/has-dev

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@
