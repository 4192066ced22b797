"""Files in Extract's mode: one document for the box, or many for a table."""

import json
import re
from collections.abc import Sequence
from functools import partial

import anyio
from anyio import to_thread

from engine import PlaygroundError
from engine.core.prompts import ColumnError, PromptRows
from engine.uses.extract import EXTRACT
from engine.uses.extract.documents import read_document
from engine.uses.extract.tables import Table, fill_table, read_documents
from mercury_ui.page.channel import PageRequest, Updates, explained, read_upload, uploaded
from mercury_ui.page.form import read_settings
from mercury_ui.uses.extract.view import shown_value
from mercury_ui.views.messages import Update

MOST_DOCUMENTS = 5000
_SHOWN_ROWS = 200
_SHOWN_LETTERS = 120


async def fill(request: PageRequest) -> Updates:
    """Fills a row for each document of the uploaded files."""
    settings = read_settings(request.host, EXTRACT.name, request.data)
    try:
        source = await to_thread.run_sync(_read, request.data["paths"], request.data.get("column"))
    except ColumnError as error:
        yield {"table": {"columns": error.columns}}
        return
    model = await request.model(EXTRACT)
    table = await to_thread.run_sync(Table.start, model, source, settings)
    describe = partial(_describe, table, can_choose=len(source.columns) > 1)
    yield describe(is_running=True)
    try:
        async for _ in request.batches(partial(fill_table, model, source, settings, table), True):
            yield describe(is_running=True)
            await anyio.sleep(0.3)  # drawing takes cores too
    except PlaygroundError as error:
        yield explained(error)
    yield describe()


def _open_document(request: PageRequest) -> Update:
    return {"document": read_upload(read_document, request.text("path"))}


def _recall(request: PageRequest) -> Update:
    """After a reload or a restart, the browser asks for its last table."""
    return _describe(table) if (table := _table_of(request)) and table.rows else {}


def _forget(request: PageRequest) -> Update:
    if table := _table_of(request):
        table.forget()
    return {"table": {}}


def _read(uploads: Sequence[str], column: str | None) -> PromptRows:
    paths = list(map(uploaded, uploads))
    if not paths:
        raise PlaygroundError("The server no longer has that file. Choose it again.")
    source = read_documents(paths, column, short_names=True)
    if len(source.rows) > MOST_DOCUMENTS:
        raise PlaygroundError(
            f"The file has {len(source.rows):,} documents, and the page takes {MOST_DOCUMENTS:,}. "
            "Split it, or use `generate --prompts FILE --csv OUT`."
        )
    return source


def _table_of(request: PageRequest) -> Table | None:
    return Table(key) if re.fullmatch("[0-9a-f]{32}", key := request.text("key")) else None


def _describe(table: Table, is_running: bool = False, can_choose: bool = False) -> Update:
    def text_of(cell: object) -> str:
        return (cell if isinstance(cell, str) else json.dumps(cell))[:_SHOWN_LETTERS]

    names, done = table.field_names, len(table.rows)
    rows = [
        {
            "cells": [text_of(row.cells.get(column, "")) for column in table.about["columns"]],
            "values": [
                shown_value(row.values[name]) | {"unsure": name in row.unsure}
                if name in row.values
                else None
                for name in names
            ],
            "problem": row.problem,
        }
        for row in table.rows[:_SHOWN_ROWS]
    ]
    status = (
        "Extracting" if is_running else "Finished" if done == table.about["total"] else "Stopped"
    )
    files = {"csv": table.as_csv, "jsonl": table.as_jsonl} if done and not is_running else {}
    shown = dict(
        **table.about, key=table.key, status=status, done=done, names=names, rows=rows,
        refused=sum(bool(row.problem) for row in table.rows), canChoose=can_choose,
        files={ending: encode().decode() for ending, encode in files.items()},
    )  # fmt: skip
    return {"table": shown}


SCRIPT = "panel"
ACTIONS = {"fill": fill}
QUERIES = {"open_document": _open_document, "recall": _recall, "forget": _forget}
