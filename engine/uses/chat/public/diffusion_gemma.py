"""DiffusionGemma, through transformers' own class. It has one sampler and one canvas length.

We run its own `generate`, and watch it through its draft streamer. Its noise is random tokens: a
frame's drafts are the samples that the step kept, and its guesses are the random tokens that the
next step really reads.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from threading import Event
from typing import Any

import torch
from torch import Tensor
from typing_extensions import override

from engine.core.errors import PlaygroundError
from engine.core.frames import Canvas, Frame, Token
from engine.core.runs import Run
from engine.core.settings import Settings
from engine.decoding.predictor import PassRequest, PromptCache
from engine.decoding.relay import relay
from engine.decoding.sampling import COLDEST, describe
from engine.decoding.scheduler import Loop
from engine.decoding.word_guard import WordGuard
from engine.models.families.family import ModelSource
from engine.models.families.transformers_model import TransformersModel
from engine.models.tokenizer import Tokenizer
from engine.runtime.device import Placement
from engine.uses.chat import CHAT, RandomNoiseRun

_FIXED = (
    "presence_penalty",
    "frequency_penalty",
    "block_length",
    "schedule",
    "top_p",
    "end_last",
)


class DiffusionGemma(TransformersModel):
    """DiffusionGemma, run by transformers' sampler. It refuses settings that the sampler lacks."""

    family = "diffusion-gemma"
    use = CHAT
    loader = "AutoModelForImageTextToText"
    fills_gaps = False

    def __init__(self, source: ModelSource, placement: Placement) -> None:
        super().__init__(source, placement)
        if self.config.model_type != "diffusion_gemma":
            raise PlaygroundError(f"{source.name} is no DiffusionGemma model. Check --family.")
        self.identity = replace(self.identity, canvas=RandomNoiseRun.canvas_kind)
        defaults = Settings(
            sampler="entropy",
            steps=48,
            block_length=self.config.canvas_length,
            creativity=0.8,
            cooling=0.5,
        )
        self.use = self.use.served_by(source.name, defaults=defaults, samplers=("entropy",))

    @override
    def new_loop(self, run: Run, cancel: Event, cache: PromptCache | None) -> Loop:
        return _WatchingLoop(self.weights, self.tokenizer, run, cancel)

    @override
    def check(self, settings: Settings, baseline: bool = False) -> None:
        super().check(settings, baseline)
        for field in _FIXED:
            if getattr(settings, field) != (fixed := getattr(self.use.limits.defaults, field)):
                raise PlaygroundError(
                    f"DiffusionGemma's own sampler has a fixed {field.replace('_', ' ')}. Leave it "
                    f"at {fixed}."
                )


class ThoughtChannel:
    """Keeps the thought channel, which it opens even with thinking off, out of the text."""

    def __init__(self, tokenizer: Tokenizer, run: Run) -> None:
        self._opening, self._closing = map(tokenizer.added_ids.get, ("<|channel>", "<channel|>"))
        self._end_ids, self._run, self._is_open = tokenizer.end_ids, run, False

    def hide(self, token: Token) -> Token:
        """Takes settled tokens in order. One inside the channel gets a stand-in with no text."""
        is_inside = self._is_open or token.id == self._opening
        self._is_open = is_inside and token.id != self._closing
        if not is_inside or token.id in self._end_ids:
            return token
        stand_in = -1 - token.id
        self._run.edits.stand_ins[stand_in], self._run.pieces[stand_in] = token.id, b""
        return replace(token, id=stand_in)


@dataclass(frozen=True)
class _Step:
    logits: Tensor  # [canvas, vocabulary], before temperature
    ids: Tensor
    kept: list[bool] | None  # None once the canvas is final


class _WatchingLoop(Loop):
    def __init__(self, network: Any, tokenizer: Tokenizer, run: Run, cancel: Event) -> None:
        self._end_ids, self._run = tokenizer.end_ids, run
        self._channel = ThoughtChannel(tokenizer, run)
        self._steps = relay(partial(_generate, network, tokenizer, run), cancel, wait_for_exit=True)

    @override
    def ask(self, canvas: Canvas, batch_size: int) -> PassRequest:
        return lambda: next(self._steps, None)

    @override
    def update(self, canvas: Canvas, answer: _Step | None) -> Frame | None:
        if not (step := answer):
            return None
        block = self._run.block_of(canvas.front)
        span = self._run.block_span(block)
        tokens = describe(step.logits[: len(span)], span, step.ids[: len(span)])
        if step.kept is None:
            ends = (n + 1 for n, token in enumerate(tokens) if token.id in self._end_ids)
            final = [replace(token, check="unchecked") for token in tokens[: next(ends, None)]]
            return canvas.frame_toward(block, list(map(self._channel.hide, final)))
        drafts = [token for token, kept in zip(tokens, step.kept, strict=False) if kept]
        noise = [token for token, kept in zip(tokens, step.kept, strict=False) if not kept]
        return canvas.frame_toward(block, (), drafts, noise)

    @override
    def close(self) -> None:
        self._steps.close()


def _generate(network: Any, tokenizer: Tokenizer, run: Run, emit: Callable[[_Step], None]) -> None:
    from transformers import LogitsProcessorList

    settings = run.settings
    hottest = max(settings.creativity, 2 * COLDEST)
    coldest = min(max(hottest * (1 - settings.cooling), COLDEST), hottest * 0.999)  # must be lower
    streamer = _Streamer(emit, hottest, coldest, settings.steps_per_block)
    prompt = torch.tensor([run.prompt_ids + run.prefix_ids], device=network.device)
    guard = _PinGuard(tokenizer, run, network.config.text_config.vocab_size)
    # The streamer is not told the noise, so the sampler and the decoder's input are watched too.
    prepare = network._prepare_sampler
    network._prepare_sampler = lambda config: streamer.watch(prepare(config))
    hook = network.model.register_forward_pre_hook(streamer.before_pass, with_kwargs=True)
    try:
        with torch.random.fork_rng():
            torch.manual_seed(settings.seed)
            network.generate(
                prompt,
                streamer=streamer,
                logits_processor=LogitsProcessorList([guard]),
                max_new_tokens=settings.max_tokens,
                max_denoising_steps=settings.steps_per_block,
                t_max=hottest,
                t_min=coldest,
                disable_compile=True,
            )
    finally:
        hook.remove()
        del network._prepare_sampler


class _PinGuard:
    """A logits processor that bans the tokens which would lengthen a pinned word."""

    def __init__(self, tokenizer: Tokenizer, run: Run, vocabulary_size: int) -> None:
        self._guard = WordGuard(tokenizer, run, range(vocabulary_size))
        self._prompt_length = len(run.prompt_ids) + len(run.prefix_ids)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        ids = dict(enumerate(input_ids[0, self._prompt_length :].tolist()))
        for position, row in enumerate(scores[0], len(ids)):
            if self._guard.watches(position):
                row[self._guard.banned(position, ids)] = -torch.inf
                ids[position] = int(row.argmax())  # a finished canvas holds the likeliest tokens
        return scores


class _Streamer:
    """A step is reported once it is known whether its canvas goes on or is final."""

    _takes_logits = True

    def __init__(
        self, emit: Callable[[_Step], None], hottest: float, coldest: float, steps: int
    ) -> None:
        self._emit = emit
        self._temperatures = [hottest - (hottest - coldest) * n / steps for n in range(steps)]
        self._step = 0
        self._logits: Tensor | None = None

    def watch(self, sampler: Any) -> Any:
        self._sampler = sampler
        return sampler

    def put_draft(self, logits: Tensor) -> None:
        self._logits = logits[0].float() * self._temperatures[self._step]
        self._step += 1

    def before_pass(self, module: Any, arguments: Any, keywords: dict[str, Any]) -> None:
        if self._logits is not None:
            kept = self._sampler.accepted_token_mask[0].tolist()
            self._emit(_Step(self._logits, keywords["decoder_input_ids"][0].cpu(), kept))

    def put(self, ids: Tensor) -> None:
        if self._logits is not None:  # the first call brings the prompt
            self._emit(_Step(self._logits, ids[0], None))
        self._logits, self._step = None, 0

    def end(self) -> None:
        """The loop's reader has seen the last canvas already."""


FAMILIES = (DiffusionGemma.as_family(lambda source: source.model_type == "diffusion_gemma"),)
