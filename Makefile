PYTHON ?= python3
CORES ?= all
BIN := .venv/bin

# Without bytecode every job imports three times more slowly.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: run docs test test-installs test-deepmd lint install pin

run: install  ## the quick preset, to results/report.html
	$(BIN)/waterorder run --cores $(CORES)

test: install
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

test-installs: install  ## from a wheel, a git URL and conda, on each Python in INSTALL_PYTHONS
	$(BIN)/pytest -m installs

test-deepmd: install  ## against DeePMD-kit and LAMMPS, installed in .venv-deepmd
	test -x .venv-deepmd/bin/dp || { $(PYTHON) -m venv .venv-deepmd && .venv-deepmd/bin/pip install --quiet "deepmd-kit[cpu,lmp]==3.2.0"; }
	DEEPMD_BIN=$(CURDIR)/.venv-deepmd/bin $(BIN)/pytest tests/deep/test_deepmd_kit.py

docs: install  ## the manual and the Python reference, to site/docs/index.html
	$(BIN)/pip install --quiet sphinx myst-parser furo sphinxcontrib-mermaid
	$(BIN)/sphinx-build --quiet --conf-dir docs . site

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: envs/requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info < (3, 14) else "waterorder needs Python 3.11 to 3.13: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --require-hashes --no-deps -r envs/requirements.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

pin:  ## after editing the dependencies in pyproject.toml; needs uv
	uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate \
		pyproject.toml --group dev --output-file envs/requirements.txt
	$(PYTHON) tools/write_conda_environment.py
