"""A form: the fields that a user wants from a document, written as `--fields` takes them."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, cast

from engine.checks.numerals import find_numerals
from engine.core.errors import PlaygroundError

MOST_FIELDS = 24
MOST_LABELS = 24
LONGEST_NAME = 200  # characters, of a field or a label
LONGEST_DOCUMENT = 1500  # tokens
YES_NO = ("yes", "no")
EXAMPLE_FIELDS = "customer name, total: number, urgency: low|medium|high"

FieldKind = Literal["text", "number", "integer", "boolean", "choice"]
Value = str | int | float | bool | None

_SIGN = re.compile(r"\\[\\,:|*\s]|.", re.DOTALL)  # a character, with its backslash if it has one
_KINDS: dict[str, FieldKind] = {
    **dict.fromkeys(("", "text", "string"), "text"),
    **dict.fromkeys(("boolean", "bool", "yes/no", "yes or no"), "boolean"),
    **dict.fromkeys(("number", "float"), "number"),
    **dict.fromkeys(("integer", "int"), "integer"),
}


@dataclass(frozen=True)
class FormField:
    """One blank of a form."""

    name: str
    kind: FieldKind = "text"
    labels: tuple[str, ...] = ()  # of a choice or a boolean
    required: bool = False  # it takes its likeliest value, even where the document is silent

    def __str__(self) -> str:
        kind = "|".join(map(_escaped, self.labels)) if self.kind == "choice" else self.kind
        return _escaped(self.name) + "*" * self.required + f": {kind}" * (self.kind != "text")

    @property
    def is_numeric(self) -> bool:
        """Whether its value is a JSON number."""
        return self.kind in ("number", "integer")

    @property
    def slots(self) -> int:
        """How many masks it starts with. A longer value runs on past them."""
        return 2 if self.labels else 6

    def value_of(self, words: str) -> Value:
        """The JSON value that these words, from the document or the labels, stand for."""
        if not words:
            return None
        if self.is_numeric:
            return next(iter(find_numerals(words).values()), None)
        return words == YES_NO[0] if self.kind == "boolean" else words


@dataclass(frozen=True)
class FieldState:
    """What has settled of one field's value. An absent one ends with no tokens."""

    first: int = 0  # the place that it starts at
    tokens: int = 0
    has_ended: bool = False


def parse_form(written: str) -> tuple[FormField, ...]:
    """Reads fields with commas or new lines between. A backslash makes the next sign plain."""
    return checked_form(parse_field(part) for part in _split(written, ",\n") if part.strip())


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
    if known := _KINDS.get(kind.strip().lower()):
        return FormField(name, known, YES_NO if known == "boolean" else (), required)
    if len(labels := _split(kind, "|")) < 2:
        raise PlaygroundError(
            f"The field {name[:60]!r} has the unknown kind {kind.strip()[:60]!r}. After the "
            "colon, put number, integer, boolean, or labels such as low|high."
        )
    return FormField(
        name, "choice", tuple(dict.fromkeys(filter(None, map(_plain, labels)))), required
    )


def form_of_record(record: Mapping[str, object]) -> tuple[FormField, ...]:
    """The fields of a known answer. A key may give its kind; otherwise its value shows it."""

    def field_of(key: str, value: object) -> FormField:
        kind = key.rpartition(":")[2].strip().lower()
        is_declared = ":" in key and ("|" in kind or (kind and kind in _KINDS))
        field = parse_field(key) if is_declared else FormField(key)
        if field.kind == "text" and isinstance(value, bool):
            return replace(field, kind="boolean", labels=YES_NO)
        if field.kind == "text" and isinstance(value, int | float):
            return replace(field, kind="number")
        return field

    return checked_form(field_of(key, value) for key, value in record.items())


def known_values(answer: str | None, fields: str | None = None) -> dict[FormField, Value]:
    """Each field's right value, if `answer` is a JSON object. `fields` overrides their kinds."""
    record = None
    with suppress(ValueError, RecursionError):
        record = json.loads(answer or "")
    if not isinstance(record, dict):
        return {}
    declared = {field.name: field for field in parse_form(fields)} if fields else {}
    known = {}
    for own, value in zip(form_of_record(record), record.values(), strict=True):
        if isinstance(value, list | dict):
            raise PlaygroundError(f"The value of {own.name[:60]!r} is nested. Give one value.")
        field = declared.get(own.name, own)
        known[field] = as_value_of(field, value)
    return known


def as_value_of(field: FormField, value: object) -> Value:
    """A value in its field's own type. A spreadsheet has only text, and an empty cell for null."""
    if value is None or not (words := str(value).strip()):
        return None
    if isinstance(value, bool) and field.kind == "choice" and set(field.labels) == set(YES_NO):
        return YES_NO[not value]
    if field.kind == "boolean":
        return {"yes": True, "true": True, "no": False, "false": False}.get(words.lower(), words)
    if field.is_numeric:
        is_number = isinstance(value, int | float)
        return cast(Value, value) if is_number else next(iter(find_numerals(words).values()), words)
    return words


def checked_form(fields: Iterable[FormField]) -> tuple[FormField, ...]:
    """These fields, unless they make no form that can be filled."""
    form = tuple(fields)
    if not form:
        raise PlaygroundError(f'Name the fields to fill, such as "{EXAMPLE_FIELDS}".')
    if len(form) > MOST_FIELDS:
        raise PlaygroundError(
            f"A form takes up to {MOST_FIELDS} fields, not {len(form):,}. Split it in parts."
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
    name, count = Counter(field.name for field in form).most_common(1)[0]
    if count > 1:
        raise PlaygroundError(f"The field {name[:60]!r} is named twice. Rename or remove one.")
    return form


def _split(text: str, separators: str) -> list[str]:
    """Cuts at each separator that no backslash stands before."""
    parts: list[list[str]] = [[]]
    for sign in _SIGN.findall(text):
        if len(sign) == 1 and sign in separators:
            parts.append([])
        else:
            parts[-1].append(sign)
    return ["".join(part) for part in parts]


def _escaped(text: str) -> str:
    return re.sub(r"[\\,:|*\n]|^\s|\s$", r"\\\g<0>", text)


def _plain(text: str) -> str:
    """Without its backslashes, and without the white space around it."""
    signs = _SIGN.findall(text)
    kept = [n for n, sign in enumerate(signs) if not sign.isspace()]
    return "".join(sign[-1] for sign in signs[kept[0] : kept[-1] + 1]) if kept else ""
