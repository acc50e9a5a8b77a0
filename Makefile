PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-servers test-installs test-yarn lint bench

demo: .venv/.with-
	$(BIN)/stepgraph max-path examples/house.csv --slack -o -

test: .venv/.with-test
	$(BIN)/pytest -n auto

test-servers: .venv/.with-servers
	$(BIN)/pytest -n 2 --dist loadfile -m servers

test-installs: .venv/.with-servers
	$(BIN)/pytest -n auto -m installs

test-yarn: .venv/.with-servers
	$(BIN)/pytest -m yarn

lint: .venv/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.with-bench
	$(BIN)/python benchmarks/matrix.py $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.with-: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
