"""A file of documents in, a table out. It uses the fields and the settings of its tab's form."""

from contextlib import aclosing
from dataclasses import asdict
from functools import partial
from pathlib import Path

import anyio
import gradio as gr
from anyio import to_thread

from engine import PlaygroundError
from engine.core.prompts import read_tasks
from engine.uses.extract import EXTRACT
from engine.uses.extract.fields import parse_form
from engine.uses.extract.tables import TableRow, column_names, fill_table, table_csv, table_jsonl
from mercury_ui.page.parts.request_form import RequestForm
from mercury_ui.page.plumbing.jobs import Jobs, Outcome
from mercury_ui.page.plumbing.progress import wait_for_model
from mercury_ui.page.plumbing.uploads import read_upload
from mercury_ui.page.plumbing.widgets import Updates, listen, widget
from mercury_ui.server.host import Host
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
                self._upload = gr.UploadButton(
                    "Extract from a file of documents", min_width=0, scale=3, elem_id="table-upload"
                )
                stop = gr.Button("Stop", min_width=0, elem_id="table-stop")
            self._notice = widget("page/notice", "table-notice")
            self._table = widget("uses/extract/table", "table")
        self._path = gr.State()
        # Only an upload is checked by Gradio: the settings name their own faults better.
        uploaded = self._upload.upload(lambda path: path, self._upload, self._path, queue=False)
        listen(
            [uploaded.success], self._fill, {self._path, *form.inputs}, [self._table], self._notice
        )
        stop.click(self.jobs.stop, queue=False)

    async def _fill(self, values: Update, request: gr.Request) -> Updates:
        if self.jobs.is_busy(request):
            raise PlaygroundError("A file is being read. Wait for it, or press Stop.")
        settings, use = self._form.controls.read(values), self._form.use(values)
        tasks = await to_thread.run_sync(read_upload, read_tasks, Path(values[self._path]))
        if len(tasks) > MOST_DOCUMENTS:
            raise PlaygroundError(
                f"The file has {len(tasks):,} documents, and the page takes {MOST_DOCUMENTS:,}. "
                "Split it, or use `generate --prompts FILE --csv OUT`."
            )
        parse_form(use.settings_for_task(tasks[0], settings).fields or "")
        yield wait_for_model(self._host, use, self.jobs.new_stop_signal(request), self._notice)
        rows: list[TableRow] = []
        outcome, work = Outcome(), partial(fill_table, self._host.models[use], tasks, settings)
        yield {self._notice: message(), self._table: _describe(rows, len(tasks), "Extracting")}
        async with aclosing(self.jobs.batches(request, work, outcome, takes_turns=True)) as batches:
            async for batch in batches:
                rows += batch
                yield {self._table: _describe(rows, len(tasks), "Extracting")}
                await anyio.sleep(0.3)  # drawing takes cores too
        status = "Finished" if len(rows) == len(tasks) else "Stopped"
        files = {"csv": table_csv(rows).decode(), "jsonl": table_jsonl(rows).decode()}
        table = _describe(rows, len(tasks), status, files=files if rows else {})
        yield {self._table: table, self._notice: message(error=outcome.problem)}


def _describe(rows: list[TableRow], total: int, status: str, **more: object) -> str:
    shown = [
        asdict(row) | {"document": row.document[:_SHOWN_LETTERS]} for row in rows[:_SHOWN_ROWS]
    ]
    counts = {"done": len(rows), "total": total, "refused": sum(bool(row.problem) for row in rows)}
    return message(status=status, columns=column_names(rows), rows=shown, **counts, **more)


PANEL = TablePanel
