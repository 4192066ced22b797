"""One prompt at several values of a setting, under one scrubber."""

from contextlib import aclosing
from functools import partial
from threading import Event
from typing import Any

import gradio as gr
from anyio import to_thread
from typing_extensions import override

from engine import Model, Run
from engine.decoding.scheduler import Work
from engine.measure.experiments import new_side_by_side, run_side_by_side
from engine.measure.insights import measure_clashes
from engine.measure.side_by_side import SideBySide
from mercury_ui.page.parts.request_form import RequestForm
from mercury_ui.page.parts.stage import LiveStage
from mercury_ui.page.plumbing.jobs import Jobs, Outcome
from mercury_ui.page.plumbing.progress import wait_for_model
from mercury_ui.page.plumbing.widgets import Updates, listen, widget
from mercury_ui.server import library
from mercury_ui.server.host import Host
from mercury_ui.views.charts.runs import clashes_by_value
from mercury_ui.views.messages import Update, chart_message, message
from mercury_ui.views.side_by_side import describe_plan, describe_results, describe_side_by_side


class SideBySideStage(LiveStage):
    """It is hidden until it has runs."""

    draw_seconds = 0.4  # the runs are being timed, and the replay shows every frame

    def __init__(self, jobs: Jobs, prefix: str) -> None:
        self.jobs = jobs
        self.player = widget("player/side-by-side", f"{prefix}side-by-side", ("vary",))
        self._chart = widget("page/charts", f"{prefix}clashes")
        self.outputs = [self.player, self._chart]

    def run_on(
        self,
        triggers: list[Any],
        host: Host,
        form: RequestForm,
        notice: gr.HTML,
        with_choices: bool,
    ) -> None:
        """Has these compare steps on the form's prompt. `with_choices`: its own controls too."""

        async def start(values: Update, request: gr.Request, varies: str) -> Updates:
            use, settings = form.use(values), form.controls.read(values)
            yield wait_for_model(host, use, self.jobs.new_stop_signal(request), notice)
            model, prompt = host.models[use], form.text(values)
            planned = await to_thread.run_sync(new_side_by_side, model, prompt, settings, varies)
            yield {notice: message()}
            yield self._run(model, planned, request, notice)

        async def by_steps(values: Update, request: gr.Request) -> Updates:
            yield start(values, request, "steps")

        async def as_chosen(values: Update, request: gr.Request, event: gr.EventData) -> Updates:
            yield start(values, request, event.varies)

        listen(triggers, by_steps, form.inputs, self.outputs, notice)
        listen([self.player.vary] * with_choices, as_chosen, form.inputs, self.outputs, notice)

    async def _run(
        self, model: Model, planned: SideBySide, request: gr.Request, notice: gr.HTML
    ) -> Updates:
        outcome, work = Outcome(), partial(run_side_by_side, model, planned)
        yield {self.player: message(plan=describe_plan(planned), can_vary=True)}
        yield self.play(request, work, outcome)
        yield {notice: message(error=outcome.problem)} if outcome.problem else {}
        if outcome.replaced or not planned.runs[0].frames:
            return
        yield await to_thread.run_sync(partial(self.show, planned, can_vary=True))
        if any(run.finish_reason == "cancelled" for run in planned.runs):
            return

        def measure(cancel: Event) -> Work[Run]:
            for run in planned.runs:
                for _ in measure_clashes(model, run, cancel):
                    pass
                yield run

        async with aclosing(self.jobs.batches(request, measure, outcome, True)) as batches:
            async for _ in batches:
                results = await to_thread.run_sync(describe_results, planned)
                yield {self.player: message(results=results, measuring=True)}
        if not outcome.replaced:
            await to_thread.run_sync(library.downloads, planned)
            yield {self.player: message(results=describe_results(planned))} | self._charted(planned)

    def show(self, shown: SideBySide, recorded: str = "", can_vary: bool = False) -> Update:
        """Runs that have ended. `recorded` labels those that were not made on this machine."""
        view = describe_side_by_side(shown, can_ask=True)
        view |= {"recorded": recorded} if recorded else library.downloads(shown)
        return {self.player: message(**view, can_vary=can_vary)} | self._charted(shown)

    def _charted(self, shown: SideBySide) -> Update:
        return {self._chart: chart_message(*clashes_by_value(shown))}

    def hidden(self) -> Update:
        """Puts it out of sight."""
        return self.without_result() | {self.player: message(hidden=True)}

    @override
    def without_result(self) -> Update:
        return {self._chart: chart_message()}
