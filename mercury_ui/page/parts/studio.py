"""A request form beside a stage: Generate, Stop, Continue and Repair."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import gradio as gr
from anyio import to_thread

import engine
from engine import PlaygroundError, Run, Settings
from engine.actions.generation import decode
from engine.actions.languages import language_warning
from engine.actions.revision import REPAIR_TRIES, continuation, is_mended, repair
from engine.decoding.predictor import PromptCache
from engine.models.model import Responder
from engine.uses import use_of, uses_with
from engine.uses.chat import CHAT
from engine.uses.use import Use
from mercury_ui.page.parts.model_list import footnote
from mercury_ui.page.parts.request_form import RequestForm
from mercury_ui.page.parts.stage import Stage
from mercury_ui.page.plumbing.jobs import Jobs, Outcome
from mercury_ui.page.plumbing.kept import PerTab
from mercury_ui.page.plumbing.progress import wait_for_model
from mercury_ui.page.plumbing.widgets import Updates, listen, widget
from mercury_ui.server.host import Host
from mercury_ui.views.answer import describe_repair
from mercury_ui.views.feed import LiveFeed
from mercury_ui.views.messages import Update, message


@dataclass
class Visit:
    """What one browser tab has generated here."""

    runs: list[Run] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)  # of a conversation's turns, as last stored
    shown: int = 0  # the run that the answer card describes

    def current(self) -> Run:
        """The run that the answer card describes."""
        if not self.runs:
            raise PlaygroundError("The server no longer has this answer. Open it under Saved.")
        return self.runs[self.shown]


class Studio:
    """What the first tab and the conversation share. `prefix` starts each element's id."""

    action = "Generate"
    layout = "playground"
    cache: PromptCache | None = None

    def __init__(self, host: Host, prefix: str, modes: Sequence[str], first: str) -> None:
        self.host, self.prefix = host, prefix
        self.jobs, self.visits = Jobs(host.worker), PerTab(Visit)
        with gr.Column(elem_classes=["moded", self.layout]):
            self.form = RequestForm(host, prefix, modes, first)
            with gr.Row(elem_classes="studio"):
                with gr.Column(scale=0, min_width=0, elem_classes="side"):
                    self.build_prompt()
                    with gr.Row(elem_classes="actions"):
                        generate = self.button(self.action, "generate", variant="primary", scale=2)
                        self.stop_button = self.button("Stop", "stop")
                        self.build_more_actions()
                    self.notice = widget("page/notice", f"{prefix}notice", ("redirect", "insist"))
                    self.build_controls()
                with gr.Column(min_width=0, elem_classes="stage"):
                    self.build_over_stage()
                    self.stage = Stage(self.jobs, prefix)
                    self.footnote = widget("page/notice", f"{prefix}footnote")
                    self.build_under_stage()

        self.on([generate.click, *self.form.starts], self.generate)
        self.on([self.stage.answer.extend], self._continue)
        self.on([self.stage.answer.repair], self._repair)
        self.stop_button.click(self.jobs.stop, queue=False)

    def build_prompt(self) -> None:
        """The prompt box, and whatever stands above it."""
        self.form.build_prompt()

    def build_controls(self) -> None:
        """The settings."""
        self.form.build_controls()

    def build_more_actions(self) -> None:
        """Buttons besides Generate and Stop."""

    def build_over_stage(self) -> None:
        """Whatever stands above the player."""

    def build_under_stage(self) -> None:
        """Whatever stands below the charts."""

    @property
    def inputs(self) -> set[Any]:
        """What its handlers read."""
        return self.form.inputs

    @property
    def outputs(self) -> list[Any]:
        """What its handlers change."""
        return [*self.stage.outputs, self.footnote]

    def button(self, label: str, name: str, **options: Any) -> gr.Button:
        """A button whose id is `name`, after the prefix."""
        return gr.Button(label, min_width=0, elem_id=self.prefix + name, **options)

    def on(self, triggers: list[Any], handler: Callable[..., Updates]) -> list[Any]:
        """Has `handler` answer each of the triggers."""
        return listen(triggers, handler, self.inputs, self.outputs, self.notice)

    def leave(self, request: gr.Request) -> None:
        """Ends a closed browser tab's work, and frees its runs."""
        self.jobs.stop(request)
        self.visits.forget(request)

    def visit(self, values: Update, request: gr.Request) -> Visit:
        """The browser tab's runs."""
        return self.visits[request]

    async def load_model(
        self, use: Use, request: gr.Request, settings: Settings | None = None
    ) -> Updates:
        """Waits for the model, and then says what it is."""
        yield wait_for_model(
            self.host, use, self.jobs.new_stop_signal(request), self.notice, settings
        )
        yield {self.footnote: footnote(self.host, use)}

    async def generate(self, values: Update, request: gr.Request) -> Updates:
        """What the main button does."""
        use, settings = self.form.use(values), self.form.controls.read(values)
        yield self.load_model(use, request, settings)
        model = self.host.models[use]
        run = await to_thread.run_sync(engine.new_run, model, self.form.text(values), settings)
        yield self.answer(model, run, self.visit(values, request), 0, request)

    async def answer(
        self,
        model: Responder,
        run: Run,
        visit: Visit,
        index: int,
        request: gr.Request,
        info: str | None = None,
    ) -> Updates:
        """Denoises `run`, and keeps it as the visit's run number `index`."""
        outcome, work = Outcome(), partial(decode, model, run, from_start=True, cache=self.cache)
        info = " ".join(filter(None, [language_warning(run), info]))
        yield {self.notice: message(info=info)}
        yield self.stage.play(request, work, outcome)
        if outcome.replaced:
            return
        if self.keeps(run, visit, index):
            visit.runs[index : index + 1], visit.shown = [run], index
            yield await to_thread.run_sync(self.result, visit)
        yield {self.notice: message(error=outcome.problem, info=info)}

    def keeps(self, run: Run, visit: Visit, index: int) -> bool:
        """Whether a run that has ended takes the place `index`."""
        return run.has_output

    def result(self, visit: Visit, repair_report: dict[str, Any] | None = None) -> Update:
        """The answer card and the charts."""
        return self.stage.result(visit.current(), repair_report)

    async def _continue(self, values: Update, request: gr.Request) -> Updates:
        visit = self.visit(values, request)
        old = visit.current()
        yield self.load_model(use := use_of(old.model), request)
        is_own_mode = use == self.form.use(values)
        settings = self.form.controls.read(values) if is_own_mode else old.settings
        model = self.host.models[use]
        run = await to_thread.run_sync(continuation, model, old, settings)
        yield self.answer(model, run, visit, visit.shown, request)

    async def _repair(self, values: Update, request: gr.Request) -> Updates:
        visit, outcome = self.visit(values, request), Outcome()
        broken, length = visit.current(), self.form.controls.read(values).max_tokens
        for use in (*uses_with("repair"), CHAT):
            yield self.load_model(use, request)
        helpers = [self.host.models[use] for use in uses_with("repair")]
        work = partial(repair, self.host.models[CHAT], broken, max_tokens=length, helpers=helpers)
        tries = REPAIR_TRIES + len(helpers)
        yield self.stage.play(
            request, work, outcome, LiveFeed(f"Repair, try {{}} of {tries}", broken)
        )
        if outcome.replaced:
            return
        mended = bool(outcome.runs) and is_mended(outcome.runs[-1])
        report = describe_repair(broken, outcome.runs, mended) if outcome.runs else None
        if mended:
            visit.runs[visit.shown] = outcome.runs[-1]
        else:
            yield await to_thread.run_sync(self.stage.replay, broken, False)
        result = await to_thread.run_sync(self.result, visit, report)
        yield result | {self.notice: message(error=outcome.problem)}
