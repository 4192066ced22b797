"""Shows a tab's prompt and settings as calls to the API."""

import gradio as gr

from engine import PlaygroundError
from mercury_ui.api.snippets import curl_command, python_snippet
from mercury_ui.page.parts.request_form import RequestForm
from mercury_ui.page.plumbing.widgets import widget
from mercury_ui.server.host import Host
from mercury_ui.views.messages import Update, message


def api_panel(host: Host, form: RequestForm, prefix: str) -> None:
    """Builds the panel. While it is open, it follows the form."""
    with gr.Accordion("Use it from code", open=False, elem_classes="api-panel") as panel:
        snippets = widget("page/snippets", f"{prefix}snippets")

    def show(values: Update, request: gr.Request) -> str:
        try:
            settings = form.controls.read(values)
        except PlaygroundError as error:
            return message(error=str(error))
        origin = request.headers.get("origin") or str(request.base_url).rstrip("/")
        call = origin, host.traits(form.use(values)), form.text(values), settings
        return message(snippets={"curl": curl_command(*call), "Python": python_snippet(*call)})

    fields = {form.prompt, *form.controls.inputs}
    gr.on(
        [panel.expand, *(field.change for field in fields)],
        show,
        fields,
        snippets,
        trigger_mode="always_last",
        queue=False,
        preprocess=False,
    )
