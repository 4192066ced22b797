"""A filled form as JSON: how a chat model is asked for one, read, and marked."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from engine.uses.extract.fields import FormField, Value, as_value_of

_PAIR = re.compile(r'"((?:[^"\\\n]|\\.)*)"\s*:\s*("(?:[^"\\\n]|\\.)*"|[^\s,{}\[\]"][^,}\n]*)')
_NOTHING = ("null", "none", "n/a", "unknown", "not specified", "not provided", "not mentioned")


def request_for(document: str, form: Sequence[FormField]) -> str:
    """Asks a chat model for the same JSON, in few words, since reading them is timed too."""
    hints = (
        f" ({' or '.join(field.labels) or field.kind})" * (field.kind != "text") for field in form
    )
    keys = ", ".join(f'"{field.name}"{hint}' for field, hint in zip(form, hints, strict=True))
    return (
        f"{document}\n\nFrom the text above, give one JSON object with the keys {keys}. "
        "Use null where it does not say."
    )


def read_answer(text: str, form: Sequence[FormField]) -> dict[str, Value]:
    """The fields that a text gives. It forgives other spellings of a key, and broken JSON."""
    given: dict[str, object] = {}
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
            values[field.name] = None if is_nothing else as_value_of(field, value)
    return values


def marks(values: Mapping[str, Value], known: Mapping[FormField, Value]) -> dict[FormField, bool]:
    """Whether each known field is exactly right. One that was left out is not."""
    return {f: f.name in values and values[f.name] == value for f, value in known.items()}


def _bare(key: str) -> str:
    return re.sub(r"[\W_]", "", key.lower())
