"""The box that names a baseline, on Compare and Explore."""

import gradio as gr

from mercury_ui.page.parts.examples import example_chips
from mercury_ui.server.host import Host
from mercury_ui.views.messages import Update


class BaselineBox:
    def __init__(self, host: Host, elem_id: str) -> None:
        self._host = host
        self.box = gr.Textbox(
            label="Baseline model",
            info=self._about(),
            placeholder="A hub id or a folder" + (", or an endpoint" if host.endpoints else ""),
            max_lines=1,
            elem_id=elem_id,
        )
        if host.endpoints:
            example_chips({f"Endpoint {name}": name for name in host.endpoints}, self.box)

    def read(self, values: Update) -> str:
        return (values[self.box] or "").strip()

    def fit(self) -> Update:
        return {self.box: gr.update(info=self._about())}

    def _about(self) -> str:
        usual = self._host.model.default_baseline or (
            "the same weights, left to right, with a KV cache, on the same runtime and precision"
        )
        return f"Empty: {usual}. A hub id is downloaded."
