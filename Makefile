PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheel-test real-model-test gpu-test
demo: .venv/installed
	$(BIN)/logscope demo

test: .venv/installed
	$(BIN)/pytest -n auto -q $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-test: .venv/installed
	tools/try_install.sh wheel

# Serves a small model on loopback, and downloads it the first time.
real-model-test: .venv/installed
	test -x .venv-serve/bin/python || $(PYTHON) -m venv .venv-serve
	.venv-serve/bin/pip install --quiet torch==2.13.0
	.venv-serve/bin/pip install --quiet 'transformers[serving]==5.27.1'
	LOGSCOPE_TEST_TRANSFORMERS=$(CURDIR)/.venv-serve/bin/transformers \
		$(BIN)/pytest -q tests/probes/test_real_server.py

gpu-test: .venv/installed
	$(BIN)/python -m pip install --quiet torch
	$(BIN)/pytest -q tests/probes/gpu

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[dev]'
	$(BIN)/python -m compileall -q logscope parsers app
	touch $@
