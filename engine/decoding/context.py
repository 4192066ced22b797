"""One answer's view of the model: it owns the cache and hides how rows are laid out."""

from collections.abc import Sequence

import torch
from torch import Tensor

from engine.models.causal import CausalModel
from engine.runtime.windows import Window, run_windows


class Context:
    def __init__(self, model: CausalModel, prompt_ids: Sequence[int]) -> None:
        self.prompt_ids = prompt_ids
        self.end_ids = model.tokenizer.end_ids
        self._decoder = model.base.decoder
        self._lora = model.lora
        self._cache = self._decoder.new_cache()
        self._has_run = False
        self._last_answer: list[int] = []  # the answer's text rows as the last pass cached them

    def read_prompt_chunk(self, size: int) -> bool:
        """False once only the last token is left, which the first pass reads."""
        start = self._cache.length
        chunk = self.prompt_ids[start : min(start + size, len(self.prompt_ids) - 1)]
        if chunk:
            self._decoder.read(chunk, self._cache)
        return bool(chunk)

    def predict(
        self, settled: Sequence[int], drafts: Sequence[int] = (), windows: Sequence[Window] = ()
    ) -> tuple[Tensor, list[Tensor]]:
        """One forward pass. Positions count from the answer's start.

        Returns the base model's logits for the position after `settled` and after each draft,
        and for each window the logits of the positions from `start + 1` on.
        """
        # Rows of the last pass that turned out right are in the cache already.
        offset, reusable = len(self.prompt_ids), 0
        for ran, wanted in zip(self._last_answer, settled[:-1], strict=False):
            if ran != wanted:
                break
            reusable += 1
        if self._has_run:
            self._cache.length = offset + reusable if settled else offset - 1
        self._has_run, self._last_answer = True, [*settled, *drafts]
        text = [*self.prompt_ids, *self._last_answer][self._cache.length :]

        placed = [Window(offset + window.start, window.tokens) for window in windows]
        hidden = run_windows(self._decoder, self._lora, self._cache, text, placed)
        logits = self._decoder.logits(hidden[len(text) - len(drafts) - 1 :])
        checks, *guesses = torch.split(logits, [len(drafts) + 1, *(len(w.tokens) for w in windows)])
        return checks, guesses
