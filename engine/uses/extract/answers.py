"""A filled form as JSON: how a chat model is asked for one, and how its answer is read."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from engine.core.errors import PlaygroundError
from engine.uses.extract.fields import FormField, Value, as_value_of

_PAIR = re.compile(r'"((?:[^"\\\n]|\\.)*)"\s*:\s*("(?:[^"\\\n]|\\.)*"|[^\s,{}\[\]"][^,}\n]*)')
_NOTHING = ("null", "none", "n/a", "unknown", "not specified", "not provided", "not mentioned")


def request_for(document: str, form: Sequence[FormField]) -> str:
    """Asks a chat model for the same JSON, in few words, since reading them is timed too."""
    keys = _keys(form)
    return (
        f"{document}\n\nFrom the text above, give one JSON object with the keys {keys}. "
        "Use null where it does not say."
    )


def read_answer(text: str, form: Sequence[FormField]) -> dict[str, Value]:
    """The fields that a text gives. It forgives other spellings of a key, and broken JSON."""
    given: dict[str, object] = {}
    with suppress(ValueError, RecursionError):
        given = json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    for key, written in _PAIR.findall(text):
        value: object = written.strip()
        with suppress(ValueError):
            key, value = json.loads(f'"{key}"'), json.loads(written)
        given.setdefault(key, value)
    loosely = {_bare(key): value for key, value in reversed(given.items())}
    values = {}
    for field in form:
        if field.name in given or _bare(field.name) in loosely:
            value = given.get(field.name, loosely.get(_bare(field.name)))
            is_nothing = str(value).lower() in _NOTHING and value not in field.labels
            with suppress(PlaygroundError):  # a nested value, where one was asked for, is left out
                values[field.name] = as_value_of(field, None if is_nothing else value)
    return values


def _keys(form: Sequence[FormField]) -> str:
    def key(field: FormField) -> str:
        kind = " or ".join(field.labels) or ("" if field.kind == "text" else field.kind)
        if field.columns:
            kind = f"a list of objects with the keys {_keys(field.columns)}"
        elif field.is_list:
            kind = f"a list of {kind or 'string'}s"
        hints = "; ".join(filter(None, (kind, field.description)))
        return f'"{field.name}" ({hints})' if hints else f'"{field.name}"'

    return ", ".join(map(key, form))


def _bare(key: str) -> str:
    return re.sub(r"[\W_]", "", key.lower())
