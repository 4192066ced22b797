"""A prompt and its controls beside a stage: Generate, Stop, Continue and Repair."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import gradio as gr
from anyio import to_thread

import engine
from engine import Model, PlaygroundError, Run
from engine.actions.revision import REPAIR_TRIES, continuation, is_mended, repair
from engine.core.modes import MODES
from engine.core.settings import WIDE_LOOKAHEAD
from engine.decoding.predictor import PromptCache
from mercury_ui.page.parts.api_panel import api_panel
from mercury_ui.page.parts.controls import Controls
from mercury_ui.page.parts.examples import example_chips, examples_for, prompt_box
from mercury_ui.page.parts.model_list import footnote
from mercury_ui.page.parts.stage import Stage, single_run
from mercury_ui.page.plumbing.jobs import Jobs, Outcome
from mercury_ui.page.plumbing.widgets import Updates, listen, widget
from mercury_ui.server.host import Host
from mercury_ui.views.answer import describe_repair
from mercury_ui.views.feed import LiveFeed
from mercury_ui.views.messages import Update, message


@dataclass
class Visit:
    """What one browser tab has generated here."""

    runs: list[Run] = field(default_factory=list)
    shown: int = 0  # the run that the answer card describes

    def current(self) -> Run:
        if not self.runs:
            raise PlaygroundError("The server no longer has this answer. Generate it again.")
        return self.runs[self.shown]


class Studio:
    """`name` picks the examples and prefixes the element ids, except on the first tab."""

    action = "Generate"
    layout = "studio"
    cache: PromptCache | None = None

    def __init__(self, host: Host, name: str, mode: str) -> None:
        self.host = host
        self.jobs = Jobs(host.worker)
        self.prefix = "" if name == "playground" else f"{name}-"
        examples = examples_for(name)
        own = {} if mode == "chat" else {"mode": mode, "max_tokens": MODES[mode].max_tokens}
        self.visit = gr.State(Visit())
        with gr.Row(elem_classes=["studio", self.layout]):
            with gr.Column(scale=0, min_width=0, elem_classes="side"):
                self.prompt = self.build_prompt(examples)
                chosen = example_chips(examples, self.prompt)
                with gr.Row(elem_classes="actions"):
                    generate = self.button(self.action, "generate", variant="primary", scale=2)
                    stop = self.button("Stop", "stop")
                    self.build_more_actions()
                self.notice = widget("page/notice", f"{self.prefix}notice")
                self.controls = Controls(
                    self.prefix, lambda: host.model, lookahead=WIDE_LOOKAHEAD, **own
                )
            with gr.Column(min_width=0, elem_classes="stage"):
                self.stage = Stage(self.jobs, self.prefix)
                self._footnote = widget(
                    "page/notice", f"{self.prefix}footnote", value=footnote(host)
                )
                self.build_under_stage()

        self.on([generate.click, self.prompt.submit, *chosen], self.generate)
        self.on([self.stage.answer.extend], self._continue)
        self.on([self.stage.answer.repair], self._repair)
        stop.click(self.jobs.stop, queue=False, show_progress="hidden")

    def build_prompt(self, examples: dict[str, str]) -> gr.Textbox:
        return prompt_box(examples, f"{self.prefix}prompt")

    def build_more_actions(self) -> None:
        """For tabs with more buttons than Generate and Stop."""

    def build_under_stage(self) -> None:
        api_panel(self.host, self.prompt, self.controls, self.prefix)

    def fit(self) -> Update:
        """Follows a switch of model."""
        return self.controls.fit() | {self._footnote: footnote(self.host)}

    @property
    def outputs(self) -> list[Any]:
        return list(self.stage.outputs)

    def button(self, label: str, name: str, **options: Any) -> gr.Button:
        return gr.Button(label, min_width=0, elem_id=self.prefix + name, **options)

    def on(self, triggers: list[Any], handler: Callable[..., Updates]) -> None:
        inputs = {self.visit, self.prompt, *self.controls.inputs}
        listen(triggers, handler, inputs, self.outputs, self.notice)

    async def generate(self, values: Update, request: gr.Request) -> Updates:
        model, settings = self.host.model, self.controls.read(values)
        run = await to_thread.run_sync(engine.new_run, model, values[self.prompt] or "", settings)
        yield self.answer(model, run, values[self.visit], 0, request)

    async def answer(
        self,
        model: Model,
        run: Run,
        visit: Visit,
        index: int,
        request: gr.Request,
        info: str | None = None,
    ) -> Updates:
        """Denoises `run`, and keeps it as the visit's run number `index`."""
        outcome, work = Outcome(), single_run(model, run, self.cache)
        yield {self.notice: message(info=info)}
        yield self.stage.play(request, work, outcome)
        if outcome.replaced:
            return
        if run.answer_ids:
            visit.runs[index : index + 1], visit.shown = [run], index
        result = await to_thread.run_sync(self.result, visit) if run.answer_ids else {}
        yield result | {self.notice: message(error=outcome.problem, info=info)}

    def result(self, visit: Visit, repair_report: dict[str, Any] | None = None) -> Update:
        return self.stage.result(visit.runs[visit.shown], repair_report)

    async def _continue(self, values: Update, request: gr.Request) -> Updates:
        model, visit = self.host.model, values[self.visit]
        run = continuation(model, visit.current(), self.controls.read(values))
        yield self.answer(model, run, visit, visit.shown, request)

    async def _repair(self, values: Update, request: gr.Request) -> Updates:
        visit, outcome = values[self.visit], Outcome()
        broken = visit.current()
        work = partial(repair, self.host.model, broken)
        yield self.stage.play(
            request, work, outcome, LiveFeed(f"Repair, try {{}} of {REPAIR_TRIES}", broken)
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
