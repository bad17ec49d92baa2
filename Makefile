PYTHON ?= python3
BIN := .venv/bin

.PHONY: install train demo test lint

install: .venv/installed
	$(BIN)/pokecoord setup

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]' ninja
	@# Without this, DeepSpeed's installer looks for a GPU, which a laptop or a login node lacks.
	DS_ACCELERATOR=cpu $(BIN)/pip install --quiet --constraint requirements.lock deepspeed
	tests/other_trainers/setup.sh
	touch $@

train: install
	$(BIN)/pokecoord train --config recipes/smollm2-135m/grpo.yaml

demo: install
	$(BIN)/pokecoord train --config recipes/nano/grpo.yaml

test: install
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
