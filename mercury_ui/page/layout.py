"""The whole page."""

from html import escape

import gradio as gr

from engine.files import ASSETS
from engine.models.adapter import BUILTIN
from engine.runtime.device import unusable_gpu_notice
from mercury_ui.page.studio import Studio
from mercury_ui.page.view_cost import describe_view_cost
from mercury_ui.page.widgets import static
from mercury_ui.tabs.conversation import Conversation
from mercury_ui.worker import Worker

_SMALL_MODEL = "The built-in model is small (SmolLM2, 360 million parameters), and often wrong."


def build_page(worker: Worker, mode: str) -> gr.Blocks:
    """`mode` picks the tab that opens first."""
    identity = worker.model.identity
    about = (
        _SMALL_MODEL if identity.name == BUILTIN else f"Model: {identity.base_model}, converted."
    )
    note = f"{about} {worker.call(lambda: describe_view_cost(worker.model))}"
    with gr.Blocks(title="Mercury Playground", analytics_enabled=False, fill_width=True) as page:
        static(_fragment("masthead"))
        if notice := unusable_gpu_notice():
            static(f'<p class="notice" role="status">{escape(notice)}</p>')
        studios = []
        with gr.Tabs(selected=mode, elem_classes="modes"):
            with gr.Tab("Playground", id="chat"):
                studios.append(Studio(worker, "playground", "chat", note))
            with gr.Tab("Code", id="code"):
                studios.append(Studio(worker, "code", "code", note))
            with gr.Tab("Maths", id="math"):
                studios.append(Studio(worker, "math", "math", note))
            with gr.Tab("Conversation", id="conversation"):
                studios.append(Conversation(worker, note))
        static(_fragment("how-it-works"))

        def leave(request: gr.Request) -> None:
            for studio in studios:
                studio.stage.stop(request)

        page.unload(leave)
    return page


def _fragment(name: str) -> str:
    return (ASSETS / "page" / f"{name}.html").read_text(encoding="utf-8")
