"""Prompt files: plain text with one prompt a line, CSV, TSV or Excel, JSON, or JSON Lines."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.core.errors import PlaygroundError
from engine.core.files import read_text
from engine.core.tables import NumberedRows, csv_rows, sheet_rows

_PROMPT_KEYS = ("prompt", "prompts", "question", "questions", "instruction", "turns")
# These name the prompt only where none of those does.
_DOCUMENT_KEYS = ("document", "documents", "text", "input", "body", "message", "email", "content")
_ANSWER_KEYS = ("answer", "answers", "expected")
_ANSWER_LIKE = re.compile(r"(?<![a-z])(answers?|expected|ground.?truth)(?![a-z])")
# What the known data sets keep beside a prompt, and that we read.
_OTHER_KEYS = (
    *("instances", "input", "test_list", "test_imports", "test_setup_code", "test", "entry_point"),
)
_DELIMITERS = ",;\t|"
_MOST_BYTES = 50 * 10**6
_HEADER_REACH = 10  # rows; a title may stand above the header


@dataclass(frozen=True)
class Task:
    """A prompt, and what is known of its right answer."""

    prompt: str
    answer: str | None = None
    tests: str | None = None  # Python that fails if the answer's code is wrong
    test_hint: str = ""  # what the prompt must add for the tests to be passable
    mode: str | None = None
    other_answers: tuple[str, ...] = ()  # that are right too


@dataclass(frozen=True)
class PromptFile:
    """What a file held."""

    tasks: list[Task]
    unused_columns: list[str]


def read_prompts(path: Path) -> list[str]:
    """The prompts alone."""
    return [task.prompt for task in read_tasks(path)]


def read_tasks(path: Path, answer_columns: Collection[str] = ()) -> list[Task]:
    """The prompts, with any answers and tests."""
    return read_prompt_file(path, answer_columns).tasks


def read_prompt_file(path: Path, answer_columns: Collection[str] = ()) -> PromptFile:
    """Reads any of the formats. A mistake is named by its line.

    Any `answer_columns` that the file has make one answer together, as a JSON object.
    """
    items = _read_items(path)
    records = (item for _, item in items if isinstance(item, dict))
    names = list(dict.fromkeys(_key(name) for record in records for name in record if name))
    documents = [key for key in _DOCUMENT_KEYS if key in names and not {*names} & {*_PROMPT_KEYS}]
    prompt_keys = (*_PROMPT_KEYS, *documents[:1])
    columns = {
        name: _key(name) for name in answer_columns if _key(name) in {*names} - {*prompt_keys}
    }
    used = (*prompt_keys, *_OTHER_KEYS, *_answer_keys(names), *columns.values())
    tasks = [_task(item, f"{path}, {place}", prompt_keys, columns) for place, item in items]
    return PromptFile(tasks, [name for name in names if name not in used])


def _answer_keys(names: Collection[str]) -> list[str]:
    """A plain name for the answer, or else the one name that speaks of it."""
    alike = [name for name in names if _ANSWER_LIKE.search(name)]
    return [key for key in _ANSWER_KEYS if key in names] or alike[: len(alike) == 1]


def _read_items(path: Path) -> list[tuple[str, Any]]:
    """Each prompt's text or record, with its place in the file."""
    if (ending := path.suffix.lower()) in (".xlsx", ".xlsm"):
        items = _records(path, sheet_rows(path), "")
    else:
        items = _text_items(path, read_text(path, _MOST_BYTES), ending)
    if not items:
        raise PlaygroundError(f"{path} holds no prompts. Put one on each line.")
    return items


def _text_items(path: Path, text: str, ending: str) -> list[tuple[str, Any]]:
    if fenced := re.fullmatch(r"(\s*)```\w*(\n.*\n)```", text.rstrip(), re.DOTALL):  # from a chat
        text = fenced[1] + fenced[2]
    lines = [(n, line.strip()) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    whole = _parsed(text)
    is_lines = bool(lines) and isinstance(_parsed(lines[0][1]), dict)
    if whole is None and ending == ".json" and lines and not is_lines:
        whole = _json(path, text, 1)
    if isinstance(whole, list | dict):
        return [(f"item {n}", item) for n, item in enumerate(_items_of(whole), 1)]
    if ending in (".jsonl", ".ndjson") or is_lines:
        return [(f"line {n}", _json(path, line, n)) for n, line in lines]
    if not (delimiter := _delimiter(path, text, ending)):
        return [(f"line {n}", line) for n, line in lines]
    rows = csv_rows(path, text, delimiter)
    if rows and "\n" in rows[-1][1][-1] and not text.rstrip(f" \n{_DELIMITERS}").endswith('"'):
        raise PlaygroundError(f"{path}, line {rows[-1][0]} opens a quote that is never closed.")
    return _records(path, rows, delimiter)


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


def _header(rows: NumberedRows) -> tuple[int, list[str]] | None:
    """The row that names a prompt column. Failing that, the first may name a document's."""
    naming = (row for row in rows[:_HEADER_REACH] if {*map(_key, row[1])} & {*_PROMPT_KEYS})
    otherwise = (row for row in rows[:1] if {*map(_key, row[1])} & {*_DOCUMENT_KEYS})
    return next(naming, None) or next(otherwise, None)


def _delimiter(path: Path, text: str, ending: str) -> str | None:
    """The one under which the file has a header. Plain text has none."""
    is_table = ending in (".csv", ".tsv")
    lines = text.lstrip("\n").split("\n", 3 * _HEADER_REACH)[: 3 * _HEADER_REACH if is_table else 1]
    top = "\n".join(line[:2000] for line in lines)
    headers = {
        sign: header for sign in _DELIMITERS if (header := _header(csv_rows(path, top, sign)))
    }
    best = min(headers, key=lambda sign: (headers[sign][0], -len(headers[sign][1])), default=None)
    if best and (is_table or len(headers[best][1]) > 1):
        return best
    return ("\t" if ending == ".tsv" or "\t" in text else ",") if is_table else None


def _records(path: Path, rows: NumberedRows, delimiter: str) -> list[tuple[str, Any]]:
    """The rows under the header. With no header, one column can only be prompts."""
    if not (found := _header(rows)):
        wide = [line for line, cells in rows if any(cells[1:])]
        is_table = rows and (
            _key(rows[0][1][0]) in _ANSWER_KEYS or all(";" in c[0] for _, c in rows)
        )
        if wide or is_table:
            raise PlaygroundError(
                f"{path}, line {(wide or [rows[0][0]])[0]} starts a table, but no header names "
                'a column "prompt". Add such a header.'
            )
        return [(f"line {line}", cells[0]) for line, cells in rows]
    header_line, header = found
    names = [_key(name) for name in header]
    if len(named := [name for name in names if name in _PROMPT_KEYS]) != len(set(named)):
        raise PlaygroundError(f"{path}, line {header_line} names two prompt columns. Keep one.")
    rows = [(line, cells) for line, cells in rows if line > header_line and cells != header]
    for line, cells in rows:
        if any(cells[len(names) :]):
            raise PlaygroundError(
                f"{path}, line {line} has {len(cells)} cells under a header of {len(names)}. "
                f"Put quotes around text that holds {delimiter!r}."
            )
    return [(f"line {line}", dict(zip(names, cells, strict=False))) for line, cells in rows]


def _task(item: object, place: str, prompt_keys: Sequence[str], columns: Mapping[str, str]) -> Task:
    fields = {_key(k): v for k, v in item.items()} if isinstance(item, dict) else {"prompt": item}
    key = next((key for key in prompt_keys if key in fields), "")
    prompt = fields.get(key)
    if isinstance(prompt, list) and prompt and isinstance(item, dict):
        prompt = prompt[0]  # a conversation's first turn
    if not isinstance(prompt, str) or not prompt.strip():
        raise PlaygroundError(f'{place} holds no prompt. Give it a "prompt" with some text.')
    instances = fields.get("instances")  # Self-Instruct keeps there what Alpaca keeps in `input`
    holder = instances[0] if isinstance(instances, list) and instances else fields
    if key != "input" and isinstance(holder, dict) and holder.get("input"):
        prompt = f"{prompt}\n\n{holder['input']}".strip()
    answers = (fields[key] for key in _answer_keys(fields))
    known = {name: fields.get(column) for name, column in columns.items()} or None
    answer, *others = _accepted(
        known or next((given for given in answers if given not in (None, "")), None)
    )
    return Task(prompt, answer, *_tests(fields), other_answers=tuple(filter(None, others)))


def _accepted(answer: object) -> Sequence[str | None]:
    """Each right answer as text. An object stays JSON."""
    if isinstance(answer, dict) and isinstance(answer.get("text"), list):  # as SQuAD lists them
        answer = answer["text"]
    if isinstance(answer, list):
        return [str(item).strip() for item in answer] or [None]
    if isinstance(answer, dict):
        return [json.dumps(answer, ensure_ascii=False)]
    # GSM8K's comes after its working.
    return [None if answer is None else re.split(r"^#### ", str(answer), flags=re.M)[-1].strip()]


def _tests(fields: dict[str, Any]) -> tuple[str | None, str]:
    asserts, imports = fields.get("test_list"), fields.get("test_imports")
    if isinstance(asserts, list) and asserts:  # MBPP
        setup = imports if isinstance(imports, list) else [fields.get("test_setup_code") or ""]
        return "\n".join(map(str, [*setup, *asserts])), f"\nIt must pass: {asserts[0]}"
    if fields.get("test") and fields.get("entry_point"):  # HumanEval
        return f"{fields['test']}\ncheck({fields['entry_point']})", ""
    return None, ""
