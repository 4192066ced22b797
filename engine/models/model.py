"""What every model has in common: it starts runs, and makes their frames."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from threading import Event
from typing import Any, Generic, Protocol, TypeVar
from weakref import WeakSet

import torch
from torch import Tensor

from engine.core.errors import (
    ContextError,
    NotFiniteError,
    PlaygroundError,
    explain_out_of_memory,
    first_line,
)
from engine.core.frames import Frame
from engine.core.identity import ModelIdentity, ModelSize
from engine.core.messages import Message
from engine.core.notices import notices
from engine.core.runs import Run
from engine.core.settings import SETTINGS, Settings
from engine.decoding.denoiser import Vocabulary
from engine.decoding.driver import Loop, drive
from engine.decoding.predictor import PromptCache
from engine.models.catalogue import BUILTIN_BASE, BUILTIN_MASKED, find_entry
from engine.models.hub import Report
from engine.models.tokenizer import Tokenizer
from engine.models.traits import Traits, Use
from engine.runtime.device import Placement, device_name, return_freed_memory
from engine.runtime.memory import free_bytes, needed_bytes, weight_bytes

Weights = TypeVar("Weights")
Result = TypeVar("Result")

_TRIAL_TOKENS = 8

_loaded: "WeakSet[Model[Any]]" = WeakSet()


class Writer(Protocol):
    """Whatever can answer a prompt: a model on this machine, or one on another server."""

    identity: ModelIdentity
    defaults: Settings

    @property
    def is_loaded(self) -> bool:
        """Whether it can answer without reading weights first."""

    @property
    def default_baseline(self) -> str | None:
        """The name of the model that it races, or None if it is its own baseline."""

    @property
    def judge(self) -> "Model[Any] | None":
        """Itself, if it can say how likely a text is."""

    def settings(self, **changes: Any) -> Settings:
        """Its own defaults, with these changes."""

    def load(self, report: Report | None = None) -> None:
        """Gets ready to answer."""

    def blank_run(
        self,
        messages: list[Message],
        settings: Settings,
        baseline: bool,
        prefix_ids: Sequence[int],
        raw: bool,
    ) -> Run:
        """A run with no frames yet. It raises `PlaygroundError` for what it cannot answer."""

    def frames(
        self, run: Run, cancel: Event, cache: PromptCache | None = None
    ) -> Generator[Frame, None, None]:
        """Decodes `run`, and sets its finish reason."""

    def messages_for_baseline(self, messages: Sequence[Message]) -> list[Message]:
        """The same request, put so that a chat model understands it."""


class Model(ABC, Generic[Weights]):
    """A model on this machine. Each family subclasses it, and says how it decodes in `new_loop`.

    Where two models do not fit together, loading one unloads the other until it is next used.
    """

    identity: ModelIdentity
    tokenizer: Tokenizer
    context: int  # the most tokens of prompt and answer together
    samplers: tuple[str, ...] = ()
    extra_settings: tuple[str, ...] = ()  # those that most models lack
    defaults = Settings()  # its authors' own
    use: Use = "chat"
    fills_gaps = True
    sees_all = False  # every position of the canvas, to the right too
    writes_left_to_right = False
    has_lookups = False  # it can be a baseline `with_lookups`
    needs_warm_up = False  # its first pass loads kernels, which no answer's clock should count
    prompt_shares_a_block = False
    sample_prompt = "Describe the four seasons."  # to try and to time it with

    def __init__(self, size: ModelSize, placement: Placement) -> None:
        self.size = size
        self.placement = placement
        self._weights: Weights | None = None
        self._retired = False

    # What a family defines.

    @abstractmethod
    def read_weights(self, report: Report) -> Weights:
        """Reads the weights from disk, onto the device."""

    @abstractmethod
    def new_loop(self, run: Run, cancel: Event, cache: PromptCache | None) -> Loop:
        """The loop that decodes this run."""

    @property
    def vocabulary(self) -> Vocabulary:
        """What its ids stand for. A model without a tokenizer says so itself."""
        return self.tokenizer

    def pass_context(self) -> AbstractContextManager[None]:
        """A context manager to hold while running a pass and sampling from it."""
        return nullcontext()

    def suited(self, placement: Placement) -> Placement:
        """The nearest placement that this family can run in."""
        return placement

    def prefill(self, run: Run, cache: PromptCache) -> bool:
        """Caches one more chunk of the run's prompt ahead of time. False once there is no more."""
        return False

    def answer_logits(self, ids: list[int], first_row: int) -> Iterator[Tensor]:
        """For a `judge`: the next token's logits after each id from `first_row` on, in chunks."""
        raise PlaygroundError(f"{self.identity.name} cannot score a text. Choose a causal model.")

    @property
    def judge(self) -> "Model[Any] | None":
        """Itself, if it has `answer_logits`."""
        return None

    def batch_share(self, run: Run) -> float | None:
        """How much of a batch the run takes up, from 0 to 1. None if it is best run alone."""
        return None

    def step_together(self, steps: Sequence[Callable[[], Result]]) -> list[Result]:
        """Calls each of `steps`, which advance runs whose `batch_share` add up to 1 at most."""
        return [step() for step in steps]

    def messages_for_baseline(self, messages: Sequence[Message]) -> list[Message]:
        """The same request, put so that a chat model understands it."""
        return list(messages)

    # Runs.

    @property
    def traits(self) -> Traits:
        """What a front end must know to offer it."""
        abilities = self.samplers, self.extra_settings, self.context
        return Traits(self.identity.name, self.use, self.defaults, *abilities)

    def take_traits(self, traits: Traits) -> None:
        """Adopts the traits that `traits.py` declares for one of the shipped models."""
        self.use, self.defaults, self.context = traits.use, traits.defaults, traits.context
        self.samplers, self.extra_settings = traits.samplers, traits.extra_settings

    @property
    def chats(self) -> bool:
        """Whether it answers messages, and decides for itself where an answer ends."""
        return self.use == "chat"

    def settings(self, **changes: Any) -> Settings:
        """The model's own defaults, with these changes."""
        return self.traits.settings(**changes)

    def check(self, settings: Settings, baseline: bool = False) -> None:
        """Refuses what this model cannot do."""
        name, traits = self.identity.name, self.traits
        if baseline:
            if not self.writes_left_to_right:
                raise PlaygroundError(
                    f"{name} cannot be a left-to-right baseline. Choose a causal model."
                )
            return
        if not self.samplers:
            raise not_diffusion(name)
        if settings.sampler not in self.samplers:
            raise PlaygroundError(
                f"{name} cannot run the {settings.sampler} sampler. Choose "
                f"{', '.join(self.samplers)}."
            )
        for key, setting in SETTINGS.items():
            if getattr(settings, key) and not traits.has_setting(key):
                if setting.is_goal:
                    raise PlaygroundError(
                        f"{name} cannot write toward a goal. Leave out {setting.label!r}, or "
                        f"choose {BUILTIN_MASKED}."
                    )
                raise PlaygroundError(f"{name} has no {setting.label.lower()}. Turn it off.")

    def encode_prompt(self, messages: Sequence[Message], raw: bool = False) -> list[int]:
        """The ids that come before the answer. `raw` leaves out the chat template."""
        self.refuse_if_huge(*(message.content for message in messages))
        if raw:
            return self.tokenizer.encode_document("\n\n".join(m.content for m in messages))
        return self.tokenizer.encode_chat(messages)

    def refuse_if_huge(self, *texts: str) -> None:
        """Refuses texts that are far beyond the context, before memory is spent tokenising them."""
        text = "\n".join(texts)
        if self.tokenizer.is_longer_than(text, 2 * self.context):
            raise ContextError(
                f"The text's {len(text):,} characters do not fit the model's context of "
                f"{self.context:,} tokens. Shorten the prompt."
            )

    def blank_run(
        self,
        messages: list[Message],
        settings: Settings,
        baseline: bool,
        prefix_ids: Sequence[int],
        raw: bool,
    ) -> Run:
        """A run with no frames yet. It raises `PlaygroundError` for what it cannot answer."""
        self.check(settings, baseline)
        prompt_ids = self.encode_prompt(messages, raw)
        given = len(prompt_ids) + len(prefix_ids)
        room = self.context - given
        if room < settings.max_tokens:
            lower = f", or lower the answer length (max tokens) to {room:,}" if room > 0 else ""
            raise ContextError(
                f"The prompt's {given:,} tokens and an answer of {settings.max_tokens:,} do "
                f"not fit the model's context of {self.context:,}. Shorten the prompt{lower}."
            )
        return Run(
            messages=messages,
            settings=settings,
            model=self.identity,
            baseline=baseline,
            prompt_ids=prompt_ids,
            prefix_ids=list(prefix_ids),
            raw=raw,
            block_offset=given % settings.block_length if self.prompt_shares_a_block else 0,
            pieces={id_: self.tokenizer.piece(id_) for id_ in prefix_ids},
        )

    def frames(
        self, run: Run, cancel: Event, cache: PromptCache | None = None
    ) -> Generator[Frame, None, None]:
        """Decodes `run`, and sets its finish reason."""
        if not cancel.is_set():
            loop = self.new_loop(run, cancel, cache)
            yield from drive(loop, run, self.vocabulary, self.device, self.pass_context, cancel)

    @property
    def default_baseline(self) -> str | None:
        """The name of the model that it races, or None if it is its own baseline."""
        if self.writes_left_to_right:
            return None
        entry = find_entry(self.identity.name)
        return entry.baseline if entry else BUILTIN_BASE

    # Memory.

    @property
    def device(self) -> torch.device:
        """Where it runs."""
        return self.placement.device

    @property
    def weights(self) -> Weights:
        """What `read_weights` gave. Asking for them loads them."""
        self.load()
        assert self._weights is not None
        return self._weights

    @property
    def is_loaded(self) -> bool:
        """Whether the weights are in memory."""
        return self._weights is not None

    def load(self, report: Report | None = None) -> None:
        """Reads the weights if they are not in memory, and unloads other models to make room."""
        if self.is_loaded:
            return
        name = self.identity.name
        if self._retired:
            raise PlaygroundError(f"The model was switched away from {name}. Try again.")
        needed = needed_bytes(self.size, self.placement)
        for other in _rivals_for(self.device):
            if sum(free_bytes(self.device).values()) < needed:
                other.unload()
        while True:
            try:
                self._read_and_try(report or (lambda *_: None))
                break
            except (RuntimeError, NotFiniteError) as error:
                self._fall_back(error)
        _loaded.add(self)

    def _read_and_try(self, report: Report) -> None:
        """One pass shows a card that is too old, a missing operator, or an overflow."""
        remedy = "Close other programs, or choose a smaller model or --precision."
        try:
            with explain_out_of_memory(f"loading {self.identity.name}", remedy), torch.no_grad():
                self._weights = self.read_weights(report)
            if self.placement.safer() or self.needs_warm_up:
                settings = self.settings(max_tokens=_TRIAL_TOKENS)
                prompt = [Message("user", self.sample_prompt)]
                run = self.blank_run(prompt, settings, not self.samplers, (), False)
                with closing(self.frames(run, Event())) as frames:
                    next(frames)
        except BaseException:
            self._weights = None
            raise
        finally:
            return_freed_memory()

    def _fall_back(self, error: Exception) -> None:
        """Moves to the next safer placement that has room, or else raises `error`."""
        old = self.identity
        choices = map(self.suited, self.placement.safer())
        if not (safer := next((choice for choice in choices if fits(self.size, choice)), None)):
            raise error
        self.placement, device = safer, device_name(safer.device)
        self.identity = replace(old, device=device, precision=safer.precision)
        cause = "its numbers overflowed" if isinstance(error, NotFiniteError) else first_line(error)
        notices.warning(
            f"{old.name} did not run on {old.device} in {old.precision} ({cause[:160]}), so it "
            f"runs on {device} in {safer.precision}."
        )

    def unload(self) -> None:
        """Frees the weights until they are next needed."""
        self._weights = None
        _loaded.discard(self)
        return_freed_memory()

    def retire(self) -> None:
        """Frees the weights for good, whoever still refers to the model."""
        self._retired = True
        self.unload()


def not_diffusion(name: str) -> PlaygroundError:
    """The error for a model that cannot denoise."""
    return PlaygroundError(
        f"{name} writes left to right only. Run `convert --input {name} --output DIR`, then use "
        "--model DIR."
    )


def _rivals_for(device: torch.device) -> list[Model]:
    sharing = (model for model in list(_loaded) if model.device.type == device.type)
    return sorted(sharing, key=lambda model: -model.size.parameters)


def room_for_a_model(device: torch.device) -> float:
    """Bytes, if the models that are loaded gave way."""
    held = (weight_bytes(model.size, model.placement) for model in _rivals_for(device))
    return sum(free_bytes(device).values()) + sum(held)


def fits(size: ModelSize, placement: Placement) -> bool:
    """Whether a model of this size could be loaded, if the others gave way."""
    return needed_bytes(size, placement) <= room_for_a_model(placement.device)


def require_fit(name: str, size: ModelSize, placement: Placement) -> None:
    """Refuses a model that is too large, and names a precision that would fit."""
    if fits(size, placement):
        return
    device = placement.device
    quantised = (Placement(device, precision) for precision in ("int8", "int4"))
    smaller = [p.precision for p in quantised if p.is_supported and fits(size, p)]
    holder = "CPU" if device.type == "cpu" else "GPU"
    remedy = f"Use --precision {smaller[0]}" if smaller else "Close other programs"
    raise PlaygroundError(
        f"{name} is too large: in {placement.precision} it needs about "
        f"{needed_bytes(size, placement) / 1e9:,.1f} GB of memory, and the {holder} "
        f"has {room_for_a_model(device) / 1e9:,.1f} GB free. {remedy}, or choose a smaller model."
    )
