ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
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

# mypy must see the folders under the package's name. It checks the code for Linux, whatever the machine.
types: .venv/installed-dev
	rm -rf build/types && mkdir -p build/types/baghzero
	cp -R $(SOURCE) build/types/baghzero
	cd build/types && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache --platform linux -p baghzero

setup: .venv/installed-dev

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@ .venv/installed
