PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-quick lint

run: .venv/installed
	$(BIN)/python app.py $(ARGS)

test: .venv/installed-dev
	$(BIN)/python -m pytest $(ARGS)

# The tests that need no download and no browser.
test-quick: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist loadfile -m "not slow" $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# A failed install leaves no marker, and --clear lets another PYTHON start afresh.
.venv/installed: requirements.txt
	@$(PYTHON) scripts/install.py check
	$(PYTHON) -m venv $(if $(wildcard $@),,--clear) .venv
	$(BIN)/python scripts/install.py torch
	$(BIN)/python -m pip install --no-compile -r requirements.txt
	touch $@

# The browser tests use the system's Chromium, or else Playwright's own.
.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/python -m pip install --no-compile -r requirements-dev.txt
	$(BIN)/python -c 'from scripts.serving import find_chromium; exit(not find_chromium())' \
		|| $(BIN)/playwright install chromium || echo "No Chromium: the browser tests will be skipped."
	touch $@
