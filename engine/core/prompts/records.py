"""The records of a prompt file: the lines of a text, the rows of a table, or JSON's objects."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from engine.core.errors import PlaygroundError
from engine.core.files import read_text
from engine.core.prompts.tables import NumberedRows, csv_rows, sheet_rows

_DELIMITERS = ",;\t|"
_MOST_BYTES = 50 * 10**6
_HEADER_REACH = 10  # rows; a title may stand above the header


class Record(NamedTuple):
    """One line, row or object."""

    place: str  # such as "line 3"
    item: Any  # a dictionary of its columns, or else the prompt alone
    fault: str = ""  # what is wrong with it, as the rest of a sentence


def key_of(name: str) -> str:
    """Columns are named without regard to capitals, or to spaces around the name."""
    return name.strip().lower()


def read_records(path: Path, sought: Collection[str]) -> list[Record]:
    """Reads any of the formats. `sought` are the keys that the prompts' column may have."""
    if (ending := path.suffix.lower()) in (".xlsx", ".xlsm"):
        return _table_records(path, sheet_rows(path), sought, "")
    text = read_text(path, _MOST_BYTES)
    if fenced := re.fullmatch(r"(\s*)```\w*(\n.*\n)```", text.rstrip(), re.DOTALL):  # from a chat
        text = fenced[1] + fenced[2]
    lines = [(n, line.strip()) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    whole = _json_record(text, 1)
    is_lines = bool(lines) and isinstance(_json_record(lines[0][1], 1).item, dict)
    if whole.fault and ending == ".json" and lines and not is_lines:
        raise PlaygroundError(f"{path}, {whole.place} {whole.fault}")
    if isinstance(whole.item, list | dict):
        return [Record(f"item {n}", item) for n, item in enumerate(_items(whole.item, sought), 1)]
    if ending in (".jsonl", ".ndjson") or is_lines:
        return [_json_record(line, n) for n, line in lines]
    if delimiter := _delimiter(text, ending, sought):
        return _table_records(path, csv_rows(path, text, delimiter), sought, delimiter)
    return [Record(f"line {n}", line) for n, line in lines]


def _json_record(text: str, line: int) -> Record:
    try:
        return Record(f"line {line}", json.loads(text))
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        cause = getattr(error, "msg", "too large")
        return Record(f"line {line}", None, f"is not JSON ({cause}). Mend it.")


def _items(whole: list[Any] | dict[str, Any], sought: Collection[str]) -> list[Any]:
    """The list itself, the one list that an object wraps, or else the object alone."""
    if isinstance(whole, list):
        return whole
    lists = {key_of(key): value for key, value in whole.items() if isinstance(value, list)}
    if len(lists) != 1:
        return [whole]
    ((name, items),) = lists.items()
    is_record = name == "turns" or any(
        key_of(key) in sought for key in whole if key_of(key) != name
    )
    # A list of plain texts beside other values may as well be one record's tags.
    holds_prompts = len(whole) == 1 or name in sought or all(isinstance(i, dict) for i in items)
    return items if holds_prompts and not is_record else [whole]


def _delimiter(text: str, ending: str, sought: Collection[str]) -> str | None:
    """The one under which a first line names the prompts' column. Plain text has none."""
    is_table = ending in (".csv", ".tsv")
    lines = text.lstrip("\n").split("\n", _HEADER_REACH)[: _HEADER_REACH if is_table else 1]
    for line in (line[:2000] for line in lines):
        parted = {sign: [key_of(c).strip('"') for c in line.split(sign)] for sign in _DELIMITERS}
        naming = [sign for sign, keys in parted.items() if sign in line and {*keys} & {*sought}]
        if naming:
            return max(naming, key=line.count)
        if key_of(line).strip('"') in sought:
            break
    if not is_table:
        return None
    if ending == ".tsv" or "\t" in lines[0]:
        return "\t"
    return ";" if all(";" in line for line in lines if line) else ","


def _possible_headers(rows: NumberedRows) -> Iterator[tuple[int, list[str]]]:
    """The first row, and any that has only a title above it. A row of data is never one."""
    widest = 0
    for index, (line, cells) in enumerate(rows[:_HEADER_REACH]):
        width = max(n for n, cell in enumerate(cells, 1) if cell)
        follows_title = index == 1 and line > rows[0][0] + 1 and widest <= width
        if width > widest or follows_title:
            yield line, cells[:width]
        widest = max(widest, width)


def _table_records(
    path: Path, rows: NumberedRows, sought: Collection[str], delimiter: str
) -> list[Record]:
    """The rows under the header. One column with no known header can only be prompts."""
    headers = list(_possible_headers(rows))
    naming = [header for header in headers if {*map(key_of, header[1])} & {*sought}]
    if not naming and not any(cell for _, cells in rows for cell in cells[1:]):
        return [Record(f"line {line}", cells[0]) for line, cells in rows]
    header_line, header = naming[0] if naming else next((h for h in headers if h[1][1:]), rows[0])
    names: list[str] = []
    for number, name in enumerate(header, 1):
        if key_of(name) in sought and key_of(name) in map(key_of, names):
            raise PlaygroundError(f"{path}, line {header_line} names two prompt columns. Keep one.")
        is_new = name and key_of(name) not in map(key_of, names)
        names.append(name if is_new else f"{name} (column {number})".strip())

    def record(line: int, cells: list[str]) -> Record:
        fault = ""
        if any(cells[len(names) :]):
            fault = f"has {len(cells)} cells under a header of {len(names)}. "
            fault += (
                f"Put quotes around text that holds {delimiter!r}." if delimiter else "Name each."
            )
        return Record(
            f"line {line}", dict(zip(names, cells + [""] * len(names), strict=False)), fault
        )

    return [
        record(*row) for row in rows if row[0] > header_line and row[1][: len(header)] != header
    ]
