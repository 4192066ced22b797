"""The real server and the built-in models, in this process, seen through a real Chromium."""

import os
from functools import partial
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from engine.measure.sweep.estimate import measure_pass_times
from mercury_ui.cli.timing.serving import find_chromium, launch_chromium
from mercury_ui.page.app import create_app
from mercury_ui.server.host import Host
from mercury_ui.server.worker import Worker
from tests import tiny
from tests.browser.driver import PATIENCE_MS, PROJECTOR, Tab
from tests.serving import serve

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="package")
def host(builtin, builtin_masked):
    with Worker() as worker:
        host, use = Host(builtin, worker), builtin_masked.use
        host.models[use], host.pass_times[use] = builtin_masked, measure_pass_times(builtin_masked)
        builtin_masked.chooser = builtin
        yield host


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


@pytest.fixture(scope="module")
def context(browser):
    """A module's tests share it, so that Gradio's scripts are fetched and compiled only once."""
    permissions = ["clipboard-read", "clipboard-write"]
    with browser.new_context(
        permissions=permissions, reduced_motion="reduce", **PROJECTOR
    ) as shared:
        yield shared


@pytest.fixture
def open_tab(browser, context, url):
    """Opens the page. Afterwards: no script or request failed, and no other host was asked."""
    pages, trouble = [], []

    def watch(request):
        if not request.url.startswith((url, "data:", "blob:")):
            trouble.append(request.url)

    def opener(mode="chat", **options):
        page = (browser if options else context).new_page(**options)
        pages.append(page)
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", trouble.append)
        page.on("request", watch)
        page.on("response", lambda reply: reply.status >= 500 and trouble.append(reply.url))
        page.goto(f"{url}/?mode={mode}" if mode else url)
        return Tab(page)

    yield opener
    for page in (page for page in pages if not page.is_closed()):
        page.evaluate("localStorage.clear()")
        page.close()
    assert not trouble


@pytest.fixture
def dictate(monkeypatch, builtin, url):
    """For what a real model cannot be relied on to write."""
    return partial(tiny.dictate, monkeypatch, builtin)
