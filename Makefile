PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check -c constraints.txt

.PHONY: demo test lint

demo: .venv/.base
	$(BIN)/tocsin demo

test: .venv/.dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Each stamp is made last, so a step that was interrupted runs again.
.venv/.created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Tocsin needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	@touch $@

.venv/.base: .venv/.created pyproject.toml constraints.txt
	@echo "Installing Tocsin into .venv. This takes a minute or two, once."
	$(INSTALL) --quiet -e '.[console,notify,fleet]'
	@touch $@

.venv/.dev: .venv/.created pyproject.toml constraints.txt
	$(INSTALL) -e '.[dev]'
	@touch .venv/.base $@
