"""`response_format`: a flat JSON schema as a form, and a filled form as that schema wants it."""

import json
from dataclasses import dataclass, replace
from typing import Any

from engine.uses.extract.fields import YES_NO, FieldKind, FormField, checked_form
from mercury_ui.server.errors import ApiError

_PLACE = "response_format.json_schema.schema"
_KINDS: dict[str, FieldKind] = {
    "string": "text",
    "number": "number",
    "integer": "integer",
    "boolean": "boolean",
}
_ONLY_DESCRIBE = {"title", "description", "default", "examples", "$schema", "$comment"}


@dataclass(frozen=True)
class FormSchema:
    """A schema's fields, and what it allows of those that a document does not give."""

    form: tuple[FormField, ...]
    nullable: frozenset[str]
    required: frozenset[str]

    def conformed(self, text: str) -> tuple[str, str | None]:
        """The answer as the schema allows it, or else no text and a refusal."""
        values = json.loads(text)
        absent = [name for name, own in values.items() if own is None and name not in self.nullable]
        if missing := [name for name in absent if name in self.required]:
            return "", (
                f"The document does not give {', '.join(missing)}, and the schema does not allow "
                "null there. Make such a field optional: `str | None` in pydantic."
            )
        kept = {name: own for name, own in values.items() if name not in absent}
        return json.dumps(kept, ensure_ascii=False), None


def read_schema(response_format: dict[str, Any]) -> FormSchema:
    """Whatever the model cannot honour is refused by name."""
    holder = response_format.get("json_schema")
    schema = holder.get("schema") if isinstance(holder, dict) else None
    if response_format.get("type") != "json_schema" or not isinstance(schema, dict):
        raise _refusal("response_format", "must be of type json_schema, and hold a schema")
    properties, required = schema.get("properties"), schema.get("required", [])
    if (
        schema.get("type") != "object"
        or not isinstance(properties, dict)
        or not isinstance(required, list)
    ):
        raise _refusal(_PLACE, "must be an object with properties")
    _allow_only(
        schema,
        {"type", "properties", "required", "additionalProperties", "$defs", "definitions"},
        _PLACE,
    )
    form, nullable = [], set()
    for name, own in properties.items():
        field, may_be_null = _field(name, own, schema)
        # Among labels it can take the likeliest. A text or a number would have to be made up.
        form.append(replace(field, required=bool(field.labels) and not may_be_null))
        nullable |= {name} if may_be_null else set()
    return FormSchema(checked_form(form), frozenset(nullable), frozenset(map(str, required)))


def _field(name: str, own: Any, schema: dict[str, Any]) -> tuple[FormField, bool]:
    """The field that one property stands for, and whether it may be null."""
    place = f"{_PLACE}.properties.{name[:80]}"
    own = _resolved(own, schema, place)
    _allow_only(own, {"type", "enum", "const", "anyOf"}, place)
    options = own["anyOf"] if isinstance(own.get("anyOf"), list) else [own]
    types: list[object] = []
    labels: list[object] = []
    for option in (_resolved(option, schema, place) for option in options):
        _allow_only(option, {"type", "enum", "const"}, place)
        listed = [option["const"]] if "const" in option else option.get("enum", [])
        labels += listed if isinstance(listed, list) else [0]
        named = option.get("type", "string" if listed else "any")
        types += named if isinstance(named, list) else [named]
    kinds = {str(kind) for kind in types} - {"null"}
    words = tuple(
        dict.fromkeys(
            label for label in labels if isinstance(label, str) and label.strip() == label != ""
        )
    )
    if len(kinds) != 1 or not kinds <= _KINDS.keys():
        raise _refusal(place, f"has the type {' or '.join(sorted(kinds))[:80] or 'null'}")
    kind = _KINDS[kinds.pop()]
    if labels and (
        kind != "text" or any(label is not None and label not in words for label in labels)
    ):
        raise _refusal(place, "has an enum of other things than words")
    if len(words) == 1:
        raise _refusal(place, "has an enum of one value")
    field = FormField(name, "choice" if words else kind, words or YES_NO * (kind == "boolean"))
    return field, "null" in types or None in labels


def _resolved(own: Any, schema: dict[str, Any], place: str) -> dict[str, Any]:
    """pydantic keeps an enum among the definitions, and refers to it."""
    if isinstance(own, dict) and "$ref" in own:
        *_, group, name = ["", *str(own["$ref"]).split("/")]
        own = schema[group].get(name) if isinstance(schema.get(group), dict) else None
    if not isinstance(own, dict):
        raise _refusal(place, "is no schema of one value")
    return own


def _allow_only(schema: dict[str, Any], known: set[str], place: str) -> None:
    if schema.get("type") in ("array", "object") and place != _PLACE:
        raise _refusal(place, f"has the type {schema['type']}")
    for keyword in sorted(schema.keys() - known - _ONLY_DESCRIBE):
        raise _refusal(f"{place}.{keyword[:40]}", "cannot be honoured")


def _refusal(place: str, fault: str) -> ApiError:
    message = (
        f"{place} {fault}. A schema must be flat: each property a string, number, integer, "
        "boolean or enum of strings, which may be nullable."
    )
    return ApiError(400, message, place, "unsupported_parameter")
