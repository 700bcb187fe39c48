PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The public data sets that docs/benchmarks.md lists, and the sections to run (all, if empty).
DATA ?= ../shared/data
SECTIONS ?=
# A script that times the EM kernel in C, if there is one to compare with.
YARDSTICK ?= $(wildcard $(DATA)/../engine/limit.py)
# The Python of an environment that has release 1.0.0, if its cluster is to be timed too.
RELEASE ?=

.PHONY: demo test lint bench reference clean

demo: $(VENV)/.runs
	$(BIN)/plsa train sample_data/tickets.csv 4 --auto --quiet -m .demo
	$(BIN)/plsa topics --top 5 -m .demo
	$(BIN)/plsa search "late parcel" --top 2 --labels -m .demo

test: $(VENV)/.has-test
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check plsa_cli tests
	$(BIN)/mypy

bench: $(VENV)/.has-bench
	$(BIN)/pip install -q --no-deps enstop==0.2.6
	-test -x .bench/bigartm/bin/python || ($(PYTHON) -m venv .bench/bigartm && \
		.bench/bigartm/bin/pip install -q bigartm10 six "protobuf<3.21" "numpy<2")
	BENCH_RELEASE=$(RELEASE) BENCH_DATA=$(DATA) BENCH_C=$(YARDSTICK) $(BIN)/python -m tests.benchmarks $(SECTIONS)

reference: $(VENV)/.runs
	$(BIN)/python -m tests.command_reference > docs/commands.md
	$(BIN)/python -m tests.transcripts

clean:
	rm -rf $(VENV) .bench .demo dist

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "plsa needs Python 3.11 or later; name one with PYTHON=")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runs: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e ".[$*]"
	touch $@ $(VENV)/.runs
