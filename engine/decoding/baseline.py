"""The autoregressive baseline: left to right, one token a pass."""

from typing import Any

from torch import Tensor
from typing_extensions import override

from engine.core.frames import Canvas, Frame
from engine.core.settings import Settings
from engine.decoding.predictor import PassRequest, RowRequest
from engine.decoding.readings import read_out
from engine.decoding.sampling import penalised
from engine.decoding.scheduler import Loop


class BaselineLoop(Loop):
    """Samples with the same noise as diffusion does, so that their answers can be compared."""

    def __init__(self, predictor: Any, settings: Settings) -> None:
        self._predictor, self._settings = predictor, settings

    @override
    def prefill(self, size: int) -> bool:
        return self._predictor.prefill(size)

    @override
    def ask(self, canvas: Canvas, batch_size: int) -> PassRequest:
        return RowRequest(self._predictor, canvas.settled_ids())

    @override
    def update(self, canvas: Canvas, answer: Tensor) -> Frame:
        logits = penalised(answer, self._settings, canvas.settled_ids())
        (reading,) = read_out(logits, [canvas.front], self._settings)
        block = canvas.front // self._settings.block_length
        return Frame(block, settled=(reading.token(check="exact"),))
