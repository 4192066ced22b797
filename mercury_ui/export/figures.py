"""Still figures, as SVG or PNG. Matplotlib draws them, since Plotly would need a browser."""

import io
import warnings
from collections.abc import Iterator
from threading import Lock

import matplotlib
import plotly.graph_objects as go
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import FormatStrFormatter, MaxNLocator, NullFormatter, PercentFormatter

from engine import PlaygroundError, Run
from engine.core.words import counted
from mercury_ui.views.charts.runs import token_label
from mercury_ui.views.run import view_of

# Text stays text in the file, and a dollar sign is no mathematics.
_STYLE = {"svg.fonttype": "none", "text.parse_math": False, "font.size": 8}
_BY_STEP = LinearSegmentedColormap.from_list("steps", ["#d9ccff", "#8fd8ec", "#7fe0a8", "#ffe27a"])
_MARKERS = {"circle": "o", "circle-open": "o", "diamond": "D", "square": "s", "triangle-up": "^"}
_BAND_LETTERS = 112  # across a page, in 7-point type
_LETTER_INCHES, _ROW_INCHES = 0.0595, 0.15
_MOST_BANDS = 12
_drawing = Lock()  # the style is global while it holds


def still(subject: Run | go.Figure, ending: str) -> bytes:
    """The file's bytes, for a run or for a chart of points and lines."""
    data = io.BytesIO()
    with _drawing, matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # an SVG's reader supplies the font
        figure = _run_figure(subject) if isinstance(subject, Run) else _chart_figure(subject)
        figure.savefig(data, format=ending[1:], dpi=200, bbox_inches="tight")
    return data.getvalue()


def _run_figure(whole: Run) -> Figure:
    """Steps go down and words across. A long text is cut into bands, one below another."""
    if not whole.frames:
        raise PlaygroundError("This run has no steps to draw.")
    run = whole.candidate()
    bands = list(_bands(run))
    axes = (figure := Figure()).add_axes((0, 0, 1, 1))
    colours, top = ScalarMappable(Normalize(1, max(len(run.frames), 2)), _BY_STEP), 0.0
    for band in bands[:_MOST_BANDS]:
        top = _draw_band(axes, run, band, top, colours) + 0.7
    axes.set(xlim=(-4, _BAND_LETTERS), ylim=(top, 0))
    axes.set_axis_off()
    figure.set_size_inches((_BAND_LETTERS + 4) * _LETTER_INCHES, height := top * _ROW_INCHES)
    tokens, steps = counted(run.token_count, "token"), counted(run.forward_passes, "step")
    about = f"{run.model.name}: {tokens} in {steps}"
    if whole.candidates > 1:
        about += f", canvas {whole.chosen + 1} of {whole.candidates}"
    if len(bands) > _MOST_BANDS:
        about += ", of which this is the start"
    title = " ".join(view_of(run).title.split())[:70]
    axes.set_title(f"{about}. {title}", loc="left", fontsize=8, fontweight="bold")
    bar = figure.add_axes((0.035, -0.1 / height, 0.4, 0.08 / height))
    label = "The step at which a token settled. Grey italics are guesses."
    figure.colorbar(colours, bar, orientation="horizontal", ticks=MaxNLocator(integer=True))
    bar.set_xlabel(label, loc="left")
    return figure


def _bands(run: Run) -> Iterator[list[tuple[int | str, int]]]:
    """Each column is a position or a row's heading, with its width in letters."""
    canvas, band = run.canvas(), list[tuple[int | str, int]]()
    for heading, positions in run.rows(canvas):
        columns: list[tuple[int | str, int]] = [(heading, len(heading[:30]) + 2)] if heading else []
        for position in positions:
            token = canvas.settled.get(position)
            letters = len(token_label(run, token.id)[:14]) if token else 0
            columns.append(
                (position, max(letters, 1 if view_of(run).has_one_letter_tokens else 3) + 1)
            )
        for column in columns:
            if sum(width for _, width in [*band, column]) > _BAND_LETTERS:
                yield band
                band = []
            band.append(column)
    yield band


def _draw_band(
    axes: Axes, run: Run, band: list[tuple[int | str, int]], top: float, colours: ScalarMappable
) -> float:
    """Draws a row for each step that touches the band, and returns where the next row goes."""
    canvas, settled_at = run.blank_canvas(), dict[int, int]()
    font = {"family": "monospace", "fontsize": 7, "va": "center"}
    for step, frame in enumerate(run.frames, 1):
        canvas.apply(frame)
        settled_at |= dict.fromkeys((token.position for token in frame.settled), step)
        if not {token.position for token in frame.tokens} & {column for column, _ in band}:
            continue
        axes.text(-1, top + 0.5, str(step), font, ha="right", color="#615d78")
        left, tokens = 0, canvas.guesses | canvas.drafts | canvas.settled
        for column, width in band:
            middle = left + width / 2, top + 0.5
            if isinstance(column, str):
                axes.text(*middle, f"{column[:30]}:", font, ha="center", fontweight="bold")
            elif token := tokens.get(column):
                word, is_settled = token_label(run, token.id)[: width - 1], column in canvas.settled
                look = {"color": "#191729"} if is_settled else {"color": "#999", "style": "italic"}
                axes.text(*middle, word, font | look, ha="center")
                if is_settled and column in settled_at:
                    colour = colours.to_rgba(settled_at[column])  # type: ignore[arg-type]
                    axes.add_artist(Rectangle((left, top), width, 1, fc=colour, ec="w", lw=0.5))
            left += width
        top += 1
    return top


def _chart_figure(chart: go.Figure) -> Figure:
    axes, layout = (figure := Figure((6.5, 3.8))).add_subplot(), chart.layout
    for trace in (part for part in chart.data if part.x):
        colour, is_ring = trace.marker.color or trace.line.color, "open" in str(trace.marker.symbol)
        y_bars, x_bars = (
            e.array and [e.arrayminus, e.array] for e in (trace.error_y, trace.error_x)
        )
        axes.errorbar(
            trace.x,
            trace.y,
            y_bars,
            x_bars,
            label=trace.name,
            color=colour,
            ecolor="#bbb",
            linestyle=("--" if trace.line.dash else "-") if "lines" in trace.mode else "",
            marker=_MARKERS.get(trace.marker.symbol, "P") if "markers" in trace.mode else "",
            markersize=(trace.marker.size or 10) * 0.6,
            fillstyle="none" if is_ring else "full",
        )
        for x, y, text in zip(trace.x, trace.y, trace.text or (), strict=False):
            axes.annotate(text, (x, y), (6, 6), textcoords="offset points")
    axes.set(xscale=layout.xaxis.type or "linear", yscale=layout.yaxis.type or "linear")
    for axis, part in ((axes.xaxis, layout.xaxis), (axes.yaxis, layout.yaxis)):
        is_share, numbers = part.tickformat == ".0%", FormatStrFormatter("%g")
        axis.set_label_text(part.title.text)
        axis.set_major_formatter(PercentFormatter(1) if is_share else numbers)
        axis.set_minor_formatter(numbers if part.type and not part.tickvals else NullFormatter())
        if part.tickvals:
            axis.set_ticks(part.tickvals)
    axes.set_title(layout.title.text, loc="left", fontweight="bold")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return figure
