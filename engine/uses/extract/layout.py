"""A document and its form, as the rows that the encoder reads.

    [CLS] total; urgency [SEP] Please pay $40 today. [SEP]     read once
    total: [MASK] [MASK] [MASK] [MASK] [MASK] [MASK]           read in every pass
    urgency (low, high): [MASK] [MASK]

A *place* is a token that a value can be made of: those of the document, and then the labels'.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Protocol

import torch
from torch import Tensor

from engine.checks.numerals import find_numerals
from engine.uses.extract.fields import FieldState, FormField

# A value starts and ends with a whole word, a whole number or a sign.
_WORD = re.compile(r"\d+(?:[.,]\d+)*|(?:[^\W\d_]|[\u0300-\u036f])+|\S")
# The tokenizer would join ")." or "%," into one token, and a value could not end between them.
_BETWEEN_SIGNS = re.compile(r"(?<=([^\w\s]))(?=[^\w\s])(?!\1)|(?<=\W')(?=\w)")
_BETWEEN_NAME_PARTS = re.compile(r"_+|(?<=[a-z])(?=[A-Z][a-z])")  # due_date, dueDate
_ITEMS_SHOWN = 8  # of those that a list has settled, so that a long list does not slow a pass


class FormTokenizer(Protocol):
    """What laying out a form needs of a tokenizer."""

    mask_id: int | None
    closing_id: int | None

    def encode_plain(self, text: str) -> list[int]:
        """The text's ids."""

    def encode_document(self, text: str) -> list[int]:
        """The same, after the opening token."""

    def encode_spelled(self, text: str) -> list[tuple[int, bytes]]:
        """Each id, with its share of the text."""


@dataclass(frozen=True)
class FormRows:
    """The form as one pass reads it. Rows count from the start of the prompt."""

    ids: list[int]
    slots: list[range]  # each field's rows; the row after them ends its line
    place_rows: Tensor


class FormLayout:
    """Tokenises a document and its fields once, and lays them out for each pass."""

    def __init__(
        self,
        tokenizer: FormTokenizer,
        document: str,
        fields: Sequence[FormField],
        is_compact: bool = True,
    ) -> None:
        self.fields, self._tokenizer, self._document = fields, tokenizer, f" {document}"
        self._is_compact = is_compact
        read = _without_shouting(self._document) if is_compact else self._document
        parts = filter(None, _cut(read, _BETWEEN_SIGNS))
        spelled = [token for part in parts for token in tokenizer.encode_spelled(part)]
        written, ends = self._document.encode(), accumulate(len(piece) for _, piece in spelled)
        spelled = [(id_, written[end - len(piece) : end]) for (id_, piece), end in zip(spelled, list(ends), strict=True)]
        self.document_tokens = len(spelled)
        names = [_spoken(f"{f.table} {f.name}") for f in fields]
        opening = [*tokenizer.encode_document("; ".join(names)), tokenizer.closing_id or 0]
        self.document_rows = range(len(opening), len(opening) + len(spelled))
        self.prompt_ids = [*opening, *(id_ for id_, _ in spelled), tokenizer.closing_id or 0]

        self._headings: list[list[int]] = []
        self._label_rows: list[list[int]] = []  # counted from the start of the field's line
        self._label_spans: list[list[tuple[int, int]]] = []
        for name, field in zip(names, fields, strict=True):
            heading, rows, spans = tokenizer.encode_plain(_heading(name, field)), list[int](), []
            for label in field.labels:
                own = tokenizer.encode_spelled(f" {label}")
                spans.append((len(spelled), len(spelled) + len(own) - 1))
                rows += range(len(heading), len(heading) + len(own))
                spelled += own
                heading += [id_ for id_, _ in own]
                heading += tokenizer.encode_plain("):" if label == field.labels[-1] else ",")
            self._headings.append(heading)
            self._label_rows.append(rows)
            self._label_spans.append(spans)
        self.place_ids = [id_ for id_, _ in spelled]
        self.pieces = [piece for _, piece in spelled]
        self._null, self._new_line = tokenizer.encode_plain(" null"), tokenizer.encode_plain("\n")

        self._semicolon = tokenizer.encode_plain(";")

    def room(self, field: int, state: FieldState) -> int:
        """How many slots it has now. It grows with a long value, and shrinks to a finished one."""
        if state.has_ended:
            return state.tokens
        blank = self.fields[field]
        masks = 1 if blank.is_list else 2 if blank.labels else 3 if self._is_compact else 6
        return max(masks, state.tokens + 1)

    def rows(self, states: Sequence[FieldState]) -> FormRows:
        """The form, with its fields in these states."""
        ids: list[int] = []
        slots, place_rows, first = [], list(self.document_rows), len(self.prompt_ids)
        for field, state in enumerate(states):
            place_rows += [first + len(ids) + row for row in self._label_rows[field]]
            ids += self._headings[field]
            for item in sorted(state.items)[:_ITEMS_SHOWN]:
                ids += self.place_ids[item.first : item.first + item.length] + self._semicolon
            own = self.place_ids[state.first : state.first + state.tokens]
            own += [self._tokenizer.mask_id or 0] * (self.room(field, state) - state.tokens)
            slots.append(range(first + len(ids), first + len(ids) + len(own)))
            ids += (own or ([] if state.items else self._null)) + self._new_line
        return FormRows([*ids, self._tokenizer.closing_id or 0], slots, torch.tensor(place_rows))

    def candidates(self, field: int) -> Tensor:
        """Every value that the field can take, as its first and last place: [2, values]."""
        kind = self.fields[field].kind
        if kind == "text":
            return self._word_spans
        spans = self._label_spans[field] or [
            span for span, value in self._numerals.items() if kind == "number" or value % 1 == 0
        ]
        return torch.tensor(spans, dtype=torch.int64).view(-1, 2).T

    def words(self, first: int, last: int) -> str:
        """The text of these places."""
        return b"".join(self.pieces[first : last + 1]).decode(errors="ignore").strip()

    def spans_of(self, field: int, value: object) -> list[tuple[int, int]]:
        """Each candidate that reads as this value."""
        own = self.fields[field]
        if own.kind == "text":
            found = re.finditer(re.escape(str(value).strip()), self._document)
            return [span for match in found if (span := self._places_of(*match.span()))]
        spans = self.candidates(field).T.tolist()
        return [(a, b) for a, b in spans if own.value_of(self.words(a, b)) == value]

    def edges(self, field: int) -> Tensor:
        """Whether each place of the document can start a list's item, lie in one, and end one."""
        allowed = torch.zeros(3, self.document_tokens, dtype=torch.bool)
        if self.fields[field].is_numeric:
            for first, last in self.candidates(field).T.tolist():
                allowed[0, first] = allowed[1, first : last + 1] = allowed[2, last] = True
        else:
            firsts, lasts = (list(places.values()) for places in self._word_edges)
            allowed[0, firsts] = allowed[1] = allowed[2, lasts] = True
        return allowed

    def span_at(self, field: int, start: int, stop: int) -> tuple[int, int] | None:
        """The candidate at these characters of the document. A number may lie anywhere in them."""
        if not self.fields[field].is_numeric:
            return self._places_of(start + 1, stop + 1)
        found = [span for span in find_numerals(self._document) if span[0] <= stop and start + 1 < span[1]]
        places = self._places_of(*found[0]) if len(found) == 1 else None
        return places if places and list(places) in self.candidates(field).T.tolist() else None

    @cached_property
    def _word_edges(self) -> tuple[dict[int, int], dict[int, int]]:
        """The places that start a word, and those that end one, by their offset in characters."""
        pieces = self.pieces[: self.document_tokens]
        ends = list(accumulate(map(len, pieces)))
        starting = {
            end - len(piece.lstrip()): place
            for place, (end, piece) in enumerate(zip(ends, pieces, strict=True))
            if piece.strip()
        }
        ending = {end: place for place, end in enumerate(ends)}
        offsets = [0, *accumulate(len(character.encode()) for character in self._document)]
        words = [word.span() for word in _WORD.finditer(self._document)]
        return (
            {a: starting[offsets[a]] for a, _ in words if offsets[a] in starting},
            {b: ending[offsets[b]] for _, b in words if offsets[b] in ending},
        )

    def _places_of(self, start: int, stop: int) -> tuple[int, int] | None:
        firsts, lasts = self._word_edges
        return (firsts[start], lasts[stop]) if start in firsts and stop in lasts else None

    @cached_property
    def _word_spans(self) -> Tensor:
        edges = (torch.tensor(list(own.values()), dtype=torch.int64) for own in self._word_edges)
        pairs: Tensor = torch.cartesian_prod(*edges).T
        return pairs[:, pairs[0] <= pairs[1]]

    @cached_property
    def _numerals(self) -> dict[tuple[int, int], float]:
        found = find_numerals(self._document).items()
        return {places: value for span, value in found if (places := self._places_of(*span))}


def _spoken(name: str) -> str:
    return " ".join(_BETWEEN_NAME_PARTS.sub(" ", name).lower().split())


def _heading(name: str, field: FormField) -> str:
    """A blank's line, up to its labels or its masks."""
    if field.description:
        name += f" - {' '.join(field.description.split()).rstrip('.')}"
    if field.is_list:
        kind = "each row" if field.table else "list"
        return f"{name} ({kind}, number):" if field.is_numeric else f"{name} ({kind}):"
    return name + (" (number):" if field.is_numeric else " (" if field.labels else ":")


def _without_shouting(text: str) -> str:
    """Words in capitals get small letters, which take half the tokens and mean more to the model.

    Beside small letters, a short word in capitals is likely an acronym, and stays. Every character
    keeps its size in bytes.
    """

    def calmed(line: str) -> str:
        shortest = 4 if re.search("[a-z]", line) else 2
        return re.sub(rf"\b[A-Z]{{{shortest},}}\b", lambda word: word[0].capitalize(), line)

    return "\n".join(map(calmed, text.split("\n")))


def _cut(text: str, where: re.Pattern[str]) -> list[str]:
    edges = [0, *(found.start() for found in where.finditer(text))]
    return [text[start:stop] for start, stop in zip(edges, [*edges[1:], None], strict=True)]
