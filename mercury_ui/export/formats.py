"""Which export a file ending asks for."""

from html import escape
from typing import Any

from engine import PlaygroundError, Run
from engine.measure.race.result import Race
from engine.measure.saved import Saved, encode_saved
from engine.measure.side_by_side import SideBySide
from engine.measure.sweep.plan import Sweep
from engine.measure.sweep.spreadsheet import sweep_csv
from mercury_ui.export.gif import export_gif
from mercury_ui.export.html import export_html, export_report
from mercury_ui.views.charts.runs import clashes_by_value, tokens_over_time
from mercury_ui.views.charts.sweeps import sweep_charts

_NOTEBOOK_PIXELS = 760


def export(
    saved: Saved, ending: str, measure: str | None = None, by_steps: bool | None = None
) -> bytes:
    """The bytes of a file with this ending. The other two say how a sweep is charted."""
    if ending == ".json":
        return encode_saved(saved)
    if ending in (".html", ".htm"):
        if isinstance(saved, Sweep):
            return export_report(saved, measure, by_steps)
        return export_html(saved)
    if ending in (".svg", ".png"):
        from mercury_ui.export.figures import still  # Matplotlib is slow to import

        return still(_pictured(saved, measure, by_steps), ending)
    if ending == ".csv" and isinstance(saved, Sweep):
        return sweep_csv(saved)
    if ending == ".gif" and isinstance(saved, Run | Race):
        return export_gif(saved)
    others = (
        ".csv, " if isinstance(saved, Sweep) else "" if isinstance(saved, SideBySide) else ".gif, "
    )
    raise PlaygroundError(f"It cannot be exported as {ending!r}. Use .html, {others}.svg or .png.")


def _pictured(saved: Saved, measure: str | None, by_steps: bool | None) -> Any:
    if isinstance(saved, Run):
        return saved
    if isinstance(saved, Race):
        return tokens_over_time(saved)
    if isinstance(saved, SideBySide):
        charts = clashes_by_value(saved)
    else:
        charts = sweep_charts(saved, measure, by_steps)
    if not charts:
        raise PlaygroundError("It was stopped before there was anything to chart.")
    return charts[0]


def notebook_frame(saved: Saved) -> str:
    """Its exported page, in a frame that keeps its scripts and styles from the notebook's."""
    page = escape(export(saved, ".html").decode())
    style = f"width:100%;height:{_NOTEBOOK_PIXELS}px;border:0"
    sandbox = "allow-scripts allow-downloads"
    return f'<iframe srcdoc="{page}" style="{style}" sandbox="{sandbox}" allowfullscreen></iframe>'
