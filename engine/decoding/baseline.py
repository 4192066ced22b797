"""The autoregressive baseline: left to right, one token a pass."""

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor
from typing_extensions import override

from engine.core.frames import Canvas, Frame
from engine.core.settings import Settings
from engine.decoding.driver import Loop
from engine.decoding.readings import read_out
from engine.decoding.sampling import penalised


class NextTokenPredictor(Protocol):
    """What the baseline asks of a model."""

    def prefill(self, size: int) -> bool:
        """Caches more of the prompt. False once there is no more."""

    def predict(self, settled: Sequence[int]) -> Tensor:
        """The logits [1, vocabulary] of the token that follows `settled`."""


class BaselineLoop(Loop):
    """Samples with the same noise as diffusion does, so that their answers can be compared."""

    def __init__(self, predictor: NextTokenPredictor, settings: Settings) -> None:
        self._predictor, self._settings = predictor, settings

    @override
    def prefill(self, size: int) -> bool:
        return self._predictor.prefill(size)

    @override
    def next_frame(self, canvas: Canvas) -> Frame:
        logits = self._predictor.predict(answer := canvas.settled_ids())
        logits = penalised(logits, self._settings, answer)
        (reading,) = read_out(logits, [canvas.front], self._settings)
        block = canvas.front // self._settings.block_length
        return Frame(block, settled=(reading.token(check="exact"),))
