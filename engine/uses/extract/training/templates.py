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
from dataclasses import dataclass
from functools import cache

from engine.core.files import ASSETS
from engine.uses.extract.fields import YES_NO, FormField, Value
from engine.uses.extract.training.values import ValueMaker

_FOLDER = ASSETS / "uses" / "extract"
_SLOT = re.compile(r"\{([^{}|]*)(?:\|([^{}]*))?\}")
_OPTIONAL = re.compile(r"\[\[(.*?)\]\]", re.DOTALL)
_VALUE = re.compile(r"(?P<kind>[a-z]*)(?:#(?P<label>\d+))?(?:(?P<sign>[:=.])(?P<detail>.*))?", re.S)
_LEFT_OUT = 0.35


@dataclass(frozen=True)
class Fact:
    """A field of a document, and its right value."""

    field: FormField
    value: Value


@dataclass(frozen=True)
class Template:
    """One kind of document, in one wording."""

    kind: str
    text: str
    other_fields: str

    def fill(self, generator: random.Random) -> tuple[str, list[Fact]]:
        """A document, and all that is known of it. Each field gets one of its names."""
        maker, labelled, facts = ValueMaker(generator), dict[str, str](), list[Fact]()

        def name_from(names: str) -> str:
            return generator.choice([name.strip() for name in names.split(";") if name.strip()])

        def keep_or_drop(part: re.Match[str]) -> str:
            if generator.random() >= _LEFT_OUT:
                return part[1]
            dropped = (names for _, names in _SLOT.findall(part[1]) if names)
            facts.extend(Fact(FormField(name_from(names)), None) for names in dropped)
            return ""

        def make(slot: re.Match[str]) -> str:
            parts = _VALUE.fullmatch(slot[1].strip())
            assert parts, slot[0]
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
                facts.append(Fact(FormField(name_from(slot[2])), value or None))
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


def _choice(name: str, starred: list[str]) -> Fact:
    labels = tuple(label.removeprefix("*") for label in starred)
    right = next((label[1:] for label in starred if label.startswith("*")), "")
    field = FormField(name, "boolean" if labels == YES_NO else "choice", labels)
    return Fact(field, field.value_of(right))


@cache
def templates(files: str = "*") -> list[Template]:
    """Those that ship with the project, from the files whose names match."""
    paths = sorted((_FOLDER / "templates").glob(f"{files}.txt"))
    pattern = re.compile(r"^=== *([^\n]*)\n(.*)\n---\n(.*)", re.DOTALL)
    texts = (path.read_text("utf-8") for path in paths)
    parts = (part for text in texts for part in re.split(r"^(?==== *\w)", text, flags=re.MULTILINE))
    return [Template(*found.groups()) for part in parts if (found := pattern.match(part))]


@cache
def filler() -> list[str]:
    """Paragraphs that state no fact, with which to make a document long."""
    return [line for line in (_FOLDER / "filler.txt").read_text("utf-8").splitlines() if line]
