PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint speed install

demo: install
	$(BIN)/bench run --suite demo
	$(BIN)/bench report --suite demo

test: install
	$(BIN)/pytest -n 2 --dist worksteal

lint: install
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

speed: install .venv-peer/ready
	$(BIN)/python -m tests.speed.peers $(OPTIONS)
	$(BIN)/python -m tests.speed.notes

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@

.venv-peer/ready:
	sh tests/speed/install_peer.sh
