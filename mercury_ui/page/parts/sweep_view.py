"""A sweep's results: recommendation, table, charts, filmstrip, and a player for any point."""

from dataclasses import astuple, dataclass, field
from functools import partial

import gradio as gr
from anyio import to_thread

from engine import PlaygroundError, Run, Settings
from engine.actions.generation import decode
from engine.measure.race.runner import Rival
from engine.measure.sweep.plan import BASELINE, Sweep, TrialKey
from engine.measure.sweep.points import QUALITIES
from engine.measure.sweep.recommendation import recommend
from engine.measure.sweep.runner import trial_run
from engine.models.model import Responder
from engine.uses import use_of
from engine.uses.chat import BUILTIN
from engine.uses.use import LOOKUP, SAME
from mercury_ui.page.parts.stage import Stage
from mercury_ui.page.plumbing.jobs import Jobs, Outcome
from mercury_ui.page.plumbing.kept import PerTab
from mercury_ui.page.plumbing.progress import wait_for_model
from mercury_ui.page.plumbing.widgets import Updates, listen, widget
from mercury_ui.server.host import Host
from mercury_ui.views.charts.sweeps import sweep_charts
from mercury_ui.views.messages import Update, chart_message, message
from mercury_ui.views.sweep import describe_sweep


@dataclass
class Exploration:
    """The sweep that one browser tab is looking at, and how."""

    sweep: Sweep | None = None
    measure: str | None = None  # the quality that the user chose to chart
    by_steps: bool | None = None  # and whether against steps or speed
    task: int = 0
    status: str = ""
    links: dict[str, object] = field(default_factory=dict)

    def current(self) -> Sweep:
        """The sweep on screen."""
        if self.sweep is None:
            raise PlaygroundError("The server no longer has this sweep. Open it under Saved.")
        return self.sweep

    def recommended_request(self) -> tuple[str, Settings]:
        """The prompt and all the settings that give the filmstrip's recommended answer."""
        plan, advice = self.current().plan, recommend(self.current())
        if advice is None:
            raise PlaygroundError("This sweep has no recommendation yet. Let it run further.")
        order = TrialKey(self.task, plan.settings.seed, advice.cell)
        for_task = use_of(self.current().model).settings_for_task
        return plan.prompt_for(order), for_task(plan.tasks[self.task], plan.settings_for(order))


class SweepView:
    """The results' side of the Explore tab."""

    def __init__(self, host: Host, notice: gr.HTML) -> None:
        self._host, self._notice, self.jobs = host, notice, Jobs(host.worker)
        self.explorations = PerTab(Exploration)
        self.summary = widget("page/sweep", "explore-results", ("view", "pick", "adopt", "own"))
        self._charts = widget("page/charts", "explore-trade-off", ("pick",))
        self._stage = Stage(self.jobs, "explore-", "viewer")
        self.outputs = [self.summary, self._charts, *self._stage.outputs]
        listen([self.summary.view], self._change_view, None, self.outputs, notice)
        listen([self.summary.pick, self._charts.pick], self._pick, None, self.outputs, notice)

    def open(self, exploration: Exploration, sweep: Sweep) -> Update:
        """Turns to another sweep."""
        exploration.sweep, exploration.task = sweep, 0
        exploration.measure = exploration.by_steps = None
        return self.show(exploration) | self._stage.blank()

    def close(self, request: gr.Request) -> Update:
        """Returns it to how it was before any sweep."""
        self.explorations.forget(request)
        return {self.summary: message(), self._charts: chart_message()} | self._stage.blank()

    def show(self, exploration: Exploration, with_charts: bool = True) -> Update:
        """The sweep as it stands. While it runs, there is no recommendation yet."""
        view = exploration.current(), exploration.measure, exploration.by_steps
        advised = exploration.status != "Sweeping"
        card = describe_sweep(*view, exploration.task, advised) | exploration.links
        charts = {self._charts: chart_message(*sweep_charts(*view, advised))} if with_charts else {}
        return {self.summary: message(status=exploration.status, **card)} | charts

    async def _change_view(self, request: gr.Request, event: gr.EventData) -> Updates:
        exploration = self.explorations[request]
        if getattr(event, "measure", None) in QUALITIES:
            exploration.measure = event.measure
        if isinstance(getattr(event, "by_steps", None), bool):
            exploration.by_steps = event.by_steps
        if getattr(event, "task", None) in range(len(exploration.current().plan.tasks)):
            exploration.task = event.task
        yield await to_thread.run_sync(self.show, exploration)

    async def _pick(self, request: gr.Request, event: gr.EventData) -> Updates:
        exploration = self.explorations[request]
        sweep = exploration.current()
        trials = (trial for trial in sweep.trials if list(astuple(trial.order.cell)) == event.cell)
        trial = next((trial for trial in trials if trial.order.task == exploration.task), None)
        if trial is None:
            raise PlaygroundError("This prompt has no answer at that point yet. Choose another.")
        if run := trial.run:
            yield await to_thread.run_sync(self._stage.replay, run)
        else:
            yield wait_for_model(
                self._host, use_of(sweep.model), self.jobs.new_stop_signal(request), self._notice
            )
            writer, run = await to_thread.run_sync(self._made_again, sweep, trial.order)
            yield self._stage.play(
                request, partial(decode, writer, run, from_start=True), outcome := Outcome()
            )
            if outcome.replaced:
                return
            same = (
                "the same answer" if run.text == trial.text else "another answer than in the sweep"
            )
            note = f"Its frames were not kept, so it ran again from its seed, and gave {same}."
            yield {self._notice: message(error=outcome.problem, plain=note)}
        yield await to_thread.run_sync(lambda: self._stage.result(run, keep=False))

    def _made_again(self, sweep: Sweep, order: TrialKey) -> tuple[Responder, Run]:
        """A blank run for a trial, on the models that made it."""
        model, theirs = self._host.models[use_of(sweep.model)], sweep.baseline
        is_baseline, name = order.cell.sampler == BASELINE, theirs.name if theirs else SAME
        if model.identity.name != sweep.model.name or (
            is_baseline and name not in (SAME, LOOKUP, BUILTIN)
        ):
            raise PlaygroundError(
                "The frames of that answer were not kept, and the model that wrote it is not in "
                "use here. Choose the sweep's first prompt."
            )
        rival = self._host.rival(model, name, lambda *_: None) if is_baseline else Rival(model)
        return rival.model, trial_run(model, rival, sweep.plan, order)
