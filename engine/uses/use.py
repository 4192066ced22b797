"""What a use declares about itself. docs/architecture.md says how to add one."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from engine.core.declarations import CLASSIC_SAMPLERS, Setting
from engine.core.files import ASSETS
from engine.core.identity import CatalogueEntry, ModelIdentity
from engine.core.messages import Message
from engine.core.prompts import Task
from engine.core.runs import Run
from engine.core.settings import LONGEST_BLOCK, QUALITY_SHARES, SETTINGS, SETTINGS_BY_USE, Settings

LOOKUP = "lookup"  # a baseline: left to right, with the lookups that the verified sampler gets
SAME = "same"  # a baseline: the model's own weights, left to right, one token a pass

# With fewer steps, verified prose falls apart. docs/figures.md has the sweep.
_VERIFIED_SHARES = (14 / 32, 16 / 32, 18 / 32, 22 / 32, 1)


@dataclass(frozen=True)
class PageMode:
    """One choice in the page's row of modes. Its examples are in the use's `examples.json`."""

    label: str
    prompt_label: str = "Prompt"
    placeholder: str = "Ask for anything. Shift+Enter starts."
    about: str = ""  # what its shipped model can be asked
    settings: dict[str, Any] = field(default_factory=dict)  # changes to the model's defaults
    first_tab: dict[str, Any] = field(default_factory=dict)  # more, where nothing is compared
    has_fresh_seeds: bool = False  # on the first tab, each run gets a new one
    is_narrow: bool = False  # its model turns a prompt of any other kind to nonsense
    # Buttons that each make up a new prompt. They stand among the examples.
    prompt_makers: Mapping[str, Callable[[], str]] = field(default_factory=dict)
    # A script among the use's assets to type the prompt in, and what it is told of the text.
    editor: tuple[str, Callable[[str], dict[str, Any]]] | None = None


@dataclass(frozen=True)
class PromptSet:
    """Prompts that a sweep can use without a file. No model was trained on any of them."""

    label: str
    tasks: Callable[[], list[Task]]


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Which settings a model takes, and within what bounds."""

    defaults: Settings
    context: int  # the most tokens of prompt and answer together
    samplers: tuple[str, ...] = CLASSIC_SAMPLERS  # none, if it can only be a baseline
    extra_settings: tuple[str, ...] = ()  # those that most models lack, and it has
    unused_settings: tuple[str, ...] = ()  # those that most models have, and it lacks
    most_tokens: int | None = None  # of an answer; None is whatever the context leaves
    has_fixed_length: bool = False  # the answer length is always `most_tokens`
    preset_shares: tuple[float, ...] = QUALITY_SHARES  # levels 1 to 5, of the block length

    @property
    def quality_shares(self) -> tuple[float, ...]:
        """The steps of quality levels 1 to 5, as shares of the block length."""
        return _VERIFIED_SHARES if self.defaults.verifies else self.preset_shares

    @property
    def longest_answer(self) -> int:
        """The most tokens that it writes, however short the prompt."""
        return self.most_tokens or self.context


@dataclass(frozen=True)
class SampleRequest:
    """A request with which to try a model, and to time it."""

    prompt: str
    answer: str  # a pattern that any working model's answer holds
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """What a use is raced against."""

    model: str = ""  # with none, that is its own weights or its parent
    looks_up: bool = False  # that model verifies looked-up tokens too
    runs_both_ways: bool = False  # a third lane runs that model with lookups the other way
    # The messages and settings with which a chat model is asked for the same thing.
    ask: Callable[[Sequence[Message], Settings], tuple[Sequence[Message], Settings]] = (
        lambda messages, settings: (messages, settings)
    )
    same_weights: str = "the same weights, left to right"  # what the baseline `same` is


@dataclass(frozen=True)
class Score:
    """A share, or a yes or no, that says how well an answer did the use's job. More is better."""

    label: str
    meaning: str
    # From a run (which may be a baseline's), its task and the sweep's settings. None: unknown.
    of: Callable[[Run, Task, Settings], bool | float | list[float] | None]
    describe: Callable[[float], str]  # one answer's score, in a few words
    # A score that is no mean over answers has `of` give counts. This makes it from their sums.
    pooled: Callable[[Sequence[float]], float] | None = None


# The measures that any sweep can take. engine/measure/sweep/points.py says what each means.
SharedMeasure = Literal[
    "perplexity", "repetition", "word repetition", "agreement", "cut off", "parses", "accuracy",
    "names answer",
]  # fmt: skip
TEXT_MEASURES: tuple[SharedMeasure, ...] = (
    "perplexity", "repetition", "agreement", "cut off", "parses", "accuracy",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Sweeps:
    """What is usually swept, and how the answers are marked."""

    prompt_sets: Mapping[str, PromptSet] = field(default_factory=dict)  # the first is the usual one
    steps: tuple[int, ...] = (2, 6, 10, 13, 16, 32)
    compared_steps: tuple[int, ...] = (4, 8, 16, 32)  # side by side
    measures: tuple[SharedMeasure, ...] = TEXT_MEASURES
    scores: Mapping[str, Score] = field(default_factory=dict)  # the first is charted


@dataclass(frozen=True, kw_only=True)
class PromptFiles:
    """How a file of prompts is read for a use."""

    answer_columns: Callable[[Settings], Sequence[str]] = lambda settings: ()  # hold known answers
    regroup: Callable[[list[Task]], list[Task]] = list  # where a prompt may take several lines
    settings_for_task: Callable[[Task, Settings], Settings] = lambda task, settings: settings


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Use:
    """What a model is for. A server holds one model for each use.

    As it is declared, it describes the first model that we ship for it. Any other model has a copy
    from `served_by`, with its own name and limits. The copies are equal to the declaration.
    """

    name: str  # of its folders
    place: int  # among the page's modes, lowest first
    modes: Mapping[str, PageMode]
    runs: tuple[type[Run], ...] = (Run,)  # its kinds of canvas; the first is the usual one
    families: tuple[str, ...] = ()  # where its canvas does not tell its runs from another use's
    models: tuple[CatalogueEntry, ...]  # that we ship; the first serves until another is chosen
    other_model: str = ""  # the name of the model that serves it in place of that first one
    limits: Limits  # of the model that serves it
    sample: SampleRequest
    baseline: Baseline = Baseline()
    sweeps: Sweeps = field(default_factory=Sweeps)
    prompt_files: PromptFiles = PromptFiles()

    chats: bool = False  # it reads a conversation, and decides for itself where an answer ends
    takes_requests: bool = True  # otherwise there is only the text with its gaps
    writes_text: bool = True  # its answer is prose or code, and not a set of values
    is_editable: bool = True  # Edit can mask parts of its answer, and fill them again

    # Gets each JSON object in a file that an earlier release saved, and updates those it knows.
    upgrade: Callable[[dict[str, Any]], None] = lambda saved: None

    def __repr__(self) -> str:
        return f"Use({self.name!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Use) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def served_by(self, model_name: str, **limits: Any) -> "Use":
        """This use as another model serves it, with these of its limits changed."""
        return replace(self, other_model=model_name, limits=replace(self.limits, **limits))

    @property
    def model_name(self) -> str:
        """The name of the model that serves it."""
        return self.other_model or self.models[0].name

    @property
    def has_one_block(self) -> bool:
        """Whether the whole answer is denoised at once, so that its length is the block length."""
        return self.runs[0].has_fixed_canvas

    def made(self, identity: ModelIdentity) -> bool:
        """Whether a saved run with this identity is of this use."""
        if self.families:
            return identity.family in self.families
        return any(identity.canvas == kind.canvas_kind for kind in self.runs)

    def has_setting(self, name: str) -> bool:
        """Whether this model takes the setting."""
        if name in self.limits.unused_settings:
            return False
        extras = (*self.limits.extra_settings, *SETTINGS_BY_USE.get(self.name, ()))
        return not SETTINGS[name].is_extra or name in extras

    def declaration(self, name: str) -> Setting:
        """Returns a setting's declaration, with the label and help that this use gives it."""
        return SETTINGS_BY_USE.get(self.name, {}).get(name, SETTINGS[name])

    def settings(self, **changes: Any) -> Settings:
        """The defaults, with these changes. With one block, the usual steps follow its length."""
        settings = self.with_fixed_lengths(replace(self.limits.defaults, **changes))
        if not self.has_one_block or "steps" in changes:
            return settings
        steps = (
            self.limits.defaults.steps_per_block
            * settings.max_tokens
            / self.limits.defaults.max_tokens
        )
        return replace(settings, steps=math.ceil(steps))

    def with_fixed_lengths(self, settings: Settings) -> Settings:
        """These settings, with the lengths that this model fixes."""
        if not self.has_one_block:
            return settings
        length = self.limits.longest_answer if self.limits.has_fixed_length else settings.max_tokens
        return replace(settings, max_tokens=length, block_length=min(length, LONGEST_BLOCK))


def adapter_defaults(entry: CatalogueEntry) -> Settings:
    """The settings that a shipped adapter is best run with."""
    return Settings(**json.loads((ASSETS / entry.asset / "adapter.json").read_bytes())["defaults"])
