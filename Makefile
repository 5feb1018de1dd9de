PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint test-install benchmark

demo: $(VENV)/.installed-excel
	$(BIN)/python -m latent_tensor.cli.demo

test: $(VENV)/.installed-test
	$(BIN)/python -m pytest

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Installs a wheel and the committed tree into new environments, and uses them from elsewhere.
test-install:
	PYTHON=$(PYTHON) sh tests/install.sh

benchmark: $(VENV)/.installed-benchmark
	$(BIN)/python -m benchmarks $(CASES)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
