"""A server of the script's own on loopback, and a browser for its page."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
from playwright.sync_api import Page, sync_playwright


@contextmanager
def own_server() -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "app.py", "--model", "builtin", "--port", "0", "--no-browser"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            words = server.stdout.readline().split()
            yield next(word for word in words if word.startswith("http")), server
        finally:
            server.kill()


@contextmanager
def open_page(url: str) -> Iterator[Page]:
    """Chromium draws in software, so it competes with the model for the cores."""
    with sync_playwright() as playwright:
        path = shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"]).new_page()
        page.goto(url)
        page.wait_for_timeout(5000)
        yield page


def press_generate(page: Page) -> dict[str, str]:
    """The answer, and the speed that the player shows."""
    page.evaluate("document.querySelector('#answer .answer')?.remove()")
    page.click("#generate")
    # Playwright's own waiting would poll, on the model's cores.
    page.evaluate(
        """() => new Promise((resolve) => {
            const answer = document.querySelector("#answer");
            const look = () => answer.querySelector(".answer") && resolve();
            new MutationObserver(look).observe(answer, { childList: true, subtree: true });
        })"""
    )
    return {
        "text": page.locator("#answer .markdown").inner_text(),
        "speed": page.locator("#player [data-figure=speed]").inner_text(),
    }
