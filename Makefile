# Needs Python 3.11 or later and make. Each target sets up .venv first.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check faults servers install

demo: .venv/installed  ## Stream the bundled sample through the worker.
	$(BIN)/expert-pool demo

test: .venv/installed-dev  ## Tests that need Redis or Kafka skip where those cannot be started.
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -ra --durations 10

check: .venv/installed-dev  ## Format, lint, types and import directions.
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

FAULTS ?= 500
SEED ?= 1
faults: .venv/installed-dev  ## The fault suite's long mode.
	EXPERT_POOL_TEST_FAULTS=$(FAULTS) EXPERT_POOL_TEST_SEED=$(SEED) \
		$(BIN)/pytest --capture no tests/faults/test_faults.py -k keep

servers: .venv/installed  ## A local Kafka and Redis, until Ctrl-C.
	$(BIN)/python -m worker.local

install: .venv/installed

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or later is needed: make PYTHON=..." if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/installed
