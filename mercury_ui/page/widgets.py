"""Components that are drawn by our own scripts, from messages that Python sends."""

import json
from itertools import count

import gradio as gr

from mercury_ui.page.theme import ASSET_ROUTE

_sequence = count()


def widget(module: str, elem_id: str, events: tuple[str, ...] = ()) -> gr.HTML:
    """`module` exports `mount(root, trigger)`, which returns the function that takes messages.

    The value stays out of the template: Gradio would evaluate `${...}` inside it.
    """
    script = f"""
        // Gradio offers the events whose names it finds quoted here: {json.dumps(events)}
        const ready = import("{ASSET_ROUTE}/{module}.js").then(
            (module) => module.mount(element.firstElementChild, trigger));
        const deliver = () => {{
            const text = props.value;
            if (text) ready.then((receive) => receive(JSON.parse(text)));
        }};
        watch("value", deliver);
        deliver();
    """
    return gr.HTML(
        html_template="<div></div>", js_on_load=script, elem_id=elem_id, apply_default_css=False
    )


def message(**fields: object) -> str:
    """A string, and never twice the same: Gradio drops dicts in hidden tabs, and any repeat."""
    text = json.dumps({"sequence": next(_sequence), **fields}, separators=(",", ":"))
    return text.replace("<", "\\u003c")  # or Gradio warns about each "<script" in it


def static(html: str) -> gr.HTML:
    return gr.HTML(html, js_on_load=None, apply_default_css=False)
