"""How an answer is generated.

Each setting is declared here, once. The command line's flags, the API's fields, the
page's controls and a sweep's options are all made from these declarations. A use declares
more in its `settings.toml`.
"""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from engine.core.declarations import (
    CLASSIC_SAMPLERS,
    FIELDS_BY_USE,
    SAMPLERS,
    VERIFYING_SAMPLERS,
    Setting,
    setting_field,
    with_the_settings_of_uses,
)
from engine.core.modes import MODES
from engine.core.schedules import SCHEDULES

PRECISIONS = ("auto", "float32", "bfloat16", "float16", "int8", "int4")
LOSSES = ("distillation", "score-entropy")  # that `convert` can train a chat model's adapter with
ENDPOINT_TIMEOUT = 60.0  # seconds for which another server may be silent
LONGEST_BLOCK = 512
NARROW_LOOKAHEAD = 4  # the widest window behind a draft
WIDE_LOOKAHEAD = 32  # the widest window that an adapter is trained on
MOST_CREATIVITY = 2.0
LARGEST_SEED = 2**63 - 1

# Quality levels 1 to 5, as shares of the block length.
QUALITY_SHARES = (1 / 8, 1 / 4, 3 / 8, 1 / 2, 1)


@dataclass(frozen=True, kw_only=True, slots=True)
@with_the_settings_of_uses
class Settings:
    """The choices that shape one answer. A value out of range raises `PlaygroundError`."""

    steps: int | None = setting_field(
        None,  # the block length
        "Steps",
        "The most passes each block of text may take. Fewer is faster, and rougher.",
        int,
        least=1,
        api_field="diffusion_steps",
    )
    creativity: float = setting_field(
        0.0,
        "Creativity",
        "The sampling temperature. 0 always takes the likeliest word; higher takes more chances.",
        most=MOST_CREATIVITY,
    )
    sampler: str = setting_field(
        "verified", "Sampler", "Which positions each pass settles.", choices=tuple(SAMPLERS)
    )
    schedule: str = setting_field(
        "linear",
        "Schedule",
        "For the classic samplers: how many positions each step fills.",
        choices=tuple(SCHEDULES),
        samplers=CLASSIC_SAMPLERS,
    )
    threshold: float = setting_field(
        0.9,
        "Threshold",
        "For the threshold sampler: fill every position at least this sure.",
        most=1,
        samplers=("threshold",),
    )
    block_length: int = setting_field(
        32,
        "Block length",
        "Positions that share one budget of steps.",
        least=1,
        most=LONGEST_BLOCK,
        slider_to=256,
    )
    lookahead: int = setting_field(
        4,  # a guess up to 4 places ahead is right about half the time, and a further one a tenth
        "Look-ahead",
        "Positions that the verified sampler guesses in a pass. A short one is the fastest.",
        least=1,
        most=LONGEST_BLOCK,
        slider_to=128,
        samplers=VERIFYING_SAMPLERS,
    )
    top_p: float = setting_field(
        1.0, "Top-p", "Take chances among the likeliest words only.", most=1, sweep_example="1, 0.9"
    )
    presence_penalty: float = setting_field(
        0.0,
        "Presence penalty",
        "Taken off the logit of each token that the answer holds already.",
        least=-2,
        most=2,
    )
    frequency_penalty: float = setting_field(
        0.0,
        "Frequency penalty",
        "The same, but once for each time that the answer holds it.",
        least=-2,
        most=2,
    )
    cooling: float = setting_field(
        0.0,
        "Cooling",
        "The share of the creativity that is gone once a block has settled.",
        most=1,
        sweep_example="0, 1",
    )
    end_last: bool = setting_field(
        False,
        "Rank end tokens last",
        "For answers that end too soon.",
        samplers=CLASSIC_SAMPLERS,
        sweep_example="off, on",
    )
    prefix_cache: bool = setting_field(
        False,
        "Approximate prefix cache",
        "Fast-dLLM's shortcut for full attention: quicker passes, and the answer may change.",
        is_extra=True,
        sweep_example="off, on",
    )
    remask: float = setting_field(
        0.0,
        "Re-masking",
        "How readily a later pass reopens a settled token that no longer fits. 0 is never.",
        most=1,
        samplers=CLASSIC_SAMPLERS,
        is_extra=True,
        sweep_example="0, 0.7",
    )
    repeat_penalty: float = setting_field(
        0.0,
        "Repeat penalty",
        "Taken off the logit of a token that would repeat a phrase on the canvas.",
        most=10,
        samplers=CLASSIC_SAMPLERS,
        is_extra=True,
        sweep_example="0, 3",
    )
    order_noise: float = setting_field(
        0.0,
        "Order noise",
        "Chance in which positions settle first. It scales with creativity, and fades each step.",
        most=10,
        samplers=CLASSIC_SAMPLERS,
        is_extra=True,
        sweep_example="0, 3",
    )
    spacing: int = setting_field(
        0,
        "Spacing",
        "Tokens that settle in one pass keep this far apart, if others can go in their place.",
        most=16,
        samplers=CLASSIC_SAMPLERS,
        is_extra=True,
        sweep_example="0, 3",
    )
    best_of: int = setting_field(
        1,
        "Best of",
        "Canvases to denoise. A left-to-right model reads them all, and picks one.",
        least=1,
        most=8,
        is_extra=True,
        sweep_example="1, 4",
    )
    reasoning_effort: str = setting_field(
        "instant",
        "Reasoning effort",
        "For an endpoint that takes it.",
        choices=("instant", "low", "medium", "high"),
        api_field="reasoning_effort",
    )
    max_tokens: int = setting_field(
        MODES["chat"].max_tokens,
        "Answer length (max tokens)",
        "The most tokens to write.",
        least=1,
        api_field="max_tokens",
    )
    seed: int = setting_field(
        0,
        "Seed",
        "The same seed draws the same noise at each position.",
        most=LARGEST_SEED,
        api_field="seed",
    )
    system: str | None = setting_field(
        None, "System prompt", "In place of the model's own.", str, api_field="messages"
    )
    mode: str = setting_field(
        "chat",
        "Mode",
        "Adds an instruction to the system prompt, and sets the answer length.",
        choices=tuple(MODES),
        api_field="format",
    )
    chunk_size: int = setting_field(
        256,
        "Chunk size",
        "Prompt tokens that are prefilled at a time, which bounds the memory that it takes.",
        least=1,
        command_line_only=True,
    )

    cheap_rows: int | None = setting_field(
        None,  # as timed on this machine
        "Cheap rows",
        "Below full steps, the rows that a verified pass is planned for, which shape the text. "
        "Give a saved run's, to repeat it on another machine.",
        int,
        least=1,
        most=64,
        samplers=VERIFYING_SAMPLERS,
        command_line_only=True,
    )

    if TYPE_CHECKING:  # which cannot see the uses' settings

        def __getattr__(self, name: str) -> Any: ...

    def __post_init__(self) -> None:
        for name, setting in SETTINGS.items():
            setting.validate(getattr(self, name))

    def changed(self, **changes: Any) -> "Settings":
        """A copy with these changes, which may be to a use's settings."""
        return dataclasses.replace(self, **changes)

    @property
    def steps_per_block(self) -> int:
        """The steps that a block gets: at most its length, which is also the default."""
        return min(self.steps or self.block_length, self.block_length)

    @property
    def verifies(self) -> bool:
        """Whether the sampler has its drafts verified by the base model."""
        return SAMPLERS[self.sampler].verifies

    @property
    def has_goal(self) -> bool:
        """Whether any setting pins text."""
        return any(getattr(self, name) for name in GOALS)

    def block_span(self, block: int, offset: int = 0) -> range:
        """A block's positions. The prompt takes up `offset` positions of the first block."""
        start = block * self.block_length - offset
        return range(max(start, 0), min(start + self.block_length, self.max_tokens))


SETTINGS: dict[str, Setting] = {
    part.name: part.metadata["setting"] for part in dataclasses.fields(Settings)
}
SETTINGS_BY_USE: dict[str, dict[str, Setting]] = {
    use: {name: part.metadata["setting"] for name, part in declared.items()}
    for use, declared in FIELDS_BY_USE.items()
}
SWEEPABLE = {name: setting for name, setting in SETTINGS.items() if setting.sweep_example}
GOALS = tuple(
    name for declared in SETTINGS_BY_USE.values() for name in declared if declared[name].is_goal
)
BESIDE_PROMPT = tuple(name for name, setting in SETTINGS.items() if setting.beside_prompt)
RETIRED = ("refine",)  # settings that are gone, but that saved runs and sweeps may name

_QUALITY_LEVEL = Setting(int, "Quality level", "", least=1, most=len(QUALITY_SHARES))


def quality_steps(level: int, block_length: int, shares: Sequence[float] = QUALITY_SHARES) -> int:
    """The steps that a quality level, from 1 to 5, stands for."""
    _QUALITY_LEVEL.validate(level)
    return math.ceil(round(shares[level - 1] * block_length, 6))


def auto_steps(context: int, block_length: int) -> int:
    """The steps that "auto" stands for. They grow with the logarithm of the model's context."""
    per_16_positions = math.ceil(max(3, math.log2(context) / 2))
    return math.ceil(per_16_positions * block_length / 16)
