"""The whole page."""

from collections.abc import Callable
from html import escape

import gradio as gr
from anyio import to_thread

from engine.core.files import ASSETS
from engine.core.notices import notices
from engine.runtime.device import unusable_gpu_notice
from mercury_ui.page.parts.model_list import stronger_model
from mercury_ui.page.parts.studio import Studio
from mercury_ui.page.plumbing.widgets import Updates, listen, static, widget
from mercury_ui.page.tabs.compare import Compare
from mercury_ui.page.tabs.conversation import Conversation
from mercury_ui.page.tabs.edit import Edit
from mercury_ui.page.tabs.explore import Explore
from mercury_ui.page.tabs.models import Models
from mercury_ui.page.tabs.saved import SavedRuns
from mercury_ui.server.host import Host
from mercury_ui.server.notices import NOTICES
from mercury_ui.views.messages import Update, message

_UPLOAD_SECONDS = (3600, 3600)  # how often uploads are swept, and how old they may get


class Playground(Studio):
    """The first tab, which also offers a stronger model."""

    def build_under_stage(self) -> None:
        value = message(**stronger_model(self.host))
        self.offer = widget("page/offer", "offer", ("choose",), value)
        self.offer_notice = widget("page/notice", "offer-notice")
        super().build_under_stage()

    def fit(self) -> Update:
        return super().fit() | {self.offer: message(**stronger_model(self.host))}


def build_page(host: Host, mode: str) -> gr.Blocks:
    """`mode` picks the tab that opens first."""
    if unusable := unusable_gpu_notice():
        notices.warning(unusable)
    with gr.Blocks(
        title="Mercury Playground",
        analytics_enabled=False,
        fill_width=True,
        delete_cache=_UPLOAD_SECONDS,
    ) as page:
        static(_fragment("masthead"))
        warnings = static("")
        with gr.Tabs(selected=mode, elem_classes="modes") as tabs:
            with gr.Tab("Playground", id="chat"):
                playground = Playground(host, "playground", "chat")
            with gr.Tab("Code", id="code"):
                code = Studio(host, "code", "code")
            with gr.Tab("Maths", id="math"):
                maths = Studio(host, "math", "math")
            with gr.Tab("Conversation", id="conversation"):
                conversation = Conversation(host)
            with gr.Tab("Edit", id="edit"):
                edit = Edit(host)
            with gr.Tab("Compare", id="compare"):
                compare = Compare(host)
            with gr.Tab("Explore", id="explore") as tab:
                explore = Explore(host, tab)
            with gr.Tab("Saved", id="saved") as tab:
                saved = SavedRuns(host, tab, tabs, explore)
            with gr.Tab("Models", id="models") as tab:
                models = Models(host, tab)
        static(_fragment("how-it-works"))
        studios = (playground, code, maths, conversation)
        built_for = host.model.identity, host.editor and host.editor.identity

        def fit() -> Update:
            parts = (*studios, edit, compare, explore)
            return {key: value for part in parts for key, value in part.fit().items()}

        def fit_if_switched() -> Update:
            switched = built_for != (host.model.identity, host.editor and host.editor.identity)
            return fit() if switched else gr.skip()

        async def adopt_knee(values: Update) -> Updates:
            settings = values[explore.view.state].knee_settings()
            yield playground.controls.adopt(settings) | {tabs: gr.update(selected="chat")}

        def editor_of(studio: Studio) -> Callable[..., Updates]:
            async def revise(values: Update, request: gr.Request) -> Updates:
                run = values[studio.visit].current()
                yield {tabs: gr.update(selected="edit")}
                yield await to_thread.run_sync(edit.open, values[edit.draft], run, request)

            return revise

        def leave(request: gr.Request) -> None:
            for part in (*studios, edit, compare, explore, saved, models):
                part.jobs.stop(request)

        offers = [(playground.offer, playground.offer_notice), (edit.offer, edit.notice)]
        models.connect(fit, offers)
        outputs = [tabs, *playground.controls.outputs]
        listen(
            [explore.view.summary.adopt], adopt_knee, {explore.view.state}, outputs, explore.notice
        )
        for studio in studios:
            inputs, outputs = {studio.visit, edit.draft}, [tabs, *edit.outputs]
            listen([studio.stage.answer.revise], editor_of(studio), inputs, outputs, studio.notice)
        page.load(
            fit_if_switched,
            None,
            list(fit()),
            show_progress="hidden",
            show_progress_on=playground.notice,
        )
        page.load(_warnings, None, warnings, queue=False, show_progress="hidden")
        page.unload(leave)
    return page


def _warnings() -> str:
    return "".join(f'<p class="notice" role="status">{escape(w)}</p>' for w in NOTICES.warnings)


def _fragment(name: str) -> str:
    return (ASSETS / "page" / f"{name}.html").read_text(encoding="utf-8")
