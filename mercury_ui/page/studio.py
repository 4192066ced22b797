"""A prompt, its controls, a player and the result, wired to the model."""

import logging
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from html import escape
from threading import Event
from typing import Any

import anyio
import gradio as gr

import engine
from engine import Frame, PlaygroundError, Run, Settings
from mercury_ui.page.charts import confidence_map, settled_per_step
from mercury_ui.page.controls import Controls
from mercury_ui.page.feed import Feed
from mercury_ui.page.markdown import render_markdown
from mercury_ui.page.widgets import message, static, widget
from mercury_ui.worker import Job, Worker

Update = dict[Any, Any]
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Example:
    label: str
    prompt: str


class Studio:
    def __init__(
        self,
        worker: Worker,
        prefix: str,
        defaults: Settings,
        examples: Sequence[Example],
        note: str,
    ) -> None:
        self.worker = worker
        self._jobs: dict[str | None, Job[Frame]] = {}  # by browser tab
        with gr.Row(elem_classes="studio"):
            with gr.Column(scale=0, min_width=0, elem_classes="side"):
                self.prompt = gr.Textbox(
                    examples[0].prompt,
                    label="Prompt",
                    placeholder="Ask for anything. Shift+Enter generates.",
                    lines=3,
                    max_lines=8,
                    elem_id=f"{prefix}prompt",
                )
                with gr.Row(elem_classes="examples"):
                    chips = [gr.Button(e.label, size="sm", min_width=0) for e in examples]
                with gr.Row(elem_classes="actions"):
                    generate = gr.Button(
                        "Generate",
                        variant="primary",
                        scale=2,
                        min_width=0,
                        elem_id=f"{prefix}generate",
                    )
                    stop = gr.Button("Stop", scale=1, min_width=0, elem_id=f"{prefix}stop")
                self.notice = widget("page/notice", f"{prefix}notice")
                self.controls = Controls(prefix, defaults, worker.model.context)
            with gr.Column(min_width=0, elem_classes="stage"):
                self.player = widget("player/player", f"{prefix}player")
                static(f'<p class="footnote">{escape(note)}</p>')
                self.answer = widget("page/answer", f"{prefix}answer")
                with gr.Row(elem_classes="charts", visible=False) as self.charts:
                    self.heat_map = gr.Plot(show_label=False, min_width=300)
                    self.bars = gr.Plot(show_label=False, min_width=300)

        streaming: dict[str, Any] = {
            "inputs": {self.prompt, *self.controls.inputs},
            "outputs": [
                self.notice,
                self.player,
                self.answer,
                self.charts,
                self.heat_map,
                self.bars,
            ],
            "preprocess": False,  # Settings names what is out of range better than Gradio does
            "show_progress": "hidden",
            "concurrency_limit": None,  # the worker is the queue
            "trigger_mode": "multiple",
        }
        gr.on([generate.click, self.prompt.submit], self._generate, **streaming)
        for chip, example in zip(chips, examples, strict=True):
            fill = chip.click(
                partial(str, example.prompt), None, self.prompt, queue=False, show_progress="hidden"
            )
            fill.then(self._generate, **streaming)
        stop.click(self.stop, queue=False, show_progress="hidden")

    def stop(self, request: gr.Request) -> None:
        if job := self._jobs.get(request.session_hash):
            job.cancel()

    async def _generate(self, values: Update, request: gr.Request) -> AsyncIterator[Update]:
        model, tab = self.worker.model, request.session_hash
        try:
            settings = self.controls.read(values)
            prepare = partial(engine.new_run, model, values[self.prompt] or "", settings)
            run = await anyio.to_thread.run_sync(prepare)
        except PlaygroundError as error:
            yield {self.notice: message(error=str(error))}
            return

        def work(cancel: Event) -> Iterator[Frame]:
            return engine.denoise(model, run, cancel)

        ahead = self.worker.load - (tab in self._jobs)
        self.stop(request)
        self._jobs[tab] = job = self.worker.submit(work)
        feed, problem = Feed(run), None
        try:
            yield {
                self.player: feed.start(ahead),
                self.notice: message(),
                self.answer: message(),
                self.charts: gr.update(visible=False),
            }
            try:
                async for frames in job.batches():
                    if self._jobs.get(tab) is not job:
                        return
                    yield {self.player: feed.frames(frames)}
            except PlaygroundError as error:
                problem = str(error)
            except Exception:
                _log.exception("A run failed")
                problem = "The run failed unexpectedly; the server's log says why. Try again."
            result = await anyio.to_thread.run_sync(self._result, run)
            if self._jobs.get(tab) is job:
                yield {self.player: feed.end(), self.notice: message(error=problem), **result}
        finally:
            job.cancel()
            if self._jobs.get(tab) is job:
                del self._jobs[tab]

    def _result(self, run: Run) -> Update:
        if not run.frames:
            return {}
        text = run.text
        return {
            self.answer: message(html=render_markdown(text), source=text, remark=_remark(run)),
            self.charts: gr.update(visible=True),
            self.heat_map: confidence_map(run),
            self.bars: settled_per_step(run),
        }


def _remark(run: Run) -> str | None:
    if run.finish_reason == "cancelled":
        return "Stopped. This is the text that had settled."
    if run.finish_reason == "length":
        return f"Cut off at the answer length, {run.settings.max_tokens} tokens."
    if not run.text.strip():
        return "The model ended its answer without a word. Try more steps or another prompt."
    return None
