"""The Explore tab: sweeps steps, and shows what they buy."""

import time
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
from anyio import to_thread

from engine import PlaygroundError
from engine.core.prompts import Task, read_tasks
from engine.core.settings import SWEEPABLE
from engine.measure.sweep.estimate import describe_estimate
from engine.measure.sweep.plan import (
    DEFAULT_SEEDS,
    DEFAULT_STEPS,
    DEFAULT_TOKENS,
    SweepPlan,
    first_prompts,
    parse_numbers,
    prompt_set,
    with_options,
)
from engine.measure.sweep.runner import new_sweep, run_sweep
from mercury_ui.page.parts.baseline_box import BaselineBox
from mercury_ui.page.parts.sweep_view import SweepView
from mercury_ui.page.plumbing.jobs import Jobs, Outcome
from mercury_ui.page.plumbing.progress import Errand
from mercury_ui.page.plumbing.uploads import read_upload
from mercury_ui.page.plumbing.widgets import Updates, listen, widget
from mercury_ui.server import library
from mercury_ui.server.host import Host
from mercury_ui.views.messages import Update, message

_SOURCES = {
    "Quick set: code, maths, chat": "quick",
    "Mixed set: two of each": "mixed",
    "Code set": "code",
    "Maths set": "math",
    "Chat set": "chat",
    "One prompt": "prompt",
    "My file": "file",
}
_CHART_SECONDS = 8  # between redraws, which compete with the model for cores


class Explore:
    def __init__(self, host: Host, tab: gr.Tab) -> None:
        self._host = host
        self.jobs = Jobs(host.worker)
        with gr.Row(elem_classes="studio"):
            with gr.Column(scale=0, min_width=0, elem_classes="side"):
                self._build_plan()
                self._estimate = widget("page/notice", "explore-estimate")
                with gr.Row(elem_classes="actions"):
                    start = gr.Button(
                        "Sweep", variant="primary", scale=2, min_width=0, elem_id="explore-generate"
                    )
                    stop = gr.Button("Stop", min_width=0, elem_id="explore-stop")
                self.notice = widget("page/notice", "explore-notice")
            with gr.Column(min_width=0, elem_classes="stage"):
                self.view = SweepView(self.jobs, self.notice)

        fields: list[Any] = [self._source, self._prompt, self._file, self._limit, self._steps]
        fields += [self._creativities, self._samplers, self._seeds, self._length]
        fields += self._options.values()
        quiet: dict[str, Any] = {"show_progress": "hidden", "queue": False}
        changes = [tab.select, *(field.change for field in fields)]
        gr.on(
            changes,
            self._show_estimate,
            set(fields),
            self._estimate,
            trigger_mode="always_last",
            **quiet,
        )
        self._source.change(_reveal, self._source, [self._prompt, self._file, self._limit], **quiet)
        inputs = {self.view.state, self._baseline.box, *fields}
        listen([start.click], self._sweep, inputs, self.view.outputs, self.notice, preprocess=True)
        stop.click(self.jobs.stop, **quiet)

    def _build_plan(self) -> None:
        self._source = gr.Dropdown(
            list(_SOURCES.items()), label="Prompts", filterable=False, elem_id="explore-source"
        )
        self._prompt = gr.Textbox(label="Prompt", lines=2, visible=False, elem_id="explore-prompt")
        self._file = gr.File(
            label="Text, CSV, TSV, JSON or JSON Lines",
            height=110,
            visible=False,
            elem_id="explore-file",
        )
        self._limit = gr.Number(5, label="Use its first", visible=False, elem_id="explore-limit")
        self._steps = gr.Textbox(
            ", ".join(map(str, DEFAULT_STEPS)),
            label="Steps",
            info=self._about_steps(),
            max_lines=1,
            elem_id="explore-steps",
        )
        self._creativities = gr.Textbox(
            "0, 0.7", label="Creativity", max_lines=1, elem_id="explore-creativity"
        )
        self._samplers = gr.Dropdown(
            self._host.model.samplers,
            value=[self._host.model.defaults.sampler],
            multiselect=True,
            label="Samplers",
            elem_id="explore-samplers",
        )
        with gr.Row(elem_classes="pair"):
            self._seeds = gr.Number(
                DEFAULT_SEEDS, label="Seeds", min_width=0, elem_id="explore-seeds"
            )
            self._length = gr.Number(
                DEFAULT_TOKENS,
                label="Answer length",
                min_width=0,
                elem_id="explore-max-tokens",
            )

        with gr.Accordion("More to sweep", open=False, elem_classes="advanced"):
            self._options = {
                name: gr.Textbox(
                    label=setting.label,
                    placeholder=f"For example: {setting.sweep_example}",
                    max_lines=1,
                    elem_id=f"explore-{name}",
                )
                for name, setting in SWEEPABLE.items()
            }
            self._baseline = BaselineBox(self._host, "explore-baseline")

    def _about_steps(self) -> str:
        return f"For each block of {self._host.model.defaults.block_length} tokens."

    def fit(self) -> Update:
        model = self._host.model
        return self._baseline.fit() | {
            self._samplers: gr.update(choices=model.samplers, value=[model.defaults.sampler]),
            self._steps: gr.update(info=self._about_steps()),
        }

    def _plan(self, values: Update) -> SweepPlan:
        source = values[self._source]
        if source == "prompt":
            if not (values[self._prompt] or "").strip():
                raise PlaygroundError("The prompt is empty. Type one, or choose a set.")
            tasks = [Task(values[self._prompt])]
        elif source == "file":
            if not values[self._file]:
                raise PlaygroundError("No file is chosen. Upload one, or choose a set.")
            tasks = first_prompts(
                read_upload(read_tasks, Path(values[self._file])), values[self._limit]
            )
        else:
            tasks = prompt_set(source)
        settings, options = with_options(
            self._host.model.settings(max_tokens=values[self._length]),
            {name: values[box] or "" for name, box in self._options.items()},
        )
        return SweepPlan(
            tuple(tasks),
            settings,
            parse_numbers(values[self._steps] or "", int, "Steps"),
            parse_numbers(values[self._creativities] or "", float, "Creativity"),
            tuple(values[self._samplers] or ()),
            values[self._seeds],
            options=options,
        )

    def _show_estimate(self, values: Update) -> str:
        try:
            plan = self._plan(values)
        except PlaygroundError as error:
            return message(info=str(error))
        return message(plain=describe_estimate(plan, plan.orders(), self._host.pass_times))

    async def _sweep(self, values: Update, request: gr.Request) -> Updates:
        if self.jobs.is_busy(request):
            raise PlaygroundError("A sweep is running. Wait for it, or press Stop.")
        plan = await to_thread.run_sync(self._plan, values)
        model = self._host.model
        fetching = Errand(partial(self._host.rival, model, self._baseline.read(values)))
        yield fetching.run(self.jobs.errand(request), self.notice)
        sweep = await to_thread.run_sync(new_sweep, model, fetching.result, plan)
        exploration, outcome = values[self.view.state], Outcome()
        exploration.status = "Waiting for the model" if self.jobs.must_wait(request) else "Sweeping"
        exploration.links = {}
        drawn_at = time.monotonic()
        try:
            yield self.view.open(exploration, sweep) | {self.notice: message()}
            work = partial(run_sweep, model, fetching.result, sweep)
            async with aclosing(
                self.jobs.batches(request, work, outcome, takes_turns=True)
            ) as batches:
                async for _ in batches:
                    exploration.status = "Sweeping"
                    redraw = time.monotonic() - drawn_at > _CHART_SECONDS
                    drawn_at = time.monotonic() if redraw else drawn_at
                    yield await to_thread.run_sync(self.view.show, exploration, redraw)
        finally:  # a closed tab keeps its trials too
            links = library.downloads(sweep) if sweep.trials else {}
        if not outcome.replaced:
            exploration.status, exploration.links = (
                "Stopped" if sweep.remaining() else "Finished",
                links,
            )
            shown = await to_thread.run_sync(self.view.show, exploration)
            yield shown | {self.notice: message(error=outcome.problem)}


def _reveal(source: str) -> list[Update]:
    return [gr.update(visible=source == wanted) for wanted in ("prompt", "file", "file")]
