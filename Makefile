PYTHON ?= python3
NAME ?= reaction
BIN := .venv/bin

.PHONY: demo test quick check faults mutation bench generate lock

demo: .venv/installed
	$(BIN)/cardcrew demo $(ARGS)

test: .venv/installed
	$(BIN)/pytest -n 4 --dist worksteal $(ARGS)

quick: .venv/installed
	$(BIN)/pytest -q tests/policies $(ARGS)

check: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

faults: .venv/installed
	$(BIN)/python -m tests.faults $(ARGS)

mutation: .venv/installed
	$(BIN)/python -m tests.mutation

bench: .venv/installed
	$(BIN)/python -m tests.benchmarks.$(NAME) $(ARGS)

# The table of settings in the manual, and the list of stored fields.
generate: .venv/installed
	$(BIN)/python -m tests.ops.settings_page
	$(BIN)/python -m tests.runner.stored_values

# Pins what is installed in .venv now.
lock: .venv/installed
	$(BIN)/pip freeze --exclude-editable >constraints.txt

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
