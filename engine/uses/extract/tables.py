"""A file of documents in, a table out. Each finished row is kept, so the work can go on later."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import count, takewhile
from pathlib import Path
from threading import Event
from typing import Any

from engine.actions.generation import decode_together, new_run
from engine.core.errors import PlaygroundError
from engine.core.files import (
    append,
    cache_folder,
    check_writable,
    csv_bytes,
    whole_lines,
    write_atomically,
)
from engine.core.prompts import FileRow, PromptRows, Task, read_rows
from engine.core.runs import Run
from engine.core.settings import Settings
from engine.decoding.scheduler import Work
from engine.models.model import Model
from engine.uses.extract.documents import read_document
from engine.uses.extract.fields import Value, format_form, known_values, parse_form
from engine.uses.extract.run import FormRun

_JOURNAL_VERSION = 1  # raise it when the same model would give a document another row

Outcome = tuple[FileRow, Run | PlaygroundError]  # a row's run, or why it has none


@dataclass(frozen=True)
class TableRow:
    """A row of the file, with its document's fields or why it has none."""

    cells: dict[str, Any]
    document: str
    values: dict[str, Value] = field(default_factory=dict)
    unsure: list[str] = field(default_factory=list)
    problem: str = ""


def read_documents(
    paths: Sequence[Path],
    column: str | None = None,
    answer_columns: Sequence[str] = (),
    are_whole: bool = False,
    short_names: bool = False,
) -> PromptRows:
    """A prompt file. But a PDF is one document, and so is each of several files.

    With `short_names`, a message calls a file by its name, and not by its whole path.
    """

    def said(problem: str, path: Path) -> str:
        return problem.replace(str(path), path.name) if short_names else problem

    def whole(path: Path) -> FileRow:
        try:
            return FileRow({"file": path.name}, Task(read_document(path)))
        except PlaygroundError as error:
            return FileRow({"file": path.name}, None, said(str(error), path))

    if are_whole or len(paths) > 1 or paths[0].suffix.lower() == ".pdf":
        return PromptRows(list(map(whole, paths)), ["file"], "file", [])
    try:
        source = read_rows(paths[0], answer_columns, column)
    except PlaygroundError as error:
        error.args = (said(str(error), paths[0]),)
        raise
    return replace(
        source, rows=[replace(r, problem=said(r.problem, paths[0])) for r in source.rows]
    )


def blank_outcome(
    model: Model, row: FileRow, settings: Settings, baseline: bool = False
) -> Outcome:
    """The row and its unstarted run. Where no fields are named, the row's answer names them."""
    if not row.task:
        return row, PlaygroundError(row.problem)
    try:
        if not settings.fields:
            settings = settings.changed(fields=format_form(known_values(row.task.answer)))
        return row, new_run(model, row.task.prompt, settings, baseline=baseline)
    except PlaygroundError as error:
        return row, error


class Table:
    """The finished rows of one piece of work. They are kept in a journal in the cache folder."""

    def __init__(self, key: str | None) -> None:
        """Opens the journal of this key. With none, nothing is written down."""
        self.key, self._path = key, _folder() / f"{key}.jsonl" if key else None
        is_begun = self._path and self._path.exists()
        lines = (
            [json.loads(line) for line in whole_lines(self._path)]
            if self._path and is_begun
            else []
        )
        self.about: dict[str, Any] = lines[0] if lines else {}  # its columns, column and total
        # Two tabs may do the same work at once, so each line has its row's number.
        numbered = {line.pop("number"): line for line in lines if "number" in line}
        self.rows = [TableRow(**numbered[n]) for n in takewhile(numbered.__contains__, count())]

    @classmethod
    def start(
        cls,
        model: Model,
        source: PromptRows,
        settings: Settings,
        baseline: bool = False,
        is_kept: bool = True,
    ) -> "Table":
        """The table of this work, with the rows that an earlier try has finished."""
        if settings.fields or not any(
            row.task and known_values(row.task.answer) for row in source.rows
        ):
            parse_form(settings.fields or "")
        rows = [(row.cells, row.task and row.task.prompt) for row in source.rows]
        work = (_JOURNAL_VERSION, model.identity, settings, baseline, rows)
        table = cls(_digest(ascii(work).encode()) if is_kept else None)
        if not table.about:
            table.about = {"columns": source.columns, "column": source.column, "total": len(rows)}
            table._note(table.about)
        return table

    def add(self, row: FileRow, outcome: Run | PlaygroundError) -> TableRow:
        """Keeps the next row, from its finished run or from why it has none."""
        document = row.task.prompt if row.task else ""
        if isinstance(outcome, FormRun):
            fields = outcome.filled()
            unsure = [field.name for field in fields if field.unsure]
            done = TableRow(row.cells, document, {f.name: f.value for f in fields}, unsure)
        else:
            done = TableRow(row.cells, document, problem=str(outcome))
        self._note(asdict(done) | {"number": len(self.rows)})
        self.rows.append(done)
        return done

    def forget(self) -> None:
        """Removes the journal, once the rows are safe elsewhere."""
        if self._path:
            self._path.unlink(missing_ok=True)

    @property
    def field_names(self) -> list[str]:
        """Every field of any row, in the order in which they came."""
        return list(dict.fromkeys(name for row in self.rows for name in row.values))

    def as_csv(self) -> bytes:
        """The file's own columns, and then one for each field. Null is an empty cell."""
        columns, names = self.about["columns"], self.field_names
        rows = (
            [
                *map(row.cells.get, columns),
                *map(row.values.get, names),
                "; ".join(row.unsure),
                row.problem,
            ]
            for row in self.rows
        )
        header = _distinct([*columns, *names, "unsure", "problem"])
        return csv_bytes([header, *(map(_cell, row) for row in rows)])

    def as_jsonl(self) -> bytes:
        """JSON Lines that are a prompt file too, so that mended rows can be trained on."""
        records = (
            {"prompt": row.document, "answer": row.values, "unsure": row.unsure}
            | ({"problem": row.problem} if row.problem else {})
            | {"columns": row.cells}
            for row in self.rows
        )
        return "".join(json.dumps(record) + "\n" for record in records).encode()

    def _note(self, line: dict[str, Any]) -> None:
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            append(self._path, json.dumps(line).encode() + b"\n")


def fill_table(
    model: Model, source: PromptRows, settings: Settings, table: Table, cancel: Event
) -> Work[TableRow]:
    """Yields each row that is still to do. One that is refused says why, and the rest go on."""
    for item in row_outcomes(model, source.rows[len(table.rows) :], settings, cancel):
        yield table.add(*item) if isinstance(item, tuple) else item


def row_outcomes(
    model: Model, rows: Sequence[FileRow], settings: Settings, cancel: Event
) -> Work[Outcome]:
    """Yields the rows' outcomes in order, until it is cancelled. Short documents share passes."""
    for batch in _batches(model, (blank_outcome(model, row, settings) for row in rows)):
        yield from decode_together(model, [run for _, run in batch if isinstance(run, Run)], cancel)
        for row, outcome in batch:
            if isinstance(outcome, Run) and outcome.finish_reason == "cancelled":
                return
            yield row, outcome


def _batches(model: Model, outcomes: Iterable[Outcome]) -> Iterator[list[Outcome]]:
    batch, used = list[Outcome](), 0.0
    for row, outcome in outcomes:
        share = (model.batch_share(outcome) or 1.0) if isinstance(outcome, Run) else 0.0
        if used + share > 1:
            yield batch
            batch, used = [], 0.0
        batch.append((row, outcome))
        used += share
    yield batch


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuses to replace a file, unless it is a table of ours, exactly as we left it."""
    if not path.is_file():
        check_writable(path)
        return
    if any(path.samefile(given) for given in inputs if given.exists()):
        raise PlaygroundError(f"{path} is the file that is being read. Choose another name.")
    data = path.read_bytes()
    if data and _digest(data).encode() not in whole_lines(_receipts(path)):
        raise PlaygroundError(
            f"{path} exists, and has been edited or is not a table of ours. Choose another name, "
            "or remove it first."
        )


def write_output(path: Path, data: bytes) -> None:
    """Writes a table, and notes its digest so that a later edit can be told."""
    check_output(path)
    last = whole_lines(_receipts(path))[-1:]  # which still holds, if we are killed in between
    write_atomically(_receipts(path), b"\n".join([*last, _digest(data).encode(), b""]))
    write_atomically(path, data)


def _folder() -> Path:
    return cache_folder() / "tables"


def _receipts(output: Path) -> Path:
    return _folder() / f"{_digest(bytes(output.resolve()))}.written"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _distinct(names: Iterable[str]) -> list[str]:
    found: list[str] = []
    for name in names:
        while name.lower() in map(str.lower, found):
            name += " (extracted)"
        found.append(name)
    return found


def _cell(value: object) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, bool | list | dict) else value
