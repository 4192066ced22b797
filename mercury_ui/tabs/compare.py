"""The Compare tab: diffusion races a baseline."""

from contextlib import aclosing
from functools import lru_cache, partial

import gradio as gr
from anyio import to_thread

from engine import Settings
from engine.measure.compare import load_baseline, new_race
from engine.models.model import Writer
from mercury_ui.page.controls import Controls
from mercury_ui.page.examples import example_chips, examples_for, prompt_box
from mercury_ui.page.jobs import Jobs
from mercury_ui.page.messages import Update, message
from mercury_ui.page.race_stage import RaceStage
from mercury_ui.page.widgets import Updates, listen, widget
from mercury_ui.worker import Worker


class Compare:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._load = lru_cache(maxsize=1)(partial(load_baseline, worker.model))
        self.jobs = Jobs(worker)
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
                self._rival = gr.Textbox(
                    label="Baseline model",
                    info="Empty: the same weights, left to right, with a KV cache, on the same "
                    "runtime and precision. A hub id is downloaded.",
                    placeholder="A hub id or a folder",
                    max_lines=1,
                    elem_id="compare-baseline",
                )
                self._controls = Controls("compare-", Settings(), worker.model.context)
            with gr.Column(min_width=0, elem_classes="stage"):
                self._stage = RaceStage(self.jobs, "compare-")

        inputs = {self._prompt, self._rival, *self._controls.inputs}
        triggers = [start.click, self._prompt.submit, *chosen]
        listen(triggers, self._race, inputs, self._stage.outputs, self._notice)
        stop.click(self.jobs.stop, queue=False, show_progress="hidden")

    async def _race(self, values: Update, request: gr.Request) -> Updates:
        model, settings = self._worker.model, self._controls.read(values)
        rival: Writer = model
        self.jobs.abandon(request)
        if name := (values[self._rival] or "").strip():
            yield {self._notice: message(info=f"Loading {name}…")}
            rival = await to_thread.run_sync(self._worker.call, partial(self._load, name))
        race = await to_thread.run_sync(
            new_race, model, rival, values[self._prompt] or "", settings
        )
        yield {self._notice: message()}
        async with aclosing(self._stage.play(request, model, rival, race, self._notice)) as updates:
            async for update in updates:
                yield update
