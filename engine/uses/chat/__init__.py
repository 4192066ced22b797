"""Chat, code and maths: an answer grows, block by block, until the model ends it."""

import json
from dataclasses import dataclass
from functools import partial
from typing import Any

from typing_extensions import override

from engine.core.declarations import SAMPLERS
from engine.core.files import ASSETS
from engine.core.frames import Canvas, Frame
from engine.core.identity import CatalogueEntry, ModelSize
from engine.core.modes import MODES
from engine.core.prompts import Task
from engine.core.runs import Run
from engine.core.settings import LONGEST_BLOCK, Settings
from engine.uses.use import (
    Limits,
    PageMode,
    PromptSet,
    SampleRequest,
    Sweeps,
    Use,
)

BUILTIN = "builtin"
BUILTIN_BASE = "HuggingFaceTB/SmolLM2-360M-Instruct"
BUILTIN_LARGE = "builtin-large"
LARGE_BASE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_LONGEST_ANSWER = 200_000  # tokens, from another server
_METHOD = "Self-speculative decoding: an adapter drafts by block diffusion, and its base model"


class RandomNoiseRun(Run):
    """A run whose noise is random tokens. Each block is denoised whole, even if cut short."""

    canvas_kind = "random tokens"
    has_random_noise = True

    @override
    def block_budget(self, block: int) -> int:
        return self.settings.steps_per_block


@dataclass(kw_only=True, repr=False)
class RemoteRun(Run):
    """Another server wrote it. A frame is a chunk of text that arrived, or else a whole canvas.

    A canvas's tokens are its words. Those that are new, and not merely moved, are "unchecked".
    """

    canvas_kind = "chunks"
    has_passes = False

    reported_tokens: int | None = None  # the server's own count
    has_canvases: bool = False

    @override
    def can_follow(self, frame: Frame, canvas: Canvas) -> bool:
        reach = range(self.most_words)
        is_in_reach = all(token.position in reach for token in frame.tokens)
        return is_in_reach and canvas.settled.keys() >= {*frame.taken_back}

    @property
    def most_words(self) -> int:
        """A server's canvas may be longer than the answer that was asked for."""
        return min(self.settings.max_tokens, _LONGEST_ANSWER) + 2 * LONGEST_BLOCK

    @property
    @override
    def token_count(self) -> int:
        return self.reported_tokens or 0

    @override
    def particular_figures(self) -> dict[str, object]:
        return {"tokens": self.reported_tokens}


def _prompts(modes: tuple[str, ...] = tuple(MODES), each: int | None = None) -> list[Task]:
    listed = json.loads((ASSETS / "uses" / "chat" / "sweep-prompts.json").read_bytes())
    return [
        Task(**task, mode=mode) for mode in listed if mode in modes for task in listed[mode][:each]
    ]


def _mode(name: str, label: str) -> PageMode:
    return PageMode(label, settings={"mode": name, "max_tokens": MODES[name].max_tokens})


def _name_the_canvas(saved: dict[str, Any]) -> None:
    """Adds the canvas to a model's identity from version 1, whose family implies it."""
    if "base_fingerprint" in saved and "family" in saved:
        kinds: dict[str, type[Run]] = {"diffusion-gemma": RandomNoiseRun, "remote": RemoteRun}
        saved.setdefault("canvas", kinds.get(str(saved["family"]), Run).canvas_kind)


USE = CHAT = Use(
    name="chat",
    place=2,
    modes={"chat": PageMode("Chat"), "code": _mode("code", "Code"), "math": _mode("math", "Maths")},
    runs=(Run, RandomNoiseRun, RemoteRun),
    models=(
        CatalogueEntry(
            BUILTIN, "Built-in", BUILTIN_BASE, "adapter", ModelSize(0.36e9, 0.31e9), 0.7,
            "SmolLM2 with our adapter. Small and quick, and it verifies its drafts.",
            asset="uses/chat/adapter", revision="a10cc1512eabd3dde888204e902eca88bddb4951",
            method=f"{_METHOD} (SmolLM2, 360 million parameters) verifies. It is small, and often "
            "wrong.",
        ),
        CatalogueEntry(
            BUILTIN_LARGE, "Built-in large", LARGE_BASE, "adapter", ModelSize(1.71e9, 1.61e9), 3.4,
            "The larger SmolLM2 with our adapter. Right more often, and slower.",
            asset="uses/chat/large-adapter", revision="31b70e2e869a7173562077fd711b654946d38674",
            method=f"{_METHOD} (SmolLM2, 1.7 billion parameters) verifies. It is still small, and "
            "can be wrong.",
        ),
    ),
    limits=Limits(defaults=Settings(), context=8192, samplers=tuple(SAMPLERS)),
    sample=SampleRequest("Describe the four seasons.", "spring|summer|winter"),
    chats=True,
    upgrade=_name_the_canvas,
    sweeps=Sweeps(prompt_sets={
        "mixed": PromptSet("Mixed set: two of each kind", partial(_prompts, each=2)),
        "quick": PromptSet("Quick set: code, maths, chat", partial(_prompts, each=1)),
        "code": PromptSet("Code set", partial(_prompts, ("code",))),
        "math": PromptSet("Maths set", partial(_prompts, ("math",))),
        "chat": PromptSet("Chat set", partial(_prompts, ("chat",))),
    }),
)  # fmt: skip
