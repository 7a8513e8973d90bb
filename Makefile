PYTHON ?= python3
NAME ?= reaction
BIN := .venv/bin

.PHONY: demo test check bench lock

demo: .venv/installed
	$(BIN)/cardcrew demo $(ARGS)

test: .venv/installed
	$(BIN)/pytest -n 3 --dist worksteal $(ARGS)

check: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/python -m tests.benchmarks.$(NAME) $(ARGS)

# Pins what is installed in .venv now.
lock: .venv/installed
	$(BIN)/pip freeze --exclude-editable >constraints.txt

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
