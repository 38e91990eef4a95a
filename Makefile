# `make demo` and `make test` set up everything that they need in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt --editable

# The folders under the names that they are imported by. mypy needs this, and so does running with no install.
SOURCE := build/source
LINKS := $(addprefix $(SOURCE)/mckgc/,cli model service training)

.PHONY: demo test lint test-gpu

demo: $(VENV)/installed
	$(BIN)/mckgc demo $(if $(PORT),--port $(PORT))

test: $(VENV)/installed-dev
	$(BIN)/python -m pytest $(ARGS)

lint: $(VENV)/installed-dev | $(LINKS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	MYPYPATH=$(SOURCE) $(BIN)/mypy --package mckgc
	PYTHONPATH=$(SOURCE) $(BIN)/lint-imports

# Installs nothing, and collects only the files that hold GPU tests: the others import the whole stack.
GPU_PYTHON := PYTHONPATH=$(abspath $(SOURCE))$(if $(PYTHONPATH),:$(PYTHONPATH)) $(or $(wildcard $(BIN)/python),$(PYTHON))
test-gpu: | $(LINKS)
	@$(GPU_PYTHON) -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch finds no CUDA device')"
	$(GPU_PYTHON) -m pytest -m gpu $$(grep -rl --include='test_*.py' 'mark\.gpu' tests)
	$(GPU_PYTHON) -m benchmarks.gpu $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c "import sys; sys.version_info >= (3, 11) or sys.exit('Python 3.11 or later is needed: make PYTHON=python3.12')"
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev,faiss-cpu]'
	touch $@ $(VENV)/installed

$(SOURCE)/mckgc/%:
	@mkdir -p $(@D)
	@ln -s ../../../$* $@
