PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses=auto --dist=worksteal

.PHONY: run test test-quick test-postgres test-freqtrade soak soak-server bench lint

run: .venv/.run
	@exec $(BIN)/sibyl serve $(ARGS)

test: .venv/.dev
	$(PYTEST) $(ARGS)

test-quick: .venv/.dev
	$(PYTEST) -m "not slow" $(ARGS)

test-postgres: .venv/.dev
	TEST_ON_POSTGRES=1 $(PYTEST) -m "not any_database" $(ARGS)

test-freqtrade: .venv/.dev .venv/freqtrade/.installed
	$(BIN)/pytest tests/bots/with_freqtrade.py $(ARGS)

soak: .venv/.dev
	@$(BIN)/python -m tests.simulation.soak $(ARGS)

soak-server: .venv/.dev
	@$(BIN)/python -m tests.server_soak $(ARGS)

bench: .venv/.bench
	@$(BIN)/python -m benchmarks $(ARGS)

# These load the settings, so they get a data folder of their own.
lint: export SIBYL_HOME := $(CURDIR)/.venv/lint-home
lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/sibyl makemigrations --check --dry-run

.venv/.run: requirements.txt pyproject.toml
	@echo "Installing Sibyl into .venv"
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.dev: .venv/.run requirements-dev.txt
	@echo "Installing the test tools"
	@$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements-dev.txt
	@touch $@

.venv/.bench: .venv/.dev requirements-bench.txt
	@echo "Installing what the benchmarks compare with"
	@$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements-bench.txt
	@touch $@

# In an environment of its own, as it brings its own ccxt.
.venv/freqtrade/.installed: .venv/.run
	@echo "Installing Freqtrade into .venv/freqtrade"
	@$(PYTHON) -m venv .venv/freqtrade
	@.venv/freqtrade/bin/pip install --quiet --disable-pip-version-check freqtrade==2026.9
	@touch $@
