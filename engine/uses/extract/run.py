"""A run whose prompt is a document, and whose canvas is the blanks of a form.

A token's id is its *place*: its number among the document's tokens, and then the labels'. A blank's
slots are interleaved with the others' on the canvas, so that any of them can grow.
"""

import json
from collections.abc import Container, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import count, takewhile
from typing import Any

from typing_extensions import override

from engine.core.frames import Canvas, Frame, Token
from engine.core.runs import FinishReason, Run
from engine.uses.extract.answers import read_answer
from engine.uses.extract.cells import (
    END,
    NEXT,
    SURE,
    CellReader,
    FormCell,
    state_of,
    value_of_cells,
)
from engine.uses.extract.fields import FieldState, FormField, Value, blanks_of, parse_form


@dataclass(frozen=True)
class FilledField:
    """One field of the answer."""

    name: str
    value: Value
    confidence: float  # that of its least sure token, when that settled
    unsure: bool
    span: tuple[int, int] | None  # a single value's characters in the document
    cells: list[FormCell]

    def as_json(self) -> dict[str, Any]:
        """As `--json` and the API give it. A list or rows have `cells`."""
        fields = asdict(self)
        cells = fields.pop("cells")
        for cell in cells:
            del cell["field"], cell["positions"]
        return fields | {"cells": cells} if isinstance(self.value, list) else fields


class FormRun(Run):
    """A form that is filled from a document."""

    canvas_kind = "form"
    has_fixed_canvas = True

    @override
    def validate_start(self) -> None:
        if (
            self.pinned
            or self.prefix_ids
            or self.pieces.keys() != {*range(NEXT, len(self.pieces) + NEXT)}
        ):
            raise ValueError("the form's places are not the document's tokens")
        _ = self.form  # which must be readable
        super().validate_start()

    @override
    def can_follow(self, frame: Frame, canvas: Canvas) -> bool:
        reach = range(2 * len(self.blanks) * len(self.pieces))  # each place may be an item
        return not (frame.block or frame.taken_back) and all(
            t.position in reach for t in frame.tokens
        )

    @cached_property
    def form(self) -> tuple[FormField, ...]:
        """Its fields."""
        return parse_form(self.settings.fields or "")

    @cached_property
    def blanks(self) -> tuple[FormField, ...]:
        """The leaves of its form, each of which has a line on the canvas."""
        return blanks_of(self.form)

    @cached_property
    def _reader(self) -> CellReader:
        return CellReader(self.form, self.messages[-1].content, self.pieces)

    def position_of(self, blank: int, slot: int) -> int:
        """Where a blank's slot lies on the canvas."""
        return slot * len(self.blanks) + blank

    def lines(self, canvas: Canvas) -> list[list[Token]]:
        """The tokens that have settled in each blank."""
        settled, size = canvas.settled, len(self.blanks)
        return [
            [settled[at] for at in takewhile(settled.__contains__, count(blank, size))]
            for blank in range(size)
        ]

    def states(self, canvas: Canvas) -> list[FieldState]:
        """What has settled of each blank."""
        return list(map(state_of, self.lines(canvas)))

    def cells(self, canvas: Canvas) -> list[FormCell]:
        """The table of all values that are whole, those of unfinished lists too."""
        return self._reader.cells(self.lines(canvas))

    def filled(self, canvas: Canvas | None = None) -> list[FilledField]:
        """The fields whose values are whole."""
        lines = self.lines(canvas or self.canvas())
        cells, found = self._reader.cells(lines), []
        for field in self.form:
            ends = [
                line[-1] if line else None
                for blank, line in zip(self.blanks, lines, strict=True)
                if (blank.table or blank.name) == field.name
            ]
            if not all(end and end.id == END for end in ends):
                continue
            of_field = [cell for cell in cells if cell.field == field.name]
            confidence = min(
                [cell.confidence for cell in of_field] + [end.confidence for end in ends if end]
            )
            unsure = confidence < SURE or any(cell.unsure for cell in of_field)
            value = value_of_cells(field, of_field)
            span = None if isinstance(value, list) else of_field[0].span
            found.append(FilledField(field.name, value, confidence, unsure, span, of_field))
        return found

    @override
    def group_of(self, position: int) -> int:
        return position % len(self.blanks)

    @override
    def block_of(self, position: int) -> int:
        return 0

    @override
    def block_budget(self, block: int) -> int:
        return self.token_count if self.baseline else self.settings.steps_per_block

    @override
    def reason_to_finish(self, canvas: Canvas, end_ids: Container[int]) -> FinishReason | None:
        return "stop" if all(state.has_ended for state in self.states(canvas)) else None

    @override
    def rows(self, canvas: Canvas) -> list[tuple[str, Sequence[int]]]:
        live, size = [*canvas.settled, *canvas.guesses], len(self.blanks)
        rows: list[tuple[str, Sequence[int]]] = []
        for index, (blank, state) in enumerate(zip(self.blanks, self.states(canvas), strict=True)):
            last = self.position_of(index, 0 if state.has_ended else blank.masks - 1)
            last = max([last, *(at for at in live if at % size == index)])
            rows.append((f"{blank.table} {blank.name}".strip(), range(index, last + 1, size)))
        return rows

    @property
    @override
    def output_ids(self) -> list[int]:
        return [token.id for line in self.lines(self.canvas()) for token in line]

    @property
    @override
    def text(self) -> str:
        """One JSON object. If it was stopped, it lacks the fields that had not settled."""
        return self._json(self.canvas())

    @override
    def preview(self, canvas: Canvas) -> str:
        return self._json(Canvas(settled=canvas.guesses | canvas.settled))

    def _json(self, canvas: Canvas) -> str:
        return json.dumps(
            {field.name: field.value for field in self.filled(canvas)}, ensure_ascii=False
        )

    def fields_in(self, answer: Run) -> list[dict[str, Any]]:
        """Its fields, as `answer` gives them. That is this run, or a baseline that raced it."""
        if isinstance(answer, FormRun):
            return [field.as_json() for field in answer.filled()]
        values = read_answer(answer.text, self.form)
        return [
            {"name": field.name} | ({"value": values[field.name]} if field.name in values else {})
            for field in self.form
        ]

    @override
    def lead_over(self, baseline: Run) -> float:
        """By the whole wait: a chat model writes the keys too, which are no part of the answer."""
        return baseline.seconds / self.seconds

    @override
    def particular_figures(self) -> dict[str, object]:
        return {"fields": self.fields_in(self)}
