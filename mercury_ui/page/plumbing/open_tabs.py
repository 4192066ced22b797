"""Learns when a browser tab closes, without holding a connection open for it.

Gradio's own way is a heartbeat, which keeps one of the six connections that a browser allows to a
host. So six tabs would freeze the page, and a laptop's sleep would count as closing them all.
"""

from collections.abc import Callable
from threading import Lock
from typing import Any

import gradio as gr
from fastapi import APIRouter
from typing_extensions import override

_MOST_TABS = 200  # a browser that crashes says no goodbye, so the oldest are forgotten

# It takes the tab's name, from `OpenTabs.enter`.
SAY_GOODBYE = """(name) => addEventListener("pagehide", (event) => {
    if (!event.persisted) navigator.sendBeacon(`/tabs/${name}/closed`);
})"""


class QuietBlocks(gr.Blocks):
    """A page with no heartbeat."""

    @override
    def get_config_file(self) -> Any:
        return super().get_config_file() | {"connect_heartbeat": False}


class OpenTabs:
    """The tabs that the server keeps something for."""

    def __init__(self) -> None:
        self.on_close: Callable[[gr.Request], None] = lambda request: None
        self._names: dict[str, None] = {}  # the oldest first
        self._lock = Lock()
        self.routes = APIRouter()
        self.routes.post("/tabs/{name}/closed")(self._close)

    def enter(self, request: gr.Request) -> str:
        """Notes a tab that has just loaded, and returns its name."""
        name = str(request.session_hash)
        with self._lock:
            self._names[name] = None
            stale = list(self._names)[:-_MOST_TABS]
        for oldest in stale:
            self._close(oldest)
        return name

    def _close(self, name: str) -> None:
        with self._lock:
            self._names.pop(name, None)
        self.on_close(gr.Request(session_hash=name))
