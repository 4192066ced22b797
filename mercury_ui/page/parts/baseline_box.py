"""The box that names a baseline, on Compare and Explore."""

import json

import gradio as gr

from engine.uses.use import LOOKUP
from mercury_ui.server.host import Host
from mercury_ui.views.messages import Update

_ABOUT = (
    "Empty: the same weights, left to right, or else a causal model of like size. "
    f"“{LOOKUP}” gets the same lookups as diffusion does. A hub id is downloaded."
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
        names = {"Plain": "", "With lookups": LOOKUP} | {f"Endpoint {n}": n for n in host.endpoints}
        with gr.Row(elem_classes=["chips", "for-chat"]):
            for label, name in names.items():
                chip = gr.Button(label, size="sm", min_width=0)
                chip.click(None, None, self.box, js=f"() => {json.dumps(name)}")

    def read(self, values: Update) -> str:
        """The name, or nothing for the default."""
        return (values[self.box] or "").strip()
