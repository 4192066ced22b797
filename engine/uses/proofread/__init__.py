"""Proofread: the prompt is a text or code, and the answer is the same with its mistakes mended."""

from dataclasses import replace

from engine.core.files import ASSETS
from engine.core.prompts import read_tasks
from engine.uses.chat import BUILTIN
from engine.uses.gaps import PLAIN_MODERNBERT
from engine.uses.proofread.marking import SCORES
from engine.uses.proofread.request import ask_to_retype
from engine.uses.proofread.run import ProofreadRun
from engine.uses.proofread.text.lexicon import SHIPPED_ADAPTER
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

BUILTIN_PROOFREAD = "builtin-proofread"
MOST_STEPS = 12

_MODEL = replace(
    PLAIN_MODERNBERT,
    name=BUILTIN_PROOFREAD,
    title="Built-in proofread",
    family="proofreading-adapter",
    about="ModernBERT with our adapter. It mends a text's mistakes all over the page at once.",
    asset=SHIPPED_ADAPTER,
    method="Edit diffusion: ModernBERT (149 million parameters) with our adapter keeps, deletes, "
    "replaces or inserts at every word at once. It mends slips, and does not rewrite.",
)

USE = PROOFREAD = Use(
    name="proofread",
    place=-1,
    modes={
        "proofread": PageMode("Proofread", "Text or code", "Paste an email, a page or a function")
    },
    runs=(ProofreadRun,),
    sample=SampleRequest("We did not recieve you're letter.", "receive your letter"),
    models=(_MODEL,),
    limits=Limits(
        defaults=adapter_defaults(_MODEL),
        context=8191,  # of the base model. It reads a text in windows that are far shorter.
        samplers=("threshold",),
        unused_settings=(
            *("schedule", "top_p", "presence_penalty", "frequency_penalty", "cooling", "end_last"),
        ),
        most_tokens=MOST_STEPS,  # the text keeps its own length, so this bounds only Steps
        has_fixed_length=True,
        preset_shares=tuple(steps / MOST_STEPS for steps in (1, 2, 4, 8, MOST_STEPS)),
    ),
    baseline=Baseline(
        model=BUILTIN,
        runs_both_ways=True,
        ask=ask_to_retype,
        same_weights="the same weights, making one edit a pass in reading order",
    ),
    sweeps=Sweeps(
        prompt_sets={
            "slips": PromptSet(
                "Twelve texts with slips",
                lambda: read_tasks(ASSETS / "uses" / "proofread" / "sweep-texts.jsonl"),
            )
        },
        steps=(1, 2, 3, 4, 8),
        compared_steps=(1, 2, 4, 8),
        measures=(),
        scores=SCORES,
    ),
    writes_text=False,
    is_editable=False,
    prompt_files=PromptFiles(
        settings_for_task=lambda task, settings: settings.changed(pin=task.pin or settings.pin)
    ),
)
