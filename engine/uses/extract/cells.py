"""A filled form as one table of cells, from which its JSON and all that shows it are made.

A blank's line on the canvas holds a value's places and then END. A list's holds each item's places
and then NEXT, and END after them all. Each column of rows is filled as a list, and its cells find
their rows by where they stand in the document.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from engine.checks.numerals import read_numerals
from engine.core.frames import Token
from engine.uses.extract.fields import FieldState, FormField, ItemSpan, Scalar, Value, blanks_of

END = -1  # the id that closes a blank. Alone, it is null or an empty list.
NEXT = -2  # the id that closes an item of a list
SURE = 0.95  # with less confidence a value is unsure. docs/figures.md says how it was chosen.

# What may stand between two rows, from the plainest break to the least.
_BREAKS = tuple(map(re.compile, (r"\n\s*\n", r"\n(?![ \t])", r"\n", r"[.;!?]\s", r"\band\b", ",")))


@dataclass(frozen=True)
class FormCell:
    """One value: of a field, of an item of a list, or of a column in a row."""

    field: str
    row: int | None  # in a list or in rows
    column: str | None
    value: Scalar
    confidence: float  # that of its least sure token, when that settled
    unsure: bool  # its confidence is low, or it is a number that has two readings
    span: tuple[int, int] | None  # its characters in the document; None for a label, or null
    positions: tuple[int, ...]  # of its tokens on the canvas, with the one that closes it


def state_of(line: Sequence[Token]) -> FieldState:
    """What the tokens of a blank's line add up to."""
    items, ids = [], list[int]()
    for token in line:
        if token.id == NEXT:
            items.append(ItemSpan(max([*ids[:1], 0]), len(ids)))
            ids = []
        elif token.id != END:
            ids.append(token.id)
    has_ended = bool(line) and line[-1].id == END
    return FieldState(max([*ids[:1], 0]), len(ids), has_ended, tuple(items))


class CellReader:
    """Reads the lines of a form's canvas as cells."""

    def __init__(
        self, form: Sequence[FormField], document: str, pieces: Mapping[int, bytes]
    ) -> None:
        self._form, self._blanks, self._document = form, blanks_of(form), document
        places = [pieces[place] for place in range(max(pieces) + 1)]
        self._bytes, self._starts = b"".join(places), [0, *accumulate(map(len, places))]
        self._numerals = read_numerals(document)

    def cells(self, lines: Sequence[Sequence[Token]]) -> list[FormCell]:
        """The whole values in these lines, one for each blank, in the order of the JSON."""
        found = [
            cell
            for blank, line in zip(self._blanks, lines, strict=True)
            for cell in self._cells_of(blank, line)
        ]
        cells = []
        for field in self._form:
            of_field = [cell for cell in found if cell.field == field.name]
            if field.is_list or field.columns:
                of_field = self._numbered(field, sorted(of_field, key=lambda c: c.span or (0, 0)))
            cells += of_field
        return cells

    def _cells_of(self, blank: FormField, line: Sequence[Token]) -> Iterator[FormCell]:
        tokens: list[Token] = []
        for token in line:
            tokens.append(token)
            if token.id == (NEXT if blank.is_list else END):
                yield self._cell(blank, tokens)
                tokens = []

    def _cell(self, blank: FormField, tokens: Sequence[Token]) -> FormCell:
        first = max(tokens[0].id, 0)
        start, stop = (
            self._starts[first],
            self._starts[min(first + len(tokens), len(self._starts)) - 1],
        )
        words, span = self._bytes[start:stop].decode(errors="ignore").strip(), None
        if words and not blank.labels:
            end = (
                len(self._bytes[:stop].decode(errors="ignore")) - 1
            )  # the model reads a space first
            span = (end - len(words), end)
        # A number's value may depend on what stands around it.
        numeral = self._numerals.get(span) if span and blank.is_numeric else None
        confidence = min(token.confidence for token in tokens)
        return FormCell(
            field=blank.table or blank.name,
            row=None,
            column=blank.name if blank.table else None,
            value=numeral.value if numeral else blank.value_of(words),
            confidence=confidence,
            unsure=confidence < SURE or bool(numeral and numeral.is_ambiguous),
            span=span,
            positions=tuple(token.position for token in tokens),
        )

    def _numbered(self, field: FormField, cells: Sequence[FormCell]) -> list[FormCell]:
        """These cells, which are in the document's order, with their rows."""
        if field.columns:
            rows = self._rows(_without_rivals(cells))
        elif field.is_numeric:
            rows = [[cell] for cell in cells]
        else:  # a name that the document repeats is listed once
            firsts = {cell.value: cell for cell in reversed(cells)}
            rows = [[cell] for cell in cells if firsts[cell.value] is cell]
        return [replace(cell, row=number) for number, row in enumerate(rows) for cell in row]

    def _rows(self, cells: Sequence[FormCell]) -> list[Sequence[FormCell]]:
        """The fewest rows in which no column stands twice, parted at the plainest breaks."""
        # best[n]: the cost of parting the first n cells, and where its last row starts.
        best = [(0, 0)]
        for stop in range(1, len(cells) + 1):
            options, start = [], stop
            while start and cells[start - 1].column not in {c.column for c in cells[start:stop]}:
                start -= 1
                options.append((best[start][0] + self._cost_of_row_at(cells, start), start))
            best.append(min(options))
        rows, stop = [], len(cells)
        while stop:
            rows.append(cells[(start := best[stop][1]) : stop])
            stop = start
        return rows[::-1]

    def _cost_of_row_at(self, cells: Sequence[FormCell], start: int) -> int:
        spans = [cell.span or (0, 0) for cell in cells[max(start - 1, 0) : start + 1]]
        between = self._document[spans[0][1] : spans[-1][0]]
        ranks = (rank for rank, pattern in enumerate(_BREAKS) if pattern.search(between))
        return 1 + next(ranks, len(_BREAKS)) ** 2


def _without_rivals(cells: Sequence[FormCell]) -> list[FormCell]:
    """Where two columns took the same words, the surer keeps them. The cells are in order."""
    kept: list[FormCell] = []
    for cell in cells:
        rival = kept[-1] if kept else None
        if rival and rival.span and cell.span and cell.span[0] < rival.span[1]:
            kept[-1] = max(rival, cell, key=lambda claim: claim.confidence)
        else:
            kept.append(cell)
    return kept


def value_of_cells(field: FormField, cells: Sequence[FormCell]) -> Value:
    """A field's JSON value, from its cells."""
    if field.is_list:
        return [cell.value for cell in cells]
    if not field.columns:
        return cells[0].value
    rows: dict[int | None, dict[Any, Scalar]] = {}
    for cell in cells:
        empty = dict.fromkeys(column.name for column in field.columns)
        rows.setdefault(cell.row, empty)[cell.column] = cell.value
    return list(rows.values())
