"""Prompt files: plain text with one prompt a line, CSV, TSV or Excel, JSON, or JSON Lines.

The prompts' column is never guessed. It is the one that the user names, or one with a plain name
such as "prompt" or "document", or the only one.
"""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.core.errors import PlaygroundError
from engine.core.prompts.records import Record, key_of, read_records

_PROMPT_KEYS = ("prompt", "prompts", "question", "questions", "instruction", "turns")
_DOCUMENT_KEYS = ("document", "documents")
_TEXT_KEYS = ("text", "input", "body", "message", "content")  # where none of those stands
_ANSWER_KEYS = ("answer", "answers", "expected")
_ANSWER_LIKE = re.compile(r"(?<![a-z])(answers?|expected|ground.?truth)(?![a-z])")
# What the known data sets keep beside a prompt, and that we read.
_OTHER_KEYS = (
    *("instances", "input", "test_list", "test_imports", "test_setup_code", "test", "entry_point"),
    "pin",
)


class ColumnError(PlaygroundError):
    """It is not plain which column of a file holds the prompts."""

    def __init__(self, path: Path, fault: str, columns: Sequence[str]) -> None:
        listed = ", ".join(f"“{name[:40]}”" for name in columns[:20])
        advice = 'Name one with --column, or give it the header "prompt" or "document".'
        super().__init__(f"{path} {fault} Its columns are {listed}. {advice}")
        self.columns = list(columns)


@dataclass(frozen=True)
class Task:
    """A prompt, and what is known of its right answer."""

    prompt: str
    answer: str | None = None
    tests: str | None = None  # Python that fails if the answer's code is wrong
    test_hint: str = ""  # what the prompt must add for the tests to be passable
    mode: str | None = None
    other_answers: tuple[str, ...] = ()  # that are right too
    pin: str | None = None  # words that its answer must keep


@dataclass(frozen=True)
class FileRow:
    """One row of a file: its own cells, and its task or else why it has none."""

    cells: dict[str, Any]
    task: Task | None
    problem: str = ""


@dataclass(frozen=True)
class PromptRows:
    """Every row of a file, good or bad."""

    rows: list[FileRow]
    columns: list[str]  # as the file writes them; a file of bare prompts has one, "document"
    column: str  # that the prompts were read from
    unused_columns: list[str]


@dataclass(frozen=True)
class PromptFile:
    """What a file held."""

    tasks: list[Task]
    unused_columns: list[str]
    column: str = ""  # that the prompts were read from


def read_prompts(path: Path, column: str | None = None) -> list[str]:
    """The prompts alone."""
    return [task.prompt for task in read_tasks(path, column=column)]


def read_tasks(
    path: Path, answer_columns: Collection[str] = (), column: str | None = None
) -> list[Task]:
    """The prompts, with any answers and tests."""
    return read_prompt_file(path, answer_columns, column).tasks


def read_prompt_file(
    path: Path, answer_columns: Collection[str] = (), column: str | None = None
) -> PromptFile:
    """The tasks of `read_rows`. A bad row is refused by its line."""
    read = read_rows(path, answer_columns, column)
    if problem := next((row.problem for row in read.rows if row.problem), None):
        raise PlaygroundError(problem)
    tasks = [row.task for row in read.rows if row.task]
    return PromptFile(tasks, read.unused_columns, read.column)


def read_rows(
    path: Path, answer_columns: Collection[str] = (), column: str | None = None
) -> PromptRows:
    """Reads any of the formats, with the prompts in `column` if that is given.

    Any `answer_columns` that the file has make one answer together, as a JSON object.
    """
    plain_keys = (*_PROMPT_KEYS, *_DOCUMENT_KEYS, *_TEXT_KEYS)
    records = read_records(path, [key_of(column)] if column else plain_keys)
    if not records:
        raise PlaygroundError(f"{path} holds no prompts. Put one on each line.")
    objects = [record.item for record in records if isinstance(record.item, dict)]
    names = {key_of(name): name for item in objects for name in item if name}
    keys = _prompt_keys(path, objects, names, column)
    answers = {name: key_of(name) for name in answer_columns if key_of(name) in names.keys() - keys}
    used = (*keys, *_OTHER_KEYS, *_answer_keys(names), *answers.values())
    read = names[keys[0]] if keys else "document"
    rows = [_row(path, record, keys, read, answers) for record in records]
    return PromptRows(
        rows, list(names.values()) or [read], read, [k for k in names if k not in used]
    )


def _prompt_keys(
    path: Path, objects: Sequence[dict[str, Any]], names: Mapping[str, str], column: str | None
) -> list[str]:
    """The key of the prompts. Objects that were written by hand may each use another."""
    if column:
        if key_of(column) not in names:
            raise ColumnError(
                path, f"has no column “{column[:40]}”.", [*names.values()] or ["unnamed"]
            )
        return [key_of(column)]
    plain = [key for key in names if key in _PROMPT_KEYS + _DOCUMENT_KEYS]
    keys = plain or [key for key in names if key in _TEXT_KEYS] or list(names.keys() - _ANSWER_KEYS)
    is_unclear = len(names) > 1 and not {*keys} <= {*plain, *_TEXT_KEYS}
    if (
        is_unclear
        or (names and not keys)
        or any(len({*map(key_of, item)} & {*keys}) > 1 for item in objects)
    ):
        raise ColumnError(path, "does not say plainly which column to read.", [*names.values()])
    return keys


def _answer_keys(names: Collection[str]) -> list[str]:
    """A plain name for the answer, or else the one name that speaks of it."""
    alike = [name for name in names if _ANSWER_LIKE.search(name)]
    return [key for key in _ANSWER_KEYS if key in names] or (alike if len(alike) == 1 else [])


def _row(
    path: Path, record: Record, keys: Sequence[str], column: str, answers: Mapping[str, str]
) -> FileRow:
    cells = record.item if isinstance(record.item, dict) else {column: record.item}
    fields = {key_of(name): value for name, value in cells.items()}
    key = next((key for key in keys if key in fields), key_of(column))
    prompt = fields.get(key)
    if isinstance(prompt, list) and prompt and key in _PROMPT_KEYS:
        prompt = prompt[0]  # a conversation's first turn
    if record.fault or not isinstance(prompt, str) or not prompt.strip():
        fault = record.fault or f"holds no prompt. Give it some text under “{column[:40]}”."
        return FileRow(cells, None, f"{path}, {record.place} {fault}")
    instances = fields.get("instances")  # Self-Instruct keeps there what Alpaca keeps in `input`
    holder = instances[0] if isinstance(instances, list) and instances else fields
    if key in _PROMPT_KEYS and isinstance(holder, dict) and holder.get("input"):
        prompt = f"{prompt}\n\n{holder['input']}".strip()
    given = (fields[key] for key in _answer_keys(fields))
    known = {name: fields.get(key) for name, key in answers.items()} or None
    answer, *others = _accepted(known or next((a for a in given if a not in (None, "")), None))
    pin = str(fields["pin"]) if fields.get("pin") else None
    task = Task(prompt, answer, *_tests(fields), other_answers=tuple(filter(None, others)), pin=pin)
    return FileRow(cells, task)


def _accepted(answer: object) -> Sequence[str | None]:
    """Each right answer as text. An object stays JSON."""
    if isinstance(answer, dict) and isinstance(answer.get("text"), list):  # as SQuAD lists them
        answer = answer["text"]
    if isinstance(answer, list):
        return [str(one).strip() for one in answer] or [None]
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
