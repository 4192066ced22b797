"""`export`: a saved run or race as HTML or GIF, or a sweep as CSV. It needs no model."""

from argparse import Namespace

from engine.core.files import check_writable, write_atomically
from engine.measure.saved import open_saved
from mercury_ui.export.formats import export


def run(arguments: Namespace) -> int:
    check_writable(arguments.output)
    saved = open_saved(arguments.file)
    write_atomically(arguments.output, export(saved, arguments.output.suffix.lower()))
    print(f"Wrote {arguments.output}")
    return 0
