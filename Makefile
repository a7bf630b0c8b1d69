PYTHON ?= python3
VENV := .venv
ARGS ?=

.PHONY: run test setup clean

run: $(VENV)/installed
	$(VENV)/bin/repro run --profile quick $(ARGS)

test: $(VENV)/installed
	PATH="$(CURDIR)/$(VENV)/bin:$$PATH" nox $(ARGS)

setup: $(VENV)/installed

clean:
	rm -rf $(VENV) .nox .repro

$(VENV)/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@
