PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# Two tests run at once, so more threads in either would only wait for each other.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal
PACKAGES := cli nas results search_spaces

.PHONY: install demo docs weights test test-all lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/fmsd search --data synthetic

docs: $(INSTALLED)
	$(BIN)/python -m fmsd.cli.reference > docs/commands.md

# Some slow tests train from these. They are skipped without them.
weights: $(INSTALLED)
	$(BIN)/python -c "from fmsd.nas.models import hub; hub.download('mobilenetv4_conv_small'); hub.download('resnet18')"

test: $(INSTALLED)
	$(PYTEST) --ignore tests/e2e

test-all: test
	$(PYTEST) tests/e2e

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .typecheck/fmsd
	for package in $(PACKAGES); do ln -sfn ../../$$package .typecheck/fmsd/$$package; done
	$(BIN)/mypy
	$(BIN)/lint-imports
