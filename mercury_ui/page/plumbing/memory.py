"""What outlasts a reload. The browser tab keeps it, through `assets/page/memory.js`."""

import json
from collections.abc import Mapping
from typing import Any

import gradio as gr

from mercury_ui.page.plumbing.theme import import_script

Recalled = dict[str, Any]  # by slot

_MODULE = f"(await {import_script('page/memory')})"
RECALL_ALL = f"async () => {_MODULE}.recallAll()"


def remember_changes(slot: str, components: Mapping[str, Any]) -> None:
    """Has the browser keep these components' values, by name, whenever one changes."""
    named = (
        f"Object.fromEntries({json.dumps(list(components))}.map((name, n) => [name, values[n]]))"
    )
    script = f'async (...values) => {{ {_MODULE}.remember("{slot}", {named}); }}'
    gr.on([own.change for own in components.values()], None, list(components.values()), js=script)


def remember_selection(slot: str, tab: gr.Tab) -> None:
    """Has the browser keep this tab's id, when it is chosen."""
    tab.select(None, js=f'async () => {{ {_MODULE}.remember("{slot}", "{tab.id}"); }}')


def restored(recalled: Recalled, slot: str, components: Mapping[str, Any]) -> dict[Any, Any]:
    """The update that puts those values back."""
    values = recalled.get(slot) or {}
    return {own: values[name] for name, own in components.items() if name in values}
