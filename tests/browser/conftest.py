"""The real server and the built-in model, in this process, seen through a real Chromium."""

import os
from functools import partial
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from engine.measure.sweep.estimate import measure_pass_times
from engine.uses.writing import WRITING
from mercury_ui.page.app import create_app
from mercury_ui.server.host import Host
from mercury_ui.server.worker import Worker
from scripts.serving import find_chromium, launch_chromium
from tests import tiny
from tests.browser.driver import MODES, PATIENCE_MS, Tab
from tests.serving import serve

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def served_model(builtin):
    return builtin


@pytest.fixture(scope="package")
def worker():
    with Worker() as worker:
        yield worker


@pytest.fixture(scope="package")
def host(served_model, builtin_masked, worker):
    host = Host(served_model, worker)
    host.models[WRITING], host.pass_times[WRITING] = (
        builtin_masked,
        measure_pass_times(builtin_masked),
    )
    builtin_masked.chooser = served_model
    return host


@pytest.fixture(scope="package")
def url(host):
    with serve(create_app(host)) as url:
        yield url


@pytest.fixture(scope="module")  # Playwright holds this thread's event loop
def browser():
    with sync_playwright() as playwright:
        has_its_own = Path(playwright.chromium.executable_path).exists()
        if not (find_chromium() or has_its_own or os.environ.get("CI")):
            pytest.skip("no Chromium: install it, or set MERCURY_CHROMIUM")
        yield launch_chromium(playwright)


@pytest.fixture
def open_tab(browser, url):
    """Opens the page. Afterwards: no script or request failed, and no other host was asked."""
    contexts, trouble = [], []

    def watch(request):
        if not request.url.startswith((url, "data:", "blob:", "file:")):
            trouble.append(request.url)

    def check(response):
        if response.status >= 500:
            trouble.append(f"{response.status} {response.url}")

    def opener(name=None, address=None, **options):
        defaults = {"viewport": {"width": 1366, "height": 900}, "reduced_motion": "reduce"}
        permissions = ["clipboard-read", "clipboard-write"]
        contexts.append(browser.new_context(permissions=permissions, **defaults | options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", trouble.append)
        page.on("request", watch)
        page.on("response", check)
        page.goto(url + (address or f"/?mode={MODES.get(name, 'chat')}"))
        return Tab(page, name)

    yield opener
    for context in contexts:
        context.close()
    assert not trouble


@pytest.fixture
def dictate(monkeypatch, served_model, url):
    """For what a real model cannot be relied on to write."""
    return partial(tiny.dictate, monkeypatch, served_model)
