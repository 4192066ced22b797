"""Charts of a finished run. Their text and grid take the page's colours from page.css."""

from collections import Counter
from typing import Any

import plotly.graph_objects as go

from engine import Run
from engine.core.frames import Canvas, Check
from engine.measure.race.result import Race

VIOLET, TEAL, AMBER, GREY = "#8b7cf6", "#14b8a6", "#f0a830", "#8891a5"
LEGEND = {"orientation": "h", "y": 1, "yanchor": "bottom", "x": 0}

_CONFIDENCE_SCALE = [[0, "rgba(139,124,246,0.12)"], [0.4, VIOLET], [1, TEAL]]
_CHECK_STYLES: dict[Check, tuple[str, str, str]] = {
    "exact": ("Verified", TEAL, ""),
    "lenient": ("Kept leniently", AMBER, "."),
    "unchecked": ("Unchecked", VIOLET, "/"),
}


def confidence_map(run: Run) -> go.Figure:
    """The confidence of each position's token at each step, until it settles."""
    cells: list[tuple[int, int, float]] = []
    canvas = run.blank_canvas()
    for step, frame in enumerate(run.frames, 1):
        canvas.apply(frame)
        live = (*frame.settled, *canvas.drafts.values(), *frame.guesses)
        cells += [(token.position + 1, step, token.confidence) for token in live]
    positions, steps, confidences = zip(*cells, strict=True)
    if any(heading for heading, _ in run.rows(canvas)):  # its rows are interleaved on the canvas
        count = len(run.rows(canvas))
        order = sorted(set(positions), key=lambda at: ((at - 1) % count, at))
        positions = tuple(map({at: n for n, at in enumerate(order, 1)}.get, positions))
    heat = go.Heatmap(
        x=positions,
        y=steps,
        z=confidences,
        zmin=0,
        zmax=1,
        colorscale=_CONFIDENCE_SCALE,
        colorbar={"thickness": 10, "tickformat": ".0%", "outlinewidth": 0},
        hoverongaps=False,
        hovertemplate="position %{x}, step %{y}: %{z:.0%}<extra></extra>",
    )
    chart = figure([heat], "Confidence, by position and step", "Position", "Step")
    whole_steps = 1 if run.forward_passes <= 8 else None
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
    steps = list(range(1, run.forward_passes + 1))
    bars = [
        go.Bar(
            x=steps,
            y=heights,
            name=name,
            marker={"color": colour, "pattern_shape": pattern, "line_width": 0},
            hovertemplate="step %{x}: %{y}",
        )
        for check, (name, colour, pattern) in _CHECK_STYLES.items()
        if any(heights := [counts[step, check] for step in steps])
    ]
    chart = figure(bars, "Tokens settled per step", "Step", "Tokens")
    chart.add_hline(1, line={"dash": "dot", "width": 1.5, "color": GREY})
    return chart.update_layout(
        barmode="stack",
        showlegend=True,
        legend=LEGEND,
        xaxis_title="Step (dotted: one a step, as left to right)",
        yaxis_tickformat="d",
        yaxis_dtick=1 if max(counts.values(), default=0) <= 8 else None,
    )


def tokens_over_time(race: Race) -> go.Figure:
    """Both lanes' settled tokens against the clock."""
    lines = []
    for name, run, style in (
        ("Diffusion", race.diffusion, {"color": VIOLET, "width": 3}),
        ("Baseline", race.baseline, {"color": AMBER, "width": 2, "dash": "dot"}),
    ):
        canvas, times, counts = Canvas(candidate=run.chosen), [0.0], [0]
        for frame in run.frames:
            canvas.apply(frame)
            times.append(frame.seconds)
            counts.append(len(canvas.settled))
        if not run.has_passes:
            name += " (chunks received)"
        lines.append(go.Scatter(x=times, y=counts, name=name, mode="lines", line=style))
    return figure(lines, "Tokens over time", "Seconds", "Tokens").update_layout(legend=LEGEND)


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
