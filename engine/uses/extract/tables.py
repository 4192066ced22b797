"""A file of documents in, a table out."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Event

from engine.actions.generation import decode_quietly, new_run
from engine.core.errors import PlaygroundError
from engine.core.files import csv_bytes
from engine.core.prompts import Task
from engine.core.runs import Run
from engine.core.settings import Settings
from engine.decoding.scheduler import Work
from engine.models.model import Model
from engine.uses.extract.fields import Value
from engine.uses.extract.run import FormRun


@dataclass(frozen=True)
class TableRow:
    """One document's fields, or why it has none."""

    document: str
    values: dict[str, Value]
    unsure: list[str]
    problem: str | None = None

    @classmethod
    def of(cls, run: Run) -> "TableRow":
        """The row of a finished run."""
        assert isinstance(run, FormRun)
        fields = run.filled()
        values = {field.name: field.value for field in fields}
        return cls(
            run.messages[-1].content, values, [field.name for field in fields if field.unsure]
        )


def fill_table(
    model: Model, tasks: Sequence[Task], settings: Settings, cancel: Event
) -> Work[TableRow]:
    """Yields a row for each document. One that is refused gets the reason, and the rest go on."""
    for task in tasks:
        try:
            run = new_run(model, task.prompt, model.traits.use.settings_for_task(task, settings))
        except PlaygroundError as error:
            yield TableRow(task.prompt, {}, [], str(error))
            continue
        yield from decode_quietly(model, run, cancel)
        if run.finish_reason == "cancelled":
            return
        yield TableRow.of(run)


def column_names(rows: Sequence[TableRow]) -> list[str]:
    """Every field of any row, in the order in which they came."""
    return list(dict.fromkeys(name for row in rows for name in row.values))


def table_csv(rows: Sequence[TableRow]) -> bytes:
    """A column for each field. Null is an empty cell."""
    names = column_names(rows)
    headings = (
        f"{name} (of the table)" if name in names else name
        for name in ("document", "unsure", "problem")
    )
    document, *notes = headings
    cells = (
        [row.document, *map(_cell, map(row.values.get, names)), "; ".join(row.unsure), row.problem]
        for row in rows
    )
    return csv_bytes([[document, *names, *notes], *cells])


def table_jsonl(rows: Sequence[TableRow]) -> bytes:
    """JSON Lines that are a prompt file too, so that mended rows can be trained on."""
    records = (
        {"prompt": row.document, "answer": row.values, "unsure": row.unsure}
        | ({"problem": row.problem} if row.problem else {})
        for row in rows
    )
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def _cell(value: Value) -> object:
    return json.dumps(value) if isinstance(value, bool) else value
