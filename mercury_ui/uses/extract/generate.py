"""`generate` with Extract: a document in a file, or a file of documents and a table of them."""

import json
import re
import sys
import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from threading import Event

import engine
from engine import Model, PlaygroundError
from engine.core.files import check_writable
from engine.core.prompts import FileRow, PromptRows, Task
from engine.core.words import counted
from engine.decoding.scheduler import run_inline
from engine.uses.extract import BUILTIN_EXTRACT, EXTRACT
from engine.uses.extract.documents import read_document
from engine.uses.extract.fields import field_names
from engine.uses.extract.marking import SCORES, marks_of
from engine.uses.extract.tables import (
    Outcome,
    Table,
    blank_outcome,
    check_output,
    read_documents,
    row_outcomes,
    write_output,
)
from mercury_ui.cli.commands import common
from mercury_ui.cli.commands.generate import report
from mercury_ui.cli.commands.terminal import animate, printable

_FILE_NAME = re.compile(r"[^\n]{1,200}\.(pdf|txt|md|eml|log)", re.IGNORECASE)
_WRITING_SECONDS = 2.0  # between two writes of the table


def takes_over(arguments: Namespace) -> bool:
    """Whether the flags are Extract's."""
    return bool(arguments.csv or "fields" in arguments or arguments.model == BUILTIN_EXTRACT)


def run(arguments: Namespace) -> int:
    """Runs the command, and returns its exit code. That is 1 if a row was refused."""
    common.settings_from(arguments)
    source = _source(arguments)
    if arguments.csv:
        check_output(arguments.csv, filter(None, [arguments.prompts]))
    for path in filter(None, common.save_paths(arguments, len(source.rows))):
        check_writable(path)
    model = common.responder_from(arguments, arguments.baseline)
    if not isinstance(model, Model) or model.use != EXTRACT:
        raise PlaygroundError(
            f"{model.use.model_name} has no fields. Leave out --fields and --csv, or choose "
            f"{BUILTIN_EXTRACT}."
        )
    settings = common.settings_from(arguments, model)
    table = Table.start(model, source, settings, arguments.baseline, is_kept=bool(arguments.csv))
    if table.rows:
        _say(f"Going on after the {len(table.rows):,} documents that were finished earlier.")
    try:
        with common.cancel_on_interrupt() as cancel:
            _fill(arguments, model, source, table, cancel)
    finally:
        if arguments.csv and table.rows:
            write_output(arguments.csv, table.as_csv())
    if cancel.is_set():
        return 130
    table.forget()
    return int(any(row.problem for row in table.rows))


def _source(arguments: Namespace) -> PromptRows:
    """A PROMPT that is only the name of a file stands for that file's text."""
    if path := arguments.prompts:
        files = (
            sorted(p for p in path.iterdir() if _FILE_NAME.fullmatch(p.name))
            if path.is_dir()
            else [path]
        )
        if not files:
            raise PlaygroundError(f"{path} holds no PDF or text file.")
        names = field_names(vars(arguments).get("fields"))
        source = read_documents(files, arguments.column, names, are_whole=path.is_dir())
        if len(source.columns) > 1:
            _say(f"Reading the documents from the column “{source.column}”.")
        return source
    text = arguments.prompt
    if _FILE_NAME.fullmatch(text) and (" " not in text or Path(text).is_file()):
        text = read_document(Path(text))
    return PromptRows([FileRow({"document": text}, Task(text))], ["document"], "document", [])


def _fill(
    arguments: Namespace, model: Model, source: PromptRows, table: Table, cancel: Event
) -> None:
    marks: dict[str, list[float]] = defaultdict(list)
    paths, written_at = list(common.save_paths(arguments, len(source.rows))), 0.0
    for row, answer in _outcomes(arguments, model, source.rows[len(table.rows) :], cancel):
        path = paths[len(table.rows)]
        if isinstance(answer, PlaygroundError):
            if not arguments.prompts:
                raise answer
            table.add(row, answer)
            _say(f"Document {len(table.rows):,}: {answer}")
            print(json.dumps({"problem": str(answer)}), flush=True)  # so that lines match rows
            continue
        if answer.finish_reason != "cancelled":
            table.add(row, answer)
            for name, mark in marks_of(answer, row.task).items():
                marks[name].append(mark)
        if _shares_passes(arguments):
            print(printable(answer.text) if sys.stdout.isatty() else answer.text, flush=True)
        else:
            report(answer, arguments.json)
        if path:
            engine.save_run(answer, path)
        if cancel.is_set():
            return
        if arguments.csv and time.monotonic() > written_at + _WRITING_SECONDS:
            write_output(arguments.csv, table.as_csv())
            written_at = time.monotonic()
    for name, found in ((name, marks[name]) for name in SCORES if name in marks):
        _say(f"{SCORES[name].label}: {fmean(found):.1%}, over {counted(len(found), 'document')}")


def _shares_passes(arguments: Namespace) -> bool:
    """Documents that share passes have no time of their own, so none may be printed or saved."""
    return bool(arguments.csv) and not (arguments.json or arguments.save or arguments.baseline)


def _outcomes(
    arguments: Namespace, model: Model, rows: Sequence[FileRow], cancel: Event
) -> Iterator[Outcome]:
    settings = common.settings_from(arguments, model)
    if _shares_passes(arguments):
        yield from run_inline(row_outcomes(model, rows, settings, cancel))
        return
    for row in rows:
        _, answer = outcome = blank_outcome(model, row, settings, arguments.baseline)
        if not isinstance(answer, PlaygroundError):
            animate(answer, engine.denoise(model, answer, cancel))
        yield outcome


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)
