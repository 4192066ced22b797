"""How an answer is generated.

Each setting and sampler is declared here, once. The command line's flags, the API's fields, the
page's controls and a sweep's options are all made from these declarations. A use declares
more in its `settings.toml`.
"""

import dataclasses
import math
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from engine.core.errors import PlaygroundError
from engine.core.modes import MODES
from engine.core.schedules import SCHEDULES

PRECISIONS = ("auto", "float32", "bfloat16", "float16", "int8", "int4")
LOSSES = ("distillation", "score-entropy")  # that `convert` can train a chat model's adapter with
ENDPOINT_TIMEOUT = 60.0  # seconds for which another server may be silent
LONGEST_BLOCK = 512
WIDE_LOOKAHEAD = 32  # the widest window that an adapter is trained on
MOST_CREATIVITY = 2.0
LARGEST_SEED = 2**63 - 1

# Quality levels 1 to 5, as shares of the block length.
QUALITY_SHARES = (1 / 8, 1 / 4, 3 / 8, 1 / 2, 1)


@dataclass(frozen=True)
class Sampler:
    """A rule for which positions a pass settles."""

    help: str
    verifies: bool = False  # the base model accepts or rejects each draft
    has_random_order: bool = False  # so the seed matters even at creativity 0


SAMPLERS = {
    "verified": Sampler("keeps the drafts that the base model agrees with", verifies=True),
    "confidence": Sampler("fills the likeliest guesses first"),
    "margin": Sampler("fills the guesses that lead their runner-up most"),
    "entropy": Sampler("fills the positions with the least entropy first"),
    "random": Sampler("fills positions in a random order", has_random_order=True),
    "threshold": Sampler("fills every position that is sure enough"),
    "sedd": Sampler("fills each position by chance, as SEDD does", has_random_order=True),
}
VERIFYING_SAMPLERS = tuple(name for name, sampler in SAMPLERS.items() if sampler.verifies)
CLASSIC_SAMPLERS = tuple(name for name in SAMPLERS if name not in VERIFYING_SAMPLERS)


@dataclass(frozen=True)
class Setting:
    """What a setting may be, and how the front ends offer it."""

    kind: type
    label: str
    help: str
    least: int = 0
    most: float | None = None
    choices: tuple[str, ...] = ()
    may_be_none: bool = False
    slider_to: float | None = None  # where the page's slider ends, if that is before `most`
    samplers: tuple[str, ...] = tuple(SAMPLERS)  # those that it has an effect on
    is_extra: bool = False  # only a model that lists it under `extra_settings` has it
    sweep_example: str = ""  # a sweep can vary the settings that have one
    api_field: str = ""  # where the API has a field of its own for it, with rules of its own
    command_line_only: bool = False
    only_in: str = ""  # the model to choose for it, if only one of ours has it
    is_goal: bool = False  # it pins text that the answer must hold
    beside_prompt: bool = False  # it is part of what is asked, so the page shows it by the prompt
    placeholder: str = ""  # for its text box

    @cached_property
    def annotation(self) -> Any:
        """The setting's type and range, as pydantic takes them."""
        kind: Any = Literal[self.choices] if self.choices else self.kind
        if self.kind in (int, float):
            kind = Annotated[kind, Field(ge=self.least, le=self.most)]
        return kind | None if self.may_be_none else kind

    @cached_property
    def _validator(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.annotation)

    def validate(self, value: object) -> None:
        """Raises an error that names the setting and its range, unless `value` is allowed."""
        try:
            self._validator.validate_python(value, strict=self.kind is not bool)
        except ValidationError:
            shown = "empty" if value is None else repr(value)[:80]
            cause = f"{shown} is unknown" if self.choices else f"is {shown}"
            raise PlaygroundError(f"{self.label} {cause}. Choose {self.allowed}.") from None

    @property
    def allowed(self) -> str:
        """The values that the setting may have, in words."""
        if self.choices:
            return ", ".join(self.choices)
        if self.kind in (bool, str):
            return "on or off" if self.kind is bool else "some text"
        most = "up" if self.most is None else f"to {str(self.most).removesuffix('.0')}"
        return f"a {'whole number' if self.kind is int else 'number'} from {self.least} {most}"


def _setting(default: Any, label: str, help: str, kind: type | None = None, **rest: Any) -> Any:
    declared = Setting(kind or type(default), label, help, may_be_none=default is None, **rest)
    return field(default=default, metadata={"setting": declared})


def _read_settings(path: Path) -> dict[str, Any]:
    """Each table has a `Setting`'s keys, and a `default` unless it is optional text."""
    tables = tomllib.loads(path.read_text(encoding="utf-8"))
    return {
        name: _setting(keys.pop("default"), is_extra=True, **keys)
        if "default" in keys
        else _setting(None, kind=str, is_extra=True, **keys)
        for name, keys in tables.items()
    }


# They are data and not Python, because the uses' own modules need `Settings` to exist already.
_FIELDS_BY_USE = {
    path.parent.name: _read_settings(path)
    for path in sorted(Path(__file__).parents[1].glob("uses/*/settings.toml"))
}
Class = TypeVar("Class", bound=type)


def _with_the_settings_of_uses(cls: Class) -> Class:
    """Adds a field for each. A use that names an existing setting only gives it other words."""
    for declared in _FIELDS_BY_USE.values():
        for name in [name for name in declared if name not in cls.__annotations__]:
            setting = declared[name].metadata["setting"]
            cls.__annotations__ |= {
                name: setting.kind | None if setting.may_be_none else setting.kind
            }
            setattr(cls, name, declared[name])
    return cls


@dataclass(frozen=True, kw_only=True, slots=True)
@_with_the_settings_of_uses
class Settings:
    """The choices that shape one answer. A value out of range raises `PlaygroundError`."""

    steps: int | None = _setting(
        None,  # the block length
        "Steps",
        "The most passes each block of text may take. Fewer is faster, and rougher.",
        int,
        least=1,
        api_field="diffusion_steps",
    )
    creativity: float = _setting(
        0.0,
        "Creativity",
        "The sampling temperature. 0 always takes the likeliest word; higher takes more chances.",
        most=MOST_CREATIVITY,
    )
    sampler: str = _setting(
        "verified", "Sampler", "Which positions each pass settles.", choices=tuple(SAMPLERS)
    )
    schedule: str = _setting(
        "linear",
        "Schedule",
        "For the classic samplers: how many positions each step fills.",
        choices=tuple(SCHEDULES),
        samplers=CLASSIC_SAMPLERS,
    )
    threshold: float = _setting(
        0.9,
        "Threshold",
        "For the threshold sampler: fill every position at least this sure.",
        most=1,
        samplers=("threshold",),
    )
    block_length: int = _setting(
        32,
        "Block length",
        "Positions that share one budget of steps.",
        least=1,
        most=LONGEST_BLOCK,
        slider_to=256,
    )
    lookahead: int = _setting(
        4,  # a guess up to 4 places ahead is right about half the time, and a further one a tenth
        "Look-ahead",
        "Positions that the verified sampler guesses in a pass. A short one is the fastest.",
        least=1,
        most=LONGEST_BLOCK,
        slider_to=128,
        samplers=VERIFYING_SAMPLERS,
    )
    top_p: float = _setting(
        1.0, "Top-p", "Take chances among the likeliest words only.", most=1, sweep_example="1, 0.9"
    )
    presence_penalty: float = _setting(
        0.0,
        "Presence penalty",
        "Taken off the logit of each token that the answer holds already.",
        least=-2,
        most=2,
    )
    frequency_penalty: float = _setting(
        0.0,
        "Frequency penalty",
        "The same, but once for each time that the answer holds it.",
        least=-2,
        most=2,
    )
    cooling: float = _setting(
        0.0,
        "Cooling",
        "The share of the creativity that is gone once a block has settled.",
        most=1,
        sweep_example="0, 1",
    )
    end_last: bool = _setting(
        False,
        "Rank end tokens last",
        "For answers that end too soon.",
        samplers=CLASSIC_SAMPLERS,
        sweep_example="off, on",
    )
    prefix_cache: bool = _setting(
        False,
        "Approximate prefix cache",
        "Fast-dLLM's shortcut for full attention: quicker passes, and the answer may change.",
        is_extra=True,
        sweep_example="off, on",
    )
    remask: float = _setting(
        0.0,
        "Re-masking",
        "How readily a later pass reopens a settled token that no longer fits. 0 is never.",
        most=1,
        samplers=CLASSIC_SAMPLERS,
        is_extra=True,
        sweep_example="0, 0.7",
    )
    repeat_penalty: float = _setting(
        0.0,
        "Repeat penalty",
        "Taken off the logit of a token that would repeat a phrase on the canvas.",
        most=10,
        samplers=CLASSIC_SAMPLERS,
        is_extra=True,
        sweep_example="0, 3",
    )
    order_noise: float = _setting(
        0.0,
        "Order noise",
        "Chance in which positions settle first. It scales with creativity, and fades each step.",
        most=10,
        samplers=CLASSIC_SAMPLERS,
        is_extra=True,
        sweep_example="0, 3",
    )
    spacing: int = _setting(
        0,
        "Spacing",
        "Tokens that settle in one pass keep this far apart, if others can go in their place.",
        most=16,
        samplers=CLASSIC_SAMPLERS,
        is_extra=True,
        sweep_example="0, 3",
    )
    best_of: int = _setting(
        1,
        "Best of",
        "Canvases to denoise. A left-to-right model reads them all, and picks one.",
        least=1,
        most=8,
        is_extra=True,
        only_in="builtin-masked",
        sweep_example="1, 4",
    )
    begin_with: str | None = _setting(
        None,
        "Begin with",
        "How the text must begin.",
        str,
        placeholder="optional",
        is_extra=True,
        is_goal=True,
        only_in="builtin-masked",
    )
    end_with: str | None = _setting(
        None,
        "End with",
        "How the text must end.",
        str,
        placeholder="optional",
        is_extra=True,
        is_goal=True,
        only_in="builtin-masked",
    )
    pin: str | None = _setting(
        None,
        "Pinned words",
        "Words that must appear, with commas between. They are spread out evenly, and "
        "lantern@12 puts one at token 12.",
        str,
        placeholder="lantern, river@20",
        is_extra=True,
        is_goal=True,
        only_in="builtin-masked",
    )
    reasoning_effort: str = _setting(
        "instant",
        "Reasoning effort",
        "For an endpoint that takes it.",
        choices=("instant", "low", "medium", "high"),
        api_field="reasoning_effort",
    )
    max_tokens: int = _setting(
        MODES["chat"].max_tokens,
        "Answer length (max tokens)",
        "The most tokens to write.",
        least=1,
        api_field="max_tokens",
    )
    seed: int = _setting(
        0,
        "Seed",
        "The same seed draws the same noise at each position.",
        most=LARGEST_SEED,
        api_field="seed",
    )
    system: str | None = _setting(
        None, "System prompt", "In place of the model's own.", str, api_field="messages"
    )
    mode: str = _setting(
        "chat",
        "Mode",
        "Adds an instruction to the system prompt, and sets the answer length.",
        choices=tuple(MODES),
        api_field="format",
    )
    chunk_size: int = _setting(
        256,
        "Chunk size",
        "Prompt tokens that are prefilled at a time, which bounds the memory that it takes.",
        least=1,
        command_line_only=True,
    )

    cheap_rows: int | None = _setting(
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
    for use, declared in _FIELDS_BY_USE.items()
}
SWEEPABLE = {name: setting for name, setting in SETTINGS.items() if setting.sweep_example}
GOALS = tuple(name for name, setting in SETTINGS.items() if setting.is_goal)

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
