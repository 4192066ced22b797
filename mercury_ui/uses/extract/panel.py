"""Files in Extract's mode: one document for the box, or many for a table."""

import json
import re
from collections.abc import Sequence
from contextlib import aclosing
from functools import partial
from pathlib import Path

import anyio
import gradio as gr
from anyio import to_thread

from engine import PlaygroundError
from engine.core.prompts import ColumnError, PromptRows
from engine.uses.extract import EXTRACT
from engine.uses.extract.documents import read_document
from engine.uses.extract.tables import Table, fill_table, read_documents
from mercury_ui.page.parts.request_form import RequestForm
from mercury_ui.page.plumbing.jobs import Jobs, Outcome
from mercury_ui.page.plumbing.progress import wait_for_model
from mercury_ui.page.plumbing.uploads import read_upload
from mercury_ui.page.plumbing.widgets import Updates, listen, widget
from mercury_ui.server.host import Host
from mercury_ui.uses.extract.view import shown_value
from mercury_ui.views.messages import Update, message

MOST_DOCUMENTS = 5000
_SHOWN_ROWS = 200
_SHOWN_LETTERS = 120


class TablePanel:
    """It stands under the first tab's player, in Extract's mode."""

    def __init__(self, host: Host, form: RequestForm) -> None:
        self._host, self._form, self.jobs = host, form, Jobs(host.worker)
        with gr.Column(elem_classes=["table-panel", "by-mode", f"in-{EXTRACT.name}"]):
            with gr.Row(elem_classes="actions"):
                with gr.Column(min_width=0, elem_id="document-opener"):
                    opener = gr.UploadButton("Open a PDF or text file", elem_id="document-upload")
                upload = gr.UploadButton(
                    "Extract from a file of documents", file_count="multiple", min_width=0,
                    elem_id="table-upload",
                )  # fmt: skip
            self._notice = widget("page/notice", "table-notice")
            self._table = table = widget(
                "uses/extract/table", "table", ("choose", "recall", "forget")
            )
        self._paths, self._opened = gr.State(), gr.State()
        # Only an upload is checked by Gradio: the settings name their own faults better.
        uploaded = upload.upload(lambda paths: paths, upload, self._paths, queue=False)
        opened = opener.upload(lambda path: path, opener, self._opened, queue=False)
        inputs = {self._paths, *form.inputs}
        listen([opened.success], self._open, {self._opened}, [form.prompt], self._notice)
        listen([uploaded.success], self._fill, inputs, [table], self._notice)
        listen([table.choose], self._fill_from_column, inputs, [table], self._notice)
        listen([table.recall], self._recall, None, [table], self._notice)
        listen([table.forget], self._forget, None, [table], self._notice)

    async def _open(self, values: Update) -> Updates:
        text = await to_thread.run_sync(read_upload, read_document, Path(values[self._opened]))
        yield {self._form.prompt: text, self._notice: message()}

    async def _recall(self, event: gr.EventData) -> Updates:
        """After a reload or a restart, the browser asks for its last table."""
        if (table := await to_thread.run_sync(_table_of, event)) and table.rows:
            yield {self._table: _describe(table)}

    async def _forget(self, event: gr.EventData) -> Updates:
        if table := await to_thread.run_sync(_table_of, event):
            table.forget()
        yield {self._table: message()}

    async def _fill_from_column(
        self, values: Update, request: gr.Request, event: gr.EventData
    ) -> Updates:
        yield self._fill(values, request, str(event.column))

    async def _fill(
        self, values: Update, request: gr.Request, column: str | None = None
    ) -> Updates:
        """Another file, or another column, takes the place of the work that is under way."""
        settings, use = self._form.controls.read(values), self._form.use(values)
        try:
            source = await to_thread.run_sync(_read, values[self._paths] or [], column)
        except ColumnError as error:
            self.jobs.abandon(request)
            yield {self._table: message(columns=error.columns), self._notice: message()}
            return
        yield wait_for_model(self._host, use, self.jobs.new_stop_signal(request), self._notice)
        model = self._host.models[use]
        table = await to_thread.run_sync(Table.start, model, source, settings)
        describe = partial(_describe, table, can_choose=len(source.columns) > 1)
        outcome, work = Outcome(), partial(fill_table, model, source, settings, table)
        yield {self._notice: message(), self._table: describe(is_running=True)}
        async with aclosing(self.jobs.batches(request, work, outcome, takes_turns=True)) as batches:
            async for _ in batches:
                yield {self._table: describe(is_running=True)}
                await anyio.sleep(0.3)  # drawing takes cores too
        if not outcome.replaced:
            yield {self._table: describe(), self._notice: message(error=outcome.problem)}


def _read(uploads: Sequence[str], column: str | None) -> PromptRows:
    paths = list(map(Path, uploads))
    if not paths:
        raise PlaygroundError("The server no longer has that file. Choose it again.")
    source = read_documents(paths, column, short_names=True)
    if len(source.rows) > MOST_DOCUMENTS:
        raise PlaygroundError(
            f"The file has {len(source.rows):,} documents, and the page takes {MOST_DOCUMENTS:,}. "
            "Split it, or use `generate --prompts FILE --csv OUT`."
        )
    return source


def _table_of(event: gr.EventData) -> Table | None:
    return Table(event.key) if re.fullmatch("[0-9a-f]{32}", str(event.key)) else None


def _describe(table: Table, is_running: bool = False, can_choose: bool = False) -> str:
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
    return message(
        **table.about, key=table.key, status=status, done=done, names=names, rows=rows,
        refused=sum(bool(row.problem) for row in table.rows), canChoose=can_choose,
        files={ending: encode().decode() for ending, encode in files.items()},
    )  # fmt: skip


PANEL = TablePanel
