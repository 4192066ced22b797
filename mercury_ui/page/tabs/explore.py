"""The Explore tab: sweeps steps, and shows what they buy."""

import time
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
from anyio import to_thread

from engine import PlaygroundError, Settings
from engine.core.prompts import PromptFile, Task, read_prompt_file
from engine.core.settings import BESIDE_PROMPT, SETTINGS, SWEEPABLE
from engine.measure.sweep.estimate import describe_estimate
from engine.measure.sweep.plan import (
    DEFAULT_SEEDS,
    DEFAULT_TOKENS,
    MARKED_TOKENS,
    Sweep,
    SweepPlan,
    parse_numbers,
    parse_steps,
    usual_steps,
    usual_tokens,
    with_options,
)
from engine.measure.sweep.prompt_sets import (
    describe_selection,
    first_prompts,
    prompt_set,
    usual_set,
)
from engine.measure.sweep.runner import new_sweep, run_sweep
from engine.uses import PAGE_MODES, USES, answer_columns
from engine.uses.chat import CHAT
from engine.uses.use import Use
from mercury_ui.page.parts.baseline_box import BaselineBox
from mercury_ui.page.parts.request_form import RequestForm
from mercury_ui.page.parts.side_by_side_stage import SideBySideStage
from mercury_ui.page.parts.sweep_view import SweepView
from mercury_ui.page.plumbing.jobs import Jobs, Outcome
from mercury_ui.page.plumbing.kept import PerTab
from mercury_ui.page.plumbing.memory import Recalled
from mercury_ui.page.plumbing.progress import StoppableTask, wait_for_model
from mercury_ui.page.plumbing.uploads import read_upload
from mercury_ui.page.plumbing.widgets import AT_ONCE, Updates, listen, widget
from mercury_ui.server import library
from mercury_ui.server.host import Host
from mercury_ui.views.messages import Update, message
from mercury_ui.views.tour import explore_recordings

_OWN_SOURCES = [("One prompt", "prompt"), ("My file", "file")]
_CHART_SECONDS = 8  # between redraws, which compete with the model for cores


class Explore:
    """A plan beside its results."""

    def __init__(self, host: Host, tab: gr.Tab) -> None:
        self._host = host
        self.jobs, self._opened = Jobs(host.worker), PerTab(list[bool])
        self.use = gr.Radio(
            [
                (PAGE_MODES[name].label, name)
                for name, use in USES.items()
                if use.sweeps.prompt_sets
            ],
            value=CHAT.name,
            show_label=False,
            elem_id="explore-mode",
            elem_classes=["segments", "mode-switch"],
        )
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
                self._side_by_side = SideBySideStage(Jobs(host.worker), "explore-")
                self.view = SweepView(host, self.notice)
                self._memory = widget("page/memory", "explore-memory")

        fields: list[Any] = [
            self.use,
            self._source,
            self._prompt,
            self._path,
            self._column,
            self._limit,
            *self._given.values(),
        ]
        fields += [self._steps, self._creativities, self._samplers, self._seeds, self._length]
        fields += self._options.values()
        boxes = [control for control in (*fields, self._baseline.box) if control is not self._path]
        self.typed = {str(number): box for number, box in enumerate(boxes)}
        # Gradio checks only the upload. It would refuse a choice that a mode switch has just ended.
        self._file.change(lambda path: path, self._file, self._path, queue=False)
        changes = [tab.select, self._path.change, *(box.change for box in boxes)]
        gr.on(
            changes,
            self._show_estimate,
            set(fields),
            self._estimate,
            trigger_mode="always_last",
            **AT_ONCE,
        )
        self._source.change(
            _reveal,
            self._source,
            [self._prompt, self._file, self._column, self._limit],
            preprocess=False,
            queue=False,
        )
        self.shown = [*self.view.outputs, *self._side_by_side.outputs]
        self.use.input(self._switch, self.use, [*self.outputs, *self.shown], **AT_ONCE)
        self._inputs = {self._baseline.box, *fields}
        self._sweep_on([start.click])
        listen([tab.select], self._show_recordings, None, self.shown, self.notice)
        for jobs in (self.jobs, self._side_by_side.jobs):
            stop.click(jobs.stop, queue=False)

    def _sweep_on(self, triggers: list[Any]) -> None:
        listen(triggers, self._sweep, self._inputs, [*self.shown, self._memory], self.notice)

    def take_prompts_from(self, form: RequestForm) -> None:
        """Has the recordings' buttons run the first tab's prompt."""

        async def plan_for_it(values: Update) -> Updates:
            use, settings = form.use(values), form.controls.read(values)
            plan = self.show_defaults(use)
            plan[self._source] |= {"value": "prompt"}
            for name, box in self._given.items():
                plan[box] |= {"value": getattr(settings, name) or ""}
            yield plan | {self.use: use.name, self._prompt: form.text(values)}

        self._side_by_side.run_on([], self._host, form, self.notice, with_choices=True)
        planned = [self.use, self._prompt, *self.outputs]
        self._sweep_on(
            listen([self.view.summary.own], plan_for_it, form.inputs, planned, self.notice)
        )

    async def _show_recordings(self, request: gr.Request) -> Updates:
        """Until it is used, the tab shows real runs from another machine, and says so."""
        if not self._opened[request] and not (exploration := self.view.explorations[request]).sweep:
            self._opened[request].append(True)
            side_by_side, sweep, label = await to_thread.run_sync(explore_recordings)
            yield self._side_by_side.show(side_by_side, label, can_vary=True)
            exploration.status, exploration.links = label, {"recorded": True}
            yield await to_thread.run_sync(self.view.open, exploration, sweep)

    def show_saved(self, sweep: Sweep, request: gr.Request) -> Update:
        """Turns to a sweep from a file."""
        if self.jobs.is_busy(request):
            raise PlaygroundError(
                "A sweep is running under Explore. Wait for it, or stop it there."
            )
        exploration = self.view.explorations[request]
        exploration.status = f"Saved, from {sweep.model.device}, {sweep.model.precision}"
        exploration.links = library.downloads(sweep)
        return self.view.open(exploration, sweep) | self._side_by_side.hidden()

    @property
    def outputs(self) -> list[Any]:
        """What `show_defaults` changes."""
        return list(self.show_defaults(CHAT))

    def show_defaults(self, use: Use) -> Update:
        """The usual plan for the model that serves this use."""
        traits = self._host.traits(use)
        sets = [(prompts.label, name) for name, prompts in use.sweeps.prompt_sets.items()]
        length = traits.defaults.block_length
        span = "the whole canvas" if traits.use.has_one_block else f"each block of {length} tokens"
        return {
            self._source: gr.update(choices=sets + _OWN_SOURCES, value=usual_set(use)),
            self._steps: gr.update(value=usual_steps(traits), info=f"For {span}."),
            self._creativities: gr.update(value=f"{traits.defaults.creativity:g}"),
            self._samplers: gr.update(choices=traits.samplers, value=[traits.defaults.sampler]),
            self._length: gr.update(
                value="" if use.chats else str(usual_tokens(traits)),
                interactive=not traits.has_fixed_length,
            ),
            self._seeds: gr.update(value=1 if traits.use.has_one_block else DEFAULT_SEEDS),
            self._baseline.box: gr.update(value=""),
            **{
                box: gr.update(visible=traits.has_setting(name))
                for name, box in self._given.items()
            },
            **{
                box: gr.update(value="", visible=traits.has_setting(name))
                for name, box in self._options.items()
            },
        }

    def reopen(self, recalled: Recalled) -> Update:
        """After a reload: the plan's choices for the mode that was open, and where a sweep went."""
        use = USES.get((recalled.get("explore") or {}).get("0", ""))
        update = self.show_defaults(use) if use else {}
        if recalled.get("sweeping"):
            info = "The reload stopped the sweep. Its finished answers are under Saved & Models."
            update[self.notice] = message(info=info)
        return update

    def _switch(self, name: str, request: gr.Request) -> Update:
        """The last mode's sweep goes from the screen, unless it is running. It is under Saved."""
        is_kept = self.jobs.is_busy(request) or "recorded" in self.view.explorations[request].links
        return self.show_defaults(USES[name]) | ({} if is_kept else self.view.close(request))

    def leave(self, request: gr.Request) -> None:
        """Ends a closed browser tab's sweep, and frees it."""
        for jobs in (self.jobs, self.view.jobs, self._side_by_side.jobs):
            jobs.stop(request)
        self._opened.forget(request)
        self.view.explorations.forget(request)

    def _build_plan(self) -> None:
        traits = self._host.traits(CHAT)
        sets = [(prompts.label, name) for name, prompts in CHAT.sweeps.prompt_sets.items()]
        self._source = gr.Dropdown(
            sets + _OWN_SOURCES,
            label="Prompts",
            filterable=False,
            elem_id="explore-source",
        )
        self._prompt = gr.Textbox(label="Prompt", lines=2, visible=False, elem_id="explore-prompt")
        self._file = gr.File(
            label="Text, CSV, TSV, Excel, JSON or JSON Lines",
            height=110,
            visible=False,
            elem_id="explore-file",
        )
        self._path = gr.State()
        self._column = gr.Textbox(
            label="Column",
            info="The one that holds the prompts, if its name does not say so.",
            visible=False,
            elem_id="explore-column",
        )
        self._given = {
            name: gr.Textbox(
                label=SETTINGS[name].label,
                info="Unless the file's answers bring their own.",
                placeholder=SETTINGS[name].placeholder,
                visible=False,
                elem_id=f"explore-given-{name}",
            )
            for name in BESIDE_PROMPT
            if SETTINGS[name].kind is str
        }
        self._limit = gr.Number(10, label="Use its first", visible=False, elem_id="explore-limit")
        self._steps = gr.Textbox(
            usual_steps(traits),
            label="Steps",
            max_lines=1,
            elem_id="explore-steps",
        )
        self._creativities = gr.Textbox(
            "0",
            label="Creativity",
            placeholder="For example: 0, 0.7",
            max_lines=1,
            elem_id="explore-creativity",
        )
        self._samplers = gr.Dropdown(
            traits.samplers,
            value=[traits.defaults.sampler],
            multiselect=True,
            label="Samplers",
            elem_id="explore-samplers",
        )
        with gr.Row(elem_classes="pair"):
            self._seeds = gr.Number(
                DEFAULT_SEEDS, label="Seeds", min_width=0, elem_id="explore-seeds"
            )
            self._length = gr.Textbox(  # a number's box cannot start empty
                max_lines=1,
                label="Answer length",
                placeholder=f"{DEFAULT_TOKENS}; {MARKED_TOKENS} if marked",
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

    def _prompts(self, values: Update) -> tuple[list[Task], str]:
        """The prompts to sweep, and a note of what was left out of their file."""
        source = values[self._source]
        if source == "prompt":
            if not (values[self._prompt] or "").strip():
                raise PlaygroundError("The prompt is empty. Type one, or choose a set.")
            return [Task(values[self._prompt])], ""
        if source != "file":
            return prompt_set(source), ""
        if not values[self._path]:
            raise PlaygroundError("No file is chosen. Upload one, or choose a set.")
        columns = answer_columns(Settings(**self._given_settings(values)))
        read = partial(read_prompt_file, answer_columns=columns, column=values[self._column])
        file: PromptFile = read_upload(read, Path(values[self._path]))
        file = replace(file, tasks=USES[values[self.use]].regroup(file.tasks))
        tasks = first_prompts(file.tasks, values[self._limit])
        return tasks, describe_selection(file, len(tasks))

    def _given_settings(self, values: Update) -> dict[str, Any]:
        """The settings that are part of what each prompt asks."""
        traits = USES[values[self.use]].shipped
        typed = {name: (values[box] or "").strip() for name, box in self._given.items()}
        return {name: text for name, text in typed.items() if text and traits.has_setting(name)}

    def _plan(self, values: Update) -> tuple[SweepPlan, str]:
        tasks, note = self._prompts(values)
        traits = self._host.traits(USES[values[self.use]])
        lists = {n: values[box] or "" for n, box in self._options.items() if traits.has_setting(n)}
        typed = str(values[self._length] or "").strip()
        length = int(typed) if typed.isdecimal() and len(typed) < 10 else typed or None
        start = traits.settings(
            max_tokens=usual_tokens(traits) if length is None else length,
            **self._given_settings(values),
        )
        settings, options = with_options(start, lists)
        plan = SweepPlan(
            tuple(tasks),
            settings,
            parse_steps(values[self._steps] or "", settings),
            parse_numbers(values[self._creativities] or "", float, "Creativity"),
            tuple(values[self._samplers] or ()),
            values[self._seeds],
            options=options,
            marked_tokens=MARKED_TOKENS if length is None and traits.use.chats else 0,
        )
        return plan, note

    def _show_estimate(self, values: Update) -> str:
        try:
            plan, note = self._plan(values)
        except PlaygroundError as error:
            return message(info=str(error))
        orders, times = plan.orders(), self._host.pass_times.get(USES[values[self.use]])
        estimate = describe_estimate(plan, orders, times) if times else f"{len(orders):,} answers."
        return message(plain=f"{estimate} {note}".strip())

    async def _sweep(self, values: Update, request: gr.Request) -> Updates:
        if self.jobs.is_busy(request):
            raise PlaygroundError("A sweep is running. Wait for it, or press Stop.")
        plan, note = await to_thread.run_sync(self._plan, values)
        yield wait_for_model(
            self._host, USES[values[self.use]], self.jobs.new_stop_signal(request), self.notice
        )
        model = self._host.models[USES[values[self.use]]]
        fetching = StoppableTask(partial(self._host.rival, model, self._baseline.read(values)))
        yield fetching.run(self.jobs.new_stop_signal(request), self.notice)
        sweep = await to_thread.run_sync(new_sweep, model, fetching.result, plan)
        exploration, outcome = self.view.explorations[request], Outcome()
        exploration.status = "Waiting for the model" if self.jobs.must_wait(request) else "Sweeping"
        exploration.links = {}
        drawn_at = time.monotonic()
        try:
            yield self.view.open(exploration, sweep) | {self.notice: message(info=note)}
            yield self._side_by_side.hidden() | {self._memory: message(slot="sweeping", value=True)}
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
            shown[self._memory] = message(slot="sweeping", value=False)
            yield shown | {self.notice: message(error=outcome.problem, info=note)}


def _reveal(source: str) -> list[Update]:
    return [gr.update(visible=source == wanted) for wanted in ("prompt", "file", "file", "file")]
