"""A tab's prompt box and its one-click examples."""

import json
from collections.abc import Callable
from typing import Any

import gradio as gr

from engine.core.files import ASSETS


def examples_for(tab: str) -> dict[str, str]:
    """Prompts by label."""
    return dict(json.loads((ASSETS / "examples.json").read_bytes())[tab])


def prompt_box(examples: dict[str, str], elem_id: str) -> gr.Textbox:
    return gr.Textbox(
        next(iter(examples.values())),
        label="Prompt",
        placeholder="Ask for anything. Shift+Enter starts.",
        lines=3,
        max_lines=8,
        elem_id=elem_id,
    )


def example_chips(examples: dict[str, str], box: gr.Textbox) -> list[Callable[..., Any]]:
    """Returns the triggers that fire once a chip has filled the box."""
    with gr.Row(elem_classes="chips"):
        chips = {gr.Button(label, size="sm", min_width=0): text for label, text in examples.items()}
    return [
        chip.click(None, None, box, js=f"() => {json.dumps(text)}").then
        for chip, text in chips.items()
    ]
