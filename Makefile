# make run       Install repro-matrix, and reproduce five bugs.       ARGS go to `repro run`.
# make test      Lint, types, layers and the unmarked tests.          ARGS go to pytest.
# make test-all  The same, with the marked tests too.                 ARGS go to pytest.
# make setup     Only make the contributor's .venv.
#
# A marker says what a test needs beyond Python and make: see tests/support/needs.py.

PYTHON ?= python3
ARGS ?=

FOUNDING_BUGS := tf-add-float64 paddle-share-vars paddle-impala-multi-device torch-cnn-weight-placement \
    torch-hip-no-device

VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --editable
PYTEST := PATH="$(CURDIR)/$(BIN):$$PATH" pytest --numprocesses=auto --maxprocesses=4 --dist=loadgroup

# Python compiles each module when it is first imported, and must keep the result.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run setup lint test test-all system-packages clean
.NOTPARALLEL:

run: $(VENV)/has-product
	@$(BIN)/repro run --profile quick --brief $(FOUNDING_BUGS:%=--case %) $(ARGS)

setup: $(VENV)/has-dev

lint: $(VENV)/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(PYTEST) -m "not marked" --cov --cov-report= $(ARGS)
	@echo "Coverage: $$($(BIN)/coverage report --format=total)% of lines, not counting what tests run in a subprocess"

# Needs root and a Docker engine. Without them it fails: no test is skipped.
test-all: system-packages $(VENV)/has-test-all lint
	$(PYTEST) $(ARGS)

# The marked tests drive a real browser and a real registry, and give Ray a network namespace.
system-packages:
	@for program in cc chromium docker-registry git ip; do command -v $$program >/dev/null || missing=yes; done; \
	if [ -n "$$missing" ]; then \
	    as_root=$$([ "$$(id -u)" = 0 ] || echo sudo); \
	    echo "Installing the tests' programs with apt-get"; \
	    $$as_root apt-get update -qq && \
	    $$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends \
	        chromium docker-registry fonts-dejavu-core gcc git iproute2 libc6-dev >/dev/null; \
	fi

clean:
	rm -rf $(VENV) .repro .coverage

$(VENV)/has-pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	@$(PYTHON) -m venv $(VENV)
	@touch $@

$(VENV)/has-product: pyproject.toml | $(VENV)/has-pip
	@echo "Installing repro-matrix into $(VENV)"
	@$(INSTALL) .
	@touch $@

# Each of these is an extra in pyproject.toml.
$(VENV)/has-dev $(VENV)/has-test-all: $(VENV)/has-%: pyproject.toml | $(VENV)/has-pip
	$(INSTALL) '.[$*]'
	@touch $@ $(VENV)/has-product
