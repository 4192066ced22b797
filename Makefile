PYTHON ?= python3
BIN := .venv/bin
# Huge pages mean fewer page faults while a model loads.
HUGE_PAGES := THP_MEM_ALLOC_ENABLE=1 GLIBC_TUNABLES=glibc.malloc.hugetlb=1
# A test process for each core, with one thread each: more would only wait for one another.
PYTEST := OMP_NUM_THREADS=1 $(HUGE_PAGES) $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile

.PHONY: run test test-quick test-windows test-arm lint

run: .venv/installed
	$(BIN)/python app.py $(ARGS)

test: .venv/installed-dev
	$(PYTEST) $(ARGS)

# The tests that need no download and no browser.
test-quick: .venv/installed-dev
	$(PYTEST) -m "not slow" $(ARGS)

# Other platforms' builds, emulated on Debian.
test-windows:
	.ci/windows $(ARGS)

test-arm:
	.ci/arm $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	npx --yes oxlint@1.99.0 assets/page assets/player assets/uses

.venv/installed: requirements.txt
	$(PYTHON) scripts/install.py .venv

# The browser tests use the system's Chromium, or else Playwright's own.
.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/python -m pip install --no-compile -r requirements-dev.txt
	$(BIN)/python -c 'from mercury_ui.cli.timing.serving import find_chromium; exit(not find_chromium())' \
		|| $(BIN)/playwright install chromium || echo "No Chromium: the browser tests will be skipped."
	touch $@
