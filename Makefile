# `make demo` and `make test` set up everything that they need in .venv, with the Python of .python-version.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# uv finds or fetches that Python. Where it is not installed, any Python can install it.
OWN_UV := build/uv/bin/uv
UV ?= $(or $(shell command -v uv),$(OWN_UV))
INSTALL := $(UV) pip install --python $(VENV) --constraints constraints.txt --only-binary :all: --no-binary mckgc --editable
# uv installs no bytecode. If Python may not write any either, every process takes seconds to compile torch.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint test-gpu

demo: $(VENV)/installed
	$(BIN)/mckgc demo $(if $(PORT),--port $(PORT))

# A process for each core. Files keep their order, so that neighbours share the models that they train.
test: $(VENV)/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n logical --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs nothing, and collects only the files that hold GPU tests: the others import the whole stack.
GPU_PYTHON := PYTHONPATH=$(abspath src)$(if $(PYTHONPATH),:$(PYTHONPATH)) $(or $(wildcard $(BIN)/python),$(PYTHON))
test-gpu:
	@$(GPU_PYTHON) -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch finds no CUDA device')"
	$(GPU_PYTHON) -m pytest -m gpu $$(grep -rl --include='test_*.py' 'mark\.gpu' tests)
	$(GPU_PYTHON) -m benchmarks.gpu $(ARGS)

$(OWN_UV):
	$(PYTHON) -m venv build/uv
	build/uv/bin/python -m pip install --quiet --only-binary :all: --constraint constraints.txt uv

$(VENV)/created: .python-version | $(filter $(OWN_UV),$(UV))
	$(UV) venv --clear $(VENV)
	touch $@

$(VENV)/installed: pyproject.toml constraints.txt $(VENV)/created | $(filter $(OWN_UV),$(UV))
	$(INSTALL) .
	touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt $(VENV)/created | $(filter $(OWN_UV),$(UV))
	$(INSTALL) '.[dev,faiss-cpu]'
	touch $@ $(VENV)/installed
