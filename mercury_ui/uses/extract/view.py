"""What is said of a filled form."""

import json
from collections.abc import Container
from typing import Any

from typing_extensions import override

from engine import Run
from engine.core.frames import Canvas
from engine.core.words import counted
from engine.uses.extract.cells import SURE
from engine.uses.extract.fields import Value, blanks_of
from engine.uses.extract.run import FormRun
from mercury_ui.views.run import Judgement, RunView


def shown_value(value: Value, doubts: Container[tuple[int, str | None]] = ()) -> dict[str, Any]:
    """A value for `table.js`. `doubts` has the row and column of each cell that is unsure."""
    if isinstance(value, str):
        return {"text": value}
    if not (value and isinstance(value, list)):
        return {"literal": json.dumps(value)}  # as text, since JavaScript rounds a long integer
    records = [row if isinstance(row, dict) else {None: row} for row in value]
    rows = [
        [shown_value(cell) | {"unsure": (n, column) in doubts} for column, cell in record.items()]
        for n, record in enumerate(records)
    ]
    return {"rows": rows, "columns": list(value[0]) if isinstance(value[0], dict) else None}


class FormView(RunView[FormRun]):
    """A form beside its document."""

    layout = "form"
    file_ending = "json"

    @property
    @override
    def title(self) -> str:
        return " ".join(super().title.split())

    @property
    @override
    def method(self) -> str:
        return "Same weights, a token a pass" if self.run.baseline else super().method

    @override
    def drawing(self) -> dict[str, Any]:
        run = self.run
        fields = [
            {
                "name": field.name,
                "shape": "rows" if field.columns else "list" if field.is_list else "value",
                "blanks": [{"name": b.name, "masks": b.masks} for b in blanks_of([field])],
            }
            for field in run.form
        ]
        size, places = len(f" {run.messages[-1].content}".encode()), list[str]()
        while size > 0 and len(places) in run.pieces:
            places.append(run.pieces[len(places)].hex())
            size -= len(run.pieces[len(places) - 1])
        return {"fields": fields, "document": places, "sure": SURE}

    @override
    def frame_drawing(self, canvas: Canvas) -> dict[str, Any]:
        cells = [
            {"json": json.dumps(cell.value, ensure_ascii=False)}
            | {
                name: getattr(cell, name)
                for name in ("field", "row", "column", "unsure", "positions")
            }
            for cell in self.run.cells(Canvas(settled=canvas.guesses | canvas.settled))
        ]
        return {"cells": cells}

    @override
    def answer_body(self, answer: Run) -> dict[str, Any] | None:
        fields = self.run.fields_in(answer)
        for field in (field for field in fields if "value" in field):
            doubts = {(c["row"], c["column"]) for c in field.pop("cells", ()) if c["unsure"]}
            is_unsure = field.get("unsure", False) and not doubts
            field["shown"] = shown_value(field.pop("value"), doubts) | {"unsure": is_unsure}
        return {"fields": fields} if fields else None

    @override
    def judgement(self) -> Judgement | None:
        if unsure := sum(field.unsure for field in self.run.filled()):
            return Judgement(
                "unchecked", f"? Unsure of {unsure} of {counted(len(self.run.form), 'field')}"
            )
        return None

    @override
    def about_ending(self) -> str | None:
        is_stopped = self.run.finish_reason == "cancelled"
        return "Stopped. These are the fields that had settled." if is_stopped else None

    @override
    def terminal_lines(self) -> list[str]:
        unsure = (field for field in self.run.filled() if field.unsure)
        return [f"unsure: {field.name} ({field.confidence:.0%})" for field in unsure]

    @override
    def race_judgement(self, baseline: Run) -> Judgement:
        run = self.run
        pairs = zip(run.fields_in(run), run.fields_in(baseline), strict=True)
        agreed = sum(ours["value"] == theirs.get("value", ...) for ours, theirs in pairs)
        lead, count = run.lead_over(baseline), len(run.form)
        fields = counted(count, "field")
        agreement = f"all {fields}" if agreed == count > 1 else f"{agreed} of {fields}"
        text = (
            f"Diffusion filled the form in {run.seconds:.2f} s against {baseline.seconds:.2f} s: "
            f"{lead:.1f} times as fast. The two agree on {agreement}"
        )
        is_win = agreed == count and lead > 1
        ending = ", so read both." if agreed < count else "."
        return Judgement("ok" if is_win else "unchecked", text + ending)

    @override
    def race_explanations(self, baseline: Run) -> list[str]:
        run = self.run
        if not baseline.has_passes:
            return []
        passes = f"{counted(baseline.forward_passes, 'pass')} against {run.forward_passes}"
        if isinstance(baseline, FormRun):
            return [
                f"The baseline is the same weights, made to settle one token a pass, in reading "
                f"order. So this lead is parallel decoding's alone: {passes}.",
                "Each of its passes reads the whole form again. A model that was trained left to "
                "right would read one new token, so against that the lead would be smaller.",
            ]
        ours, theirs = run.model.parameters, baseline.model.parameters
        sizes = "one model's was not recorded"
        if ours and theirs:
            sizes = f"{ours / 1e6:,.0f} million parameters against {theirs / 1e6:,.0f} million"
        aids = "a KV cache and lookups" if baseline.with_lookups else "a KV cache"
        return [
            f"The baseline is {baseline.model.base_model}, with {aids}, asked for the same JSON. "
            f"It took {passes}. Both were warmed up, and ran in turn.",
            f"Not all of the lead is diffusion. Size: {sizes}. Training: ours was taught this job "
            f"and is given the keys, so it writes {run.token_count} tokens where the baseline "
            f"writes {baseline.token_count}.",
            "The baseline “same” takes both away, and shows what parallel decoding alone gains.",
        ]


VIEWS = {FormRun: FormView}
