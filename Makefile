PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SCRIPTS := reports/html/scripts

.PHONY: demo quick test lint types

demo: $(VENV)/.core
	$(BIN)/logscan demo

quick: lint
	$(BIN)/pytest -n auto --quick

test: lint types
	$(BIN)/pytest -n auto

lint: $(VENV)/.dev node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	node_modules/.bin/biome ci --error-on-warnings $(SCRIPTS)

# mypy needs a folder named after the package; the checkout can have any name.
types: $(VENV)/.dev node_modules/.installed
	node_modules/.bin/tsc --checkJs --project .
	@links=$$(mktemp -d) && trap 'rm -rf "$$links"' EXIT && ln -s "$(CURDIR)" "$$links/logscan" && \
	cd "$$links" && MYPYPATH="$$links" "$(abspath $(BIN))/mypy" --config-file "$(CURDIR)/pyproject.toml" \
		--cache-dir "$(CURDIR)/.mypy_cache" -p logscan

node_modules/.installed: package.json
	npm install --silent --no-package-lock --no-audit --no-fund
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e .
	touch $@

# One torch version for the tests, so that a release elsewhere cannot turn them red.
$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e '.[dev]' torch==2.13.0
	touch $@ $(VENV)/.core
