"""A masked diffusion model that is a Llama or Qwen stack under another attention mask."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from threading import Event
from typing import Any, Literal

import torch
from torch import Tensor
from typing_extensions import override

from engine.core.declarations import CLASSIC_SAMPLERS
from engine.core.errors import PlaygroundError
from engine.core.frames import Canvas
from engine.core.runs import Run
from engine.core.settings import Settings
from engine.decoding.classic.loop import ClassicLoop
from engine.decoding.denoiser import Denoiser
from engine.decoding.predictor import PromptCache
from engine.decoding.scheduler import Loop
from engine.models.causal_lm import calibration_ids
from engine.models.configs import stock_config
from engine.models.families.family import Family, ModelSource
from engine.models.hub import Report
from engine.models.model import Model
from engine.models.tokenizer import Tokenizer
from engine.models.weights import Checkpoint, build_decoder, stack_size
from engine.runtime.backends import backend_of
from engine.runtime.decoder import Decoder
from engine.runtime.device import Placement
from engine.uses.chat import CHAT


@dataclass(frozen=True, kw_only=True)
class MaskedDecoderSpec:
    """What sets one family of masked decoders apart from the others."""

    name: str
    stock_type: str
    defaults: Settings
    # "blocks": the prompt is left-padded to whole blocks. "shared blocks": its tail shares one.
    attention: Literal["full", "blocks", "shared blocks"]
    mask_token: str
    stop_tokens: tuple[str, ...]
    tokenizer_class: str = "Qwen2Tokenizer"
    context: int | None = None  # where the config overstates it
    logit_shift: int = 0  # 1: a row predicts the position after its own
    ranks_after_temperature: bool = False
    block_length_field: str = ""  # where config.json says how long its blocks are
    turns_thinking_off: bool = True
    stock_fields: Callable[[dict[str, Any]], dict[str, Any]] = dict
    rename: Callable[[str], str] = str

    def config(self, fields: dict[str, Any], name: str) -> Any:
        """The config of the stock architecture that has the same shape."""
        try:
            return stock_config(self.stock_type, self.stock_fields(fields), name)
        except KeyError as error:
            raise PlaygroundError(
                f"The config.json of {name} lacks {error}, so it is no {self.name} model. Check "
                "--family."
            ) from error

    def as_family(self, claims: Callable[[ModelSource], bool]) -> Family:
        """Returns the `Family` by which the loader finds this kind of model."""
        return Family(
            self.name,
            claims,
            lambda source: stack_size(self.config(source.config, source.name)),
            partial(MaskedDecoder, self),
        )


class MaskedDecoder(Model[Decoder]):
    """LLaDA, Dream or a Qwen3 diffusion model, on our decoder."""

    def __init__(self, spec: MaskedDecoderSpec, source: ModelSource, placement: Placement) -> None:
        name, fields, folder = source.name, source.config, source.download()
        config = spec.config(fields, name)
        self.spec, self._checkpoint = spec, Checkpoint(folder, config, spec.rename)
        self.sees_all = spec.attention == "full"
        self.prompt_shares_a_block = spec.attention == "shared blocks"
        block_length = fields.get(spec.block_length_field) or spec.defaults.block_length
        use = source.serving(
            CHAT,
            defaults=replace(spec.defaults, block_length=block_length),
            samplers=CLASSIC_SAMPLERS,
            extra_settings=("prefix_cache",) if self.sees_all else (),
            context=min(config.max_position_embeddings, spec.context or 2**31),
        )
        fingerprint = self._checkpoint.fingerprint
        super().__init__(
            use, stack_size(config), placement, family=spec.name, base_fingerprint=fingerprint
        )
        self.tokenizer = Tokenizer(
            folder, spec.tokenizer_class, spec.stop_tokens, spec.mask_token, spec.turns_thinking_off
        )
        mask_id: Any = fields.get("mask_token_id") or self.tokenizer.mask_id
        if mask_id not in range(config.vocab_size):
            raise PlaygroundError(
                f"{name} has no mask token ({spec.mask_token}), so it is no {spec.name} model. "
                "Check --family."
            )
        self.mask_id: int = mask_id

    @override
    def read_weights(self, report: Report) -> Decoder:
        decoder = build_decoder(self._checkpoint, self.placement, report)
        if self.placement.uses_own_int8:
            ids = calibration_ids(self.tokenizer)
            half = len(ids) // 2
            ids[half::2] = [self.mask_id] * len(ids[half::2])
            decoder.logits(decoder.read_blocks(ids, decoder.new_cache(), None))
        return backend_of(decoder.device).decoder(decoder, "wide passes")

    @override
    def new_loop(self, run: Run, cancel: Event, cache: PromptCache | None) -> Loop:
        return ClassicLoop((FullDenoiser if self.sees_all else BlockDenoiser)(self, run), run)

    @override
    def pass_context(self) -> AbstractContextManager[None]:
        return self.weights.pass_context()


class _StackDenoiser(Denoiser):
    def __init__(self, model: MaskedDecoder, run: Run) -> None:
        super().__init__(model.tokenizer, run)
        self.banned_ids = frozenset([model.mask_id])
        self.ranks_after_temperature = model.spec.ranks_after_temperature
        self._model = model
        self._decoder = model.weights
        self._cache = self._decoder.new_cache()
        self.reads_any_canvas = model.sees_all and not run.settings.prefix_cache

    def _logits(
        self, ids: list[int], masks: Sequence[int], blocks: Tensor | None, keep_until: int
    ) -> Tensor:
        start = self._cache.length
        hidden = self._decoder.read_blocks(ids[start:], self._cache, blocks)
        self._cache.keep(keep_until - start)
        first = len(self._given) - self._model.spec.logit_shift - start
        return self._decoder.logits(hidden[[max(first + position, 0) for position in masks]])


class FullDenoiser(_StackDenoiser):
    """Predicts masks under full attention.

    Everything attends to everything, so every pass reads it all.

    The approximate prefix cache (Fast-dLLM, arXiv 2505.22618) instead keeps what comes before the
    block as the block's first pass saw it.
    """

    _cached_for: range | None = None

    @override
    def guess(self, canvas: Canvas, masks: Sequence[int], block: range) -> Tensor:
        settings = self._run.settings
        if block != self._cached_for:
            self._cache.length, self._cached_for = 0, block
        ids = self._given + self._ids(canvas, settings.max_tokens, self._model.mask_id)
        before_block = max(len(self._given) + block.start - self._model.spec.logit_shift, 0)
        return self._logits(ids, masks, None, before_block if settings.prefix_cache else 0)


class BlockDenoiser(_StackDenoiser):
    """Predicts masks under block attention.

    A block sees itself and earlier blocks, so the cache of finished blocks is exact.

    A block's first pass also reads the one before in its final form.
    """

    @override
    def prefill(self, size: int) -> bool:
        length, start = self._run.settings.block_length, self._cache.length
        stop = min(self._block_start(start + max(size, length)), self._first_open())
        if stop > start:
            self._decoder.read_blocks(self._given[start:stop], self._cache, self._blocks(stop))
            self._cache.keep(stop - start)
        return stop > start

    @override
    def guess(self, canvas: Canvas, masks: Sequence[int], block: range) -> Tensor:
        ids = self._given + self._ids(canvas, block.stop, self._model.mask_id)
        return self._logits(ids, masks, self._blocks(len(ids)), self._block_start(len(ids) - 1))

    def _first_open(self) -> int:
        return len(self._given) - self._run.block_offset

    def _block_start(self, index: int) -> int:
        return max(index - (index - self._first_open()) % self._run.settings.block_length, 0)

    def _blocks(self, count: int) -> Tensor:
        """Hidden left padding only moves the blocks' edges, so no row is spent on it."""
        indices = torch.arange(count, device=self._decoder.device)
        return (indices - self._first_open()) // self._run.settings.block_length
