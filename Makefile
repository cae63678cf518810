PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed
DEBIAN_LANDMARKS := /usr/share/dlib/shape_predictor_68_face_landmarks.dat

.PHONY: run test test-browser test-cluster test-faults test-soak bench lint install landmarks

run: install
	$(BIN)/raytraits tune $(ARGS)

test: install
	$(BIN)/pytest --ignore tests/browser --ignore tests/cluster --ignore tests/faults $(ARGS)

test-browser: install
	$(BIN)/pytest tests/browser $(ARGS)

# These three need root, for namespaces; docs/architecture.md lists the programs that they use.
test-cluster: install
	tests/isolated $(BIN)/pytest tests/cluster $(ARGS)

test-faults: install
	tests/isolated $(BIN)/pytest tests/faults -m 'not soak' $(ARGS)

test-soak: install
	tests/isolated $(BIN)/pytest tests/faults -m soak -s $(ARGS)

bench: install
	$(BIN)/python benchmarks/bench.py "$${RAYTRAITS_DATA:?must name the folder of real data}" $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

install: $(INSTALLED) landmarks

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "raytraits needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

# Asks for no password. Where this cannot install the model, raytraits downloads it on first use.
landmarks:
	@if [ -z "$$RAYTRAITS_LANDMARKS" ] && [ ! -f $(DEBIAN_LANDMARKS) ] && command -v apt-get >/dev/null; then \
		sudo=$$([ "$$(id -u)" = 0 ] || echo sudo -n); \
		if $$sudo true 2>/dev/null; then \
			echo "Installing libdlib-data: dlib's landmark model, which is not for commercial use."; \
			$$sudo apt-get update -qq; $$sudo apt-get install -y -qq libdlib-data >/dev/null || true; \
		fi; \
	fi
