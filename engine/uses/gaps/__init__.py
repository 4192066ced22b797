"""Filling gaps: a plain masked LM, which sees both sides but cannot write on an empty canvas."""

from engine.core.identity import CatalogueEntry, ModelSize
from engine.core.settings import Settings
from engine.uses.chat import BUILTIN_BASE
from engine.uses.use import Limits, PageMode, SampleRequest, Use

MODERNBERT = "modernbert"
MASKED_BASE = "answerdotai/ModernBERT-base"
GUIDANCE = ("repeat_penalty", "order_noise", "spacing")  # settings for a canvas that is seen whole

PLAIN_MODERNBERT = CatalogueEntry(
    MODERNBERT, "ModernBERT", MASKED_BASE, "modernbert", ModelSize(0.149e9, 0.11e9), 0.6,
    "Fills gaps. Sees the whole text.",
    baseline=BUILTIN_BASE, revision="8949b909ec900327062f0ebf497f51aef5e6f0c8",
)  # fmt: skip

USE = GAPS = Use(
    name="gaps",
    place=4,
    sample=SampleRequest("The capital of Italy is Rome. The capital of France is", "Paris"),
    modes={"gaps": PageMode("Fill gaps", "Text", "The capital of [mask] is Paris.")},
    families=("modernbert", "masked-lm"),
    models=(PLAIN_MODERNBERT,),
    limits=Limits(
        defaults=Settings(sampler="confidence", max_tokens=32),
        context=8191,
        extra_settings=GUIDANCE,
    ),
    takes_requests=False,
)
