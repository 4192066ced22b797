"""`generate --csv`: fills a form for each document, and writes them all as a table."""

from argparse import Namespace
from functools import partial

import engine
from engine import PlaygroundError
from engine.core.files import check_writable, write_atomically
from engine.uses.extract import BUILTIN_EXTRACT, EXTRACT
from engine.uses.extract.tables import TableRow, table_csv
from mercury_ui.cli.commands import common
from mercury_ui.cli.commands.generate import answer_each


def run(arguments: Namespace) -> int:
    """Runs the command, and returns its exit code."""
    tasks = common.tasks_from(arguments)
    check_writable(arguments.csv)
    model = common.responder_from(arguments, arguments.baseline)
    if model.traits.use is not EXTRACT:
        raise PlaygroundError(
            f"--csv is a table of fields. Leave it out, or choose {BUILTIN_EXTRACT}."
        )
    prepare, rows = partial(engine.new_run, model, baseline=arguments.baseline), []
    try:
        return answer_each(
            arguments, model, tasks, prepare, lambda run: rows.append(TableRow.of(run))
        )
    finally:
        if rows:
            write_atomically(arguments.csv, table_csv(rows))
