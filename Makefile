# Every target sets up what it needs inside this folder. All that it asks of the machine is Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test test-long test-model lint docs reference bench clean

demo: .venv/.installed
	@$(BIN)/python examples/demo.py

test: .venv/.installed-dev
	$(BIN)/python -m pytest -n 3 -m "not long and not model"

test-long: .venv/.installed-dev
	$(BIN)/python -m pytest -n 3 --dist worksteal -m long

test-model: .venv/.installed-dev
	$(BIN)/python -m pytest -m model

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.installed-dev
	rm -rf build/docs
	$(BIN)/python -m sphinx --quiet --fail-on-warning docs build/docs
	@echo "Open build/docs/index.html in a browser."

reference: .venv/.installed-dev
	$(BIN)/python docs/generate docs/reference

bench: .venv/.installed-dev
	$(BIN)/python -m bench $(ONLY)

clean:
	rm -rf .venv .tools build/docs

.venv/.installed: pyproject.toml requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "assay needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(PIP) --constraint requirements-dev.txt --editable .
	$(BIN)/python -m compileall -q src
	@touch $@

.venv/.installed-dev: .venv/.installed
	$(PIP) --requirement requirements-dev.txt
	@touch $@
