"""The box that names a baseline, on Compare and Explore."""

import json

import gradio as gr

from engine.uses.use import LOOKUP, SAME
from mercury_ui.server.host import Host
from mercury_ui.views.messages import Update

_ABOUT = (
    f"Empty: the usual opponent. “{SAME}” is the model's own weights, a token a pass. “{LOOKUP}” "
    "also copies from the prompt. A hub id is downloaded."
)


class BaselineBox:
    """A text box, with a button for each baseline that needs no download."""

    def __init__(self, host: Host, elem_id: str) -> None:
        self.box = gr.Textbox(
            label="Baseline model",
            info=_ABOUT,
            placeholder="A hub id or a folder" + (", or an endpoint" if host.endpoints else ""),
            max_lines=1,
            elem_id=elem_id,
        )
        names = {"Usual": "", "Same weights": SAME, "With lookups": LOOKUP}
        names |= {f"Endpoint {name}": name for name in host.endpoints}
        with gr.Row(elem_classes="chips"):
            for label, name in names.items():
                chip = gr.Button(
                    label, size="sm", min_width=0, elem_classes=["for-chat"] * (name == LOOKUP)
                )
                chip.click(None, None, self.box, js=f"() => {json.dumps(name)}")

    def read(self, values: Update) -> str:
        """The name, or nothing for the default."""
        return (values[self.box] or "").strip()
