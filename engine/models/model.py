"""What every model has in common: it starts runs, and decodes them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from functools import partial
from itertools import islice
from threading import Event
from typing import Any, Generic

import torch
from typing_extensions import override

from engine.core.errors import PlaygroundError
from engine.core.frames import Canvas, Frame, Token
from engine.core.identity import ModelIdentity, ModelSize
from engine.core.messages import Message
from engine.core.runs import Run
from engine.core.settings import SETTINGS, Settings
from engine.decoding.denoiser import Vocabulary
from engine.decoding.predictor import PromptCache
from engine.decoding.scheduler import Decoding, Loop, Work, run_inline
from engine.models.hub import Report
from engine.models.judge import Judge
from engine.models.prompting import PromptEncoder
from engine.models.tokenizer import Tokenizer
from engine.runtime.device import Placement, device_name, memory_in_use
from engine.runtime.residence import Residence, Weights
from engine.uses import RUN_KINDS, USES
from engine.uses.use import Use

# From a canvas and a token whose position is masked there: the token's probability.
Probe = Callable[[Canvas, Token], float]

_TRIAL_TOKENS = 8
_USUAL = Settings()


class Responder(ABC):
    """Whatever can answer a prompt: a model on this machine, or one on another server."""

    identity: ModelIdentity
    use: Use
    writes_left_to_right = False  # so it can be a baseline
    has_lookups = False  # it can be a baseline `with_lookups`

    def settings(self, **changes: Any) -> Settings:
        """Returns the model's default settings, with these changes."""
        return self.use.settings(**changes)

    @property
    def is_loaded(self) -> bool:
        """Whether it can answer without reading weights first."""
        return True

    @property
    def judge(self) -> Judge | None:
        """The model as a scorer of texts, or None if it cannot say how likely a text is."""
        return None

    def rehearsal(self, run: Run) -> Run | None:
        """Returns a run to start first, so that the timed run pays for no loading or set-up."""
        return replace(run, frames=[], pieces=dict(run.pieces))

    def load(self, report: Report | None = None) -> None:  # noqa: B027 - a server is always ready
        """Gets ready to answer."""

    @abstractmethod
    def blank_run(
        self,
        messages: list[Message],
        settings: Settings,
        baseline: bool,
        prefix_ids: Sequence[int],
        raw: bool,
    ) -> Run:
        """A run with no frames yet. It raises `PlaygroundError` for what it cannot answer."""

    @abstractmethod
    def frames(self, run: Run, cancel: Event, cache: PromptCache | None = None) -> Work[Frame]:
        """Decodes `run`, and sets its finish reason."""


class Model(Responder, Generic[Weights]):
    """A model on this machine. Each family subclasses it, and says how it decodes in `new_loop`."""

    tokenizer: Tokenizer
    fills_gaps = True
    sees_all = False  # every position of the canvas, to the right too
    needs_warm_up = False  # its first pass loads kernels, which no answer's clock should count
    prompt_shares_a_block = False
    chooser: Responder | None = None  # picks among its canvases, in a best-of-N run

    def __init__(self, use: Use, size: ModelSize, placement: Placement, **identity: Any) -> None:
        """`identity` has the family, and whatever else of `ModelIdentity` is not the usual."""
        self.use, self.residence = use, Residence[Weights](use.model_name, size, placement)
        usual: dict[str, Any] = {
            "base_model": use.model_name,
            "base_fingerprint": "",
            "adapter_fingerprint": None,
            "canvas": use.runs[0].canvas_kind,
            "parameters": int(size.parameters),
        }
        self.identity = ModelIdentity(use.model_name, **self._place() | usual | identity)

    # What a family defines.

    @abstractmethod
    def read_weights(self, report: Report) -> Weights:
        """Reads the weights from disk, onto the device."""

    @abstractmethod
    def new_loop(self, run: Run, cancel: Event, cache: PromptCache | None) -> Loop:
        """The loop that decodes this run."""

    @property
    def vocabulary(self) -> Vocabulary:
        """What the model's ids stand for. A model without a tokenizer overrides this."""
        return self.tokenizer

    @property
    def prompts(self) -> PromptEncoder:
        """The encoder that turns a prompt into this model's ids."""
        return PromptEncoder(self.tokenizer, self.context)

    def pass_context(self) -> AbstractContextManager[None]:
        """A context manager to hold while running a pass and sampling from it."""
        return nullcontext()

    def nearest_placement(self, placement: Placement) -> Placement:
        """The nearest placement that this family can run in."""
        return placement

    def with_machine_settings(self, settings: Settings) -> Settings:
        """These settings, with whatever of this machine would shape their text written in."""
        return settings

    def batch_share(self, run: Run) -> float | None:
        """How much of a batch the run takes up, from 0 to 1. None if it is best run alone."""
        return None

    # Runs.

    @property
    def context(self) -> int:
        """The most tokens of prompt and answer together."""
        return self.use.limits.context

    @property
    def samplers(self) -> tuple[str, ...]:
        """The samplers that the model can run."""
        return self.use.limits.samplers

    def check(self, settings: Settings, baseline: bool = False) -> None:
        """Refuses what this model cannot do."""
        name = self.identity.name
        if baseline and not self.writes_left_to_right:
            raise PlaygroundError(
                f"{name} cannot be a left-to-right baseline. Choose a causal model."
            )
        if not baseline and not self.samplers:
            raise not_diffusion(name)
        if not baseline:
            self._refuse_what_it_lacks(settings)

    def _refuse_what_it_lacks(self, settings: Settings) -> None:
        name = self.identity.name
        if settings.sampler not in self.samplers:
            raise PlaygroundError(
                f"{name} cannot run the {settings.sampler} sampler. Choose "
                f"{', '.join(self.samplers)}."
            )
        for key, setting in SETTINGS.items():
            if self.use.has_setting(key) or getattr(settings, key) in ("", getattr(_USUAL, key)):
                continue
            others = [use.model_name for use in USES.values() if use.has_setting(key)]
            advice = f", or choose {' or '.join(others)}" if setting.is_extra and others else ""
            raise PlaygroundError(f"{name} has no setting {setting.label!r}. Leave it out{advice}.")

    @override
    def blank_run(
        self,
        messages: list[Message],
        settings: Settings,
        baseline: bool,
        prefix_ids: Sequence[int],
        raw: bool,
    ) -> Run:
        self.check(settings, baseline)
        prompt_ids = self.prompts.encode(messages, raw)
        given = len(prompt_ids) + len(prefix_ids)
        self.prompts.require_room(given, settings.max_tokens)
        return RUN_KINDS[self.identity.canvas](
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

    @override
    def frames(self, run: Run, cancel: Event, cache: PromptCache | None = None) -> Work[Frame]:
        canvas, vocabulary = run.canvas(), self.vocabulary  # a continued run has frames already
        with closing(self.new_loop(run, cancel, cache)) as loop:
            decoding = Decoding(loop, canvas, run.settings.chunk_size, self.pass_context)
            while not run.finish_reason and not cancel.is_set():
                yield decoding  # whoever iterates runs a step
                if isinstance(frame := decoding.outcome, Exception):
                    raise frame
                if frame:
                    canvas.apply(frame)
                    for id_ in frame.token_ids - run.pieces.keys():
                        run.pieces[id_] = vocabulary.piece(id_)
                    run.finish_reason = run.reason_to_finish(canvas, vocabulary.end_ids)
                    yield replace(frame, memory_bytes=memory_in_use(self.device))

    def probe(self, run: Run) -> Probe:
        """Returns a function that asks the model about other canvases for the run's prompt."""
        return self.new_loop(replace(run.candidate(), baseline=False), Event(), None).probability

    # Its weights.

    @property
    def placement(self) -> Placement:
        """The device that the model runs on, and its precision."""
        return self.residence.placement

    @property
    def device(self) -> torch.device:
        """The device that the model runs on."""
        return self.placement.device

    @property
    def weights(self) -> Weights:
        """The weights from `read_weights`. They are loaded if they are not in memory."""
        self.load()
        assert self.residence.weights is not None
        return self.residence.weights

    @property
    @override
    def is_loaded(self) -> bool:
        return self.residence.weights is not None

    @override
    def load(self, report: Report | None = None) -> None:
        if not self.is_loaded:
            read = partial(self.read_weights, report or (lambda *_: None))
            self.residence.load(read, self._try_passes, self.nearest_placement)
            self.identity = replace(self.identity, **self._place())

    def _place(self) -> dict[str, Any]:
        return {"device": device_name(self.device), "precision": self.placement.precision}

    def _try_passes(self, count: int) -> None:
        """Runs trial passes, to find a card that is too old, a missing operator or an overflow."""
        if count > 1 or self.placement.safer() or self.needs_warm_up:
            use, length = self.use, _TRIAL_TOKENS * count
            settings = self.settings(max_tokens=length, **use.sample.settings)
            prompt = [Message("user", use.sample.prompt)]
            run = self.blank_run(prompt, settings, not self.samplers, (), False)
            with closing(run_inline(self.frames(run, Event()))) as frames:
                list(islice(frames, count))


def not_diffusion(name: str) -> PlaygroundError:
    """The error for a model that cannot denoise."""
    return PlaygroundError(
        f"{name} writes left to right only. Run `convert --input {name} --output DIR`, then use "
        "--model DIR."
    )
