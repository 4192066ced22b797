"""Extraction: the prompt is a document, and the canvas is the blanks of a form.

A token's id is its *place*: its number among the document's tokens, and then the labels'. A field's
slots are interleaved with the others' on the canvas, so that any of them can grow.
"""

import json
from collections.abc import Container, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from typing_extensions import override

from engine.core.files import ASSETS
from engine.core.frames import Canvas, Frame
from engine.core.messages import Message
from engine.core.prompts import Task, read_tasks
from engine.core.runs import FinishReason, Run, Verdict
from engine.core.settings import Settings
from engine.uses.chat import BUILTIN
from engine.uses.extract.answers import read_answer, request_for
from engine.uses.extract.fields import (
    LONGEST_DOCUMENT,
    FieldState,
    FormField,
    Value,
    format_form,
    known_values,
    parse_form,
)
from engine.uses.gaps import PLAIN_MODERNBERT
from engine.uses.use import PageMode, PromptSet, Use

BUILTIN_EXTRACT = "builtin-extract"
BUSINESS_TEXTS = ASSETS / "uses" / "extract" / "business-texts.jsonl"
END = -1  # the id that closes a value. Alone, it is null.
SURE = 0.8  # a field with less confidence is marked
_MOST_STEPS = 16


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

    canvas_kind = layout = "form"
    has_fixed_canvas = True

    def __post_init__(self) -> None:
        if (
            self.pinned
            or self.prefix_ids
            or self.pieces.keys() != {*range(END, len(self.pieces) - 1)}
        ):
            raise ValueError("the form's places are not the document's tokens")
        _ = self.form  # which must be readable
        super().__post_init__()

    @override
    def _follows(self, frame: Frame, canvas: Canvas) -> bool:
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
        return json.dumps({own.name: own.value for own in self.filled(canvas)}, ensure_ascii=False)

    @property
    @override
    def title(self) -> str:
        return " ".join(super().title.split())

    @property
    @override
    def method(self) -> str:
        return "Same weights, a token a pass" if self.baseline else super().method

    @override
    def drawing(self) -> dict[str, Any]:
        fields = [
            {"name": own.name, "slots": own.slots, "quoted": own.kind in ("text", "choice")}
            for own in self.form
        ]
        size, places = len(f" {self.messages[-1].content}".encode()), list[str]()
        while size > 0 and len(places) in self.pieces:
            places.append(self.pieces[len(places)].hex())
            size -= len(self.pieces[len(places) - 1])
        return {"fields": fields, "document": places}

    @override
    def verdict(self) -> Verdict | None:
        if unsure := sum(own.unsure for own in self.filled()):
            return Verdict("unchecked", f"? Unsure of {unsure} of {len(self.form)} fields")
        return None

    @override
    def remark(self) -> str | None:
        is_stopped = self.finish_reason == "cancelled"
        return "Stopped. These are the fields that had settled." if is_stopped else None

    @override
    def table(self, writer: Run) -> list[dict[str, Any]]:
        if isinstance(writer, FormRun):
            return [asdict(own) for own in writer.filled()]
        values = read_answer(writer.text, self.form)
        return [
            {"name": own.name} | ({"value": values[own.name]} if own.name in values else {})
            for own in self.form
        ]

    @override
    def lead_over(self, baseline: Run) -> float:
        """By the whole wait: a chat model writes the keys too, which are no part of the answer."""
        return baseline.seconds / self.seconds

    @override
    def race_verdict(self, baseline: Run) -> Verdict:
        pairs = zip(self.table(self), self.table(baseline), strict=True)
        agreed = sum(ours["value"] == theirs.get("value", ...) for ours, theirs in pairs)
        lead, count = self.lead_over(baseline), len(self.form)
        agreement = f"all {count} fields" if agreed == count else f"{agreed} of {count} fields"
        text = (
            f"Diffusion filled the form in {self.seconds:.2f} s against {baseline.seconds:.2f} s: "
            f"{lead:.1f} times as fast. The two agree on {agreement}"
        )
        is_win = agreed == count and lead > 1
        return Verdict(
            "ok" if is_win else "unchecked", text + ", so read both" * (agreed < count) + "."
        )

    @override
    def race_notes(self, baseline: Run) -> list[str]:
        if not baseline.has_passes:
            return []
        passes = f"{baseline.forward_passes} passes against {self.forward_passes}"
        if isinstance(baseline, FormRun):
            return [
                f"The baseline is the same weights, made to settle one token a pass, in reading "
                f"order. So this lead is parallel decoding's alone: {passes}.",
                "Each of its passes reads the whole form again. A model that was trained left to "
                "right would read one new token, so against that the lead would be smaller.",
            ]
        ours, theirs = self.model.parameters, baseline.model.parameters
        aids = "a KV cache and lookups" if baseline.with_lookups else "a KV cache"
        return [
            f"The baseline is {baseline.model.base_model}, with {aids}, asked for the same JSON. "
            f"It took {passes}. Both were warmed up, and ran in turn.",
            f"Not all of the lead is diffusion. Size: the baseline has {theirs / ours:.1f} times "
            f"the parameters ({theirs / 1e6:,.0f} million against {ours / 1e6:,.0f}). Training: "
            f"ours was taught this job and is given the keys, so it writes {self.token_count} "
            f"tokens where the baseline writes {baseline.token_count}.",
            "The baseline “same” takes both away, and shows what parallel decoding alone gains.",
        ]

    @override
    def summary(self) -> dict[str, object]:
        return super().summary() | {"fields": self.table(self)}


def values_of(run: Run, form: Sequence[FormField]) -> dict[str, Value]:
    """The fields that a run gives, whether it filled the form or a chat model wrote JSON."""
    if isinstance(run, FormRun):
        return {own.name: own.value for own in run.filled()}
    return read_answer(run.text, form)


def _ask_for_json(
    messages: Sequence[Message], settings: Settings
) -> tuple[list[Message], Settings]:
    """The answer length leaves room for the keys, and for long values."""
    form = parse_form(settings.fields or "")
    request = Message("user", request_for(messages[-1].content, form))
    length = sum(40 + len(field.name) // 2 for field in form)
    own = Settings(max_tokens=length, creativity=settings.creativity, seed=settings.seed)
    return [request], own


def _with_own_fields(task: Task, settings: Settings) -> Settings:
    """A row whose answer is an object brings its own fields."""
    known = known_values(task.answer, settings.fields)
    return replace(settings, fields=format_form(known)) if known else settings


USE = EXTRACT = Use(
    name="extract",
    place=1,
    modes={
        "extract": PageMode(
            "Extract",
            "Document",
            "Paste an email, a ticket, an invoice or a note",
        )
    },
    runs=(FormRun,),
    sample_prompt="Dear Ada, your 3 chairs will arrive on 4 May. Questions? Call 555-0199.",
    sample_answer='"phone": "555-0199"',
    sample_settings={"fields": "name, product, quantity: number, delivery date, phone, email"},
    models=(
        replace(
            PLAIN_MODERNBERT,
            name=BUILTIN_EXTRACT,
            title="Built-in extract",
            family="extraction-adapter",
            about="ModernBERT with our adapter. It fills every field of a form at once.",
            asset="uses/extract/adapter",
            method="Masked diffusion over a form's blanks: ModernBERT (149 million parameters) "
            "with our adapter. A value is the document's own words, but may be the wrong ones.",
        ),
    ),
    context=LONGEST_DOCUMENT,
    samplers=("threshold", "confidence"),
    extra_settings=("fields",),
    unused_settings=(
        "schedule",
        "top_p",
        "presence_penalty",
        "frequency_penalty",
        "cooling",
        "end_last",
    ),
    edits_text=False,
    longest_answer=_MOST_STEPS,  # a form takes whatever room it needs, so this bounds only Steps
    has_fixed_length=True,
    quality_shares=tuple(steps / _MOST_STEPS for steps in (1, 2, 3, 4, _MOST_STEPS)),
    baseline=BUILTIN,
    baseline_looks_up=True,
    ask_chat_model=_ask_for_json,
    own_baseline="the same weights, settling one token a pass in reading order",
    prompt_sets={
        "documents": PromptSet("Twelve business texts", lambda: read_tasks(BUSINESS_TEXTS)[::9])
    },
    settings_for_task=_with_own_fields,
    sweep_steps=(1, 2, 3, 4, 8),
    compared_steps=(1, 2, 4, 8),
    measures=("fields",),
)
