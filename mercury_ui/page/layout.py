"""The whole page."""

from html import escape

import gradio as gr

from engine import Settings
from engine.files import ASSETS
from engine.runtime.device import unusable_gpu_notice
from mercury_ui.page.studio import Example, Studio
from mercury_ui.page.view_cost import WIDE_LOOKAHEAD, describe_view_cost
from mercury_ui.page.widgets import static
from mercury_ui.worker import Worker


def build_page(worker: Worker) -> gr.Blocks:
    view_cost = worker.call(lambda: describe_view_cost(worker.model))
    with gr.Blocks(title="Mercury Playground", analytics_enabled=False, fill_width=True) as page:
        static(_fragment("masthead"))
        if notice := unusable_gpu_notice():
            static(f'<p class="notice" role="status">{escape(notice)}</p>')
        studio = Studio(
            worker,
            "",
            Settings(lookahead=WIDE_LOOKAHEAD, max_tokens=192),
            [
                Example("Planets", "List the eight planets in order, with a few words on each."),
                Example("Sky", "Why is the sky blue?"),
            ],
            view_cost,
        )
        static(_fragment("how-it-works"))
        page.unload(studio.stop)
    return page


def _fragment(name: str) -> str:
    return (ASSETS / "page" / f"{name}.html").read_text(encoding="utf-8")
