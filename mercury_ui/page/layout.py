"""The whole page: its tabs, and what passes from one to another."""

import json
from collections.abc import Callable
from html import escape
from typing import Any

import gradio as gr
from anyio import to_thread

from engine import PlaygroundError
from engine.core.errors import notices
from engine.core.files import ASSETS
from engine.runtime.device import unusable_gpu_notice
from engine.uses import USES, use_of
from engine.uses.use import Use
from mercury_ui.page.parts.model_list import footnote
from mercury_ui.page.parts.modes import mode_of
from mercury_ui.page.parts.studio import Studio
from mercury_ui.page.plumbing.memory import (
    RECALL_ALL,
    Recalled,
    remember_changes,
    remember_selection,
    restored,
)
from mercury_ui.page.plumbing.open_tabs import SAY_GOODBYE, OpenTabs, QuietBlocks
from mercury_ui.page.plumbing.widgets import (
    AT_ONCE,
    Updates,
    drop_event_extras,
    listen,
    static,
    widget,
)
from mercury_ui.page.tabs.compare import Compare
from mercury_ui.page.tabs.conversation import Conversation
from mercury_ui.page.tabs.edit import Edit
from mercury_ui.page.tabs.explore import Explore
from mercury_ui.page.tabs.models import Models
from mercury_ui.page.tabs.playground import Playground
from mercury_ui.page.tabs.saved import SavedRuns
from mercury_ui.server.host import Host
from mercury_ui.server.notices import NOTICES
from mercury_ui.server.tours import fetch_tour
from mercury_ui.views.messages import Update, message
from mercury_ui.views.tour import LIVE_EVENTS

_UPLOAD_SECONDS = (3600, 3600)  # how often uploads are swept, and how old they may get


def build_page(host: Host, mode: str | None, open_tabs: OpenTabs) -> gr.Blocks:
    """Builds the Gradio page.

    `mode` is the one that the first tab opens in. With none, it opens on the tour.
    """
    if unusable := unusable_gpu_notice():
        notices.warning(unusable)
    with QuietBlocks(
        title="Mercury Playground",
        analytics_enabled=False,
        fill_width=True,
        delete_cache=_UPLOAD_SECONDS,
    ) as blocks:
        _Page(host, mode).connect(blocks, open_tabs)
        drop_event_extras(blocks)
    return blocks


class _Page:
    def __init__(self, host: Host, mode: str | None) -> None:
        self.host = host
        static(_fragment("masthead") + _fragment("how-it-works"))
        self.warnings = static("")
        self.recalled = gr.Textbox(visible=False)
        with gr.Tabs(elem_classes="main-tabs") as self.tabs:
            with gr.Tab("Playground", id="playground"):
                self.playground = Playground(host, mode)
            with gr.Tab("Conversation", id="conversation") as self.conversation_tab:
                self.conversation = Conversation(host)
            with gr.Tab("Edit", id="edit"):
                self.edit = Edit(host)
            with gr.Tab("Compare", id="compare"):
                self.compare = Compare(host)
            with gr.Tab("Explore", id="explore") as tab:
                self.explore = Explore(host, tab)
            with gr.Tab("Saved & Models", id="library", elem_classes="library") as tab:
                gr.Radio(
                    [("Saved runs", "saved"), ("My tours", "tours"), ("Models", "models")],
                    value="saved",
                    show_label=False,
                    interactive=True,
                    elem_id="library-view",
                    elem_classes=["segments", "mode-switch"],
                )
                self.saved = SavedRuns(host, tab, self.tabs, self.explore)
                with gr.Column(elem_classes="library-tours"):
                    self.tours = widget("page/tour-editor", "tours", LIVE_EVENTS)
                self.models = Models(host, tab)
        self.studios = self.playground, self.conversation
        self.forms = [part.form for part in (*self.studios, self.edit, self.compare)]
        self.built_for = self._traits()

    def connect(self, blocks: gr.Blocks, open_tabs: OpenTabs) -> None:
        playground, explore = self.playground, self.explore
        for tab in (own for own in self.tabs.children if isinstance(own, gr.Tab)):
            remember_selection("tab", tab)
        self.typed: dict[str, Any] = {
            "edit": self.edit,
            "compare": self.compare,
            "explore": explore,
            "models": self.models,
        }
        for slot, part in self.typed.items():
            remember_changes(slot, part.typed)
        inputs = {explore.use, *(field for form in self.forms for field in form.inputs)}
        outputs = [field for form in self.forms for field in form.outputs] + explore.outputs
        outputs += [playground.tour, playground.offer, playground.footnote, self.warnings]
        outputs.append(self.edit.sight)
        offers = [(playground.offer, playground.offer_notice)]
        self.models.connect(self._follow_model, inputs, outputs, offers)
        typed = [own for part in self.typed.values() for own in part.typed.values()]
        reopened = [*outputs, *typed, *self.edit.outputs, self.tabs, explore.notice]
        recalling = blocks.load(None, None, self.recalled, js=RECALL_ALL)
        opened = recalling.then(
            self._open, {self.recalled, *inputs}, list(dict.fromkeys(reopened)), **AT_ONCE
        )
        playground.prepare_on([opened.then])
        self.conversation.restore_on(self.conversation_tab.select)
        open_tabs.on_close, name = self._leave, gr.Textbox(visible=False)
        blocks.load(open_tabs.enter, None, name, **AT_ONCE).then(None, name, js=SAY_GOODBYE)

        to_first_tab = playground.form.inputs, [self.tabs, *playground.form.outputs]
        adopted = listen([explore.view.summary.adopt], self._adopt, *to_first_tab, explore.notice)
        playground.on(adopted, playground.run)
        tours, notice = (playground.tour, self.tours), playground.notice
        live = listen([own.live for own in tours], self._try_live, *to_first_tab, notice)
        playground.on(live, playground.run)
        compared = listen([own.compare for own in tours], self._try_live, *to_first_tab, notice)
        playground.compare_on(compared)
        to_compare = self.compare.form.inputs, [self.tabs, *self.compare.form.outputs]
        self.compare.race_on(
            listen([own.race for own in tours], self._race_live, *to_compare, notice)
        )
        for studio in self.studios:
            listen(
                [studio.stage.answer.revise],
                self._editor_of(studio),
                studio.inputs | self.edit.form.inputs,
                [self.tabs, *self.edit.outputs, *self.edit.form.outputs],
                studio.notice,
            )
            taken = listen(
                [studio.stage.answer.noise],
                self._noiser_of(studio),
                studio.inputs | self.edit.form.inputs,
                [self.tabs, *self.edit.noised, *self.edit.form.outputs],
                studio.notice,
            )
            self.edit.fill_on(taken)
        explore.take_prompts_from(playground.form)

    def _traits(self) -> dict[Use, object]:
        return {use: self.host.traits(use) for use in USES.values()}

    def _open(self, values: Update, request: gr.Request) -> Update:
        """A model may have been switched since the page was built, and this may be a reload."""
        update: Update = {}
        for use, traits in self._traits().items():
            update |= self._follow_model(values, use) if traits != self.built_for[use] else {}
        recalled: Recalled = json.loads(values[self.recalled] or "{}")
        update |= self.edit.reopen(recalled, request) | self.explore.reopen(recalled)
        for form in self.forms[1:]:
            update |= form.open(values, recalled)
        for slot, part in self.typed.items():
            for own, value in restored(recalled, slot, part.typed).items():
                earlier = update.get(own)
                update[own] = earlier | {"value": value} if isinstance(earlier, dict) else value
        if message_sent := recalled.get("message sent"):  # its answer was cut off by the reload
            box = self.conversation.form.prompt
            typed = (recalled.get("chat-form") or {}).get("prompt")
            update[box] = "\n".join(dict.fromkeys(filter(None, [message_sent, typed])))
        if tab := recalled.get("tab"):
            update[self.tabs] = gr.update(selected=tab)
        shown = (f'<p class="notice" role="status">{escape(w)}</p>' for w in NOTICES.warnings)
        update[self.warnings] = "".join(shown)
        return update | self.playground.open(values, recalled, request)

    def _follow_model(self, values: Update, use: Use) -> Update:
        update = {k: v for form in self.forms for k, v in form.follow_model(values, use).items()}
        if values[self.explore.use] == use.name:
            update |= self.explore.show_defaults(use)
        if self.playground.form.use(values) == use:
            update[self.playground.footnote] = footnote(self.host, use)
        return update | {self.playground.offer: message(), self.edit.sight: message()}

    def _leave(self, request: gr.Request) -> None:
        for keeper in (*self.studios, self.edit, self.explore, self.saved):
            keeper.leave(request)
        for part in [*self.playground.panels, self.compare, self.models]:
            part.jobs.stop(request)

    async def _adopt(self, values: Update, request: gr.Request) -> Updates:
        exploration = self.explore.view.explorations[request]
        prompt, settings = exploration.recommended_request()
        mode = mode_of(use_of(exploration.current().model), settings)
        shown = self.playground.form.enter(values, mode, prompt, settings)
        yield shown | {self.tabs: gr.update(selected="playground")}

    async def _try_live(self, values: Update, event: gr.EventData) -> Updates:
        shown = self.playground.form.enter(values, *self._recorded_request(event))
        yield shown | {self.tabs: gr.update(selected="playground")}

    async def _race_live(self, values: Update, event: gr.EventData) -> Updates:
        shown = self.compare.form.enter(values, *self._recorded_request(event))
        yield shown | {self.tabs: gr.update(selected="compare")}

    def _recorded_request(self, event: gr.EventData) -> tuple[str, str, Any]:
        """A recording's mode, prompt and settings. Another model gets its own defaults."""
        scenes = fetch_tour(str(event.tour)).scenes
        if event.scene not in range(len(scenes)) or not (run := scenes[event.scene].lead):
            raise PlaygroundError("The tour has no such scene. Reload the page.")
        use = use_of(run.model)
        settings = run.settings if self.host.traits(use).name == run.model.name else None
        return mode_of(use, run.settings), run.messages[-1].content, settings

    def _editor_of(self, studio: Studio) -> Callable[..., Updates]:
        async def revise(values: Update, request: gr.Request) -> Updates:
            run = studio.visit(values, request).current()
            yield {self.tabs: gr.update(selected="edit")}
            yield await to_thread.run_sync(self.edit.open, values, run, request)

        return revise

    def _noiser_of(self, studio: Studio) -> Callable[..., Updates]:
        async def take_code(values: Update, request: gr.Request) -> Updates:
            yield {self.tabs: gr.update(selected="edit")}
            yield self.edit.open_code(values, studio.visit(values, request).current())

        return take_code


def _fragment(name: str) -> str:
    return (ASSETS / "page" / f"{name}.html").read_text(encoding="utf-8")
