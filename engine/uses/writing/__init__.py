"""Short writing: masked diffusion over one canvas of a fixed length, in answer to a request."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from typing_extensions import override

from engine.core.files import ASSETS
from engine.core.frames import Canvas
from engine.core.messages import Message
from engine.core.prompts import Task
from engine.core.runs import Run
from engine.core.settings import Settings
from engine.uses.chat import BUILTIN_BASE
from engine.uses.gaps import GUIDANCE, PLAIN_MODERNBERT
from engine.uses.use import (
    Baseline,
    Limits,
    PageMode,
    PromptSet,
    SampleRequest,
    Sweeps,
    Use,
    adapter_defaults,
)

BUILTIN_MASKED = "builtin-masked"
ADAPTER_KIND = "masked"
# What a whole-canvas adapter ran with before each carried its own, and what a new one starts with.
WRITING_DEFAULTS = {
    **{"sampler": "confidence", "schedule": "sine", "max_tokens": 48, "block_length": 48},
    **{"steps": 16, "creativity": 0.1, "remask": 0.95, "repeat_penalty": 2.0},
    **{"order_noise": 3.0, "spacing": 3},
}

# A request that starts like this names its kind of text. Any other is a bare topic.
_COMMAND = re.compile(r"(please |(write|tell|describe|thank|invite|compose|give|make)\b)", re.I)
_KIND = re.compile(
    r"(an? )?(\S+ ){0,2}(story|tale|poem|note|invitation|blurb|ad|description) "
    r"(about|to|for|of)\b",
    re.I,
)


class WholeCanvasRun(Run):
    """Text on a canvas of a fixed length."""

    canvas_kind = "whole"
    has_fixed_canvas = True

    @override
    def preview(self, canvas: Canvas) -> str | None:
        if self.candidates == 1:
            return None
        tokens = canvas.guesses | canvas.settled
        return self.decode([tokens[position].id for position in sorted(tokens)])


def story_topics(part: str) -> list[Task]:
    """The "tuning" or the "test" topics. Each one's answer is the word that a story must name."""
    topics = json.loads((ASSETS / "uses" / "writing" / "topics.json").read_bytes())[part]
    return [Task(topic, subject) for subject, topic in topics.items()]


def _as_a_command(
    messages: Sequence[Message], settings: Settings
) -> tuple[list[Message], Settings]:
    request = messages[-1].content.strip()
    if not _COMMAND.match(request):
        opening = "Write" if _KIND.match(request) else "Tell a four-sentence story about"
        topic = re.sub(r"^(An?|The) ", lambda article: article[0].lower(), request.rstrip("."))
        request = f"{opening} {topic}."
    return [Message("user", request)], settings


def _give_adapter_its_defaults(saved: dict[str, Any]) -> None:
    """Adds the defaults that adapter.json lacked before version 4."""
    if saved.get("kind") == ADAPTER_KIND:
        saved.setdefault("defaults", WRITING_DEFAULTS)


_MODEL = replace(
    PLAIN_MODERNBERT,
    name=BUILTIN_MASKED,
    title="Built-in masked",
    family="masked-adapter",
    about="ModernBERT with our adapter. It writes short pieces, all over the canvas.",
    asset="uses/writing/adapter",
    method="Masked diffusion over the whole canvas, in any order: ModernBERT (149 million "
    "parameters) with our adapter.",
)

USE = WRITING = Use(
    name="writing",
    place=0,
    sample=SampleRequest("a dog in the snow", "dog|snow"),
    modes={
        "writing": PageMode(
            "Short writing",
            "Topic or request",
            "A topic, such as: a fox who finds a friend",
            "Give a topic for a story, or ask for a thank-you note, an invitation, a product "
            "blurb, a short poem or a described scene. It knows no facts: for questions and code, "
            "choose Chat.",
            # On 48 topics, choosing among four lowered SmolLM2-1.7B's perplexity from 9.1 to 7.5.
            first_tab={"best_of": 4},
            has_fresh_seeds=True,
            is_narrow=True,
        )
    },
    runs=(WholeCanvasRun,),
    models=(_MODEL,),
    limits=Limits(
        defaults=adapter_defaults(_MODEL),
        context=512,  # ModernBERT could read more, but the adapter has seen only short requests
        extra_settings=("remask", "best_of", *GUIDANCE),
        most_tokens=128,
        preset_shares=(1 / 6, 1 / 4, 1 / 3, 1 / 2, 1),
    ),
    baseline=Baseline(model=BUILTIN_BASE, ask=_as_a_command),
    sweeps=Sweeps(
        prompt_sets={"stories": PromptSet("Eight story topics", lambda: story_topics("test")[:8])},
        steps=(4, 8, 12, 16, 24, 48),
        compared_steps=(2, 4, 8, 16),
        measures=("perplexity", "word repetition", "cut off", "parses", "names answer"),
    ),
    upgrade=_give_adapter_its_defaults,
)
