"""What the classic loop asks of a model, answered for each way of attending."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from engine.decoding.context import Context
from engine.frames import Canvas
from engine.models.families.masked_lm import MaskedLm
from engine.models.masked import MaskedModel
from engine.models.tokenizer import Tokenizer
from engine.runs import Run
from engine.runtime.windows import Window
from engine.settings import WIDE_LOOKAHEAD


class Denoiser(ABC):
    banned_ids: frozenset[int] = frozenset()
    ranks_after_temperature = False
    is_checker = False  # a lone mask gets the base model's own choice

    def __init__(self, tokenizer: Tokenizer, run: Run) -> None:
        self.tokenizer = tokenizer
        self._run = run
        self._given = run.prompt_ids + run.model_ids(run.prefix_ids)

    def read_prompt_chunk(self, size: int) -> bool:
        """Caches more of the prompt, where that is exact. False once there is no more."""
        return False

    @abstractmethod
    def guess(self, canvas: Canvas, masks: Sequence[int], block: range) -> Tensor:
        """One forward pass: logits [masks, vocabulary]. All before the first mask is settled."""

    def _ids(self, canvas: Canvas, stop: int, mask_id: int) -> list[int]:
        tokens = map(canvas.settled.get, range(stop))
        return self._run.model_ids(token.id if token else mask_id for token in tokens)


class WindowDenoiser(Denoiser):
    """An adapter: the base reads up to the first mask, and one window holds the rest."""

    is_checker = True

    def __init__(self, context: Context, tokenizer: Tokenizer, run: Run) -> None:
        super().__init__(tokenizer, run)
        self._context = context

    def read_prompt_chunk(self, size: int) -> bool:
        return self._context.read_prompt_chunk(size)

    def guess(self, canvas: Canvas, masks: Sequence[int], block: range) -> Tensor:
        first = masks[0]
        pins_in_sight = (p + 1 for p in self._run.pinned if p < first + WIDE_LOOKAHEAD)
        ids = self._ids(canvas, max([block.stop, *pins_in_sight]), -1)
        window = Window(first, [None if id_ < 0 else id_ for id_ in ids[first:]])
        own, guessed = self._context.predict(ids[:first], windows=[window] * (len(masks) > 1))
        return torch.cat([own, *guessed])[[position - first for position in masks]]


class _StackDenoiser(Denoiser):
    def __init__(self, model: MaskedModel, run: Run) -> None:
        super().__init__(model.tokenizer, run)
        self.banned_ids = frozenset([model.mask_id])
        self.ranks_after_temperature = model.stack.ranks_after_temperature
        self._model = model
        self._decoder = model.weights
        self._cache = self._decoder.new_cache()

    def _logits(
        self, ids: list[int], masks: Sequence[int], blocks: Tensor | None, keep_until: int
    ) -> Tensor:
        start = self._cache.length
        hidden = self._decoder.read_blocks(ids[start:], self._cache, blocks)
        self._cache.keep(keep_until - start)
        first = len(self._given) - self._model.stack.logit_shift - start
        return self._decoder.logits(hidden[[max(first + position, 0) for position in masks]])


class FullDenoiser(_StackDenoiser):
    """Everything attends to everything, so every pass reads it all.

    The approximate prefix cache (Fast-dLLM, arXiv 2505.22618) instead keeps what comes before
    the block as the block's first pass saw it.
    """

    _cached_for: range | None = None

    def guess(self, canvas: Canvas, masks: Sequence[int], block: range) -> Tensor:
        settings = self._run.settings
        if block != self._cached_for:
            self._cache.length, self._cached_for = 0, block
        ids = self._given + self._ids(canvas, settings.max_tokens, self._model.mask_id)
        before_block = max(len(self._given) + block.start - self._model.stack.logit_shift, 0)
        return self._logits(ids, masks, None, before_block if settings.prefix_cache else 0)


class BlockDenoiser(_StackDenoiser):
    """A block sees itself and earlier blocks, so the cache of finished blocks is exact.

    A block's first pass also reads the one before in its final form.
    """

    def read_prompt_chunk(self, size: int) -> bool:
        length, start = self._run.settings.block_length, self._cache.length
        stop = min(self._block_start(start + max(size, length)), self._first_open())
        if stop > start:
            self._decoder.read_blocks(self._given[start:stop], self._cache, self._blocks(stop))
            self._cache.keep(stop - start)
        return stop > start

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


class MaskedLmDenoiser(Denoiser):
    """A BERT-style encoder reads the whole canvas between its opening and closing tokens."""

    def __init__(self, model: MaskedLm, run: Run) -> None:
        super().__init__(model.tokenizer, run)
        self.banned_ids = model.tokenizer.special_ids
        self._model = model

    def guess(self, canvas: Canvas, masks: Sequence[int], block: range) -> Tensor:
        model = self._model
        ids = self._given + self._ids(canvas, self._run.settings.max_tokens, model.mask_id)
        ids += [] if ids[-1] == model.end_id else [model.end_id]
        logits = model.weights(torch.tensor([ids], device=model.device)).logits[0]
        return logits[[len(self._given) + position for position in masks]].float()
