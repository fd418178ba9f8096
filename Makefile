PYTHON ?= python3
BIN := .venv/bin
# The tests start Python hundreds of times, so they keep bytecode whatever the environment says.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest

.PHONY: demo unit test drills integrations platforms tools packaging lint bench drill site-drill fault-drill pins

demo: .venv/.installed
	$(BIN)/lazarus demo

unit: .venv/.installed
	$(PYTEST) -n 2 tests/unit

test: .venv/.installed
	$(PYTEST) -n 6

# The drills at their shortest, a fail-over, and the manual's tutorial and examples.
drills: tools
	$(PYTEST) -n 4 tests/drills

# Lazarus with other people's programs: Chromium, opencode, .NET, RabbitMQ, nginx and the rest.
integrations: tools
	$(PYTEST) -n 5 tests/integrations

# The real service managers. One worker has the emulated guest, and the other has the rest.
platforms: .venv/.installed
	for installer in .ci/platforms/*.sh; do bash $$installer || exit; done
	$(PYTEST) -n 2 --timeout 1800 --tb=short tests/platforms tests/integrations/healers/test_supervisor.py

tools: .venv/.installed
	for installer in .ci/tools/*.sh; do bash $$installer || exit; done

# The systemd unit, the Dockerfile and the Compose file. Here Lazarus itself runs in the emulator.
packaging: .venv/.installed
	bash .ci/packaging.sh
	$(BIN)/pytest --timeout 7200 tests/packaging

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed
	$(BIN)/python -m bench.peers

drill: .venv/.installed
	$(BIN)/python -m drills.stack
	$(MAKE) site-drill

site-drill: .venv/.installed
	for tool in nginx monit site; do bash .ci/tools/$$tool.sh || exit; done
	$(BIN)/python -m drills.site

fault-drill: .venv/.installed
	$(BIN)/python -m drills.faults --faults 2000 --failovers 13

# Pin the newest versions that pyproject.toml allows.
pins:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
