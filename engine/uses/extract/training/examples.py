"""What the extraction adapter learns from: templates, a teacher's texts, and the user's file."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from engine.checks.numerals import find_numerals
from engine.uses.extract.fields import MOST_FIELDS, FormField, Value, format_form, parse_form
from engine.uses.extract.training.statements import stated
from engine.uses.extract.training.templates import Fact, filler, templates

_TEACHERS_SHARE = 0.03
_STATED_SHARE = 0.45  # of the fields that a template leaves out, which get a line after all
_IN_ORDER_SHARE = 0.2  # of choices. With more, the model learns that the first label is right.
_READING_SHARE = 0.55  # of templates, whose fields cannot be found by matching words
_PADDED_SHARE = 0.05  # of documents, which get paragraphs of filler
_AS_NUMBER_SHARE = 0.3  # of the values that are one number, which are asked for as a number
_MOST_UNIT_LETTERS = 8  # beside such a number, as in "40 dollars"


@dataclass(frozen=True)
class FormExample:
    """A document, a form, and the right value of each field."""

    document: str
    fields: str
    values: list[Value]
    is_own: bool = False  # it comes from the user's file

    @classmethod
    def of(cls, document: str, facts: Sequence[Fact], is_own: bool = False) -> "FormExample":
        """The example that asks for these facts. A name that stands twice is left out."""
        names = [fact.field.name for fact in facts]
        kept = [fact for fact in facts if names.count(fact.field.name) == 1][:MOST_FIELDS] or facts[
            :1
        ]
        return cls(document, format_form(f.field for f in kept), [f.value for f in kept], is_own)

    @property
    def form(self) -> tuple[FormField, ...]:
        """Its fields."""
        return parse_form(self.fields)

    @property
    def facts(self) -> list[Fact]:
        """Its fields, with their values."""
        return list(map(Fact, self.form, self.values))


def from_template(generator: random.Random) -> FormExample:
    """A new document, and a form that asks for some of its facts and some that it lacks."""
    files = "reading-*" if generator.random() < _READING_SHARE else "*"
    document, facts = generator.choice(templates(files)).fill(generator)
    generator.shuffle(facts)
    present = [fact for fact in facts if fact.value is not None and not fact.field.labels]
    absent = [fact for fact in facts if fact.value is None and not fact.field.labels]
    choices = [fact for fact in facts if fact.field.labels]
    absent = absent[: generator.choice((2, 2, 3, 3, 4, 5))]
    for index in range(len(absent)):
        if generator.random() < _STATED_SHARE:
            document, absent[index] = stated(document, absent[index], generator)
    # A value that no field asks for is the likeliest to be taken by an absent one.
    asked = [
        *present[: generator.choice((1, 3, 4, 5, 6, 7, 8, 16))],
        *absent,
        *choices[: generator.choice((2, 2, 3, 4))],
    ]
    return FormExample.of(document, asked)


class ExampleMix:
    """Draws examples from all sources, and varies each so that none is seen twice alike."""

    def __init__(self, examples: Sequence[FormExample], own_share: float) -> None:
        self._own = [example for example in examples if example.is_own]
        self._written = [example for example in examples if not example.is_own]
        self._own_share = own_share if self._own else 0.0
        self._forms_with: dict[FormField, set[frozenset[FormField]]] = defaultdict(set)
        for form in {frozenset(example.form) for example in self._own}:
            for field in form:
                self._forms_with[field].add(form)

    def draw(self, generator: random.Random) -> FormExample:
        """The next example."""
        chance = generator.random()
        if chance < self._own_share:
            example = generator.choice(self._own)
            return _varied(
                example.document, example.facts + self._omitted(example, generator), generator
            )
        is_written = self._written and chance > 1 - _TEACHERS_SHARE
        example = generator.choice(self._written) if is_written else from_template(generator)
        facts = [_maybe_as_number(fact, generator) for fact in example.facts]
        return _varied(example.document, facts, generator)

    def _omitted(self, example: FormExample, generator: random.Random) -> list[Fact]:
        """A text field that this row omits, though rows with all of its fields have it: absent."""
        form = frozenset(example.form)
        wider = (other for other in self._forms_with[example.form[0]] if other > form)
        omitted = sorted(
            {field.name for other in wider for field in other - form if not field.labels}
        )
        names = generator.sample(omitted, min(len(omitted), generator.choice((0, 1))))
        return [Fact(FormField(name), None) for name in names]


def _varied(document: str, facts: list[Fact], generator: random.Random) -> FormExample:
    """In another order, sometimes with a field left out, and sometimes in a longer document."""
    facts = generator.sample(facts, len(facts) - (len(facts) > 2 and generator.random() < 0.2))
    facts = [_with_labels_shuffled(fact, generator) for fact in facts]
    if generator.random() < _PADDED_SHARE:
        paragraphs = document.split("\n\n")
        for extra in generator.sample(filler(), generator.choice((1, 2, 3, 5, 9))):
            paragraphs.insert(generator.randint(len(paragraphs) > 2, len(paragraphs)), extra)
        document = "\n\n".join(paragraphs)
    return FormExample.of(document, facts)


def _with_labels_shuffled(fact: Fact, generator: random.Random) -> Fact:
    labels = fact.field.labels
    if fact.field.kind != "choice" or generator.random() < _IN_ORDER_SHARE:
        return fact
    return Fact(
        replace(fact.field, labels=tuple(generator.sample(labels, len(labels)))), fact.value
    )


def _maybe_as_number(fact: Fact, generator: random.Random) -> Fact:
    """A sum or a count may be asked for as a number, and so may an absent field that names one."""
    if fact.field.kind != "text" or generator.random() >= _AS_NUMBER_SHARE:
        return fact
    as_number = replace(fact.field, kind="number")
    if fact.value is None:
        return Fact(as_number, None) if _NUMERIC_WORDS & set(fact.field.name.split()) else fact
    words = str(fact.value)
    (start, stop), number = next(iter((numerals := find_numerals(words)).items()), ((0, 0), None))
    is_quantity = len(numerals) == 1 and words[:start] in ("", "A", "USD ", "EUR ", "CHF ")
    is_quantity &= len(words) - stop <= _MOST_UNIT_LETTERS and not words[stop:].istitle()
    return Fact(as_number, number) if is_quantity else fact


_NUMERIC_WORDS = {
    *("amount", "price", "cost", "fee", "total", "tax", "discount", "quantity", "count", "many"),
    *("salary", "deposit", "balance", "rate", "weight", "age", "budget", "charge", "vat", "much"),
}
