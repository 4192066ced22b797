"""What a use of a model declares, and what a front end must know of a model to offer it."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from engine.core.errors import PlaygroundError
from engine.core.files import ASSETS
from engine.core.identity import CatalogueEntry, ModelIdentity
from engine.core.messages import Message
from engine.core.prompts import Task
from engine.core.runs import Run
from engine.core.settings import CLASSIC_SAMPLERS, LONGEST_BLOCK, QUALITY_SHARES, SETTINGS, Settings

LOOKUP = "lookup"  # a baseline: left to right, with the lookups that the verified sampler gets
SAME = "same"  # a baseline: the model's own weights, left to right, one token a pass

_USUAL = Settings()
# With fewer steps, verified prose falls apart. docs/figures.md has the sweep.
_VERIFIED_SHARES = (14 / 32, 16 / 32, 18 / 32, 22 / 32, 1)


@dataclass(frozen=True)
class PageMode:
    """One choice in a tab's mode switch. Its examples are in `assets/examples.json`."""

    label: str
    prompt_label: str = "Prompt"
    placeholder: str = "Ask for anything. Shift+Enter starts."
    about: str = ""  # what its shipped model can be asked
    settings: dict[str, Any] = field(default_factory=dict)  # changes to the model's defaults
    first_tab: dict[str, Any] = field(default_factory=dict)  # more, where nothing is compared
    has_fresh_seeds: bool = False  # on the first tab, each run gets a new one
    # For a prompt that its model would turn to nonsense: a better mode, and what the prompt is.
    redirect: Callable[[str], tuple[str, str] | None] = lambda prompt: None
    # Buttons that each make up a new prompt. They take the place of the examples.
    prompt_makers: Mapping[str, Callable[[], str]] = field(default_factory=dict)
    # A script in assets/page to type the prompt in, and what it is told of the prompt's text.
    editor: tuple[str, Callable[[str], dict[str, Any]]] | None = None


@dataclass(frozen=True)
class PromptSet:
    """Prompts that a sweep can use without a file. No model was trained on any of them."""

    label: str
    tasks: Callable[[], list[Task]]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Use:
    """What a model is for. A server holds one model for each use."""

    name: str
    place: int  # among the page's modes
    modes: Mapping[str, PageMode]
    runs: tuple[type[Run], ...] = (Run,)  # its kinds of canvas; the first is the usual one
    sample_prompt: str = "Describe the four seasons."  # to try a model and to time it with
    sample_answer: str = "spring|summer|winter"  # a pattern that any working model's answer holds
    sample_settings: Mapping[str, Any] = field(default_factory=dict)
    families: tuple[str, ...] = ()  # where its canvas does not tell its runs from another use's

    # The models that we ship. The first serves until another is chosen, and these are its traits.
    models: tuple[CatalogueEntry, ...]
    context: int
    defaults: Settings | None = None  # None: its adapter brings them
    samplers: tuple[str, ...] = CLASSIC_SAMPLERS
    extra_settings: tuple[str, ...] = ()
    unused_settings: tuple[str, ...] = ()  # those that most models have, and it lacks

    chats: bool = False  # it reads a conversation, and decides for itself where an answer ends
    takes_requests: bool = True  # otherwise there is only the text with its gaps, in the Edit tab
    edits_text: bool = True
    longest_answer: int | None = None  # None: whatever the context leaves
    has_fixed_length: bool = False  # the canvas is always the longest answer
    quality_shares: tuple[float, ...] = QUALITY_SHARES  # levels 1 to 5, of the block length

    baseline: str = ""  # the model that it races. With none, that is its own weights or parent.
    baseline_looks_up: bool = False
    # The messages and settings with which a chat model is asked for the same thing.
    ask_chat_model: Callable[[Sequence[Message], Settings], tuple[Sequence[Message], Settings]] = (
        lambda messages, settings: (messages, settings)
    )
    own_baseline: str = "the same weights, left to right"

    prompt_sets: Mapping[str, PromptSet] = field(default_factory=dict)  # the first is the usual one
    regroup: Callable[[list[Task]], list[Task]] = list  # where a prompt may span a file's lines
    settings_for_task: Callable[[Task, Settings], Settings] = lambda task, settings: settings
    sweep_steps: tuple[int, ...] = (2, 6, 10, 13, 16, 32)
    compared_steps: tuple[int, ...] = (4, 8, 16, 32)  # side by side
    measures: tuple[str, ...] = ("perplexity", "repetition", "agreement", "cut off")

    def __repr__(self) -> str:
        return f"Use({self.name!r})"

    @property
    def has_one_block(self) -> bool:
        """Whether the whole answer is denoised at once, so that its length is the block length."""
        return self.runs[0].has_fixed_canvas

    @cached_property
    def shipped(self) -> "Traits":
        """The traits of the model that we ship for it, which need no download."""
        entry = self.models[0]
        defaults = self.defaults or Settings(
            **json.loads((ASSETS / entry.asset / "adapter.json").read_bytes())["defaults"]
        )
        return Traits(entry.name, self, defaults, self.samplers, self.extra_settings, self.context)

    def made(self, identity: ModelIdentity) -> bool:
        """Whether a saved run with this identity is of this use."""
        if self.families:
            return identity.family in self.families
        return any(identity.canvas == kind.canvas_kind for kind in self.runs)


@dataclass(frozen=True)
class Traits:
    """A model's defaults, and which settings it has."""

    name: str
    use: Use
    defaults: Settings
    samplers: tuple[str, ...]  # none, if it can only be a baseline
    extra_settings: tuple[str, ...]  # those that most models lack
    context: int  # the most tokens of prompt and answer together

    @property
    def quality_shares(self) -> tuple[float, ...]:
        """The steps of quality levels 1 to 5, as shares of the block length."""
        return _VERIFIED_SHARES if self.defaults.verifies else self.use.quality_shares

    @property
    def longest_answer(self) -> int:
        """The most tokens that it writes, however short the prompt."""
        return self.use.longest_answer or self.context

    def has_setting(self, name: str) -> bool:
        """False for a setting that this model lacks."""
        if name in self.use.unused_settings:
            return False
        return not SETTINGS[name].is_extra or name in self.extra_settings

    def settings(self, **changes: Any) -> Settings:
        """The defaults, with these changes. With one block, the usual steps follow its length."""
        settings = self.with_fixed_lengths(replace(self.defaults, **changes))
        if not self.use.has_one_block or "steps" in changes:
            return settings
        steps = self.defaults.steps_per_block * settings.max_tokens / self.defaults.max_tokens
        return replace(settings, steps=math.ceil(steps))

    def with_fixed_lengths(self, settings: Settings) -> Settings:
        """These settings, with the lengths that this model fixes."""
        if not self.use.has_one_block:
            return settings
        length = self.longest_answer if self.use.has_fixed_length else settings.max_tokens
        return replace(settings, max_tokens=length, block_length=min(length, LONGEST_BLOCK))

    fitted = with_fixed_lengths

    def check(self, settings: Settings) -> None:
        """Refuses a sampler or a setting that this model lacks."""
        if settings.sampler not in self.samplers:
            raise PlaygroundError(
                f"{self.name} cannot run the {settings.sampler} sampler. Choose "
                f"{', '.join(self.samplers)}."
            )
        for key, setting in SETTINGS.items():
            if getattr(settings, key) not in ("", getattr(_USUAL, key)) and not self.has_setting(
                key
            ):
                lack = (
                    "cannot write toward a goal"
                    if setting.is_goal
                    else f"has no {setting.label.lower()}"
                )
                other = f", or choose {setting.only_in}" * bool(setting.only_in)
                raise PlaygroundError(f"{self.name} {lack}. Leave out {setting.label!r}{other}.")
