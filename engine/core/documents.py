"""Our saved files: JSON whose `format` and `version` keys say what the rest is."""

import json
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from engine.core.errors import PlaygroundError
from engine.core.files import read_text

Document = TypeVar("Document")

JSON_RULES = ConfigDict(ser_json_bytes="hex", val_json_bytes="hex", allow_inf_nan=False)


class ShownInNotebooks:
    """Makes a notebook show the object as its exported page."""

    def _repr_html_(self) -> str:
        # Notebooks look for this method on the object itself. So this is the one place where the
        # engine reaches up to a front end, and only when a notebook asks.
        return str(resolve_name("mercury_ui.export.formats:notebook_frame")(self))


def encode_document(document: object, file_format: str, version: int, **extras: object) -> bytes:
    """A dataclass as one line of JSON, under its format and version."""
    fields = TypeAdapter(type(document)).dump_python(document, mode="json")
    header = {"format": file_format, "version": version, **extras}
    return f"{json.dumps(header | fields, ensure_ascii=False, separators=(',', ':'))}\n".encode()


def read_fields(
    path: Path, newest_versions: dict[str, int], upgrade: Callable[[Any], Any] | None = None
) -> dict[str, Any]:
    """The file's keys, if it has one of these formats at a version that this release reads.

    `upgrade` gets each object of an older file, and returns it as the newest version holds it.
    """
    try:
        fields = json.loads(text := read_text(path))
    except (ValueError, RecursionError) as error:
        raise PlaygroundError(f"{path} is cut short or is not JSON. Use an intact copy.") from error
    if not isinstance(fields, dict) or str(fields.get("format")) not in newest_versions:
        wanted = " or ".join(newest_versions)
        raise PlaygroundError(f"{path} is not a {wanted} file. Choose one that is.")
    newest = newest_versions[fields["format"]]
    if fields.get("version") not in range(1, newest + 1):
        raise PlaygroundError(
            f"{path} has format version {fields.get('version')!r}, and this release reads up to "
            f"{newest}. Upgrade Mercury Playground."
        )
    is_older = upgrade and fields["version"] < newest
    return dict(json.loads(text, object_hook=upgrade)) if is_older else fields


def decode_fields(kind: type[Document], fields: dict[str, Any], path: Path) -> Document:
    """Builds and validates the dataclass, and names the place of any damage."""
    try:
        return TypeAdapter(kind).validate_json(json.dumps(fields))
    except ValidationError as error:
        first = error.errors()[0]
        steps = (str(step) for step in first["loc"] if not str(step).startswith("("))  # no tags
        place = ".".join(steps) or "the top"
        raise PlaygroundError(
            f"{path} is damaged at {place} ({first['msg']}). Use an intact copy."
        ) from error
    except PlaygroundError as error:
        raise PlaygroundError(f"{path} is damaged: {error}") from error
