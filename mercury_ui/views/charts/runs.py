"""Charts of a finished run. Their text and grid take the page's colours from page.css."""

import math
from collections import Counter
from html import escape
from typing import Any

import plotly.graph_objects as go

from engine import Run
from engine.core.figures import is_verifiable
from engine.core.frames import Canvas, Check
from engine.measure.race.result import Race
from engine.measure.side_by_side import SideBySide

VIOLET, TEAL, AMBER, GREY = "#8b7cf6", "#14b8a6", "#f0a830", "#8891a5"
LEGEND = {"orientation": "h", "y": 1, "yanchor": "bottom", "x": 0}

_LANE_STYLES = (
    {"color": VIOLET, "width": 3},
    {"color": AMBER, "width": 2, "dash": "dot"},
    {"color": TEAL, "width": 2, "dash": "dash"},
)
_MOST_WORDS = 48  # along an axis
_CONFIDENCE_SCALE = [[0, "rgba(139,124,246,0.12)"], [0.4, VIOLET], [1, TEAL]]
_CHECK_STYLES: dict[Check, tuple[str, str, str]] = {
    "exact": ("Verified", TEAL, ""),
    "lenient": ("Kept leniently", AMBER, "."),
    "unchecked": ("Unchecked", VIOLET, "/"),
}


def token_label(run: Run, id_: int) -> str:
    """A token on one line, with a sign for what cannot be seen."""
    text = run.decode([id_])
    shown = "".join(filter(str.isprintable, text.replace("\n", "↵"))).strip()
    return shown or ("␣" if text else "■")


def confidence_map(run: Run) -> go.Figure:
    """The confidence of each position's token at each step, until it settles."""
    cells: list[tuple[int, int, float]] = []
    canvas = run.blank_canvas()
    for step, frame in enumerate(run.frames, 1):
        canvas.apply(frame)
        live = (*frame.settled, *canvas.drafts.values(), *frame.guesses)
        cells += [(token.position, step, token.confidence) for token in live]
    order = [at for _, positions in run.rows(canvas) for at in positions]
    places = {position: place for place, position in enumerate(order)}
    positions, steps, confidences = zip(*(cell for cell in cells if cell[0] in places), strict=True)
    words = [
        escape(token_label(run, token.id), quote=False) if (token := canvas.settled.get(at)) else ""
        for at in order
    ]
    heat = go.Heatmap(
        x=[places[at] for at in positions],
        text=[words[places[at]] for at in positions],
        y=steps,
        z=confidences,
        zmin=0,
        zmax=1,
        colorscale=_CONFIDENCE_SCALE,
        colorbar={"thickness": 10, "tickformat": ".0%", "outlinewidth": 0},
        hoverongaps=False,
        hovertemplate="%{text}, step %{y}: %{z:.0%}<extra></extra>",
    )
    chart = figure([heat], "Confidence, by word and step", "", "Step")
    named = range(0, len(words), math.ceil(len(words) / _MOST_WORDS))
    chart.update_xaxes(
        tickvals=list(named), ticktext=[words[n] for n in named], tickangle=-90, tickfont_size=10
    )
    whole_steps = 1 if len(run.frames) <= 8 else None
    return chart.update_yaxes(autorange="reversed", showgrid=False, dtick=whole_steps)


def settled_per_step(run: Run) -> go.Figure:
    """How many tokens each step settled for good, and in which way."""
    final = run.canvas().settled
    counts = Counter(
        (step, token.check)
        for step, frame in enumerate(run.frames, 1)
        for token in frame.settled
        if final.get(token.position) == token
    )
    steps = list(range(1, len(run.frames) + 1))
    bars = [
        go.Bar(
            x=steps,
            y=heights,
            name=name,
            marker={"color": colour, "line_width": 0},
            marker_pattern_shape=pattern if is_verifiable(run) else "",
            hovertemplate="step %{x}: %{y}",
        )
        for check, (name, colour, pattern) in _CHECK_STYLES.items()
        if any(heights := [counts[step, check] for step in steps])
    ]
    chart = figure(bars, "Tokens settled per step", "Step", "Tokens")
    chart.add_hline(1, line={"dash": "dot", "width": 1.5, "color": GREY})
    return chart.update_layout(
        barmode="stack",
        showlegend=is_verifiable(run),
        xaxis_dtick=1 if len(steps) <= 16 else None,
        legend=LEGEND,
        xaxis_title="Step (dotted: one a step, as left to right)",
        yaxis_tickformat="d",
        yaxis_dtick=1 if max(counts.values(), default=0) <= 8 else None,
    )


def tokens_over_time(race: Race) -> go.Figure:
    """Each lane's settled tokens against the clock."""
    lines = []
    for name, run, style in zip(race.names, race.lanes, _LANE_STYLES, strict=False):
        canvas, times, counts = Canvas(candidate=run.chosen), [0.0], [0]
        for frame in run.frames:
            canvas.apply(frame)
            times.append(frame.seconds)
            counts.append(len(canvas.settled))
        if not run.has_passes:
            name += " (chunks received)"
        lines.append(go.Scatter(x=times, y=counts, name=name, mode="lines", line=style))
    return figure(lines, "Tokens over time", "Seconds", "Tokens").update_layout(legend=LEGEND)


def clashes_by_value(side_by_side: SideBySide) -> list[go.Figure]:
    """The clashes against steps, or against whatever else varies, once they are measured."""
    measured = [run for run in side_by_side.runs if run.insights.clashes is not None]
    if not measured:
        return []
    is_steps = side_by_side.varies == "steps"
    x = [run.settings.steps if is_steps else side_by_side.label(run) for run in measured]
    y = [len(run.insights.clashes or ()) for run in measured]
    mode, x_title = ("lines+markers", "Steps") if is_steps else ("markers", "")
    marker = {"color": VIOLET, "size": 11, "symbol": "circle"}
    line = go.Scatter(x=x, y=y, name="Clashes", mode=mode, marker=marker, cliponaxis=False)
    chart = figure([line], "Tokens that clash with their own pass", x_title, "Clashes")
    chart.update_yaxes(rangemode="tozero", dtick=1 if max(y) <= 8 else None)
    return [chart.update_xaxes(type="log", tickvals=x) if is_steps else chart]


def figure(traces: list[Any], title: str, x: str, y: str) -> go.Figure:
    """A chart in the page's style."""
    axis = {"zeroline": False, "fixedrange": True, "automargin": True}
    layout = go.Layout(
        template="none",
        title={"text": title, "x": 0, "y": 0.97, "font": {"size": 15, "weight": 600}},
        xaxis={"title": x, "showgrid": False, **axis},
        yaxis={"title": y, **axis},
        height=320,
        margin={"l": 48, "r": 8, "t": 60, "b": 44},
        font={"family": "IBM Plex Sans, sans-serif", "size": 13},
        paper_bgcolor="rgba(0,0,0,0)",
        plot_bgcolor="rgba(0,0,0,0)",
    )
    return go.Figure(traces, layout)
