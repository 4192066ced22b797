"""The whole page."""

from html import escape

import gradio as gr

from engine import Model, Settings
from engine.files import ASSETS
from engine.measure.sweep import Pace, measure_pace
from engine.models.adapter import BUILTIN
from engine.runtime.device import unusable_gpu_notice
from engine.settings import WIDE_LOOKAHEAD
from mercury_ui.page.messages import Update
from mercury_ui.page.studio import Studio
from mercury_ui.page.widgets import Updates, listen, static
from mercury_ui.tabs.compare import Compare
from mercury_ui.tabs.conversation import Conversation
from mercury_ui.tabs.explore import Explore
from mercury_ui.tabs.saved import SavedRuns
from mercury_ui.worker import Worker

_SMALL_MODEL = "The built-in model is small (SmolLM2, 360 million parameters), and often wrong."


def build_page(worker: Worker, mode: str) -> gr.Blocks:
    """`mode` picks the tab that opens first."""
    pace = worker.call(lambda: measure_pace(worker.model))
    note = _footnote(worker.model, pace)
    with gr.Blocks(title="Mercury Playground", analytics_enabled=False, fill_width=True) as page:
        static(_fragment("masthead"))
        if notice := unusable_gpu_notice():
            static(f'<p class="notice" role="status">{escape(notice)}</p>')
        with gr.Tabs(selected=mode, elem_classes="modes") as tabs:
            with gr.Tab("Playground", id="chat"):
                playground = Studio(worker, "playground", "chat", note)
            with gr.Tab("Code", id="code"):
                code = Studio(worker, "code", "code", note)
            with gr.Tab("Maths", id="math"):
                maths = Studio(worker, "math", "math", note)
            with gr.Tab("Conversation", id="conversation"):
                conversation = Conversation(worker, note)
            with gr.Tab("Compare", id="compare"):
                compare = Compare(worker)
            with gr.Tab("Explore", id="explore") as tab:
                explore = Explore(worker, pace, tab)
            with gr.Tab("Saved", id="saved") as tab:
                saved = SavedRuns(worker, tab, tabs, explore)
        static(_fragment("how-it-works"))

        async def adopt_knee(values: Update) -> Updates:
            settings = values[explore.view.state].knee_settings()
            yield playground.controls.adopt(settings) | {tabs: gr.update(selected="chat")}

        def leave(request: gr.Request) -> None:
            for part in (playground, code, maths, conversation, compare, explore, saved):
                part.jobs.stop(request)

        outputs = [tabs, *playground.controls.outputs]
        listen(
            [explore.view.summary.adopt], adopt_knee, {explore.view.state}, outputs, explore.notice
        )
        page.unload(leave)
    return page


def _footnote(model: Model, pace: Pace) -> str:
    identity = model.identity
    about = (
        _SMALL_MODEL if identity.name == BUILTIN else f"Model: {identity.base_model}, converted."
    )
    return (
        f"{about} Showing {WIDE_LOOKAHEAD} guesses at once takes {1000 * pace.wide_pass:.0f} ms a "
        f"pass on this machine, against {1000 * pace.narrow_pass:.0f} ms with Look-ahead at "
        f"{Settings().lookahead} (timed at start-up)."
    )


def _fragment(name: str) -> str:
    return (ASSETS / "page" / f"{name}.html").read_text(encoding="utf-8")
