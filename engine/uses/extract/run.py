"""A run whose prompt is a document, and whose canvas is the blanks of a form.

A token's id is its *place*: its number among the document's tokens, and then the labels'. A field's
slots are interleaved with the others' on the canvas, so that any of them can grow.
"""

import json
from collections.abc import Container, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from typing_extensions import override

from engine.core.frames import Canvas, Frame
from engine.core.runs import FinishReason, Run
from engine.uses.extract.answers import read_answer
from engine.uses.extract.fields import (
    FieldState,
    FormField,
    Value,
    parse_form,
)

END = -1  # the id that closes a value. Alone, it is null.
SURE = 0.8  # a field with less confidence is marked


@dataclass(frozen=True)
class FilledField:
    """One field of the answer."""

    name: str
    value: Value
    confidence: float  # that of its least sure token, when that settled
    unsure: bool
    span: tuple[int, int] | None  # its characters in the document; None for a label, or null


class FormRun(Run):
    """A form that is filled from a document."""

    canvas_kind = "form"
    has_fixed_canvas = True

    @override
    def validate_start(self) -> None:
        if (
            self.pinned
            or self.prefix_ids
            or self.pieces.keys() != {*range(END, len(self.pieces) - 1)}
        ):
            raise ValueError("the form's places are not the document's tokens")
        _ = self.form  # which must be readable
        super().validate_start()

    @override
    def can_follow(self, frame: Frame, canvas: Canvas) -> bool:
        reach = range(len(self.form) * len(self.pieces))
        return not (frame.block or frame.taken_back) and all(
            t.position in reach for t in frame.tokens
        )

    @cached_property
    def form(self) -> tuple[FormField, ...]:
        """Its fields."""
        return parse_form(self.settings.fields or "")

    def position_of(self, field: int, slot: int) -> int:
        """Where a field's slot lies on the canvas."""
        return slot * len(self.form) + field

    def field_states(self, canvas: Canvas) -> list[FieldState]:
        """What has settled of each field."""
        states = []
        for field in range(len(self.form)):
            ids: list[int] = []
            while token := canvas.settled.get(self.position_of(field, len(ids))):
                ids.append(token.id)
            has_ended = END in ids
            states.append(FieldState(max([*ids[:1], 0]), len(ids) - has_ended, has_ended))
        return states

    def filled(self, canvas: Canvas | None = None) -> list[FilledField]:
        """The fields whose values are whole."""
        canvas, found = canvas or self.canvas(), []
        for index, (field, state) in enumerate(
            zip(self.form, self.field_states(canvas), strict=True)
        ):
            if not state.has_ended:
                continue
            stop = state.first + state.tokens
            words = self.decode([*range(state.first, stop)]).strip()
            slots = range(state.tokens + 1)
            confidence = min(canvas.settled[self.position_of(index, n)].confidence for n in slots)
            span = None
            if words and not field.labels:
                end = len(self.decode([*range(stop)])) - 1  # the model reads a space first
                span = (end - len(words), end)
            value = field.value_of(words)
            found.append(FilledField(field.name, value, confidence, confidence < SURE, span))
        return found

    @override
    def group_of(self, position: int) -> int:
        return position % len(self.form)

    @override
    def block_of(self, position: int) -> int:
        return 0

    @override
    def block_budget(self, block: int) -> int:
        return self.token_count if self.baseline else self.settings.steps_per_block

    @override
    def reason_to_finish(self, canvas: Canvas, end_ids: Container[int]) -> FinishReason | None:
        return "stop" if all(state.has_ended for state in self.field_states(canvas)) else None

    @override
    def rows(self, canvas: Canvas) -> list[tuple[str, Sequence[int]]]:
        live, count = [*canvas.settled, *canvas.guesses], len(self.form)
        rows: list[tuple[str, Sequence[int]]] = []
        for index, (field, state) in enumerate(
            zip(self.form, self.field_states(canvas), strict=True)
        ):
            last = self.position_of(index, 0 if state.has_ended else field.slots - 1)
            last = max([last, *(at for at in live if at % count == index)])
            rows.append((field.name, range(index, last + 1, count)))
        return rows

    @property
    @override
    def output_ids(self) -> list[int]:
        settled, count = self.canvas().settled, len(self.form)
        return [settled[at].id for at in sorted(settled, key=lambda at: (at % count, at))]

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
            return [asdict(field) for field in answer.filled()]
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
    def summary(self) -> dict[str, object]:
        return super().summary() | {"fields": self.fields_in(self)}
