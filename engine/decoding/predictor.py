"""Runs a causal decoder for one answer. It owns the KV cache, and hides how rows are laid out."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from engine.runtime.cache import Cache
from engine.runtime.decoder import Decoder, Window
from engine.runtime.encoder import Encoder, PromptReader
from engine.runtime.lora import Lora
from engine.runtime.windows import rows_of, run_windows

_USUAL_REWIND = 16


class PromptCache:
    """A KV cache and the text that it holds. Runs that share it prefill a common start once."""

    def __init__(self) -> None:
        self.ids: list[int] = []
        self._cache = Cache([])
        self._decoder: weakref.ref[Decoder] | None = None

    def rewound(self, decoder: Decoder, text: Sequence[int]) -> Cache:
        """Keeps the rows that `text` begins with, but never its last, which a pass must read."""
        if self._decoder is None or self._decoder() is not decoder:
            self.ids, self._cache, self._decoder = [], decoder.new_cache(), weakref.ref(decoder)
        shared = min(len(self.ids), len(text) - 1)
        same = max(shared - _USUAL_REWIND, 0)
        if self.ids[:same] != list(text[:same]):  # as a whole, far faster than id by id
            same = 0
        del self.ids[next((n for n in range(same, shared) if self.ids[n] != text[n]), shared) :]
        self._cache.length = len(self.ids)
        return self._cache


class Predictor:
    """Gives the logits of the base model, and of the adapter's windows, in one pass."""

    def __init__(
        self,
        decoder: Decoder,
        lora: Lora | None,
        prompt_ids: Sequence[int],
        cache: PromptCache | None,
    ) -> None:
        self.prompt_ids = prompt_ids
        self._decoder, self._lora = decoder, lora
        self._known = cache or PromptCache()

    @property
    def cheap_rows(self) -> int:
        """How many rows a pass can hold almost for free. The first call may have to time it."""
        return self._decoder.cheap_rows

    def prefill(self, size: int) -> bool:
        """Caches up to `size` more prompt tokens. Returns False when only the last one is left."""
        cache = self._known.rewound(self._decoder, self.prompt_ids)
        chunk = self.prompt_ids[cache.length : -1][:size]
        if chunk:
            self._decoder.read(chunk, cache)
            self._known.ids += chunk
        return bool(chunk)

    def predict(
        self, settled: Sequence[int], drafts: Sequence[int] = (), windows: Sequence[Window] = ()
    ) -> Tensor:
        """One forward pass. Positions count from the answer's start.

        Returns rows of logits: the base model's for the position after `settled` and after each
        draft, and then each window's for the positions from `start + 1` on.
        """
        cache, unread, placed = self._lay_out(settled, drafts, windows)
        hidden = run_windows(self._decoder, self._lora, cache, unread, placed)
        self._known.ids += unread
        return self._decoder.logits(hidden[len(unread) - len(drafts) - 1 :])

    def predict_together(self, requests: Sequence["RowRequest"]) -> Sequence[Tensor]:
        """Answers several requests in one pass, so that the weights are read once for all."""
        decoder, lora = self._decoder, self._lora
        laid_out = [r.predictor._lay_out(r.settled, r.drafts, r.windows) for r in requests]
        hidden = decoder.forward_together(
            [rows_of(decoder, lora, *parts) for parts in laid_out], lora
        )
        wanted = []
        for request, (_, unread, _), rows in zip(requests, laid_out, hidden, strict=True):
            request.predictor._known.ids += unread
            wanted.append(rows[len(unread) - len(request.drafts) - 1 :])
        return decoder.logits(torch.cat(wanted)).split(list(map(len, wanted)))

    def _lay_out(
        self, settled: Sequence[int], drafts: Sequence[int], windows: Sequence[Window]
    ) -> tuple[Cache, list[int], list[Window]]:
        """The cache, the text that it lacks, and the windows at their places in the sequence."""
        # Drafts of the last pass that turned out right are in the cache already.
        text = [*self.prompt_ids, *settled]
        cache = self._known.rewound(self._decoder, text)
        placed = [Window(len(self.prompt_ids) + window.start, window.tokens) for window in windows]
        return cache, [*text[cache.length :], *drafts], placed


class RowRequest(NamedTuple):
    """The rows that a loop wants from a causal model, as `Predictor.predict` takes them."""

    predictor: Any  # a `Predictor`, or anything with its `predict` that is never batched
    settled: Sequence[int]
    drafts: Sequence[int] = ()
    windows: Sequence[Window] = ()


class EncoderRequest(NamedTuple):
    """Texts for an encoder, each after its reader's prompt. `finish` gets their hidden states."""

    encoder: Encoder
    readers: Sequence[PromptReader]
    texts: Sequence[Sequence[int]]
    finish: Callable[[list[Tensor]], Any]


# A model whose passes cannot be shared is asked with a function that runs one.
PassRequest = RowRequest | EncoderRequest | Callable[[], Any]


def run_pass(requests: Sequence[Any]) -> Sequence[Any]:
    """Answers each `PassRequest`. Several must be of one kind, and for one model."""
    match requests:
        case [RowRequest(predictor, settled, drafts, windows)]:
            return [predictor.predict(settled, drafts, windows)]
        case [RowRequest(predictor), *_]:
            return list(predictor.predict_together(requests))
        case [EncoderRequest(encoder), *_]:
            readers = [reader for request in requests for reader in request.readers]
            texts = [text for request in requests for text in request.texts]
            states = iter(encoder.read_together(readers, texts))
            return [request.finish([next(states) for _ in request.texts]) for request in requests]
    return [request() for request in requests]
