PYTHON ?= python3
BIN := .venv/bin
GPU_RESULTS ?= gpu-results
SITE := $(abspath $(GPU_RESULTS)/site)

.PHONY: demo test lint bench gpu-check gpu-compile

demo: .venv/.run
	$(BIN)/jaxreg compare synthetic

test: .venv/.dev
	$(BIN)/pytest -q -n 3 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/pytest -q benchmarks --benchmark-quiet

# Needs no network. WHEELS names a folder of what PYTHON lacks, which is unpacked beside the results.
# At 270 s pytest is interrupted and reports what it has; at 285 s it is killed.
# REHEARSE=1 runs the same checks on the CPU, at small sizes.
gpu-check:
	mkdir -p $(GPU_RESULTS)
	$(if $(WHEELS),$(PYTHON) -m pip install -q --no-index --no-deps --upgrade --target $(SITE) $(WHEELS)/*.whl)
	PYTHONPATH=$(SITE)$${PYTHONPATH:+:$$PYTHONPATH} \
	JAXREG_REHEARSE=$(REHEARSE) JAXREG_GPU_RESULTS=$(GPU_RESULTS) JAX_PLATFORMS= \
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONUNBUFFERED=1 timeout --foreground -s INT -k 15 270 \
	$(PYTHON) -m pytest -p benchmarks.gpu_check -p no:cacheprovider -o filterwarnings=default \
		-v -ra --tb=short --durations=10 -o junit_family=legacy --junitxml=$(GPU_RESULTS)/checks.xml \
		tests/gpu/test_card.py benchmarks/test_gpu.py > $(GPU_RESULTS)/checks.txt 2>&1; \
	status=$$?; cat $(GPU_RESULTS)/checks.txt; exit $$status

# Compiles every program for an H100, with no card. PYTHON must be 3.12 or later.
gpu-compile: .venv-cuda/.ready
	JAXREG_H100=1 JAX_PLATFORMS=cpu .venv-cuda/bin/pytest -q tests/gpu/test_compiled.py

.venv-cuda/.ready: pyproject.toml
	$(PYTHON) -m venv .venv-cuda
	.venv-cuda/bin/python -m pip install -q -e ".[cuda-compile]"
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[dev]"
	touch $@ .venv/.run
