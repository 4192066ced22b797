"""The Compare tab: diffusion races a baseline."""

from functools import partial

import gradio as gr
from anyio import to_thread

from engine.measure.race.runner import new_race
from mercury_ui.page.parts.baseline_box import BaselineBox
from mercury_ui.page.parts.controls import Controls
from mercury_ui.page.parts.examples import example_chips, examples_for, prompt_box
from mercury_ui.page.parts.race_stage import RaceStage
from mercury_ui.page.plumbing.jobs import Jobs
from mercury_ui.page.plumbing.progress import Errand
from mercury_ui.page.plumbing.widgets import Updates, listen, widget
from mercury_ui.server.host import Host
from mercury_ui.views.messages import Update, message


class Compare:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.jobs = Jobs(host.worker)
        examples = examples_for("compare")
        with gr.Row(elem_classes="studio"):
            with gr.Column(scale=0, min_width=0, elem_classes="side"):
                self._prompt = prompt_box(examples, "compare-prompt")
                chosen = example_chips(examples, self._prompt)
                with gr.Row(elem_classes="actions"):
                    start = gr.Button(
                        "Race", variant="primary", scale=2, min_width=0, elem_id="compare-generate"
                    )
                    stop = gr.Button("Stop", min_width=0, elem_id="compare-stop")
                self._notice = widget("page/notice", "compare-notice")
                self._lane = gr.Dropdown(
                    [("This machine", ""), *((f"Endpoint {n}", n) for n in host.endpoints)],
                    value="",
                    label="Diffusion lane",
                    filterable=False,
                    visible=bool(host.endpoints),
                    elem_id="compare-lane",
                )
                self._baseline = BaselineBox(host, "compare-baseline")
                self._controls = Controls("compare-", lambda: host.model, creativity=0.0)
            with gr.Column(min_width=0, elem_classes="stage"):
                self._stage = RaceStage(self.jobs, "compare-")

        inputs = {self._prompt, self._lane, self._baseline.box, *self._controls.inputs}
        triggers = [start.click, self._prompt.submit, *chosen]
        listen(triggers, self._race, inputs, self._stage.outputs, self._notice)
        stop.click(self.jobs.stop, queue=False, show_progress="hidden")

    def fit(self) -> Update:
        return self._controls.fit() | self._baseline.fit()

    async def _race(self, values: Update, request: gr.Request) -> Updates:
        settings = self._controls.read(values)
        self.jobs.abandon(request)
        model = await to_thread.run_sync(self._host.writer, values[self._lane] or "")
        fetching = Errand(partial(self._host.rival, model, self._baseline.read(values)))
        yield fetching.run(self.jobs.errand(request), self._notice)
        rival = fetching.result
        race = await to_thread.run_sync(
            new_race, model, rival, values[self._prompt] or "", settings
        )
        yield {self._notice: message()}
        yield self._stage.race(request, model, rival, race, self._notice)
