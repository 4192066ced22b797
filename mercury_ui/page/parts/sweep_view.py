"""A sweep's results: table, knee, charts, filmstrip, and a player for the chosen point."""

from dataclasses import asdict, astuple, dataclass, field
from typing import Any

import gradio as gr
from anyio import to_thread

from engine import PlaygroundError, Settings
from engine.measure.race.result import word_diff
from engine.measure.sweep.plan import BASELINE, Cell, Sweep, TrialKey
from engine.measure.sweep.points import (
    QUALITIES,
    SPEEDS,
    Point,
    knee,
    summarise,
    telling_steps,
    usual_measure,
)
from mercury_ui.page.parts.stage import Stage
from mercury_ui.page.plumbing.jobs import Jobs
from mercury_ui.page.plumbing.widgets import Updates, listen, widget
from mercury_ui.views.messages import Update, message
from mercury_ui.views.sweep_charts import steps_by_creativity, trade_off


@dataclass
class Exploration:
    """The sweep that one browser tab is looking at, and how."""

    sweep: Sweep | None = None
    measure: str = "perplexity"
    task: int = 0
    status: str = ""
    links: dict[str, object] = field(default_factory=dict)

    def current(self) -> Sweep:
        if self.sweep is None:
            raise PlaygroundError("The server no longer has this sweep. Open it under Saved.")
        return self.sweep

    def knee_settings(self) -> Settings:
        sweep = self.current()
        bend = knee(summarise(sweep.trials), self.measure)
        if bend is None:
            raise PlaygroundError("This sweep has no knee yet. Let it run further.")
        return sweep.plan.settings_for(TrialKey(0, sweep.plan.settings.seed, bend.cell))


class SweepView:
    def __init__(self, jobs: Jobs, notice: gr.HTML) -> None:
        self.state = gr.State(Exploration())
        self.summary = widget("page/sweep", "explore-results", ("view", "pick", "adopt"))
        with gr.Row(elem_classes="charts", visible=False) as self._charts:
            self._trade_off = gr.Plot(show_label=False, scale=3, elem_id="explore-trade-off")
            self._heat_map = gr.Plot(show_label=False, scale=2, elem_id="explore-heat-map")
        self._filmstrip = widget("page/filmstrip", "explore-filmstrip", ("view",))
        self._stage = Stage(jobs, "explore-", "viewer")
        own = [self.summary, self._charts, self._trade_off, self._heat_map, self._filmstrip]
        self.outputs = [*own, *self._stage.outputs]
        views = [self.summary.view, self._filmstrip.view]
        listen(views, self._change_view, {self.state}, self.outputs, notice)
        listen([self.summary.pick], self._pick, {self.state}, self.outputs, notice)

    def open(self, exploration: Exploration, sweep: Sweep) -> Update:
        exploration.sweep, exploration.measure, exploration.task = sweep, "perplexity", 0
        return self.show(exploration) | self._stage.blank()

    def show(self, exploration: Exploration, with_charts: bool = True) -> Update:
        sweep = exploration.current()
        points = summarise(list(sweep.trials))
        if exploration.measure == "perplexity":
            exploration.measure = usual_measure(points)
        measure = exploration.measure
        update: Update = {self.summary: message(**_summary(exploration, points))}
        if not with_charts:
            return update
        update |= {self._filmstrip: message(**_filmstrip(sweep, exploration.task))}
        if not points:
            return update | {self._charts: gr.update(visible=False)}
        return update | {
            self._charts: gr.update(visible=True),
            self._trade_off: trade_off(points, measure),
            self._heat_map: steps_by_creativity(points, measure, _first_series(sweep)),
        }

    async def _change_view(self, values: Update, event: gr.EventData) -> Updates:
        exploration = values[self.state]
        if getattr(event, "measure", None) in QUALITIES:
            exploration.measure = event.measure
        if getattr(event, "task", None) in range(len(exploration.current().plan.tasks)):
            exploration.task = event.task
        yield await to_thread.run_sync(self.show, exploration)

    async def _pick(self, values: Update, event: gr.EventData) -> Updates:
        exploration = values[self.state]
        trials = [
            t for t in exploration.current().trials if list(astuple(t.order.cell)) == event.cell
        ]
        trials.sort(key=lambda trial: trial.order.task != exploration.task)
        run = next((trial.run for trial in trials if trial.run), None)
        if run is None:
            raise PlaygroundError("The frames of that point were not kept. Choose another.")
        yield await to_thread.run_sync(
            lambda: self._stage.replay(run) | self._stage.result(run, keep=False)
        )


def _first_series(sweep: Sweep) -> str:
    return Cell(sweep.plan.samplers[0], 0, 0, sweep.plan.options[0]).series


def _summary(exploration: Exploration, points: list[Point]) -> dict[str, Any]:
    sweep, bend = exploration.current(), knee(points, exploration.measure)
    present = {name for point in points for name in point.figures}
    return {
        "status": exploration.status,
        "baseline": _about_baseline(sweep),
        "done": len(sweep.trials),
        "total": len(sweep.plan.orders()),
        "measure": exploration.measure,
        "columns": [
            {"name": name, "label": measure.label, "meaning": measure.meaning}
            for name, measure in (SPEEDS | QUALITIES).items()
            if name in present
        ],
        "rows": [point.row() | {"knee": point == bend} for point in points],
        "knee": asdict(bend.cell) if bend else None,
        **exploration.links,
    }


def _about_baseline(sweep: Sweep) -> str:
    if sweep.baseline is None:
        return "The baseline is the same weights, left to right."
    if not sweep.baseline.is_remote:
        return f"The baseline is {sweep.baseline.name}."
    scored = any(trial.log_perplexity is not None for trial in sweep.trials)
    scorer = "Perplexity is under the local base model." if scored else ""
    name = sweep.baseline.name
    return f"The baseline is the endpoint {name}; its time includes the network. {scorer}"


def _filmstrip(sweep: Sweep, task: int) -> dict[str, Any]:
    plan = sweep.plan
    first = (task, plan.settings.seed, plan.creativities[0])
    own = [
        t for t in sweep.trials if (t.order.task, t.order.seed, t.order.cell.creativity) == first
    ]
    reference = next((t.text for t in own if t.order.cell.sampler == BASELINE), "")
    panels = [
        {
            "steps": trial.order.cell.steps,
            "passes": trial.passes,
            "agreement": trial.agreement,
            "diff": [part for part in word_diff(reference, trial.text) if part[0] != "removed"],
        }
        for trial in telling_steps([t for t in own if t.order.cell.series == _first_series(sweep)])
    ]
    done = sorted({trial.order.task for trial in sweep.trials})
    prompts = [(index, plan.tasks[index].prompt[:90]) for index in done]
    return {"prompts": prompts, "task": task, "panels": panels}
