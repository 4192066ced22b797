"""What the server keeps for each browser tab."""

from collections import defaultdict
from collections.abc import Callable
from typing import Generic, TypeVar

import gradio as gr

Kept = TypeVar("Kept")


class PerTab(Generic[Kept]):
    """One object for each browser tab, which is freed when the tab closes.

    Gradio's own state outlives a closed tab by an hour or more, and runs are large.
    """

    def __init__(self, make: Callable[[], Kept]) -> None:
        self._by_tab: defaultdict[str | None, Kept] = defaultdict(make)

    def __getitem__(self, request: gr.Request) -> Kept:
        return self._by_tab[request.session_hash]

    def forget(self, request: gr.Request) -> None:
        """Frees it, once the tab has closed."""
        self._by_tab.pop(request.session_hash, None)
