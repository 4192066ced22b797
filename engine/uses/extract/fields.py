"""A form: the fields that a user wants from a document, written as `--fields` takes them."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, cast

from engine.checks.numerals import find_numerals
from engine.core.errors import PlaygroundError

MOST_FIELDS = 24
MOST_LABELS = 24
LONGEST_NAME = 200  # characters, of a field or a label
LONGEST_DOCUMENT = 24_000  # tokens. A table of 10,000 words and numbers takes about as many.
YES_NO = ("yes", "no")
EXAMPLE_FIELDS = "customer name, total: number, urgency: low|medium|high"

FieldKind = Literal["text", "number", "integer", "boolean", "choice", "rows"]
Scalar = str | int | float | bool | None
Value = Scalar | list[Any]  # a list holds scalars, and rows hold a dictionary each

_SIGN = re.compile(r'\\[\\,;:|*\s"\[\]]|.', re.DOTALL)  # a character, with its backslash if any
_KINDS: dict[str, FieldKind] = {
    **dict.fromkeys(("", "text", "string"), "text"),
    **dict.fromkeys(("boolean", "bool", "yes/no", "yes or no"), "boolean"),
    **dict.fromkeys(("number", "float"), "number"),
    **dict.fromkeys(("integer", "int"), "integer"),
}
_LIST = re.compile(r"list(?: of (text|string|number|float|integer|int)s?)?")
_SIGNS_IN_QUOTES = r'[\\"|]'
_DESCRIBED = re.compile(r'(?:^|(?<=[^|\s])\s+)"[^"]*"$')


@dataclass(frozen=True)
class FormField:
    """A node of a form's tree: one value, a list of values, or rows that have columns."""

    name: str
    kind: FieldKind = "text"
    labels: tuple[str, ...] = ()  # of a choice or a boolean
    required: bool = False  # it takes its likeliest value, even where the document is silent
    description: str = ""  # which the model reads
    is_list: bool = False  # it takes every value of its kind that the document gives
    columns: tuple["FormField", ...] = ()  # of rows
    table: str = ""  # in a blank that is a column: the name of its rows

    def __str__(self) -> str:
        kind: str = "" if self.kind == "text" else self.kind
        if self.kind == "choice":
            kind = "|".join(map(_escaped, self.labels))
        elif self.columns:
            kind = f"[{format_form(self.columns)}]"
        elif self.is_list:
            kind = f"list of {kind}s" if kind else "list"
        if self.description:
            kind = f'{kind} "{_escaped(self.description, _SIGNS_IN_QUOTES)}"'.lstrip()
        name = _escaped(self.name) + ("*" if self.required else "")
        return f"{name}: {kind}" if kind else name

    @property
    def is_numeric(self) -> bool:
        """Whether its values are JSON numbers."""
        return self.kind in ("number", "integer")

    @property
    def masks(self) -> int:
        """How many masks its blank starts with. A longer value runs on past them."""
        return 1 if self.is_list else 2 if self.labels else 3

    def value_of(self, words: str) -> Scalar:
        """The JSON value that these words, from the document or the labels, stand for."""
        if not words:
            return None
        if self.is_numeric:
            return next(iter(find_numerals(words).values()), None)
        return words == YES_NO[0] if self.kind == "boolean" else words


class ItemSpan(NamedTuple):
    """An unbroken run of places."""

    first: int
    length: int


@dataclass(frozen=True)
class FieldState:
    """What has settled of one blank. An absent value ends with no tokens."""

    first: int = 0  # the place that its value, or a list's unfinished item, starts at
    tokens: int = 0
    has_ended: bool = False
    items: tuple[ItemSpan, ...] = ()  # a list's finished items


def blanks_of(form: Iterable[FormField]) -> tuple[FormField, ...]:
    """The leaves of the tree, which the model fills. Each column of rows is filled as a list."""
    return tuple(
        replace(leaf, is_list=True, table=field.name) if field.columns else leaf
        for field in form
        for leaf in field.columns or [field]
    )


def parse_form(written: str) -> tuple[FormField, ...]:
    """Reads fields parted by commas, semicolons or lines. A backslash makes a sign plain."""
    return checked_form(map(parse_field, _written_fields(written)))


def field_names(written: str | None) -> list[str]:
    """The names in a form, if one is given."""
    return [field.name for field in parse_form(written)] if written else []


def format_form(fields: Iterable[FormField]) -> str:
    """What `parse_form` reads back as these fields."""
    return ", ".join(map(str, fields))


def parse_field(written: str) -> FormField:
    """Reads `name`, `name: kind` or `name: label|label`."""
    name, *rest = _split(written, ":")
    *before, last = _split(name, "*")
    required = bool(before) and not last.strip()
    name, kind = _plain("*".join(before) if required else name), ":".join(rest)
    field, shape = FormField(name, required=required), _hiding_escapes(kind)
    kind = kind[len(shape) - len(shape.lstrip()) : len(shape.rstrip())]
    if described := _DESCRIBED.search(_hiding_escapes(kind)):
        description = _plain(kind[described.start() :].lstrip()[1:-1])
        kind, field = kind[: described.start()], replace(field, description=description)
    if known := _KINDS.get(kind.lower()):
        return replace(field, kind=known, labels=YES_NO if known == "boolean" else ())
    if listed := _LIST.fullmatch(kind.lower()):
        return replace(field, kind=_KINDS[listed[1] or ""], is_list=True)
    if re.fullmatch(r"\[(?!.*]\s*\|).*]", _hiding_escapes(kind), re.DOTALL):  # but not [a]|[b]
        return replace(field, kind="rows", columns=parse_form(kind[1:-1]))
    if len(labels := _split(kind, "|")) < 2:
        raise PlaygroundError(
            f"The field {name[:60]!r} has the unknown kind {kind[:60]!r}. After the colon, put "
            "number, integer, boolean, list, labels such as low|high, columns such as "
            '[name, price: number], or a "description" in quotes.'
        )
    return replace(
        field, kind="choice", labels=tuple(dict.fromkeys(filter(None, map(_plain, labels))))
    )


def form_of_record(record: Mapping[str, object]) -> tuple[FormField, ...]:
    """The fields of a known answer. A key may give its kind; otherwise its value shows it."""

    def field_of(key: str, value: object) -> FormField:
        field = FormField(key)
        if ":" in key.rstrip(": "):
            with suppress(PlaygroundError):  # then the colon is a part of its name
                field = parse_field(key)
        if field.kind != "text" or field.is_list:
            return field
        if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
            cells = {name: cell for row in value for name, cell in row.items() if cell is not None}
            return replace(field, kind="rows", columns=form_of_record(value[0] | cells))
        if isinstance(value, list):
            field, value = replace(field, is_list=True), next(iter(value), None)
        elif isinstance(value, bool):
            return replace(field, kind="boolean", labels=YES_NO)
        return replace(field, kind="number") if isinstance(value, int | float) else field

    return checked_form(field_of(key, value) for key, value in record.items())


def known_values(answer: str | None, fields: str | None = None) -> dict[FormField, Value]:
    """Each field's right value, if `answer` is a JSON object. `fields` overrides their kinds."""
    record = None
    with suppress(ValueError, RecursionError):
        record = json.loads(answer or "")
    if not isinstance(record, dict):
        return {}
    declared = {field.name: field for field in parse_form(fields)} if fields else {}
    form = (declared.get(field.name, field) for field in form_of_record(record))
    return {f: as_value_of(f, value) for f, value in zip(form, record.values(), strict=True)}


def as_value_of(field: FormField, value: object) -> Value:
    """A value in its field's own type. A spreadsheet has only text, and an empty cell for null."""
    if not (field.is_list or field.columns):
        return _as_scalar_of(field, value)
    if isinstance(value, str) and value.startswith("["):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    items = value if isinstance(value, list) else [] if value in (None, "") else [value]
    if field.is_list:
        return [_as_scalar_of(field, item) for item in items]
    rows = (
        {key.partition(":")[0]: cell for key, cell in row.items()} | row
        for row in items
        if isinstance(row, dict)
    )
    return [{c.name: _as_scalar_of(c, row.get(c.name)) for c in field.columns} for row in rows]


def _as_scalar_of(field: FormField, value: object) -> Scalar:
    if isinstance(value, list | dict):
        raise PlaygroundError(f"The value of {field.name[:60]!r} is nested. Give one value.")
    if value is None or not (words := str(value).strip()):
        return None
    if isinstance(value, bool) and field.kind == "choice" and set(field.labels) == set(YES_NO):
        return YES_NO[not value]
    if field.kind == "boolean":
        return {"yes": True, "true": True, "no": False, "false": False}.get(words.lower(), words)
    if field.is_numeric:
        is_number = isinstance(value, int | float)
        return (
            cast(Scalar, value) if is_number else next(iter(find_numerals(words).values()), words)
        )
    return words


def checked_form(fields: Iterable[FormField]) -> tuple[FormField, ...]:
    """These fields, unless they make no form that can be filled."""
    form = tuple(fields)
    if not form:
        raise PlaygroundError(f'Name the fields to fill, such as "{EXAMPLE_FIELDS}".')
    if (count := len(blanks_of(form))) > MOST_FIELDS:
        raise PlaygroundError(
            f"A form takes up to {MOST_FIELDS} fields, not {count:,}. Split it in parts."
        )
    for field in form:
        shown = repr(field.name[:60])
        if not field.name.strip():
            raise PlaygroundError("A field has no name. Put one before its colon.")
        if max(map(len, (field.name, *field.labels))) > LONGEST_NAME:
            raise PlaygroundError(
                f"The field {shown} has a name or label of over {LONGEST_NAME} characters. "
                "Shorten it."
            )
        if field.kind == "choice" and not 1 < len(field.labels) <= MOST_LABELS:
            raise PlaygroundError(
                f"The field {shown} has {len(field.labels):,} labels. Give it 2 to {MOST_LABELS}."
            )
        if any(column.labels or column.is_list or column.columns for column in field.columns):
            raise PlaygroundError(
                f"A column of {shown} is a choice, a boolean, a list or rows. A row's cells are "
                "the document's own words or numbers, so make it text, number or integer."
            )
    name, count = Counter(field.name for field in form).most_common(1)[0]
    if count > 1:
        raise PlaygroundError(f"The field {name[:60]!r} is named twice. Rename or remove one.")
    return form


def _written_fields(written: str) -> list[str]:
    """Cuts a form into its fields. Quotes and brackets hold commas only after a field's colon."""
    fields, closers = [""], list[str]()
    kind: str | None = None  # what has followed the colon, once there is one
    for sign in _SIGN.findall(written):
        if sign in (",", ";", "\n") and '"' not in closers:
            kind = None
            if not closers:
                fields.append("")
                continue
        elif closers and sign == closers[-1]:
            kind = closers.pop()
        elif kind is None:
            kind = "" if sign == ":" else None
        elif '"' not in closers:
            if sign == "[" and not kind.strip():
                closers.append("]")
            elif sign == '"' and _DESCRIBED.search(f'{kind.lstrip()}""'):
                closers.append(sign)
            kind = None if closers[-1:] == ["]"] and sign == "[" else kind + _hiding_escapes(sign)
        fields[-1] += sign
    if closers:
        raise PlaygroundError(f"{fields[-1].strip()[:60]!r} lacks its closing {closers[-1]}.")
    return [field for field in fields if field.strip()]


def _hiding_escapes(text: str) -> str:
    """The text at its own length, with letters for each sign that a backslash made plain."""
    return "".join("xx" if len(sign) == 2 else sign for sign in _SIGN.findall(text))


def _split(text: str, separators: str) -> list[str]:
    """Cuts at each separator that no backslash stands before."""
    parts: list[list[str]] = [[]]
    for sign in _SIGN.findall(text):
        if len(sign) == 1 and sign in separators:
            parts.append([])
        else:
            parts[-1].append(sign)
    return ["".join(part) for part in parts]


def _escaped(text: str, signs: str = r'[\\,;:|*\n"\[\]]') -> str:
    return re.sub(rf"{signs}|^\s|\s$", r"\\\g<0>", text)


def _plain(text: str) -> str:
    """Without its backslashes, and without the white space around it."""
    signs = _SIGN.findall(text)
    kept = [n for n, sign in enumerate(signs) if not sign.isspace()]
    return "".join(sign[-1] for sign in signs[kept[0] : kept[-1] + 1]) if kept else ""
