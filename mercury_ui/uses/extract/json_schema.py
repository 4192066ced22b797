"""A client's JSON schema as a form, and a filled form as that schema wants it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Annotated, Any

from dateutil import parser as dates
from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import SchemaError

from engine.checks.numerals import find_numerals
from engine.uses.extract.fields import YES_NO, FieldKind, FormField, Value
from mercury_ui.server.errors import ApiError

Json = dict[str, Any]

_KINDS: dict[str, FieldKind] = {
    **{"string": "text", "number": "number"},
    **{"integer": "integer", "boolean": "boolean"},
}
_CHECKED_AS = {"string": str, "number": float, "integer": int, "boolean": bool, "array": list}
# JSON Schema's limits, by pydantic's names for them.
_LIMITS = {
    **{"minimum": "ge", "maximum": "le", "exclusiveMinimum": "gt", "exclusiveMaximum": "lt"},
    **{"minLength": "min_length", "maxLength": "max_length", "pattern": "pattern"},
    **{"minItems": "min_length", "maxItems": "max_length", "multipleOf": "multiple_of"},
}
_KEYWORDS = {
    *("type", "enum", "const", "anyOf", "items", "properties", "required", "format", *_LIMITS),
    *("title", "description", "default", "examples", "deprecated", "$schema", "$comment"),
    *("additionalProperties", "$defs", "definitions"),
}
_DEEPEST = 4
_AMOUNT = re.compile(r"(?:[A-Z]{3} )?[-−$€£¥₹]*(?!0\d)\d[\d.,'’ ]*(?:[A-Z]{3}|[$€£¥₹])?")
_LEFT_OUT = object()


class UnfitError(Exception):
    """The document does not give what the schema demands. The message is the reply's refusal."""


@dataclass
class Node:
    """One place in a schema: what is asked of the model there, and what is allowed of it."""

    name: str
    types: set[str]  # JSON's, which may include "null"
    rules: Json  # the keywords of all its options
    checks: dict[str, TypeAdapter[Any]]  # for each type
    children: dict[str, "Node"] = field(default_factory=dict)  # an object's
    item: "Node | None" = None  # an array's

    @property
    def labels(self) -> list[Any]:
        """The values that it is confined to, if it is."""
        return [label for label in self.rules.get("enum", ()) if label is not None]

    def fields(self) -> list[FormField]:
        """What the model fills for it. An inner object's fields bear that object's name too."""
        if "object" in self.types:
            return [found for child in self.children.values() for found in child.fields()]
        if len(self.labels) == 1:
            return []
        asked = FormField(self.name, description=str(self.rules.get("description", "")))
        if self.item and self.item.children:
            return [replace(asked, kind="rows", columns=tuple(self.item.fields()))]
        if self.item:
            return [replace(asked, kind=self.item.fields()[0].kind, is_list=True)]
        kind = _KINDS[next(kind for kind in _KINDS if kind in self.types)]
        labels = YES_NO if kind == "boolean" else tuple(self.labels) if kind == "text" else ()
        # Among labels it can take the likeliest, and say that it is unsure.
        must_choose = bool(labels) and "null" not in self.types and "default" not in self.rules
        kind = "choice" if labels and kind == "text" else kind
        return [replace(asked, kind=kind, labels=labels, required=must_choose)]

    def conformed(self, values: Mapping[str, Any], is_required: bool = True) -> Any:
        """Its value as the schema allows it, from the values of a form or of a row."""
        if len(self.labels) == 1:
            return self.labels[0]
        is_object = "object" in self.types
        is_given = any(values[asked.name] not in (None, []) for asked in self.fields())
        if not is_given and "default" in self.rules:
            return self.rules["default"]
        if not is_given and not self.item and "null" in self.types:
            return None
        if not is_given and not self.item and not is_required:
            return _LEFT_OUT
        if is_object:
            required = self.rules.get("required", ())
            found = {
                k: child.conformed(values, k in required) for k, child in self.children.items()
            }
            return {key: value for key, value in found.items() if value is not _LEFT_OUT}
        if (value := values[self.name]) is None:
            raise UnfitError(
                f"The document does not give {self.name}, and the schema does not allow null "
                "there. Make such a field optional: `str | None` in pydantic."
            )
        return self._checked(value)

    def _checked(self, value: Value) -> Any:
        kind = next(kind for kind in _CHECKED_AS if kind in self.types)
        if item := self.item:
            assert isinstance(value, list)
            value = [item.conformed(v if item.children else {item.name: v}) for v in value]
        elif (
            isinstance(value, str)
            and self.types & {"number", "integer"}
            and _AMOUNT.fullmatch(value)
        ):
            # Where a number or a text will do, words that are one amount become that number.
            amounts = list(find_numerals(value).values())
            if len(amounts) == 1 and ("number" in self.types or isinstance(amounts[0], int)):
                value, kind = amounts[0], "number" if "number" in self.types else "integer"
        elif isinstance(value, str) and self.rules.get("format") in ("date", "time", "date-time"):
            value = self._in_iso_format(value, self.rules["format"])
        try:
            self.checks[kind].validate_python(value)
        except ValidationError as error:
            raise self._unfit(value, error.errors()[0]["msg"].lower()) from error
        if self.labels and value not in self.labels:
            raise self._unfit(value, "it is not in the enum")
        return value

    def _in_iso_format(self, words: str, form: str) -> str:
        """It is read twice, with other guesses for what the words leave open."""
        is_iso, readings = bool(re.match(r"\d{4}\D", words)), set()
        try:
            for guess, is_day_first in (
                (datetime(2000, 1, 1), False),
                (datetime(2004, 3, 2), not is_iso),
            ):
                read = dates.parse(words, default=guess, dayfirst=is_day_first, fuzzy=True)
                readings.add(
                    {"date": read.date(), "time": read.timetz()}.get(form, read).isoformat()
                )
        except (ValueError, OverflowError) as error:
            raise self._unfit(words, f"it is no {form}. Make it a plain string") from error
        if len(readings) > 1:
            raise self._unfit(
                words, f"that {form} is not whole, or has two readings. Make it a plain string"
            )
        return readings.pop()

    def _unfit(self, value: object, reason: str) -> UnfitError:
        return UnfitError(
            f"The document gives {self.name} as {str(value)[:80]!r}, which the schema does not "
            f"allow: {reason}."
        )


def read_schema(schema: object, place: str) -> Node:
    """The tree of a schema. Whatever the model cannot honour is refused by its `place`."""
    root = _SchemaReader(schema if isinstance(schema, dict) else {}).node("", schema, place, 0)
    if root.types != {"object"} or not root.fields():
        raise _refusal(place, "must be an object with properties")
    return root


class _SchemaReader:
    def __init__(self, root: Json) -> None:
        self._root, self._count = root, 0

    def node(self, name: str, schema: object, place: str, depth: int) -> Node:
        self._count += 1
        if depth > _DEEPEST or self._count > 200:
            raise _refusal(place, "is nested too deeply, or has too many properties")
        schema = self._resolved(schema, place)
        listed = schema.pop("anyOf", None) or [{}]
        options = [
            schema | self._resolved(o, place) for o in (listed if isinstance(listed, list) else [0])
        ]
        node = Node(name, set(), {}, {})
        for option in options:
            self._add_option(node, option, place)
        kinds, confined = node.types - {"null"}, [o for o in options if o.get("type") != "null"]
        if not all("enum" in option for option in confined):  # some option takes any value
            node.rules.pop("enum", None)
        if not (len(kinds) == 1 or (kinds and kinds <= {"string", "number", "integer"})):
            raise _refusal(place, f"has the type {' or '.join(sorted(kinds)) or 'null'}")
        if "string" in kinds and any(
            not isinstance(v, str) or v.strip() != v or not v for v in node.labels
        ):
            raise _refusal(place, "has an enum that mixes words with other things")
        if kinds & {"object", "array"} and len(confined) > 1:
            raise _refusal(place, "has several shapes to choose from")
        if "object" in kinds:
            self._add_children(node, place, depth)
        if "array" in kinds:
            self._add_item(node, f"{place}.items", depth)
        return node

    def _add_option(self, node: Node, option: Json, place: str) -> None:
        if "const" in option:
            option["enum"] = [option["const"]]
        labels, named = (
            option.get("enum", []),
            option.get("type", "string" if "enum" in option else "any"),
        )
        if (
            "anyOf" in option
            or not isinstance(labels, list)
            or not isinstance(option.get("required", []), list)
        ):
            raise _refusal(place, "is no schema of one value")
        for kind in map(str, named if isinstance(named, list) else [named]):
            if kind not in (*_CHECKED_AS, "object", "null"):
                raise _refusal(place, f"has the type {kind[:40]}")
            if kind in _CHECKED_AS:
                limits = {new: option[old] for old, new in _LIMITS.items() if old in option}
                if kind in node.checks and (limits or node.rules.keys() & _LIMITS):
                    raise _refusal(place, f"has several limits for the type {kind}")
                node.checks[kind] = _check(kind, limits, place)
            node.types |= {kind, "null"} if None in labels else {kind}
        known = node.rules.get("enum", [])
        node.rules |= option | {"enum": known + [label for label in labels if label not in known]}

    def _add_children(self, node: Node, place: str, depth: int) -> None:
        if not isinstance(properties := node.rules.get("properties"), dict) or not properties:
            raise _refusal(place, "must be an object with properties")
        for key, schema in properties.items():
            name = f"{node.name}.{key}" if node.name else key
            node.children[key] = self.node(
                name, schema, f"{place}.properties.{key[:80]}", depth + 1
            )

    def _add_item(self, node: Node, place: str, depth: int) -> None:
        node.item = item = self.node("", node.rules.get("items"), place, depth + 1)
        asked = item.fields()
        if not asked or any(found.labels or found.is_list or found.columns for found in asked):
            raise _refusal(place, "holds an enum, a boolean or another array")
        item.name = "" if item.children else node.name

    def _resolved(self, schema: object, place: str) -> Json:
        """pydantic keeps an enum or an inner class among the definitions, and refers to it."""
        if isinstance(schema, dict) and "$ref" in schema:
            *_, group, name = ["", *str(schema["$ref"]).split("/")]
            found = self._root[group].get(name) if isinstance(self._root.get(group), dict) else None
            beside = {key: value for key, value in schema.items() if key != "$ref"}
            # A class's docstring says less of a field than its name does.
            schema = found | {"description": ""} | beside if isinstance(found, dict) else None
        if not isinstance(schema, dict):
            raise _refusal(place, "is no schema of one value")
        for keyword in sorted(schema.keys() - _KEYWORDS):
            raise _refusal(f"{place}.{keyword[:40]}", "cannot be honoured")
        return dict(schema)


def _check(kind: str, limits: Json, place: str) -> TypeAdapter[Any]:
    pattern = limits.pop("pattern", None) if kind == "string" else None
    try:
        limits |= {"pattern": re.compile(pattern)} if pattern else {}
        limited: Any = Annotated[_CHECKED_AS[kind], Field(**limits)]
        return TypeAdapter(limited)
    except (SchemaError, TypeError, ValueError, re.error) as error:
        raise _refusal(place, "has a limit or a pattern that cannot be read") from error


def _refusal(place: str, fault: str) -> ApiError:
    message = (
        f"{place} {fault}. A property may be a string, a number, a boolean, an enum or an object, "
        "and may be nullable. An array may hold strings, numbers, or objects of those."
    )
    return ApiError(400, message, place, "unsupported_parameter")
