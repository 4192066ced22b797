"""A sweep's charts: quality against speed, and steps by creativity."""

from collections.abc import Sequence
from dataclasses import astuple
from itertools import groupby

import plotly.graph_objects as go

from engine.core.words import counted
from engine.measure.sweep.plan import Cell, Sweep
from engine.measure.sweep.points import (
    QUALITIES,
    SCORES,
    Point,
    pareto_front,
    summarise,
    usual_measure,
)
from engine.measure.sweep.recommendation import Recommendation, recommend
from mercury_ui.views.charts.runs import AMBER, GREY, LEGEND, TEAL, VIOLET, figure

_COLOURS = (VIOLET, TEAL, "#e0639b", "#4a9df0", "#9bb83a", "#d97a4a")
_SYMBOLS = ("circle", "diamond", "triangle-up", "cross", "pentagon", "x")
_RING = {"symbol": "circle-open", "size": 26, "color": AMBER, "line_width": 2.5}
_LABEL_WIDTH, _LABEL_HEIGHT = 0.05, 0.07  # as shares of the plotted range


def sweep_charts(
    sweep: Sweep, measure: str | None = None, by_steps: bool | None = None, advised: bool = True
) -> list[go.Figure]:
    """Quality against speed or steps, and a heat map if creativity was swept too."""
    points, advice = summarise(sweep.trials), recommend(sweep) if advised else None
    if not points:
        return []
    measure, by_steps = charted_as(points, measure, by_steps)
    rated = [point for point in points if measure in point.figures]
    draw = _against_steps if by_steps else trade_off
    charts = [draw(rated, measure, advice.cell if advice else None)]
    if len(sweep.plan.creativities) > 1:
        charts.append(steps_by_creativity(points, measure, _charted_series(sweep, advice)))
    return charts


def charted_as(
    points: Sequence[Point], measure: str | None, by_steps: bool | None
) -> tuple[str, bool]:
    """The quality and the x-axis that were chosen, or else those that suit these points."""
    measure = measure if measure and measure in QUALITIES else usual_measure(points)
    return measure, measure in SCORES if by_steps is None else by_steps


def _charted_series(sweep: Sweep, advice: Recommendation | None) -> str:
    first = Cell(sweep.plan.samplers[0], 0, 0, sweep.plan.options[0])
    return (advice.cell if advice else first).series


def trade_off(points: Sequence[Point], measure: str, recommended: Cell | None = None) -> go.Figure:
    """Draws quality against speed."""
    rated = [point for point in points if {measure, "tokens_per_second"} <= point.figures.keys()]
    front = pareto_front(rated, measure)
    advised = next((point for point in rated if point.cell == recommended), None)
    traces = [
        _scatter(front, measure, "Pareto front").update(
            mode="lines", line={"color": GREY, "dash": "dash", "width": 1.5}, hoverinfo="skip"
        )
    ]
    diffusion = [point for point in rated if not point.is_baseline]
    quality = QUALITIES[measure]
    off_the_curve = "top right" if quality.higher_is_better else "top left"
    labelled = _with_room_for_a_label(rated, measure, advised)
    diffusion.sort(key=lambda point: (point.cell.series, point.cell.creativity))
    for index, ((sampler, creativity), grouped) in enumerate(
        groupby(diffusion, lambda point: (point.cell.series, point.cell.creativity))
    ):
        series = list(grouped)
        marker = {"color": _COLOURS[index % 6], "symbol": _SYMBOLS[index % 6], "size": 11}
        trace = _measured(series, measure, f"{sampler}, creativity {creativity:g}", marker)
        labels = [str(point.cell.steps) if point in labelled else "" for point in series]
        traces.append(trace.update(mode="markers+text", text=labels, textposition=off_the_curve))
    baselines = [point for point in rated if point.is_baseline]
    traces.append(
        _measured(baselines, measure, "Baseline", {"color": AMBER, "symbol": "square", "size": 12})
    )
    if advised:
        traces.append(
            _scatter([advised], measure, "Recommended").update(marker=_RING, hoverinfo="skip")
        )
    better = "higher" if quality.higher_is_better else "lower"
    chart = figure(
        traces,
        "Quality against speed",
        "Tokens a second (numbers are steps; bars are one standard error)",
        f"{quality.label} ({better} is better)",
    )
    return chart.update_layout(
        height=420, margin_t=90, legend=LEGEND, hovermode="closest", yaxis=_quality_axis(measure)
    )


def _against_steps(points: Sequence[Point], measure: str, recommended: Cell | None) -> go.Figure:
    label = QUALITIES[measure].label

    def by_steps(shown: Sequence[Point], name: str, marker: dict[str, object]) -> go.Scatter:
        hover = "%{hovertext}<br>%{y}<br>Click to play<extra></extra>"
        steps = [point.cell.steps for point in shown]
        trace = _measured(shown, measure, name, marker)
        return trace.update(x=steps, error_x=None, hovertemplate=hover)

    diffusion = [point for point in points if not point.is_baseline]
    steps = sorted({point.cell.steps for point in diffusion})
    traces = []
    for index, (name, series) in enumerate(groupby(diffusion, _curve_name)):
        marker = {"color": _COLOURS[index % 6], "symbol": _SYMBOLS[index % 6], "size": 11}
        traces.append(by_steps(list(series), name, marker).update(mode="lines+markers"))
    for point in points:
        if point.is_baseline:
            level, line = (
                [point.figures[measure].value] * len(steps),
                {"color": AMBER, "dash": "dash"},
            )
            trace = go.Scatter(x=steps, y=level, name="Baseline", mode="lines", line=line)
            traces.append(trace.update(hoverinfo="skip"))  # or it takes the click of a point on it
        elif point.cell == recommended:
            traces.append(by_steps([point], "Recommended", _RING).update(error_y=None))
    chart = figure(traces, f"{label} against steps", "Steps", label)
    axes = {"xaxis": {"type": "log", "tickvals": steps}, "yaxis": _quality_axis(measure)}
    return chart.update_layout(height=420, margin_t=90, legend=LEGEND, hovermode="closest", **axes)


def _quality_axis(measure: str) -> dict[str, object]:
    if measure == "perplexity":
        return {"type": "log", "minorloglabels": "complete"}
    # Left alone, the axis of shares that are all equal would reach 100 points to either side.
    return {"tickformat": ".0%", "autorangeoptions": {"clipmin": -0.05, "clipmax": 1.05}}


def _curve_name(point: Point) -> str:
    return f"{point.cell.series}, creativity {point.cell.creativity:g}"


def _with_room_for_a_label(
    points: Sequence[Point], measure: str, advised: Point | None
) -> list[Point]:
    """Picks the points to label: the advised one first, then those with the most steps."""
    speeds, scores = [p.speed for p in points], [p.goodness(measure) for p in points]
    width = _LABEL_WIDTH * (max(speeds, default=0) - min(speeds, default=0))
    height = _LABEL_HEIGHT * (max(scores, default=0) - min(scores, default=0))
    kept: list[Point] = []
    for point in sorted(points, key=lambda p: (p != advised, -p.cell.steps)):
        if not point.is_baseline and all(
            abs(point.speed - other.speed) > width
            or abs(point.goodness(measure) - other.goodness(measure)) > height
            for other in kept
        ):
            kept.append(point)
    return kept


def _scatter(points: Sequence[Point], measure: str, name: str) -> go.Scatter:
    y = [point.figures[measure].value for point in points]
    return go.Scatter(x=[point.speed for point in points], y=y, name=name, mode="markers")


def _measured(
    points: Sequence[Point], measure: str, name: str, marker: dict[str, object]
) -> go.Scatter:
    def bars(of: str) -> dict[str, object]:
        figures = [point.figures[of] for point in points]
        return {
            "array": [f.high - f.value for f in figures],
            "arrayminus": [f.value - f.low for f in figures],
            "color": "rgba(136,145,165,0.45)",
            "thickness": 1.2,
            "width": 0,
        }

    return _scatter(points, measure, name).update(
        marker=marker,
        error_x=bars("tokens_per_second"),
        error_y=bars(measure),
        customdata=[astuple(point.cell) for point in points],
        hovertext=[
            name if p.is_baseline else f"{name}, {counted(p.cell.steps, 'step')}" for p in points
        ],
        hovertemplate="%{hovertext}<br>%{y} at %{x:.1f} a second<br>Click to play<extra></extra>",
    )


def steps_by_creativity(points: Sequence[Point], measure: str, series: str) -> go.Figure:
    """A heat map of one quality."""
    values = {
        (point.cell.creativity, point.cell.steps): point.figures[measure].value
        for point in points
        if point.cell.series == series and measure in point.figures
    }
    creativities, steps = sorted({key[0] for key in values}), sorted({key[1] for key in values})
    quality, form = QUALITIES[measure], ".1f" if measure == "perplexity" else ".0%"
    heat = go.Heatmap(
        x=[str(count) for count in steps],
        y=[f"{creativity:g}" for creativity in creativities],
        z=[[values.get((creativity, count)) for count in steps] for creativity in creativities],
        colorscale=[[0, "rgba(224,99,155,0.35)"], [1, "rgba(20,184,166,0.45)"]],
        reversescale=not quality.higher_is_better,
        showscale=False,
        texttemplate=f"%{{z:{form}}}",
        hoverinfo="skip",
        xgap=3,
        ygap=3,
    )
    chart = figure([heat], f"{quality.label}, by steps and creativity", "Steps", "Creativity")
    categories = {"type": "category", "showgrid": False}
    return chart.update_layout(height=420, margin_t=90, xaxis=categories, yaxis=categories)
