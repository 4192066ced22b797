"""Which export a file ending asks for."""

from engine import PlaygroundError
from engine.measure.saved import Saved, encode_saved
from engine.measure.sweep.plan import Sweep
from engine.measure.sweep.spreadsheet import sweep_csv
from mercury_ui.export.gif import export_gif
from mercury_ui.export.html import export_html, export_report


def export(saved: Saved, ending: str, measure: str | None = None) -> bytes:
    """The bytes of a file with this ending. `measure` is the quality that a report charts."""
    if ending == ".json":
        return encode_saved(saved)
    if isinstance(saved, Sweep):
        if ending not in (".csv", ".html", ".htm"):
            raise PlaygroundError(f"A sweep cannot be exported as {ending!r}. Use .html or .csv.")
        return sweep_csv(saved) if ending == ".csv" else export_report(saved, measure)
    if ending not in (".html", ".htm", ".gif"):
        raise PlaygroundError(f"A run cannot be exported as {ending!r}. Use .html or .gif.")
    return export_gif(saved) if ending == ".gif" else export_html(saved)
