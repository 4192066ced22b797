"""What a front end must know of a model to offer it. For those we ship, that needs no download."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

from engine.core.grid import CELLS
from engine.core.identity import ModelIdentity
from engine.core.settings import (
    CLASSIC_SAMPLERS,
    GOALS,
    LONGEST_BLOCK,
    QUALITY_SHARES,
    SAMPLERS,
    SETTINGS,
    Settings,
)
from engine.models.catalogue import BUILTIN, BUILTIN_MASKED, MODERNBERT, SUDOKU

# What a model is for. A server holds one model for each use.
Use = Literal["chat", "writing", "sudoku", "gaps"]

LONGEST_CANVAS = 128  # that a whole-canvas adapter is trained on
_GUIDANCE = ("repeat_penalty", "order_noise", "spacing")


@dataclass(frozen=True)
class Traits:
    """A model's defaults, and which settings it has."""

    name: str
    use: Use
    defaults: Settings
    samplers: tuple[str, ...]
    extra_settings: tuple[str, ...]  # those that most models lack
    context: int  # the most tokens of prompt and answer together

    @property
    def has_one_block(self) -> bool:
        """Whether the whole answer is denoised at once, so that its length is the block length."""
        return self.use in ("writing", "sudoku")

    @property
    def quality_shares(self) -> tuple[float, ...]:
        """The steps of quality levels 1 to 5, as shares of the block length."""
        usual = _VERIFIED_SHARES if self.defaults.verifies else QUALITY_SHARES
        return _QUALITY_SHARES.get(self.use, usual)

    @property
    def longest_answer(self) -> int:
        """The most tokens that it writes, however short the prompt."""
        return {"writing": LONGEST_CANVAS, "sudoku": CELLS}.get(self.use, self.context)

    def has_setting(self, name: str) -> bool:
        """False for an extra setting that this model lacks."""
        return not SETTINGS[name].is_extra or name in self.extra_settings

    def settings(self, **changes: Any) -> Settings:
        """The defaults, with these changes. With one block, the usual steps follow its length."""
        settings = self.fitted(replace(self.defaults, **changes))
        if not self.has_one_block or "steps" in changes:
            return settings
        steps = self.defaults.steps_per_block * settings.max_tokens / self.defaults.max_tokens
        return replace(settings, steps=math.ceil(steps))

    def fitted(self, settings: Settings) -> Settings:
        """These settings, with the lengths that this model fixes."""
        if not self.has_one_block:
            return settings
        length = CELLS if self.use == "sudoku" else settings.max_tokens
        return replace(settings, max_tokens=length, block_length=min(length, LONGEST_BLOCK))


def use_of(identity: ModelIdentity) -> Use:
    """What the model that made a saved run is for."""
    by_canvas: dict[str, Use] = {"whole": "writing", "grid": "sudoku"}
    is_masked_lm = identity.family in ("masked-lm", "modernbert")
    return by_canvas.get(identity.canvas, "gaps" if is_masked_lm else "chat")


# docs/figures.md has the sweeps behind these shares, and behind the defaults below.
_VERIFIED_SHARES = (14 / 32, 16 / 32, 18 / 32, 22 / 32, 1)  # with fewer steps, prose falls apart
_QUALITY_SHARES = {
    "writing": (1 / 6, 1 / 4, 1 / 3, 1 / 2, 1),
    "sudoku": (2 / CELLS, 4 / CELLS, 12 / CELLS, 24 / CELLS, 1),
}

_WRITING_DEFAULTS = Settings(
    sampler="confidence",
    schedule="sine",
    max_tokens=48,
    block_length=48,
    steps=16,
    creativity=0.1,
    remask=0.95,
    repeat_penalty=2.0,
    order_noise=3.0,
    spacing=3,
)
_SUDOKU_DEFAULTS = Settings(
    sampler="threshold",
    threshold=0.999,
    schedule="cosine",
    max_tokens=CELLS,
    block_length=CELLS,
    steps=12,
)
_GAP_DEFAULTS = Settings(sampler="confidence", max_tokens=32)

SHIPPED: dict[Use, Traits] = {
    traits.use: traits
    for traits in (
        Traits(BUILTIN, "chat", Settings(), tuple(SAMPLERS), (), 8192),
        Traits(
            BUILTIN_MASKED,
            "writing",
            _WRITING_DEFAULTS,
            CLASSIC_SAMPLERS,
            ("remask", *_GUIDANCE, *GOALS),
            512,  # ModernBERT could read more, but the adapter has seen only short requests
        ),
        Traits(SUDOKU, "sudoku", _SUDOKU_DEFAULTS, CLASSIC_SAMPLERS, (), 2 * CELLS),
        Traits(MODERNBERT, "gaps", _GAP_DEFAULTS, CLASSIC_SAMPLERS, _GUIDANCE, 8191),
    )
}
