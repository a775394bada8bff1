PYTHON ?= python3
BIN := .venv/bin
GPU_RESULTS ?= gpu-results

.PHONY: demo test lint bench gpu-check

demo: .venv/.run
	$(BIN)/jaxreg compare synthetic

test: .venv/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/pytest -q benchmarks --benchmark-quiet

# Installs nothing. At 460 s pytest is interrupted and reports what it has; at 475 s it is killed.
# REHEARSE=1 runs the same checks on the CPU, at small sizes.
gpu-check:
	mkdir -p $(GPU_RESULTS)
	JAXREG_REHEARSE=$(REHEARSE) JAXREG_GPU_RESULTS=$(GPU_RESULTS) JAX_PLATFORMS= \
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONUNBUFFERED=1 timeout --foreground -s INT -k 15 460 \
	$(PYTHON) -m pytest -p benchmarks.gpu_check -p no:cacheprovider -o filterwarnings=default \
		-v -ra --tb=short --durations=10 -o junit_family=legacy --junitxml=$(GPU_RESULTS)/checks.xml \
		tests/gpu benchmarks/test_gpu.py > $(GPU_RESULTS)/checks.txt 2>&1; \
	status=$$?; cat $(GPU_RESULTS)/checks.txt; exit $$status

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[dev]"
	touch $@ .venv/.run
