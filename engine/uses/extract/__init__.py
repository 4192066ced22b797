"""Extract: the prompt is a document, and the answer is a form that is filled from it."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from engine.core.files import ASSETS
from engine.core.messages import Message
from engine.core.prompts import Task, read_tasks
from engine.core.runs import Run
from engine.core.settings import Settings
from engine.uses.chat import BUILTIN
from engine.uses.extract.answers import marks, read_answer, request_for
from engine.uses.extract.fields import (
    LONGEST_DOCUMENT,
    FormField,
    Value,
    field_names,
    format_form,
    known_values,
    parse_form,
)
from engine.uses.extract.run import END as END
from engine.uses.extract.run import FormRun
from engine.uses.gaps import PLAIN_MODERNBERT
from engine.uses.use import (
    Baseline,
    Limits,
    PageMode,
    PromptSet,
    SampleRequest,
    Score,
    Sweeps,
    Use,
    adapter_defaults,
)

BUILTIN_EXTRACT = "builtin-extract"
BUSINESS_TEXTS = ASSETS / "uses" / "extract" / "business-texts.jsonl"
_MOST_STEPS = 16


def values_of(run: Run, form: Sequence[FormField]) -> dict[str, Value]:
    """The fields that a run gives, whether it filled the form or a chat model wrote JSON."""
    if isinstance(run, FormRun):
        return {field.name: field.value for field in run.filled()}
    return read_answer(run.text, form)


def _ask_for_json(
    messages: Sequence[Message], settings: Settings
) -> tuple[list[Message], Settings]:
    """The answer length leaves room for the keys, and for long values."""
    form = parse_form(settings.fields or "")
    request = Message("user", request_for(messages[-1].content, form))
    length = sum(40 + len(field.name) // 2 for field in form)
    asked = Settings(max_tokens=length, creativity=settings.creativity, seed=settings.seed)
    return [request], asked


def _with_fields_of_task(task: Task, settings: Settings) -> Settings:
    """A row whose answer is an object brings its own fields."""
    known = known_values(task.answer, settings.fields)
    return settings.changed(fields=format_form(known)) if known else settings


def _share_right(run: Run, task: Task, settings: Settings) -> float | None:
    known = known_values(task.answer, settings.fields)
    return fmean(marks(values_of(run, list(known)), known).values()) if known else None


_FIELDS_RIGHT = Score(
    "Fields right",
    "The share of a form's fields that are exactly the known values, nulls included.",
    _share_right,
    lambda share: f"{share:.0%} of fields right",
)
_MODEL = replace(
    PLAIN_MODERNBERT,
    name=BUILTIN_EXTRACT,
    title="Built-in extract",
    family="extraction-adapter",
    about="ModernBERT with our adapter. It fills every field of a form at once.",
    asset="uses/extract/adapter",
    method="Masked diffusion over a form's blanks: ModernBERT (149 million parameters) "
    "with our adapter. A value is the document's own words, but may be the wrong ones.",
)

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
    sample=SampleRequest(
        "Dear Ada, your 3 chairs will arrive on 4 May. Questions? Call 555-0199.",
        '"phone": "555-0199"',
        {"fields": "name, product, quantity: number, delivery date, phone, email"},
    ),
    models=(_MODEL,),
    limits=Limits(
        defaults=adapter_defaults(_MODEL),
        context=LONGEST_DOCUMENT,
        samplers=("threshold", "confidence"),
        unused_settings=(
            "schedule",
            "top_p",
            "presence_penalty",
            "frequency_penalty",
            "cooling",
            "end_last",
        ),
        most_tokens=_MOST_STEPS,  # a form takes whatever room it needs, so this bounds only Steps
        has_fixed_length=True,
        preset_shares=tuple(steps / _MOST_STEPS for steps in (1, 2, 3, 4, _MOST_STEPS)),
    ),
    baseline=Baseline(
        model=BUILTIN,
        looks_up=True,
        ask=_ask_for_json,
        same_weights="the same weights, settling one token a pass in reading order",
    ),
    sweeps=Sweeps(
        prompt_sets={
            "documents": PromptSet("Twelve business texts", lambda: read_tasks(BUSINESS_TEXTS)[::9])
        },
        steps=(1, 2, 3, 4, 8),
        compared_steps=(1, 2, 4, 8),
        measures=(),
        scores={"fields_right": _FIELDS_RIGHT},
    ),
    writes_text=False,
    is_editable=False,
    answer_columns=lambda settings: field_names(settings.fields),
    settings_for_task=_with_fields_of_task,
)
