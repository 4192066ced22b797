"""Documents whose labels come free: templates, filled with values that are made up each time.

`assets/uses/extract/templates` holds them, and they are model-written. One looks like this:

    === support email
    Order {id | order number; reference} came {=broken ~ late | problem; fault}.
    [[Ring {phone | phone; contact number}.]] {person#1 | sender; name} ({#1.first})
    ---
    absent: delivery date; email
    urgency; priority: low|*high

In braces stand a kind of value, or `=` and some alternatives, and then the names that a user might
give its field. `#1` labels a value so that it can be repeated. What stands in double brackets is
left out at random, which makes its fields absent. Under the rule come fields that the text never
gives, and choices, whose right label has a star.
"""

import random
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from engine.core.files import ASSETS
from engine.uses.extract.fields import YES_NO, FormField, Value
from engine.uses.extract.training.arrangements import in_words
from engine.uses.extract.training.values import ValueMaker

FOLDER = ASSETS / "uses" / "extract"
_SLOT = re.compile(r"\{([^{}|]*)(?:\|([^{}]*))?\}")
_OPTIONAL = re.compile(r"\[\[(.*?)\]\]", re.DOTALL)
_VALUE = re.compile(r"(?P<kind>[a-z]*)(?:#(?P<label>\d+))?(?:(?P<sign>[:=.])(?P<detail>.*))?", re.S)
_SENTENCE = re.compile(r"(?:\{[^{}]*\}|[^{}\n.!?]|[.!?](?=\S))+[.!?]?")
_LEFT_OUT = 0.35
_AS_CHOICE, _AS_ABSENT_CHOICE = 0.08, 0.5
# Kinds of value that a sentence may as well give several of, as it may of its alternatives.
_LISTED_KINDS = ("person", "first", "company", "city", "country", "job", "id", "email", "weekday")

Slot = tuple[str, str, list[str]]  # a value's kind, a detail or else its alternatives, its names


@dataclass(frozen=True)
class Fact:
    """A field of a document, and its right value."""

    field: FormField
    value: Value
    spans: tuple[tuple[int, int], ...] = ()  # of a list's items, in characters, if they are known
    names: Sequence[str] = ()  # all that the field might be called


@dataclass(frozen=True)
class Template:
    """One kind of document, in one wording."""

    kind: str
    text: str
    other_fields: str

    @property
    def slots(self) -> list[Slot]:
        """Its named values."""
        found = (
            (_VALUE.fullmatch(value.strip()), names) for value, names in _SLOT.findall(self.text)
        )
        return [
            (value["kind"], value["detail"] or "", _each(names))
            for value, names in found
            if value and _each(names) and (value["kind"] or value["sign"] == "=")
        ]

    @property
    def sentences(self) -> list["Template"]:
        """Those that could be a row: each has two to five values, and all of them are named."""
        texts = _SENTENCE.findall(_OPTIONAL.sub(r"\1", self.text))
        parts = (Template(self.kind, text.strip(), "") for text in texts)
        return [part for part in parts if 2 <= part.text.count("{") == len(part.slots) <= 5]

    def with_values(self, values: Iterable[str]) -> str:
        """Its text, with these in its slots."""
        remaining = iter(values)
        return _SLOT.sub(lambda _: next(remaining), self.text)

    def fill(self, generator: random.Random, list_share: float = 0.0) -> tuple[str, list[Fact]]:
        """A document, and all that is known of it. Each field gets one of its names.

        Of the slots that could hold several values, `list_share` do, and their fields are lists.
        """
        maker, labelled, facts = ValueMaker(generator), dict[str, str](), list[Fact]()

        def name_from(names: str) -> str:
            return generator.choice(_each(names))

        def fact_of(slot: str, names: str, value: str | None) -> Fact:
            """A slot with alternatives may be asked for as a choice between them."""
            field, labels = FormField(name_from(names)), _each(slot.partition("=")[2], "~")
            if len(set(labels)) > 1 and generator.random() < (
                _AS_CHOICE if value else _AS_ABSENT_CHOICE
            ):
                field = FormField(field.name, "choice", tuple(dict.fromkeys(labels)))
            return Fact(field, value or None, names=_each(names))

        def keep_or_drop(part: re.Match[str]) -> str:
            if generator.random() >= _LEFT_OUT:
                return part[1]
            facts.extend(
                fact_of(slot, names, None) for slot, names in _SLOT.findall(part[1]) if names
            )
            return ""

        def several(parts: re.Match[str]) -> list[str]:
            if parts["kind"] in _LISTED_KINDS:
                return [*dict.fromkeys(maker.make(parts["kind"]) for _ in range(4))]
            alternatives = _each(parts["detail"], "~") if parts["sign"] == "=" else []
            return [*dict.fromkeys(generator.sample(alternatives, len(alternatives)))]

        def make(slot: re.Match[str]) -> str:
            parts = _VALUE.fullmatch(slot[1].strip())
            assert parts, slot[0]
            is_list = (
                _each(slot[2] or "") and not parts["label"] and generator.random() < list_share
            )
            if is_list and len(items := several(parts)[: generator.randint(2, 4)]) > 1:
                name = name_from(slot[2])
                is_noun = re.fullmatch(r"(?!wh)\w*( \w*)?[^\Wsyd]", name)
                field = FormField(f"{name}s" if is_noun else name, is_list=True)
                facts.append(Fact(field, items, names=_each(slot[2])))
                return in_words(items, generator)
            if parts["sign"] == "=":
                value = generator.choice(parts["detail"].split("~")).strip()
            elif parts["kind"]:
                value = maker.make(parts["kind"], parts["detail"] or "")
            elif parts["label"] in labelled:
                words = labelled[parts["label"]].split()
                value = {"first": words[0], "last": words[-1]}.get(parts["detail"], " ".join(words))
            else:
                return slot[0]  # it repeats a value that comes later
            labelled.setdefault(parts["label"], value)
            if slot[2]:
                facts.append(fact_of(slot[1], slot[2], value))
            return value

        document = _SLOT.sub(make, _SLOT.sub(make, _OPTIONAL.sub(keep_or_drop, self.text)))
        for names, _, rest in (line.partition(":") for line in self.other_fields.splitlines()):
            if names == "absent":
                facts += [Fact(FormField(name.strip()), None) for name in rest.split(";")]
            elif rest:
                facts.append(
                    _choice(name_from(names), [label.strip() for label in rest.split("|")])
                )
        return document.strip(), [fact for fact in facts if fact.field.name]


def _each(parts: str, separator: str = ";") -> list[str]:
    return [part.strip() for part in parts.split(separator) if part.strip()]


def _choice(name: str, starred: list[str]) -> Fact:
    labels = tuple(label.removeprefix("*") for label in starred)
    right = next((label[1:] for label in starred if label.startswith("*")), "")
    field = FormField(name, "boolean" if labels == YES_NO else "choice", labels)
    return Fact(field, field.value_of(right))


@cache
def templates(files: str = "*") -> list[Template]:
    """Those that ship with the project, from the files whose names match."""
    paths = sorted((FOLDER / "templates").glob(f"{files}.txt"))
    pattern = re.compile(r"^=== *([^\n]*)\n(.*)\n---\n(.*)", re.DOTALL)
    texts = (path.read_text("utf-8") for path in paths)
    parts = (part for text in texts for part in re.split(r"^(?==== *\w)", text, flags=re.MULTILINE))
    return [Template(*found.groups()) for part in parts if (found := pattern.match(part))]


@cache
def filler() -> list[str]:
    """Paragraphs that state no fact, with which to make a document long."""
    return [line for line in (FOLDER / "filler.txt").read_text("utf-8").splitlines() if line]
