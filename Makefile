# Each target makes the environment that it needs. PYTHON=python3.12 gets the newest JAX.
PYTHON ?= python3

.PHONY: quickstart quick test lint docs requirements

quickstart: .venv/installed
	.venv/bin/python main.py $(ARGS)

quick: .venv-dev/installed
	.venv-dev/bin/python -m pytest --numprocesses=2 --dist=loadfile -m "not slow" $(ARGS)

test: .venv-dev/installed
	.venv-dev/bin/python -m pytest --numprocesses=2 --dist=loadfile $(ARGS)

lint: .venv-dev/installed node_modules
	.venv-dev/bin/ruff check
	.venv-dev/bin/ruff format --check
	.venv-dev/bin/mypy
	.venv-dev/bin/lint-imports
	npm run --silent lint

docs: .venv-dev/installed
	.venv-dev/bin/zensical build --strict

node_modules: package.json
	npm install --no-audit --no-fund
	touch $@

# Pins the ranges of pyproject.toml again, for every platform and Python. It needs uv.
PIN = uv pip compile --quiet --universal --python-version=3.11 --no-header --no-annotate
requirements:
	$(PIN) pyproject.toml --output-file=requirements.txt
	$(PIN) pyproject.toml --group=dev --constraints=requirements.txt --output-file=requirements-dev.txt

.venv/installed: requirements.txt
.venv-dev/installed: requirements-dev.txt
.venv/installed .venv-dev/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $^
	touch $@
