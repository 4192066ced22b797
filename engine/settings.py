"""How an answer is generated. Checked on construction."""

import math
from dataclasses import dataclass

from engine.errors import PlaygroundError
from engine.modes import MODES
from engine.schedules import SCHEDULES

SAMPLERS = ("verified", "confidence", "margin", "entropy", "random", "threshold", "sedd")
PRECISIONS = ("auto", "float32", "bfloat16", "float16", "int8", "int4")
LONGEST_BLOCK = 512
WIDE_LOOKAHEAD = 32  # for watching
MOST_CREATIVITY = 2.0
LARGEST_SEED = 2**63 - 1

# Quality levels 1 to 5, as shares of the block length.
_QUALITY_SHARES = (1 / 8, 1 / 4, 3 / 8, 1 / 2, 1)


@dataclass(frozen=True, kw_only=True, slots=True)
class Settings:
    sampler: str = "verified"
    schedule: str = "linear"
    steps: int | None = None  # the most passes a block may take; None is the block length
    block_length: int = 32
    lookahead: int = 4
    max_tokens: int = MODES["chat"].max_tokens
    threshold: float = 0.9
    creativity: float = 0.0
    top_p: float = 1.0
    cooling: float = 0.0  # the share of the creativity that is gone once a block has settled
    end_last: bool = False  # rank end tokens last
    refine: int = 0  # left-to-right passes at the end of each block
    prefix_cache: bool = False  # Fast-dLLM's approximate cache, for full attention
    chunk_size: int = 256  # prompt tokens a pass, so that memory grows with the cache alone
    seed: int = 0
    system: str | None = None
    mode: str = "chat"

    def __post_init__(self) -> None:
        _check_choice("Sampler", self.sampler, SAMPLERS)
        _check_choice("Schedule", self.schedule, tuple(SCHEDULES))
        _check_choice("Mode", self.mode, tuple(MODES))
        if self.steps is not None:
            _check_whole("Steps", self.steps, 1)
        _check_whole("Block length", self.block_length, 1, LONGEST_BLOCK)
        _check_whole("Look-ahead", self.lookahead, 1, LONGEST_BLOCK)
        _check_whole("Answer length (max tokens)", self.max_tokens, 1)
        _check_whole("Chunk size", self.chunk_size, 1)
        _check_whole("Seed", self.seed, 0, LARGEST_SEED)
        _check_number("Threshold", self.threshold, 1.0)
        _check_number("Creativity", self.creativity, MOST_CREATIVITY)
        _check_number("Top-p", self.top_p, 1.0)
        _check_number("Cooling", self.cooling, 1.0)
        _check_whole("Refine", self.refine, 0, LONGEST_BLOCK)

    @property
    def steps_per_block(self) -> int:
        return min(self.steps or self.block_length, self.block_length)

    def block_span(self, block: int, offset: int = 0) -> range:
        """`offset`: how many of the first block's positions the prompt takes up."""
        start = block * self.block_length - offset
        return range(max(start, 0), min(start + self.block_length, self.max_tokens))


def quality_steps(level: int, block_length: int) -> int:
    _check_whole("Quality level", level, 1, len(_QUALITY_SHARES))
    return math.ceil(_QUALITY_SHARES[level - 1] * block_length)


def auto_steps(context: int, block_length: int) -> int:
    per_16_positions = math.ceil(max(3, math.log2(context) / 2))
    return math.ceil(per_16_positions * block_length / 16)


def _check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise PlaygroundError(f"{name} {value!r} is unknown. Choose {', '.join(choices)}.")


def _check_whole(name: str, value: object, least: int, most: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        span = f"from {least} up" if most == math.inf else f"from {least} to {most}"
        raise PlaygroundError(f"{name} is {_shown(value)}. Choose a whole number {span}.")


def _check_number(name: str, value: object, most: float) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= most:
        raise PlaygroundError(f"{name} is {_shown(value)}. Choose a number from 0 to {most:g}.")


def _shown(value: object) -> str:
    return "empty" if value is None else repr(value)
