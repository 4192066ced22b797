"""The Compare tab: diffusion races a baseline."""

from functools import partial
from typing import Any

import gradio as gr
from anyio import to_thread

from engine.measure.race.runner import new_race
from engine.models.model import Responder
from mercury_ui.page.parts.baseline_box import BaselineBox
from mercury_ui.page.parts.modes import FIRST_TAB_MODES
from mercury_ui.page.parts.race_stage import RaceStage
from mercury_ui.page.parts.request_form import RequestForm
from mercury_ui.page.plumbing.jobs import Jobs
from mercury_ui.page.plumbing.progress import StoppableTask, wait_for_model
from mercury_ui.page.plumbing.widgets import AT_ONCE, Updates, listen, widget
from mercury_ui.server.host import Host
from mercury_ui.views.messages import Update, message


class Compare:
    """A request form and a baseline, beside two lanes."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self.jobs = Jobs(host.worker)
        with gr.Column(elem_classes="moded"):
            self.form = RequestForm(host, "compare-", FIRST_TAB_MODES, "chat")
            with gr.Row(elem_classes="studio"):
                with gr.Column(scale=0, min_width=0, elem_classes="side"):
                    start = self._build_side()
                with gr.Column(min_width=0, elem_classes="stage"):
                    self._stage = RaceStage(self.jobs, "compare-")
        self.race_on([start.click, *self.form.starts])
        self.form.mode.input(self._leave_mode, None, self._stage.outputs, **AT_ONCE)
        self.typed = {"baseline": self._baseline.box}

    def _leave_mode(self, request: gr.Request) -> Update:
        self.jobs.abandon(request)
        return self._stage.without_result() | {self._stage.player: message(reset=True)}

    def _build_side(self) -> gr.Button:
        endpoints = self._host.endpoints
        self.form.build_prompt()
        with gr.Row(elem_classes="actions"):
            start = gr.Button(
                "Race", variant="primary", scale=2, min_width=0, elem_id="compare-generate"
            )
            stop = gr.Button("Stop", min_width=0, elem_id="compare-stop")
        self._notice = widget("page/notice", "compare-notice")
        self._lane = gr.Dropdown(
            [("This machine", ""), *((f"Endpoint {name}", name) for name in endpoints)],
            value="",
            label="Diffusion lane",
            filterable=False,
            visible=bool(endpoints),
            elem_id="compare-lane",
        )
        self._baseline = BaselineBox(self._host, "compare-baseline")
        self.form.build_controls()
        stop.click(self.jobs.stop, queue=False)
        self.form.mode.input(None, None, self._baseline.box, js="() => ''")
        return start

    def race_on(self, triggers: list[Any]) -> None:
        """Has each of the triggers start a race."""
        inputs = {self._lane, self._baseline.box, *self.form.inputs}
        listen(triggers, self._race, inputs, self._stage.outputs, self._notice)

    async def _race(self, values: Update, request: gr.Request) -> Updates:
        """All that can be refused comes first, so that a refusal leaves a running race alone."""
        host, settings = self._host, self.form.controls.read(values)
        model: Responder
        if values[self._lane] in host.endpoints:
            model = await to_thread.run_sync(host.remote, values[self._lane])
        else:
            use = self.form.use(values)
            yield wait_for_model(
                host, use, self.jobs.new_stop_signal(request), self._notice, settings
            )
            model = host.models[use]
        fetching = StoppableTask(partial(host.rival, model, self._baseline.read(values)))
        yield fetching.run(self.jobs.new_stop_signal(request), self._notice)
        rival, prompt = fetching.result, self.form.text(values)
        race = await to_thread.run_sync(new_race, model, rival, prompt, settings)
        self.jobs.abandon(request)
        yield {self._notice: message()}
        yield self._stage.race(request, model, rival, race, self._notice)
