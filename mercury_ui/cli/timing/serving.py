"""The app in a process of its own, on loopback, and a browser for its page."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

APP = [sys.executable, "-c", "import sys, mercury_ui.cli; sys.exit(mercury_ui.cli.main())"]
APP_FOLDER = Path(__file__).parents[3]  # from which that finds this very copy of the code


@contextmanager
def own_server() -> Iterator[tuple[str, psutil.Process]]:
    """Starts the app, and yields its address and its process."""
    command = [*APP, "--port", "0", "--no-browser"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True, cwd=APP_FOLDER) as server:
        try:
            words = server.stdout.readline().split()
            yield next(word for word in words if word.startswith("http")), server
        finally:
            server.kill()


def find_chromium() -> str | None:
    """The one that `MERCURY_CHROMIUM` names, or else the system's."""
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    return os.environ.get("MERCURY_CHROMIUM") or next(filter(None, found), None)


def launch_chromium(playwright: Any) -> Any:
    """Starts Chromium, or Playwright's own if none is found.

    It draws in software, so it competes with the model for the cores.
    """
    return playwright.chromium.launch(executable_path=find_chromium(), args=["--disable-gpu"])
