"""The baseline `same`, for a model that denoises a whole canvas."""

from dataclasses import replace

from torch import Tensor
from typing_extensions import override

from engine.core.frames import Canvas, Frame
from engine.core.runs import Run
from engine.decoding.classic.loop import MaskSampler
from engine.decoding.denoiser import Denoiser
from engine.decoding.predictor import PassRequest
from engine.decoding.sampling import describe
from engine.decoding.scheduler import Loop


class ReadingOrderLoop(Loop):
    """A denoiser as its own baseline: each pass fills the first mask, however unsure."""

    def __init__(self, denoiser: Denoiser, run: Run) -> None:
        self._denoiser, self._run = denoiser, run
        self._sampler = MaskSampler(denoiser, run)

    @override
    def ask(self, canvas: Canvas, batch_size: int) -> PassRequest:
        return self._denoiser.ask(canvas, [canvas.front], self._run.block_span(0))

    @override
    def update(self, canvas: Canvas, answer: Tensor) -> Frame:
        columns = self._sampler.sample(answer, [canvas.front], canvas)
        (token,) = describe(answer, [canvas.front], columns, self._denoiser.token_ids)
        return Frame(0, settled=(replace(token, check="unchecked"),))
