"""`export`: a saved run, race or sweep, or a tour, as a file to send. It needs no model."""

from argparse import Namespace

from engine import PlaygroundError
from engine.core.files import check_writable, write_atomically
from engine.measure.saved import open_saved_or_tour
from engine.measure.tour import Tour
from mercury_ui.export.formats import export
from mercury_ui.export.html import export_tour
from mercury_ui.views.tour import stock_tour


def run(arguments: Namespace) -> int:
    """Runs the command, and returns its exit code."""
    check_writable(arguments.output)
    ending = arguments.output.suffix.lower()
    is_stock = str(arguments.file) == "tour" and not arguments.file.is_file()
    found = stock_tour() if is_stock else open_saved_or_tour(arguments.file)
    if not isinstance(found, Tour):
        data = export(found, ending)
    elif ending in (".html", ".htm"):
        data = export_tour(found)
    else:
        raise PlaygroundError(f"A tour cannot be exported as {ending!r}. Use .html.")
    write_atomically(arguments.output, data)
    print(f"Wrote {arguments.output}")
    return 0
