PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PACKAGES := cli nas results search_spaces

.PHONY: install demo test lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/fmsd search --space den --trials 2 --confirm 0

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .typecheck/fmsd
	for package in $(PACKAGES); do ln -sfn ../../$$package .typecheck/fmsd/$$package; done
	$(BIN)/mypy
	$(BIN)/lint-imports
