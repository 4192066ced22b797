"""The updates that put a result on a stage: on the page, in a tour, or in an exported file."""

from typing import Any

from engine import Run
from engine.measure.race.result import Race
from engine.measure.side_by_side import VARIED, SideBySide
from engine.measure.sweep.plan import Sweep
from mercury_ui.views.answer import describe_answer, describe_request
from mercury_ui.views.charts import runs as run_charts
from mercury_ui.views.charts.sweeps import sweep_charts
from mercury_ui.views.feed import replay
from mercury_ui.views.messages import Update, render
from mercury_ui.views.race import describe_race
from mercury_ui.views.run import view_of
from mercury_ui.views.side_by_side import describe_results, describe_shared
from mercury_ui.views.sweep import describe_sweep

Played = Run | Race | SideBySide


def _lanes(played: Played) -> list[Run]:
    if isinstance(played, Run):
        return [played]
    return played.lanes if isinstance(played, Race) else played.runs


def empty_stage(played: Played) -> Update:
    """A player with a lane for each run, which waits for their frames."""
    runs = _lanes(played)
    if isinstance(played, SideBySide):
        kind, labels = "side-by-side", list(map(played.label, runs))
    else:
        kind = "race" if isinstance(played, Race) else "run"
        labels = [view_of(run).method for run in runs]
    return {"stage": render("player", kind=kind, lanes=labels, asked=view_of(runs[0]).title[:300])}


def replayed(played: Played, from_start: bool = True, can_ask: bool = False) -> Update:
    """The same, with all the frames. `can_ask`: a server is there, to measure clashes."""
    return empty_stage(played) | {"frames": replay(_lanes(played), from_start, can_ask)}


def result_of(played: Played, **extras: Any) -> Update:
    """The answers, the verdict and the details. With an `id` among the extras, the tools too."""
    if isinstance(played, Run):
        values: dict[str, Any] = (
            describe_answer(played) | extras | {"request": describe_request(played)}
        )
        values["has_charts"] = played.has_passes and played.token_count
        return {"answer": render("answer", **values), "details": render("details", **values)}
    if isinstance(played, Race):
        values = describe_race(played) | extras | {"has_charts": True}
        lanes: Update = {
            f"lane-{number}": render("answer", **answer, is_lane=True)
            for number, answer in enumerate(values["answers"])
        }
    else:
        values = extras | {"has_charts": True, "varies": played.varies, "variables": VARIED}
        values["headline"] = {"text": describe_shared(played)}
        lanes = {"findings": describe_results(played)}
    return lanes | {"answer": render("headline", **values), "details": render("details", **values)}


def charts_of(played: Played) -> list[Any]:
    """The Plotly figures under its details."""
    if isinstance(played, Run):
        chosen = played.candidate()
        return [run_charts.confidence_map(chosen), run_charts.settled_per_step(chosen)]
    if isinstance(played, Race):
        return [run_charts.tokens_over_time(played)]
    return run_charts.clashes_by_value(played)


def charts_json(charts: list[Any]) -> str:
    """Figures, as `assets/page/charts.js` reads them."""
    return f"[{','.join(chart.to_json() for chart in charts)}]"


def sweep_html(
    sweep: Sweep,
    status: str,
    measure: str | None = None,
    by_steps: bool | None = None,
    task: int = 0,
    **extras: Any,
) -> str:
    """A sweep's card. While it runs, there is no recommendation yet."""
    card = describe_sweep(sweep, measure, by_steps, task, advised=status != "Sweeping")
    return render("sweep", status=status, **card, **extras)


def sweep_charts_html(
    sweep: Sweep, measure: str | None = None, by_steps: bool | None = None, advised: bool = True
) -> str:
    """A sweep's charts, which are drawn when they come into view."""
    charts = sweep_charts(sweep, measure, by_steps, advised)
    return render("charts", charts=charts_json(charts)) if charts else ""
