"""Documents with a layout, such as receipts and logs, grown from a grammar so that no two match.

Each file in `assets/uses/extract/layouts` is one kind of document, and is model-written. It adds to
`common.txt`, and its rule `document` comes first. A line is a rule or a field:

    greeting = Hello ~ Hi[ there] ~ Good [morning ~ evening]
    @total = <bill total> || Total; To pay || total; amount due || totals

A field has a pattern, the labels that a page prints beside it, the names that a user might ask for
it by, and perhaps names for a list of its values. `VISA⇒card` makes it a choice as well.

In a pattern, `~` parts alternatives, and what stands alone in brackets is left out half the time.
`{total}` writes a field, `<greeting>` a rule or a kind of value, and `¶` a new line. For the rest,
such as `<table items name price?>`, see `_Writer`. The signs ⟦ ⟧ « » stand for plain brackets.
"""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from engine.uses.extract.fields import YES_NO, FormField
from engine.uses.extract.training import arrangements
from engine.uses.extract.training.bills import Bill
from engine.uses.extract.training.templates import (
    FOLDER,
    Fact,
    Slot,
    Template,
    plural,
    templates,
    with_values,
)
from engine.uses.extract.training.values import ValueMaker

_INNERMOST = re.compile(r"\[([^\[\]]*)\]")
_CALL = re.compile(r"<([^<>]+)>|\{([^{}]+)\}")
_ROW_LINES = re.compile(r"^>>? .*(\n>>? .*)*", re.MULTILINE)
# A value is written between these two signs, with a private character that numbers its mark.
_OPEN, _CLOSE, _FIRST_MARK = "\x01", "\x02", 0xE000
_TRIES = 20
_PLAIN_SIGNS = str.maketrans("¶⟦⟧«»", "\n[]<>")
_SLIPS = dict(zip("OoIlSBEGmcea", "0011586Cneco", strict=True))  # of OCR


@dataclass(frozen=True)
class _Field:
    pattern: str
    labels: Sequence[str]
    names: Sequence[str]
    list_names: Sequence[str] = ()


@dataclass(frozen=True)
class _Mark:
    key: str
    group: str  # the key of the rows that it is a cell of, its own key in a list, or nothing
    label: str  # that a choice gives its value


@cache
def _grammar(kind: str) -> tuple[dict[str, str], dict[str, _Field]]:
    rules, fields = {}, {}
    text = "\n".join((FOLDER / "layouts" / f"{n}.txt").read_text("utf-8") for n in ("common", kind))
    for key, body in re.findall(r"^(@?[\w-]+) =(.*)", re.sub(r"\n +", " ", text), re.MULTILINE):
        pattern, *lists = (part.strip() for part in body.split("||"))
        if key.startswith("@"):
            fields[key[1:]] = _Field(pattern, *(re.split("; ", n) if n else () for n in lists))
        else:
            rules[key] = pattern
    return rules, fields


def _field_of(slot: Slot) -> _Field:
    kind, detail, names = slot
    labels, list_names = [name.capitalize() for name in names], [*names, *map(plural, names)]
    return _Field(f"<{kind} {detail}>" if kind else detail, labels, names, list_names)


class _Writer:
    """Writes one document. Each public method can be called from a pattern."""

    def __init__(self, kind: str, generator: random.Random) -> None:
        self._random, self._maker = generator, ValueMaker(generator)
        self._rules, fields = _grammar(kind)
        self.fields, self.marks = dict(fields), list[_Mark]()
        self.printed: dict[str, str] = {}  # each field's label on this page
        self._kept: dict[str, str] = {}
        self._pair_form = arrangements.pair_form(generator)
        self._row_count, self._row, self._group = generator.choice((1, 2, 2, 3, 3, 4, 5, 6)), 0, ""
        self._bill = Bill(generator, self._row_count)

    def same(self, *call: str) -> str:
        """What a rule gave the first time."""
        key = " ".join(call)
        return self._kept.get(key) or self._kept.setdefault(key, self.expand(f"<{key}>"))

    def alike(self, rule: str) -> str:
        """The form that a rule took the first time, with new values."""
        return self.expand(self._kept.setdefault(f"<{rule}>", self._choose(self._rules[rule])))

    def upper(self, *call: str) -> str:
        """A rule's text in capitals."""
        return self.expand(f"<{' '.join(call)}>").upper()

    def bill(self, name: str) -> str:
        """An amount of the document's bill."""
        return self._bill.written(name, self._row)

    def label(self, key: str) -> str:
        """What the page calls a field."""
        label = self.expand(self._random.choice(self.fields[key].labels))
        return self.printed.setdefault(key, label)

    def pairs(self, *keys: str) -> str:
        """Fields with their labels. One that ends in `?` is left out half the time."""
        labelled = [(self.label(key), self._write(key)) for key in self._some(keys)]
        return arrangements.pairs(labelled, self._pair_form, self._random)

    def shuffled(self, *keys: str) -> str:
        """The same, in any order."""
        return self.pairs(*self._random.sample(keys, len(keys)))

    def table(self, group: str, *keys: str) -> str:
        """Rows under a header. Two columns may change places, and a cell may be empty."""
        columns = self._some(keys)
        for _ in range(self._random.choice((0, 0, 1, 2))):
            at = self._random.randrange(len(columns))
            columns[at - 1], columns[at] = columns[at], columns[at - 1]

        def cell(key: str) -> str:
            return "" if f"{key}?" in keys and self._random.random() < 0.05 else self._write(key)

        rows = [[cell(key) for key in columns] for _ in self._each_row(group)]
        return arrangements.table(list(map(self.label, columns)), rows, self._random)

    def rows(self, group: str, rule: str, joined: str = "lines") -> str:
        """Rows that all follow one form of a rule: on lines, in "words", or as "sentences"."""
        pattern = self._choose(self._rules[rule])
        rows = [
            self.expand(f"<{rule}>" if joined == "sentences" else pattern)
            for _ in self._each_row(group)
        ]
        if joined == "words":
            return arrangements.in_words(rows, self._random)
        return (" " if joined == "sentences" else "\n").join(rows)

    def number(self) -> str:
        """The number of the row that is being written."""
        return str(self._row + 1)

    def items(self, key: str, joined: str = "any") -> str:
        """Several values of a field, set out in any way or in "words"."""
        items = [self._write(key) for _ in self._each_row(key, self._random.randint(1, 6))]
        arrange = arrangements.in_words if joined == "words" else arrangements.listing
        return arrange(items, self._random)

    def borrow(self) -> str:
        """Defines the fields a to h by those of some template, and gives that template's title."""
        while len(slots := (template := self._random.choice(templates("[!r]*"))).slots) < 4:
            pass
        fields = map(_field_of, self._random.sample(slots, len(slots)))
        self.fields.update(zip("abcdefgh", fields, strict=False))
        self._name_rows_after(template)
        return template.kind.capitalize()

    def retold(self) -> str:
        """Rows in prose: one sentence of some template, written for each row with new values."""
        while not (sentences := self._random.choice(templates()).sentences):
            pass
        sentence = self._random.choice(sentences)
        self._name_rows_after(sentence)
        rows = [self._fill(sentence.text) for _ in self._each_row("records")]
        is_prose = sentence.text.endswith(".") and self._random.random() < 0.6
        return (" " if is_prose else "\n").join(rows)

    def tabulated(self) -> str:
        """A template of rows. Each is one of the lines that start with `>`, or in prose `>>`."""
        template = self._random.choice(templates("rows/*"))
        self.fields["records"] = _Field("", (), template.kind.split("; "))

        def rows(lines: re.Match[str]) -> str:
            wordings = [line.partition(" ")[2] for line in lines[0].splitlines()]
            each = (self._fill(self._random.choice(wordings)) for _ in self._each_row("records"))
            return (" " if lines[0].startswith(">>") else "\n").join(each)

        return self._fill(_ROW_LINES.sub(rows, template.text))

    def expand(self, pattern: str) -> str:
        """A text that the pattern allows."""
        return _CALL.sub(self._call, self._choose(pattern))

    def _fill(self, text: str) -> str:
        """Part of a template. Each of its named slots becomes a field."""

        def write(slot: Slot) -> str:
            field = _field_of(slot)
            if not field.names:
                return self.expand(field.pattern)
            self.fields[key := f"slot {field.names[0]}"] = field
            return self._write(key)

        return with_values(text, write)

    def _name_rows_after(self, template: Template) -> None:
        """The other rows keep the plain names that the grammar gives them."""
        if "records" in self.fields and self._random.random() < 0.6:
            self.fields["records"] = _Field("", (), [plural(template.kind.split()[-1])])

    def _choose(self, pattern: str) -> str:
        def pick(found: re.Match[str]) -> str:
            return self._random.choice(
                found[1].split(" ~ ") if " ~ " in found[1] else [found[1], ""]
            )

        while _INNERMOST.search(pattern):
            pattern = _INNERMOST.sub(pick, pattern)
        return self._random.choice(pattern.split(" ~ "))

    def _call(self, found: re.Match[str]) -> str:
        if found[2]:
            return self._write(*found[2].split())
        name, *arguments = found[1].split()
        if name in self._rules:
            return self.expand(self._rules[name])
        method: Callable[..., str] | None = getattr(self, name, None)
        return method(*arguments) if method else self._maker.make(name, " ".join(arguments))

    def _write(self, key: str, wanted: str = "") -> str:
        """A field's value, marked, perhaps of a wanted label. Outside rows it has only one."""
        if not self._group and f"@{key}" in self._kept:
            return self._kept[f"@{key}"]
        for _ in range(_TRIES):
            text, _, label = self.expand(self.fields[key].pattern).partition("⇒")
            is_repeated = self._group == key and f"{key} {text}" in self._kept
            if wanted in ("", label) and not is_repeated:
                break
        self._kept[f"{key} {text}"] = text
        self.marks.append(_Mark(key, self._group, label))
        marked = f"{_OPEN}{chr(_FIRST_MARK + len(self.marks) - 1)}{text}{_CLOSE}"
        return marked if self._group else self._kept.setdefault(f"@{key}", marked)

    def _some(self, keys: Sequence[str]) -> list[str]:
        kept = [key.rstrip("?") for key in keys if key[-1] != "?" or self._random.random() < 0.5]
        return [key for key in kept if key in self.fields]

    def _each_row(self, group: str, rows: int = 0) -> Iterator[int]:
        outer, self._group = self._group, group
        for row in range(rows or self._row_count):
            self._row = row
            yield row
        self._group = outer


def from_layout(kind: str, generator: random.Random) -> tuple[str, list[Fact], list[list[Fact]]]:
    """A document of this kind, all that is known of it, and the columns of each of its tables."""
    writer = _Writer(kind, generator)
    marked = re.sub(r"\n{3,}", "\n\n", writer.expand("<document>").translate(_PLAIN_SIGNS)).strip()
    if generator.random() < float(writer.expand("<capitals>")):
        marked = marked.upper()
    if generator.random() < 0.15:
        marked = "".join(_SLIPS.get(c, c) if generator.random() < 0.03 else c for c in marked)
    document, places = _unmarked(marked)
    spans: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
    labels = {}
    for number, span in sorted(places, key=lambda place: place[1]):
        mark = writer.marks[number]
        spans[mark.group, mark.key].append(span)
        labels[mark.key] = mark.label

    def name_of(key: str) -> str:
        is_as_printed = key in writer.printed and generator.random() < 0.25
        printed = writer.printed.get(key, "").strip(" .:#")
        return (printed if is_as_printed else "") or generator.choice(writer.fields[key].names)

    def fact(field: FormField, found: Sequence[tuple[int, int]], key: str) -> Fact:
        words = [document[start:stop] for start, stop in found]
        value = words if field.is_list else next(iter(words), None)
        return Fact(field, value, tuple(found) if field.is_list else (), writer.fields[key].names)

    facts, tables = [], defaultdict[str, list[Fact]](list)
    for (group, key), found in spans.items():
        field = writer.fields[key]
        if group not in ("", key):
            tables[group].append(fact(FormField(name_of(key), is_list=True), found, key))
        if group and field.list_names and generator.random() < (1 if group == key else 0.4):
            facts.append(
                fact(FormField(generator.choice(field.list_names), is_list=True), found, key)
            )
        if group and (first := writer.fields.get(f"first-{key}")):
            facts.append(fact(FormField(generator.choice(first.names)), found[:1], f"first-{key}"))
    written = {key for _, key in spans}
    given = {name for key in written for name in writer.fields[key].names}
    for key, field in writer.fields.items():
        if key not in written and any(name in other for name in field.names for other in given):
            continue  # it is absent, but its name could mean something that is there
        if not field.pattern or not field.names or (key in written and ("", key) not in spans):
            continue
        choices = tuple(dict.fromkeys(re.findall(r"⇒([^~\]]*[^~\] ])", field.pattern)))
        if choices and (generator.random() < 0.8 or set(choices) == set(YES_NO)):
            is_boolean = set(choices) == set(YES_NO)
            choice = FormField(
                name_of(key),
                "boolean" if is_boolean else "choice",
                YES_NO if is_boolean else choices,
            )
            facts.append(Fact(choice, choice.value_of(labels.get(key, ""))))
        elif key not in written and field.list_names and generator.random() < 0.4:
            facts.append(fact(FormField(generator.choice(field.list_names), is_list=True), [], key))
        else:
            facts.append(fact(FormField(name_of(key)), spans.get(("", key), []), key))
    named = [
        [replace(cell, field=replace(cell.field, table=name)) for cell in columns]
        for group, columns in tables.items()
        for name in [generator.choice(writer.fields[group].names)]
    ]
    return document, facts, named


def _unmarked(marked: str) -> tuple[str, list[tuple[int, tuple[int, int]]]]:
    """The plain text, and each mark's number with the characters that it covers."""
    text, opened, places = "", [], []
    for part in re.split(f"({_OPEN}.|{_CLOSE})", marked):
        if part.startswith(_OPEN):
            opened.append((ord(part[1]) - _FIRST_MARK, len(text)))
        elif part == _CLOSE:
            number, start = opened.pop()
            places.append((number, (start, len(text))))
        else:
            text += part
    return text, places
