PYTHON ?= python3
BIN := .venv/bin
SOURCE := __init__.py __main__.py train.py cli play training arena agents solver env execution support configs

.PHONY: train test lint types setup

# Extra arguments go in ARGS, as in: make train ARGS="smoke --seed 3"
train: .venv/installed
	$(BIN)/python train.py $(ARGS)

test: lint types
	$(BIN)/python -m pytest -n 2 $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy must see the folders under the package's name.
types: .venv/installed-dev
	rm -rf build/types && mkdir -p build/types/baghzero
	cd build/types/baghzero && for part in $(SOURCE); \
		do ln -s ../../../$$part; done
	cd build/types && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p baghzero

setup: .venv/installed-dev

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@ .venv/installed
