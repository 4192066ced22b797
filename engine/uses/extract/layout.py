"""A document and its form, as the rows that the encoder reads.

    [CLS] total; urgency; skills [SEP] Please pay $40 today. [SEP]     read once
    total: [MASK] [MASK] [MASK]                                        read in every pass
    urgency (low, high): [MASK] [MASK]
    skills (list): [MASK]

A *place* is a token that a value can be made of: those of the document, and then the labels'. A
long document is read in windows that overlap, each with the whole form.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from engine.checks.numerals import Numeral, read_numerals
from engine.uses.extract.fields import FieldState, FormField

# A value starts and ends with a whole word, a whole number or a sign.
_WORD = re.compile(r"\d+(?:[.,]\d+)*|(?:[^\W\d_]|[\u0300-\u036f])+|\S")
# The tokenizer would join ")." or "%," into one token, and a value could not end between them.
_BETWEEN_SIGNS = re.compile(r"(?<=([^\w\s]))(?=[^\w\s])(?!\1)|(?<=\W')(?=\w)")
_BETWEEN_NAME_PARTS = re.compile(r"_+|(?<=[a-z])(?=[A-Z][a-z])")  # due_date, dueDate
_ITEMS_SHOWN = 8  # of those that a list has settled, so that a long list does not slow a pass
_OVERLAP_SHARE = 0.1  # of a window, at each end, which it reads only for the sake of the rest

Places = tuple[int, int]  # the first and the last of a value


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


class DocumentWindow(NamedTuple):
    """The places of the document that one pass reads, and those at which its values may start."""

    read: range
    starts: range


@dataclass(frozen=True)
class FormRows:
    """The form as one pass reads it. Rows count from the start of the prompt."""

    ids: list[int]
    slots: list[range]  # each blank's rows; the row after them ends its line
    place_rows: Tensor  # of the window's places, and then the labels'


class FormLayout:
    """Tokenises a document and its blanks once, and lays them out for each pass.

    An adapter is trained on one `edition` of the layout. The first has six masks to a value, reads
    capitals as they stand, and knows neither lists nor descriptions.
    """

    def __init__(
        self, tokenizer: FormTokenizer, document: str, blanks: Sequence[FormField], edition: int
    ) -> None:
        self.blanks, self._tokenizer, self._document = blanks, tokenizer, f" {document}"
        self.edition, self._closing = edition, tokenizer.closing_id or 0
        self.place_ids, self.pieces = self._tokenise()
        self.document_tokens = len(self.pieces)
        self.whole = DocumentWindow(range(self.document_tokens), range(self.document_tokens))
        names = [_spoken(f"{blank.table} {blank.name}") for blank in blanks]
        self.opening = [*tokenizer.encode_document("; ".join(names)), self._closing]
        self._headings: list[list[int]] = []
        self._label_rows: list[list[int]] = []  # counted from the start of the blank's line
        self._label_spans: list[list[Places]] = []
        for name, blank in zip(names, blanks, strict=True):
            self._add_line(name, blank)
        self._null, self._new_line, self._semicolon = map(
            tokenizer.encode_plain, (" null", "\n", ";")
        )
        self._word_spans: dict[DocumentWindow, Tensor] = {}

    def windows(self, size: int) -> list[DocumentWindow]:
        """Windows of equal length, of at most `size` tokens. Each place starts values in one."""
        length, overlap = self.document_tokens, int(_OVERLAP_SHARE * size)
        count = 1 if length <= size else math.ceil(length / (size - 2 * overlap))
        return [
            DocumentWindow(
                range(max(start - overlap, 0), min(stop + overlap, length)), range(start, stop)
            )
            for start, stop in pairwise(length * n // count for n in range(count + 1))
        ]

    def prompt_ids(self, window: DocumentWindow) -> list[int]:
        """What is read once: the names, and the window's part of the document."""
        return [*self.opening, *self.place_ids[window.read.start : window.read.stop], self._closing]

    def places_in(self, window: DocumentWindow) -> list[int]:
        """Those that a pass over this window can point at."""
        return [*window.read, *range(self.document_tokens, len(self.pieces))]

    def room(self, blank: int, state: FieldState) -> int:
        """How many slots it has now. It grows with a long value, and shrinks to a finished one."""
        if state.has_ended:
            return state.tokens
        field = self.blanks[blank]
        masks = 6 if self.edition == 1 and not field.labels else field.masks
        return max(masks, state.tokens + 1)

    def rows(self, states: Sequence[FieldState], window: DocumentWindow) -> FormRows:
        """The form, with its blanks in these states."""
        ids: list[int] = []
        slots, first = [], len(self.opening) + len(window.read) + 1
        place_rows = list(range(len(self.opening), first - 1))
        for blank, state in enumerate(states):
            place_rows += [first + len(ids) + row for row in self._label_rows[blank]]
            ids += self._headings[blank]
            for item in sorted(state.items)[:_ITEMS_SHOWN]:
                ids += self.place_ids[item.first : item.first + item.length] + self._semicolon
            value = self.place_ids[state.first : state.first + state.tokens]
            value += [self._tokenizer.mask_id or 0] * (self.room(blank, state) - state.tokens)
            slots.append(range(first + len(ids), first + len(ids) + len(value)))
            ids += (value if value or state.items else self._null) + self._new_line
        return FormRows([*ids, self._closing], slots, torch.tensor(place_rows))

    def candidates(self, blank: int, window: DocumentWindow) -> Tensor:
        """Every value that the blank can take, as its first and last place: [2, values]."""
        field = self.blanks[blank]
        if field.kind == "text":
            return self._spans_of_words(window)
        spans = self._label_spans[blank] or [
            (first, last)
            for (first, last), numeral in self._numerals.items()
            if first in window.starts and last in window.read
            if field.kind == "number" or numeral.value % 1 == 0
        ]
        return torch.tensor(spans, dtype=torch.int64).view(-1, 2).T

    def item_edges(self, blank: int) -> Tensor:
        """Whether each place of the document can start a list's item, lie in one, and end one."""
        allowed = torch.zeros(3, self.document_tokens, dtype=torch.bool)
        if self.blanks[blank].is_numeric:
            for first, last in self.candidates(blank, self.whole).T.tolist():
                allowed[0, first] = allowed[1, first : last + 1] = allowed[2, last] = True
        else:
            firsts, lasts = (list(places.values()) for places in self._word_edges)
            allowed[0, firsts] = allowed[1] = allowed[2, lasts] = True
        return allowed

    def words(self, first: int, last: int) -> str:
        """The text of these places."""
        return b"".join(self.pieces[first : last + 1]).decode(errors="ignore").strip()

    def meaning(self, blank: int, first: int, last: int) -> object:
        """What makes two spans one value: their words, or the number that they give."""
        numeral = self._numerals.get((first, last)) if self.blanks[blank].is_numeric else None
        return numeral.value if numeral and self.edition > 1 else self.words(first, last)

    def spans_of(self, blank: int, value: object) -> list[Places]:
        """Each candidate that reads as this value."""
        field = self.blanks[blank]
        if field.kind == "text":
            found = re.finditer(re.escape(str(value).strip()), self._document)
            return [span for m in found if (span := _places_at(self._word_edges, *m.span()))]
        spans = self.candidates(blank, self.whole).T.tolist()
        if field.is_numeric:
            return [(a, b) for a, b in spans if self._numerals[a, b].value == value]
        return [(a, b) for a, b in spans if field.value_of(self.words(a, b)) == value]

    def span_at(self, blank: int, start: int, stop: int) -> Places | None:
        """The candidate at these characters of the document. A number may have a unit beside it."""
        span = _places_at(self._token_edges, start + 1, stop + 1)
        if start == stop:
            return None
        if not (span and self.blanks[blank].is_numeric):
            return span and _places_at(self._word_edges, start + 1, stop + 1)
        numbers = self.candidates(blank, self.whole).T.tolist()
        found = [(a, b) for a, b in numbers if span[0] - 1 <= a and span[0] <= b <= span[1]]
        return max(found, key=lambda s: (s == span, s[1] - s[0]), default=None)

    def _tokenise(self) -> tuple[list[int], list[bytes]]:
        """The document's ids, and its own bytes for each."""
        read = self._document if self.edition == 1 else _without_shouting(self._document)
        edges = [0, *(found.start() for found in _BETWEEN_SIGNS.finditer(read)), len(read)]
        parts = filter(None, (read[start:stop] for start, stop in pairwise(edges)))
        spelled = [token for part in parts for token in self._tokenizer.encode_spelled(part)]
        written, ends = self._document.encode(), accumulate(len(piece) for _, piece in spelled)
        return [id_ for id_, _ in spelled], [written[a:b] for a, b in pairwise([0, *ends])]

    def _add_line(self, name: str, field: FormField) -> None:
        """Its heading. Its labels stand in that, and become places."""
        if field.description and self.edition > 1:
            name += f" - {' '.join(field.description.split()).rstrip('.')}"
        hints = ["each row" if field.table else "list"] if field.is_list else []
        hints += ["number"] if field.is_numeric else []
        name += " (" if field.labels else f" ({', '.join(hints)}):" if hints else ":"
        heading, rows, spans = self._tokenizer.encode_plain(name), list[int](), []
        for label in field.labels:
            ids, pieces = zip(*self._tokenizer.encode_spelled(f" {label}"), strict=True)
            spans.append((len(self.pieces), len(self.pieces) + len(ids) - 1))
            rows += range(len(heading), len(heading) + len(ids))
            self.place_ids += ids
            self.pieces += pieces
            heading += ids
            heading += self._tokenizer.encode_plain("):" if label == field.labels[-1] else ",")
        self._headings.append(heading)
        self._label_rows.append(rows)
        self._label_spans.append(spans)

    @cached_property
    def _token_edges(self) -> tuple[dict[int, int], dict[int, int]]:
        """The place that starts at each offset in characters, and the place that ends there."""
        pieces = self.pieces[: self.document_tokens]
        sizes = (len(character.encode()) for character in self._document)
        offset_of = {byte: offset for offset, byte in enumerate([0, *accumulate(sizes)])}
        firsts, lasts = {}, {}
        for place, (piece, end) in enumerate(
            zip(pieces, accumulate(map(len, pieces)), strict=True)
        ):
            if piece.strip() and (start := end - len(piece.lstrip())) in offset_of:
                firsts[offset_of[start]] = place
            if end in offset_of:
                lasts[offset_of[end]] = place
        return firsts, lasts

    @cached_property
    def _word_edges(self) -> tuple[dict[int, int], dict[int, int]]:
        """The same, for the offsets at which a word starts or ends. "12 500" is one word."""
        firsts, lasts = self._token_edges
        words = [word.span() for word in _WORD.finditer(self._document)]
        within_numbers = {
            offset
            for (start, stop), numeral in self._read_numerals.items()
            if not numeral.is_ambiguous
            for gap in re.compile(r"(?<=\d)[^\w.,](?=\d)").finditer(self._document, start, stop)
            for offset in gap.span()
        }
        return (
            {a: firsts[a] for a, _ in words if a in firsts and a not in within_numbers},
            {b: lasts[b] for _, b in words if b in lasts and b not in within_numbers},
        )

    def _spans_of_words(self, window: DocumentWindow) -> Tensor:
        if window not in self._word_spans:
            firsts, lasts = self._word_edges
            edges = (
                [place for place in firsts.values() if place in window.starts],
                [place for place in lasts.values() if place in window.read],
            )
            pairs = torch.cartesian_prod(*(torch.tensor(e, dtype=torch.int64) for e in edges)).T
            self._word_spans = {window: pairs[:, pairs[0] <= pairs[1]]}  # only the last is kept
        return self._word_spans[window]

    @cached_property
    def _read_numerals(self) -> dict[tuple[int, int], Numeral]:
        return read_numerals(self._document)

    @cached_property
    def _numerals(self) -> dict[Places, Numeral]:
        found = self._read_numerals.items()
        return {
            at: numeral for span, numeral in found if (at := _places_at(self._token_edges, *span))
        }


def _places_at(
    edges: tuple[dict[int, int], dict[int, int]], start: int, stop: int
) -> Places | None:
    firsts, lasts = edges
    return (firsts[start], lasts[stop]) if start in firsts and stop in lasts else None


def _spoken(name: str) -> str:
    return " ".join(_BETWEEN_NAME_PARTS.sub(" ", name).lower().split())


def _without_shouting(text: str) -> str:
    """Words in capitals get small letters, which take half the tokens and mean more to the model.

    Beside small letters, a short word in capitals is likely an acronym, and stays. Every character
    keeps its size in bytes.
    """

    def calmed(line: str) -> str:
        shortest = 4 if re.search("[a-z]", line) else 2
        return re.sub(rf"\b[A-Z]{{{shortest},}}\b", lambda word: word[0].capitalize(), line)

    return "\n".join(map(calmed, text.split("\n")))
