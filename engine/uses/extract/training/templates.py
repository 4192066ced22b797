"""Documents whose labels come free: templates, filled with values that are made up each time.

`assets/uses/extract/templates` holds them, and they are model-written. One looks like this:

    === support email
    Order {id | order number; reference} came {=broken ~ late | problem; fault}.
    [[Ring {phone | phone; contact number}.]] {person#1 | sender; name} ({#1.first})
    ---
    absent: delivery date; email
    urgency; priority: low|*high

In braces stand a kind of value, or `=` and some alternatives, and then the names that a user might
give its field. `#1` labels a value so that it can be repeated, and `{+person | guests}` is a list.
So are several slots such as `{person | +guests}`, wherever they stand. What stands in double
brackets is left out at random, which makes its fields absent. Neighbouring lines that start with
`~` are shuffled. Under the rule come fields that the text never gives, and choices, whose right
label has a star. The templates in `templates/rows` also have lines that are repeated for each row,
and `layouts.py` fills those.
"""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from engine.core.files import ASSETS
from engine.uses.extract.fields import YES_NO, FormField, Value
from engine.uses.extract.training.arrangements import in_words
from engine.uses.extract.training.values import ValueMaker

FOLDER = ASSETS / "uses" / "extract"
_SLOT = re.compile(r"\{([^{}|]*)(?:\|([^{}]*))?\}")
_OPTIONAL = re.compile(r"\[\[(.*?)\]\]", re.DOTALL)
_SHUFFLED = re.compile(r"^~ .*(\n~ .*)*", re.MULTILINE)
_VALUE = re.compile(r"(?P<kind>[a-z]*)(?:#(?P<label>\d+))?(?:(?P<sign>[:=.])(?P<detail>.*))?", re.S)
_SENTENCE = re.compile(r"(?:\{[^{}]*\}|[^{}\n.!?]|[.!?](?=\S))+[.!?]?")
_LEFT_OUT = 0.35
_LIST_DRAWS = 12  # values that are drawn for a list, so that enough are left without the repeats
_AS_CHOICE, _AS_ABSENT_CHOICE = 0.08, 0.5
_LIST_LENGTHS = (1, 1, 2, 2, 3, 3, 4)
# A slot of one of these kinds, or of alternatives, still reads well if it is given several values.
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
        return [(kind, detail, names) for kind, detail, names in _slots_in(self.text) if names]

    @property
    def sentences(self) -> list["Template"]:
        """Those that could be a row: each has two to five values, and all of them are named."""
        texts = _SENTENCE.findall(_OPTIONAL.sub(r"\1", self.text))
        parts = (Template(self.kind, text.strip(), "") for text in texts)
        return [part for part in parts if 2 <= part.text.count("{") == len(part.slots) <= 5]

    def fill(self, generator: random.Random, list_share: float = 0.0) -> tuple[str, list[Fact]]:
        """A document, and all that is known of it. Each field gets one of its names.

        Of the slots that could hold several values, `list_share` do, and their fields are lists.
        """
        filling = _Filling(generator, list_share)
        text = _SHUFFLED.sub(filling.shuffle, _OPTIONAL.sub(filling.keep_or_drop, self.text))
        # The second round writes the repeats of values that come later in the text.
        document = _SLOT.sub(filling.write, _SLOT.sub(filling.write, text))
        facts = filling.finish()
        for names, _, rest in (line.partition(":") for line in self.other_fields.splitlines()):
            if names == "absent":
                facts += [Fact(FormField(name), None) for name in _each(rest)]
            elif rest:
                facts.append(_choice(generator.choice(_each(names)), _each(rest, "|")))
        return document.strip(), facts


class _Filling:
    """Writes the slots of one document, and gathers their facts."""

    def __init__(self, generator: random.Random, list_share: float) -> None:
        self._random, self._maker, self._list_share = generator, ValueMaker(generator), list_share
        self._labelled: dict[str, str] = {}
        self._listed: set[str] = set()
        # The names and the items of each list whose items stand apart, by its first name.
        self._scattered: dict[str, tuple[list[str], list[str]]] = {}
        self._facts: list[Fact] = []

    def finish(self) -> list[Fact]:
        """The document's facts, once all of its slots are written."""
        for names, items in self._scattered.values():
            self._add("", names, items)
        return self._facts

    def keep_or_drop(self, part: re.Match[str]) -> str:
        """An optional part's text, or nothing."""
        if self._random.random() >= _LEFT_OUT:
            return part[1]
        for slot, names in _SLOT.findall(part[1]):
            self._add(slot, _each(names), [] if slot.startswith("+") else None)
        return ""

    def shuffle(self, lines: re.Match[str]) -> str:
        """In any order, so that no entry can be found by its place."""
        kept = [line[2:] for line in lines[0].splitlines() if line[2:]]
        return "\n".join(self._random.sample(kept, len(kept)))

    def write(self, slot: re.Match[str]) -> str:
        """A slot's text."""
        parts, names = _VALUE.fullmatch(slot[1].strip().removeprefix("+")), _each(slot[2] or "")
        assert parts, slot[0]
        if slot[1].startswith("+"):
            return self._write_list(parts, names)
        if names and names[0].startswith("+"):
            return self._write_item(parts, [name.removeprefix("+") for name in names])
        could_be_list = parts["kind"] in _LISTED_KINDS or parts["sign"] == "="
        if could_be_list and not parts["label"] and self._random.random() < self._list_share:
            return self._write_list(parts, [plural(name) for name in names])
        if parts["kind"] or parts["sign"] == "=":
            value = self._make(parts)
        elif parts["label"] in self._labelled:
            words = self._labelled[parts["label"]].split()
            value = {"first": words[0], "last": words[-1]}.get(parts["detail"], " ".join(words))
        else:
            return slot[0]
        self._labelled.setdefault(parts["label"], value)
        self._add(slot[1], names, value or None)
        return value

    def _make(self, parts: re.Match[str]) -> str:
        if parts["sign"] == "=":
            return self._random.choice(parts["detail"].split("~")).strip()
        return self._maker.make(parts["kind"], parts["detail"] or "")

    def _write_list(self, parts: re.Match[str], names: list[str]) -> str:
        """No item stands in two lists, unless the alternatives have run out."""
        drawn = (self._make(parts) for _ in range(_LIST_DRAWS))
        made = [item for item in dict.fromkeys(drawn) if item]
        items = [item for item in made if item not in self._listed] or made
        del items[self._random.choice(_LIST_LENGTHS) :]
        self._listed.update(items)
        self._add("", names, items)
        return in_words(items, self._random) if items else ""

    def _write_item(self, parts: re.Match[str], names: list[str]) -> str:
        _, items = self._scattered.setdefault(names[0], (names, []))
        items.append(item := self._make(parts))
        return item

    def _add(self, slot: str, names: list[str], value: Value) -> None:
        """A slot with alternatives may be asked for as a choice between them."""
        if not names:
            return
        field = FormField(self._random.choice(names), is_list=isinstance(value, list))
        labels = tuple(dict.fromkeys(_each(slot.partition("=")[2], "~")))
        as_choice = _AS_CHOICE if value else _AS_ABSENT_CHOICE
        if not field.is_list and len(labels) > 1 and self._random.random() < as_choice:
            field = FormField(field.name, "choice", labels)
        self._facts.append(Fact(field, value, names=names))


def with_values(text: str, value_of: Callable[[Slot], str]) -> str:
    """Part of a template, with a value in each slot. It may hold no list and no repeat."""
    values = map(value_of, _slots_in(text))
    return _SLOT.sub(lambda _: next(values), text)


def _slots_in(text: str) -> list[Slot]:
    """Its values, named or not, but for lists and repeats."""
    found = ((_VALUE.fullmatch(value.strip()), names) for value, names in _SLOT.findall(text))
    return [
        (value["kind"], value["detail"] or "", _each(names))
        for value, names in found
        if value and (value["kind"] or value["sign"] == "=")
    ]


def plural(name: str) -> str:
    """A field's name for several values. A question, a long phrase or a participle is kept."""
    if len(name.split()) > 2 or re.search(r"^(wh|how)|(s|ed| by| to| for| of| in| at)$", name):
        return name
    return re.sub(r"(?<=[^aeiou])y$", "ie", name) + ("es" if name.endswith(("ch", "sh")) else "s")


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
