"""What the extraction adapter learns from: templates, layouts, and the user's file."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from engine.checks.numerals import find_numerals
from engine.uses.extract.fields import MOST_FIELDS, FormField, parse_field
from engine.uses.extract.training.layouts import from_layout
from engine.uses.extract.training.statements import stated
from engine.uses.extract.training.templates import Fact, filler, plural, templates

# How often each kind of made-up document is drawn. Those not in `_TEMPLATE_FILES` are layouts.
_WEIGHTS = {
    **{"template": 26, "reading": 22, "inference": 70, "selection": 170, "lists": 36},
    **{"records": 32, "table": 16, "receipt": 12, "invoice": 5, "entries": 7, "note": 12},
    **{"form": 4, "thread": 5, "cv": 4, "log": 8},
}
# The fields of the reading and inference templates cannot be found by matching words. Those of the
# selection templates belong to one entry among several that look alike.
_TEMPLATE_FILES = {
    "template": "*",
    "reading": "reading-*",
    "inference": "inference/*",
    "selection": "selection/*",
    "lists": "lists/*",
}
_STATED_SHARE = 0.45  # of the fields that a template leaves out, which get a line after all
_LIST_SHARE = 0.06  # of the slots of a template that could hold several values
# Of documents, those that are asked a choice from some other template. With many more, the model
# learns that a choice is null whenever the document lacks its words.
_UNSUPPORTED_SHARE = 0.2
_UNSUPPORTED_LIST_SHARE = 0.12  # the same, for a list
_NO_COLUMN_SHARE = 0.2  # of tables, which are asked for a column that they lack
# Of forms, those that are cut to a few fields, so that none is found by elimination.
_SHORT_FORM_SHARES = defaultdict(lambda: 0.05, note=0.25, lists=0.25)
_PADDED_SHARE = 0.02  # of documents, which get paragraphs of filler
_AS_NUMBER_SHARE = 0.4  # of the values that are one number, which are asked for as a number
_AS_LIST_SHARE = 0.06  # of single values, which are asked for as a list
_DESCRIBED_SHARE = 0.1  # of fields
_MOST_UNIT_LETTERS = 8  # beside such a number, as in "40 dollars"
_DESCRIPTIONS = ("{}", "The {}", "The {}", "The {}, if it is given", "The {} as written")
_VAGUE_NAMES = ("value", "field", "answer", "info", "name", "item", "detail", "x")
_ANY_TEXT = re.compile(
    "tone|mood|sentiment|urgen|priority|attitude|feel|document|text|message|kind|type|topic|"
    "subject|category|purpose|writer|style|register|polite|formal"
)
_ANY_VALUE = re.compile(r"^(name|date|item|product|price|amount|total|time|person|sender)s?$")
# An article or a possessive before a short name. "A week" and "the lid is bent" need theirs.
_DETERMINER = re.compile(
    r"([Aa]n?|[Tt]he|[Mm]y|[Oo]ur|[Yy]our|[Hh]is|[Hh]er|[Ii]ts|[Tt]heir) "
    r"(?!(minute|hour|day|week|fortnight|month|year|few|little|dozen|hundred|thousand)\b)"
    r"(?!.* (is|are|was|were|has|have|had)\b)(?=\S+( \S+){0,3}$)"
)
_NUMERIC_WORDS = {
    *("amount", "price", "cost", "fee", "total", "tax", "discount", "quantity", "count", "many"),
    *("salary", "deposit", "balance", "rate", "weight", "age", "budget", "charge", "vat", "much"),
    *("subtotal", "change", "qty", "paid"),
}


@dataclass(frozen=True)
class FormExample:
    """A document, and the blanks of a form with their right values."""

    document: str
    facts: list[Fact]

    @classmethod
    def of(cls, document: str, facts: Sequence[Fact]) -> "FormExample":
        """The example that asks for these facts. A name that stands twice is left out."""
        names = Counter((fact.field.table, fact.field.name) for fact in facts)
        kept = [fact for fact in facts if names[fact.field.table, fact.field.name] == 1]
        return cls(document, kept[:MOST_FIELDS] or list(facts[:1]))

    @property
    def blanks(self) -> tuple[FormField, ...]:
        """What it asks for."""
        return tuple(fact.field for fact in self.facts)


def made_up(generator: random.Random, kind: str = "") -> FormExample:
    """A new document, and a form that asks for some of its facts and some that it lacks."""
    kind = kind or generator.choices(list(_WEIGHTS), list(_WEIGHTS.values()))[0]
    tables: list[list[Fact]] = []
    if files := _TEMPLATE_FILES.get(kind):
        document, facts = generator.choice(templates(files)).fill(generator, _LIST_SHARE)
    else:
        document, facts, tables = from_layout(kind, generator)
    facts, *tables = ([_bare(fact) for fact in group] for group in (facts, *tables))
    # A field that lists a name twice is one that people ask for most.
    facts.sort(
        key=lambda fact: generator.random() / (1 + 3 * (len(fact.names) > len({*fact.names})))
    )
    present = [fact for fact in facts if fact.value not in (None, []) and not fact.field.labels]
    absent = [fact for fact in facts if fact.value in (None, []) and not fact.field.labels]
    absent = absent[: generator.choice((1, 1, 1, 2, 2))]
    for index, fact in enumerate(absent if files else ()):
        if not fact.field.is_list and generator.random() < _STATED_SHARE:
            document, absent[index] = stated(document, fact, generator)
    choices = sorted((f for f in facts if f.field.labels), key=lambda f: f.value is None)
    choices = choices[: generator.choice((1, 3, 4, 4))]
    if generator.random() < _UNSUPPORTED_SHARE:
        choices += _unsupported(generator.choice(_particular_choices()), document)
    if generator.random() < _UNSUPPORTED_LIST_SHARE:
        absent += _unsupported(_some_list(generator), document)
    for table in (table for table in tables if absent and generator.random() < _NO_COLUMN_SHARE):
        table.append(Fact(replace(table[0].field, name=absent[0].field.name), []))
    # A value that no field asks for is the likeliest to be taken by an absent one.
    asked = [*present[: generator.choice((3, 5, 6, 7, 8, 10))], *absent, *choices]
    asked = [_described(fact, asked, generator) for fact in asked]
    groups = [[fact] for fact in asked] + [_some_columns(table, generator) for table in tables]
    groups = [group for group in groups if group]
    generator.shuffle(groups)
    if generator.random() < _SHORT_FORM_SHARES[kind]:
        del groups[generator.choice((1, 2, 2, 3)) :]
    return _varied(document, [fact for group in groups for fact in group], generator)


def without_determiner(words: str) -> str:
    """A form says "heron" where the text has "a heron". A title such as "The Tempest" is whole."""
    found = _DETERMINER.match(words)
    rest = words[found.end() :] if found else words
    return words if words[:1].isupper() and not rest[:1].islower() else rest


class ExampleMix:
    """Draws made-up examples and the user's, and varies each so that none is seen twice alike."""

    def __init__(self, labelled: Sequence[FormExample], labelled_share: float) -> None:
        self._labelled, self._share = labelled, labelled_share if labelled else 0.0
        self._forms_with: dict[FormField, set[frozenset[FormField]]] = defaultdict(set)
        for form in {frozenset(example.blanks) for example in labelled}:
            for field in form:
                self._forms_with[field].add(form)

    def draw(self, generator: random.Random, next_index: Callable[[int], int]) -> FormExample:
        """The next example. `next_index` picks one of so many labelled ones."""
        if generator.random() >= self._share:
            return made_up(generator)
        example = self._labelled[next_index(len(self._labelled))]
        facts = example.facts + self._omitted(example, generator)
        if generator.random() < _UNSUPPORTED_SHARE / 4:
            facts += _unsupported(generator.choice(_particular_choices()), example.document)
        facts = generator.sample(facts, len(facts) - (len(facts) > 2 and generator.random() < 0.1))
        return _varied(example.document, [_described(f, (), generator) for f in facts], generator)

    def _omitted(self, example: FormExample, generator: random.Random) -> list[Fact]:
        """A text field that this row omits, though rows with all of its fields have it: absent."""
        form = frozenset(example.blanks)
        wider = (other for other in self._forms_with[example.blanks[0]] if other > form)
        omitted = sorted(
            {f.name for other in wider for f in other - form if not (f.labels or f.is_list)}
        )
        names = generator.sample(omitted, min(len(omitted), generator.choice((0, 1))))
        return [Fact(FormField(name), None) for name in names]


@cache
def _particular_choices() -> list[FormField]:
    """Choices that belong to one template. Others, such as a tone, can be read from any text."""
    lines = [line for template in templates() for line in template.other_fields.splitlines()]
    choices = [
        (re.split("; ", names), labels)
        for line in lines
        if "|" in line
        for names, _, labels in [line.partition(": ")]
    ]
    counts = Counter(word for names, _ in choices for word in set(" ".join(names).split()))
    return [
        parse_field(f"{name}: {labels.replace('*', '').replace('yes|no', 'boolean')}")
        for names, labels in choices
        for name in names
        if min(counts[word] for word in name.split()) <= 3 and not _ANY_TEXT.search(" ".join(names))
    ]


def _some_list(generator: random.Random) -> FormField:
    """A list, or a column of rows, of what some template has."""
    template = generator.choice(templates("[!r]*"))
    names = [names[0] for _, _, names in template.slots] or ["note"]
    name, is_column = generator.choice(names), generator.random() < 0.25
    if is_column:
        return FormField(name, is_list=True, table=plural(template.kind))
    return FormField(plural(name), is_list=True)


def _unsupported(field: FormField, document: str) -> list[Fact]:
    """A field about another matter is absent, if the document has none of its words."""
    stems = re.findall(r"[a-z]{4,5}", " ".join((field.name, *field.labels)).lower())
    is_mentioned = any(stem in document.lower() for stem in stems)
    return (
        []
        if is_mentioned or _ANY_VALUE.search(field.name)
        else [Fact(field, [] if field.is_list else None)]
    )


def _bare(fact: Fact) -> Fact:
    """The fact without its determiners. A reason is often a clause, and stays whole."""
    if fact.field.labels or not fact.value or re.search("why|reason", fact.field.name):
        return fact
    if not isinstance(fact.value, list):
        return replace(fact, value=without_determiner(str(fact.value)))
    items = [without_determiner(str(item)) for item in fact.value]
    spans = ((stop - len(item), stop) for (_, stop), item in zip(fact.spans, items, strict=False))
    return replace(fact, value=items, spans=tuple(spans))


def _some_columns(columns: list[Fact], generator: random.Random) -> list[Fact]:
    kept = generator.sample(columns, min(len(columns), generator.choice((2, 3, 3, 4, 4))))
    return kept if generator.random() < 0.93 else []


def _described(fact: Fact, others: Sequence[Fact], generator: random.Random) -> Fact:
    """Some fields get a description, and then their name may say too little on its own."""
    if generator.random() >= _DESCRIBED_SHARE or fact.field.description or fact.field.table:
        return fact
    name, meaning = fact.field.name, generator.choice(fact.names or [fact.field.name])
    is_noun = not re.match(r"wh|how|is |wants", meaning, re.IGNORECASE)
    description = generator.choice(_DESCRIPTIONS).format(meaning) if is_noun else meaning
    rivals = [other.field.name for other in others if other.value and other is not fact]
    if rivals and generator.random() < 0.3:
        description += f", not the {generator.choice(rivals)}"
    if generator.random() < 0.6:
        name = generator.choice((name.split()[-1], generator.choice(_VAGUE_NAMES)))
    return replace(fact, field=replace(fact.field, name=name, description=description))


def _varied(document: str, facts: list[Fact], generator: random.Random) -> FormExample:
    """With fields of other kinds, labels in another order, and sometimes in a longer document."""
    facts = [_maybe_as_list(_maybe_as_number(fact, generator), generator) for fact in facts]
    facts = [_with_labels_shuffled(fact, generator) for fact in facts]
    if generator.random() < _PADDED_SHARE and not any(fact.spans for fact in facts):
        paragraphs = document.split("\n\n")
        for extra in generator.sample(filler(), generator.choice((1, 2, 3, 5))):
            paragraphs.insert(generator.randint(0, len(paragraphs)), extra)
        document = "\n\n".join(paragraphs)
    return FormExample.of(document, facts)


def _with_labels_shuffled(fact: Fact, generator: random.Random) -> Fact:
    if fact.field.kind != "choice":
        return fact
    labels = generator.sample(fact.field.labels, len(fact.field.labels))
    return replace(fact, field=replace(fact.field, labels=tuple(labels)))


def _maybe_as_list(fact: Fact, generator: random.Random) -> Fact:
    if fact.field.is_list or fact.field.labels or generator.random() >= _AS_LIST_SHARE:
        return fact
    return Fact(replace(fact.field, is_list=True), [] if fact.value is None else [fact.value])


def _maybe_as_number(fact: Fact, generator: random.Random) -> Fact:
    """A sum or a count may be asked for as a number, and so may an absent field that names one."""
    names_one = bool(_NUMERIC_WORDS & set(fact.field.name.lower().split()))
    if fact.field.kind != "text" or generator.random() >= (0.8 if names_one else _AS_NUMBER_SHARE):
        return fact
    texts = (
        fact.value if isinstance(fact.value, list) else [] if fact.value is None else [fact.value]
    )
    numbers = [_quantity(str(text)) for text in texts]
    if None in numbers or not (numbers or names_one):
        return fact
    value = numbers if fact.field.is_list else next(iter(numbers), None)
    return replace(fact, field=replace(fact.field, kind="number"), value=value)


def _quantity(words: str) -> int | float | None:
    """The number that these words give, if they are one number with a unit at most."""
    numerals = find_numerals(words)
    if len(numerals) != 1:
        return None
    (((start, stop), number),) = numerals.items()
    unit = words[stop:]
    has_short_unit = len(unit) <= _MOST_UNIT_LETTERS and not re.match(
        r" ?([A-Z][a-z]|[aApP][mM])", unit
    )
    return number if has_short_unit and words[:start] in ("", "A", "USD ", "EUR ", "CHF ") else None
