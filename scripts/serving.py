"""A server of the script's own on loopback, and a browser for its page."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from playwright.sync_api import Browser, Playwright

_APP = Path(__file__).parents[1] / "app.py"


@contextmanager
def own_server(model: str) -> Iterator[tuple[str, psutil.Process]]:
    """Starts `app.py`, and yields its address and its process."""
    command = [sys.executable, str(_APP), "--model", model, "--port", "0", "--no-browser"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            words = server.stdout.readline().split()
            yield next(word for word in words if word.startswith("http")), server
        finally:
            server.kill()


def find_chromium() -> str | None:
    """The one that `MERCURY_CHROMIUM` names, or else the system's."""
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    return os.environ.get("MERCURY_CHROMIUM") or next(filter(None, found), None)


def launch_chromium(playwright: Playwright) -> Browser:
    """Starts Chromium, or Playwright's own if none is found.

    It draws in software, so it competes with the model for the cores.
    """
    return playwright.chromium.launch(executable_path=find_chromium(), args=["--disable-gpu"])
