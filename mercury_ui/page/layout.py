"""The whole page. It has few components and events, since each one slows Gradio's loading."""

import gradio as gr

from engine.core.errors import notices
from engine.runtime.device import unusable_gpu_notice
from mercury_ui.page import editing, explore, models, playground, saved
from mercury_ui.page.channel import channel
from mercury_ui.server.host import Host
from mercury_ui.uses import front_end_plug_ins
from mercury_ui.views.messages import render

_UPLOAD_SECONDS = (3600, 3600)  # how often uploads are swept, and how old they may get
_EARLIER_STORAGE = "mercury-conversation"  # where an earlier release kept a conversation's turns
_ADOPT_TURNS = """(turns) => {
    if (!turns || localStorage["mercury-turns"]) return;
    localStorage["mercury-turns"] = turns;
    dispatchEvent(new Event("turns-adopted"));
}"""


def build_page(host: Host, mode: str | None) -> gr.Blocks:
    """Builds the Gradio page.

    `mode` is the one that the first tab opens in. With none, it opens on the tour.
    """
    if unusable := unusable_gpu_notice():
        notices.warning(unusable)
    with gr.Blocks(
        title="Mercury Playground",
        analytics_enabled=False,
        fill_width=True,
        delete_cache=_UPLOAD_SECONDS,
    ) as blocks:
        gr.HTML(render("masthead"), js_on_load=None, apply_default_css=False, elem_id="masthead")
        with gr.Tabs(elem_classes="main-tabs"):
            with gr.Tab("Playground", id="playground"):
                actions = playground.ACTIONS | editing.ACTIONS
                channel(
                    host, "page/playground", actions, playground.queries(mode) | editing.QUERIES
                )
                for use, panel in front_end_plug_ins("panel").items():
                    channel(host, f"uses/{use.name}/{panel.SCRIPT}", panel.ACTIONS, panel.QUERIES)
            with gr.Tab("Explore", id="explore"):
                channel(host, "page/explore", explore.ACTIONS, explore.QUERIES)
            with gr.Tab("Library", id="library"):
                channel(host, "page/library", {}, saved.QUERIES | models.QUERIES)
        channel(host, "page/models", models.ACTIONS, models.QUERIES)
        turns = gr.BrowserState("", storage_key=_EARLIER_STORAGE, secret=_EARLIER_STORAGE)
        turns.change(None, turns, js=_ADOPT_TURNS)
    return blocks
