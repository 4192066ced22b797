"""Runs a causal decoder for one answer. It owns the KV cache, and hides how rows are laid out."""

import weakref
from collections.abc import Sequence

from torch import Tensor

from engine.decoding.batching import current_batch
from engine.runtime.cache import Cache
from engine.runtime.decoder import Decoder, Window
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
        self.cheap_rows = decoder.cheap_rows
        self._decoder, self._lora = decoder, lora
        self._known = cache or PromptCache()

    @property
    def batch_size(self) -> int:
        """How many runs are in the coming pass."""
        batch = current_batch.get()
        return batch.size if batch else 1

    def prefill(self, size: int) -> bool:
        """Caches `size` more prompt tokens. False once only the first pass's own is left."""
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
        # Drafts of the last pass that turned out right are in the cache already.
        text = [*self.prompt_ids, *settled]
        cache = self._known.rewound(self._decoder, text)
        unread = [*text[cache.length :], *drafts]
        placed = [Window(len(self.prompt_ids) + window.start, window.tokens) for window in windows]
        work = self._decoder, self._lora, cache, unread, placed
        first_wanted = len(unread) - len(drafts) - 1
        if batch := current_batch.get():
            logits = batch.logits(rows_of(*work), first_wanted)
        else:
            logits = self._decoder.logits(run_windows(*work)[first_wanted:])
        self._known.ids += unread
        return logits
