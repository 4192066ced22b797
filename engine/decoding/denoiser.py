"""What the classic loop asks of a model. Each family answers it in its own file."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Protocol

import torch
from torch import Tensor

from engine.core.frames import Canvas
from engine.core.runs import Run


class Vocabulary(Protocol):
    """What decoding needs of a tokenizer."""

    end_ids: frozenset[int]
    special_ids: frozenset[int]

    @property
    def word_start_ids(self) -> list[int]:
        """The tokens that begin with a space."""

    def piece(self, token_id: int) -> bytes:
        """What a token adds to the text."""


class Denoiser(ABC):
    """Predicts the masked positions of one run's canvas."""

    banned_ids: frozenset[int] = frozenset()
    # The id that each column of the logits stands for, if it scores only some of the vocabulary.
    token_ids: Tensor | None = None
    ranks_after_temperature = False
    is_verifier = False  # a lone mask gets the base model's own choice

    def __init__(self, vocabulary: Vocabulary, run: Run) -> None:
        self.vocabulary = vocabulary
        self._run = run
        self._given = run.given_ids

    def prefill(self, size: int) -> bool:
        """Caches more of the prompt, where that is exact. False once there is no more."""
        return False

    @abstractmethod
    def guess(self, canvas: Canvas, masks: Sequence[int], block: range) -> Tensor:
        """Runs one pass, and returns logits [masks, columns]."""

    def columns_of(self, ids: Collection[int]) -> list[int]:
        """The columns of the logits that stand for any of these ids."""
        if self.token_ids is None:
            return list(ids)
        wanted = torch.tensor(list(ids), dtype=torch.int64, device=self.token_ids.device)
        return torch.isin(self.token_ids, wanted).nonzero()[:, 0].tolist()

    def _ids(self, canvas: Canvas, stop: int, mask_id: int) -> list[int]:
        tokens = map(canvas.settled.get, range(stop))
        return self._run.model_ids(token.id if token else mask_id for token in tokens)
