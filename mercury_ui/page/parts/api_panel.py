"""Shows a tab's prompt and settings as calls to the API."""

import gradio as gr

from engine import PlaygroundError
from mercury_ui.api.snippets import curl_command, python_snippet
from mercury_ui.page.parts.controls import Controls
from mercury_ui.page.plumbing.widgets import widget
from mercury_ui.server.host import Host
from mercury_ui.views.messages import Update, message


def api_panel(host: Host, prompt: gr.Textbox, controls: Controls, prefix: str) -> None:
    with gr.Accordion("Use it from code", open=False, elem_classes="api-panel") as panel:
        snippets = widget("page/snippets", f"{prefix}snippets")

    def show(values: Update, request: gr.Request) -> str:
        try:
            settings = controls.read(values)
        except PlaygroundError as error:
            return message(error=str(error))
        origin = request.headers.get("origin") or str(request.base_url).rstrip("/")
        call = origin, host.model, values[prompt] or "", settings
        return message(snippets={"curl": curl_command(*call), "Python": python_snippet(*call)})

    fields = {prompt, *controls.inputs}
    gr.on(
        [panel.expand, *(field.change for field in fields)],  # type: ignore[attr-defined]
        show,
        fields,
        snippets,
        trigger_mode="always_last",
        queue=False,
        preprocess=False,
        show_progress="hidden",
    )
