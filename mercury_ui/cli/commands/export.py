"""`export`: a saved run, race or sweep, or the tour, as a file to send. It needs no model."""

from argparse import Namespace

from engine import PlaygroundError
from engine.core.files import check_writable, write_atomically
from engine.measure.saved import open_saved
from mercury_ui.export.formats import export
from mercury_ui.export.html import export_tour


def run(arguments: Namespace) -> int:
    """Runs the command, and returns its exit code."""
    check_writable(arguments.output)
    ending = arguments.output.suffix.lower()
    if str(arguments.file) != "tour" or arguments.file.is_file():
        data = export(open_saved(arguments.file), ending)
    elif ending in (".html", ".htm"):
        data = export_tour()
    else:
        raise PlaygroundError(f"The tour cannot be exported as {ending!r}. Use .html.")
    write_atomically(arguments.output, data)
    print(f"Wrote {arguments.output}")
    return 0
