"""What the classic loop asks of a model. Each family answers it in its own file."""

from collections.abc import Collection, Hashable, Sequence
from functools import cached_property, partial
from typing import Protocol

from torch import Tensor

from engine.core.frames import Canvas
from engine.core.runs import Run
from engine.decoding.predictor import PassRequest


class Vocabulary(Hashable, Protocol):
    """What decoding needs of a tokenizer."""

    end_ids: frozenset[int]
    special_ids: frozenset[int]

    def piece(self, token_id: int) -> bytes:
        """What a token adds to the text."""


class Denoiser:
    """Predicts the masked positions of one run's canvas."""

    banned_ids: frozenset[int] = frozenset()
    # The id that each column of the logits stands for, if it scores only some of the vocabulary.
    token_ids: Tensor | None = None
    ranks_after_temperature = False
    reads_any_canvas = True  # it keeps nothing of the last one

    def __init__(self, vocabulary: Vocabulary, run: Run) -> None:
        self.vocabulary = vocabulary
        self._run = run
        self._given = run.given_ids

    def prefill(self, size: int) -> bool:
        """Caches more of the prompt, where that is exact. False once there is no more."""
        return False

    def ask(self, canvas: Canvas, masks: Sequence[int], block: range) -> PassRequest:
        """The pass that guesses these masks. Unless it can be shared, that is a call of `guess`."""
        return partial(self.guess, canvas, masks, block)

    def guess(self, canvas: Canvas, masks: Sequence[int], block: range) -> Tensor:
        """Runs one pass, and returns logits [masks, columns]."""
        raise NotImplementedError

    def logits_in(self, answer: Tensor, masks: Sequence[int]) -> Tensor:
        """Picks the masks' rows out of what the pass returned."""
        return answer

    def misfits(self) -> dict[int, float]:
        """Returns, for each settled position, the probability that its token is wrong.

        Only a model with a critic can tell, and only such a model can re-mask.
        """
        return {}

    def columns_of(self, ids: Collection[int]) -> list[int]:
        """The columns of the logits that stand for any of these ids."""
        if self.token_ids is None:
            return list(ids)
        return [self._columns[id_] for id_ in ids if id_ in self._columns]

    @cached_property
    def _columns(self) -> dict[int, int]:
        assert self.token_ids is not None
        return {id_: column for column, id_ in enumerate(self.token_ids.tolist())}

    def _ids(self, canvas: Canvas, stop: int, mask_id: int) -> list[int]:
        tokens = map(canvas.settled.get, range(stop))
        return self._run.model_ids(token.id if token else mask_id for token in tokens)
