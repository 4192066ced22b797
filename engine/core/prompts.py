"""Prompt files: plain text with one prompt a line, CSV, TSV or Excel, JSON, or JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.core.errors import PlaygroundError
from engine.core.files import read_text

_PROMPT_KEYS = ("prompt", "prompts", "question", "questions", "instruction", "turns")
_ANSWER_KEYS = ("answer", "answers", "expected")
_ANSWER_LIKE = re.compile(r"(?<![a-z])(answers?|expected|ground.?truth)(?![a-z])")
# What the known data sets keep beside a prompt, and that we read.
_OTHER_KEYS = (
    *("instances", "text", "test_list", "test_imports", "test_setup_code", "test", "entry_point"),
)
_DELIMITERS = ",;\t|"
_HEADER_REACH = 10  # rows; a title may stand above the header


@dataclass(frozen=True)
class Task:
    """A prompt, and what is known of its right answer."""

    prompt: str
    answer: str | None = None
    tests: str | None = None  # Python that fails if the answer's code is wrong
    test_hint: str = ""  # what the prompt must add for the tests to be passable
    mode: str | None = None


@dataclass(frozen=True)
class PromptFile:
    """What a file held."""

    tasks: list[Task]
    unused_columns: list[str]


def read_prompts(path: Path) -> list[str]:
    """The prompts alone."""
    return [task.prompt for task in read_tasks(path)]


def read_tasks(path: Path) -> list[Task]:
    """The prompts, with any answers and tests."""
    return read_prompt_file(path).tasks


def read_prompt_file(path: Path) -> PromptFile:
    """Reads any of the formats. A mistake is named by its line."""
    items = _read_items(path)
    records = (item for _, item in items if isinstance(item, dict))
    names = list(dict.fromkeys(_key(name) for record in records for name in record if name))
    used = (*_PROMPT_KEYS, *_OTHER_KEYS, *_answer_keys(names))
    tasks = [_task(item, f"{path}, {place}") for place, item in items]
    return PromptFile(tasks, [name for name in names if name not in used])


def _answer_keys(names: Collection[str]) -> list[str]:
    """A plain name for the answer, or else the one name that speaks of it."""
    alike = [name for name in names if _ANSWER_LIKE.search(name)]
    return [key for key in _ANSWER_KEYS if key in names] or alike[: len(alike) == 1]


def _sheet_as_csv(path: Path) -> str:
    """A workbook's first sheet. Formulas give the values that were last saved."""
    import openpyxl  # takes a while, and few files need it

    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
            rows = list(workbook.worksheets[0].values)
    except OSError as error:
        raise PlaygroundError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except Exception as error:  # its zip and XML readers share no base class
        raise PlaygroundError(f"{path} is not an Excel workbook. Save it again.") from error
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()


def _read_items(path: Path) -> list[tuple[str, Any]]:
    """Each prompt's text or record, with its place in the file."""
    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    text, ending = (
        (_sheet_as_csv(path), ".csv") if is_workbook else (read_text(path), path.suffix.lower())
    )
    if fenced := re.fullmatch(r"(\s*)```\w*(\n.*\n)```\s*", text, re.DOTALL):  # pasted from a chat
        text = fenced[1] + fenced[2]
    lines = [(n, line.strip()) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    whole = _parsed(text)
    is_lines = bool(lines) and isinstance(_parsed(lines[0][1]), dict)
    if whole is None and ending == ".json" and lines and not is_lines:
        whole = _json(path, text, 1)
    if isinstance(whole, list | dict):
        items = [(f"item {n}", item) for n, item in enumerate(_items_of(whole), 1)]
    elif ending in (".jsonl", ".ndjson") or is_lines:
        items = [(f"line {n}", _json(path, line, n)) for n, line in lines]
    else:
        table = _table(path, text, required=ending in (".csv", ".tsv"))
        items = table if table is not None else [(f"line {n}", line) for n, line in lines]
    if not items:
        raise PlaygroundError(f"{path} holds no prompts. Put one on each line.")
    return items


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _json(path: Path, text: str, first_line: int) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        cause = getattr(error, "msg", "too large")
        raise PlaygroundError(f"{path}, line {line} is not JSON ({cause}). Mend it.") from error


def _items_of(whole: list[Any] | dict[str, Any]) -> list[Any]:
    """The list itself, the one list that an object wraps, or else the object alone."""
    if isinstance(whole, list):
        return whole
    lists = [value for value in whole.values() if isinstance(value, list)]
    is_record = any(_key(key) in ("prompt", "question", "instruction", "turns") for key in whole)
    return lists[0] if len(lists) == 1 and not is_record else [whole]


def _key(name: str) -> str:
    return name.strip().lower()


def _rows(path: Path, text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """The rows that are not blank, each with the line that it starts on."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=delimiter != "\t")
    rows, line = [], 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                rows.append((line, [cell.strip() for cell in cells]))
            line = reader.line_num + 1
    except csv.Error as error:
        raise PlaygroundError(f"{path}, line {line}: {error}. Check its quotes.") from error
    return rows


def _table(path: Path, text: str, required: bool) -> list[tuple[str, Any]] | None:
    """Rows under a header that names a prompt column. Plain text gives None."""
    top = "\n".join(line[:2000] for line in text.split("\n")[: 3 * _HEADER_REACH])
    headers = [
        (-len(cells), line, delimiter)
        for delimiter in _DELIMITERS
        for line, cells in _rows(path, top, delimiter)[: _HEADER_REACH if required else 1]
        if any(_key(cell) in _PROMPT_KEYS for cell in cells)
    ]
    if not headers or (not required and min(headers)[0] == -1):
        return _headless_table(path, text) if required else None
    _, header_line, delimiter = min(headers, key=lambda header: (header[1], header[0]))
    (_, header), *rows = (row for row in _rows(path, text, delimiter) if row[0] >= header_line)
    names = [_key(name) for name in header]
    if len(named := [name for name in names if name in _PROMPT_KEYS]) != len(set(named)):
        raise PlaygroundError(f"{path}, line {header_line} names two prompt columns. Keep one.")
    _refuse_open_quote(path, rows, text)
    for line, cells in rows:
        if any(cells[len(names) :]):
            raise PlaygroundError(
                f"{path}, line {line} has {len(cells)} cells under a header of {len(names)}. "
                f"Put quotes around text that holds {delimiter!r}."
            )
    records = [(line, cells) for line, cells in rows if cells != header]
    return [(f"line {line}", dict(zip(names, cells, strict=False))) for line, cells in records]


def _refuse_open_quote(path: Path, rows: list[tuple[int, list[str]]], text: str) -> None:
    """An unclosed quote swallows the rest of the file into one cell."""
    if rows and "\n" in rows[-1][1][-1] and not text.rstrip(f" \n{_DELIMITERS}").endswith('"'):
        raise PlaygroundError(f"{path}, line {rows[-1][0]} opens a quote that is never closed.")


def _headless_table(path: Path, text: str) -> list[tuple[str, Any]]:
    """One column can only be prompts. With more there is no telling."""
    delimiter = "\t" if path.suffix.lower() == ".tsv" or "\t" in text else ","
    rows = _rows(path, text, delimiter)
    _refuse_open_quote(path, rows, text)
    wide = [line for line, cells in rows if any(cells[1:])]
    if (
        wide
        or (rows and _key(rows[0][1][0]) in _ANSWER_KEYS)
        or (rows and all(";" in cells[0] for _, cells in rows))
    ):
        raise PlaygroundError(
            f"{path}, line {(wide or [rows[0][0]])[0]} starts a table, but no header names "
            'a column "prompt". Add such a header.'
        )
    return [(f"line {line}", cells[0]) for line, cells in rows]


def _task(item: object, place: str) -> Task:
    fields = {_key(k): v for k, v in item.items()} if isinstance(item, dict) else {"prompt": item}
    prompt = next((fields[key] for key in _PROMPT_KEYS if key in fields), None)
    if isinstance(prompt, list) and prompt and isinstance(item, dict):
        prompt = prompt[0]  # a conversation's first turn
    if prompt is None and "test_list" in fields:  # MBPP as first published
        prompt = fields.get("text")
    if not isinstance(prompt, str) or not prompt.strip():
        raise PlaygroundError(f'{place} holds no prompt. Give it a "prompt" with some text.')
    instances = fields.get("instances")  # Self-Instruct keeps each task's input there
    if isinstance(instances, list) and instances and isinstance(instances[0], dict):
        prompt = f"{prompt}\n\n{instances[0].get('input') or ''}".strip()
    answers = (fields[key] for key in _answer_keys(fields))
    answer = next((answer for answer in answers if answer not in (None, "")), None)
    if isinstance(answer, dict):  # a form's values
        answer = json.dumps(answer, ensure_ascii=False)
    elif answer is not None:  # GSM8K's comes after its working
        answer = re.split(r"^#### ", str(answer), flags=re.MULTILINE)[-1].strip()
    return Task(prompt, answer, *_tests(fields))


def _tests(fields: dict[str, Any]) -> tuple[str | None, str]:
    asserts, imports = fields.get("test_list"), fields.get("test_imports")
    if isinstance(asserts, list) and asserts:  # MBPP
        setup = imports if isinstance(imports, list) else [fields.get("test_setup_code") or ""]
        return "\n".join(map(str, [*setup, *asserts])), f"\nIt must pass: {asserts[0]}"
    if fields.get("test") and fields.get("entry_point"):  # HumanEval
        return f"{fields['test']}\ncheck({fields['entry_point']})", ""
    return None, ""
