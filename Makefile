PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheel-test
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

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[dev]'
	$(BIN)/python -m compileall -q logscope parsers app
	touch $@
