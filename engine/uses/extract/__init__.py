"""Extract: the prompt is a document, and the answer is a form that is filled from it."""

import re
from collections.abc import Sequence
from typing import Any

from engine.core.files import ASSETS
from engine.core.identity import CatalogueEntry, ModelSize
from engine.core.messages import Message
from engine.core.prompts import read_tasks
from engine.core.settings import Settings
from engine.uses.chat import BUILTIN, BUILTIN_BASE
from engine.uses.extract.answers import request_for
from engine.uses.extract.cells import NEXT
from engine.uses.extract.fields import (
    LONGEST_DOCUMENT,
    blanks_of,
    field_names,
    parse_form,
)
from engine.uses.extract.marking import SCORES, settings_for_task
from engine.uses.extract.run import FormRun
from engine.uses.use import (
    Baseline,
    Limits,
    PageMode,
    PromptFiles,
    PromptSet,
    SampleRequest,
    Sweeps,
    Use,
    adapter_defaults,
)

BUILTIN_EXTRACT = "builtin-extract"
BUSINESS_TEXTS = ASSETS / "uses" / "extract" / "business-texts.jsonl"
_MOST_STEPS = 16


def _ask_for_json(
    messages: Sequence[Message], settings: Settings
) -> tuple[list[Message], Settings]:
    """The answer length leaves room for the keys, and for long values."""
    form = parse_form(settings.fields or "")
    request = Message("user", request_for(messages[-1].content, form))
    length = sum((120 if b.is_list else 40) + len(b.name) // 2 for b in blanks_of(form))
    asked = Settings(max_tokens=length, creativity=settings.creativity, seed=settings.seed)
    return [request], asked


def _upgrade(saved: dict[str, Any]) -> None:
    """Until version 4, a form had no lists, and semicolons, quotes and brackets were plain."""
    if isinstance(saved.get("fields"), str):
        saved["fields"] = re.sub(
            r'(\\[\\,:|*\s])|[\\;"\[\]]', lambda s: s[1] or f"\\{s[0]}", saved["fields"]
        )
    model, pieces = saved.get("model"), saved.get("pieces")
    if isinstance(model, dict) and model.get("canvas") == "form" and isinstance(pieces, dict):
        pieces[str(NEXT)] = ""


_MODEL = CatalogueEntry(
    BUILTIN_EXTRACT, "Built-in extract", "answerdotai/ModernBERT-large", "extraction-adapter",
    ModelSize(0.395e9, 0.343e9), 1.6,
    "ModernBERT-large with our adapter. It fills every field of a form at once.",
    baseline=BUILTIN_BASE, asset="uses/extract/adapter",
    revision="45bb4654a4d5aaff24dd11d4781fa46d39bf8c13",
    method="Masked diffusion over a form's blanks: ModernBERT-large (395 million parameters) with "
    "our adapter. A value is the document's own words, but may be the wrong ones.",
)  # fmt: skip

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
        scores=SCORES,
    ),
    writes_text=False,
    is_editable=False,
    prompt_files=PromptFiles(
        answer_columns=lambda settings: field_names(settings.fields),
        settings_for_task=settings_for_task,
    ),
    upgrade=_upgrade,
)
