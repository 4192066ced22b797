"""Plain ModernBERT, which fills gaps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from threading import Event

import torch
from torch import Tensor
from typing_extensions import override

from engine.core.frames import Canvas
from engine.core.runs import Run
from engine.decoding.classic.loop import ClassicLoop
from engine.decoding.denoiser import Denoiser
from engine.decoding.predictor import EncoderRequest, PassRequest, PromptCache, run_pass
from engine.decoding.scheduler import Loop
from engine.models.configs import config_values
from engine.models.encoder_weights import (
    ENCODER_TYPE,
    fits_our_encoder,
)
from engine.models.families.family import Family, ModelSource
from engine.models.families.modernbert import OnModernBert, modernbert_size
from engine.models.hub import Report
from engine.runtime.encoder import Encoder
from engine.runtime.linear import Linear
from engine.uses.gaps import GAPS, masked_lm


@dataclass(frozen=True)
class EncoderWeights:
    """ModernBERT in memory."""

    encoder: Encoder
    token_ids: Tensor | None  # those that `output_layer` scores; None is all
    output_layer: Linear
    critic: Tensor | None = None  # of an adapter that can take tokens back


class ModernBert(OnModernBert[EncoderWeights]):
    """The plain masked LM. It fills gaps, but was never trained to write on an empty canvas."""

    use = GAPS

    @override
    def read_weights(self, report: Report) -> EncoderWeights:
        encoder = self.read_encoder(report)
        every_id = torch.arange(len(encoder.embedding), device=encoder.device)
        return EncoderWeights(encoder, None, encoder.output_layer(every_id))

    @override
    def new_loop(self, run: Run, cancel: Event, cache: PromptCache | None) -> Loop:
        return ClassicLoop(GapDenoiser(self, run), run)


class GapDenoiser(Denoiser):
    """Reads the whole text in every pass, between its opening and closing tokens."""

    def __init__(self, model: ModernBert, run: Run, cached_rows: int = 0) -> None:
        """The first `cached_rows` see only each other, so they are computed once."""
        super().__init__(model.tokenizer, run)
        self.banned_ids = model.tokenizer.special_ids
        self._model, self._weights = model, model.weights
        self._read = self._weights.encoder.reader(self._given[:cached_rows])
        self._before = self._given[cached_rows:]
        self._hidden = torch.empty(0)  # of the canvas, in the last pass

    @override
    def ask(self, canvas: Canvas, masks: Sequence[int], block: range) -> PassRequest:
        finish = partial(self._guess_from, masks)
        return EncoderRequest(self._weights.encoder, [self._read], [self._text(canvas)], finish)

    @override
    def guess(self, canvas: Canvas, masks: Sequence[int], block: range) -> Tensor:
        logits: Tensor = run_pass([self.ask(canvas, masks, block)])[0]
        return logits

    def _text(self, canvas: Canvas) -> list[int]:
        model = self._model
        ids = self._before + self._ids(canvas, self._run.settings.max_tokens, model.mask_id)
        return ids if ids[-1] == model.end_id else [*ids, model.end_id]

    def _guess_from(self, masks: Sequence[int], states: list[Tensor]) -> Tensor:
        self._hidden = states[0][len(self._given) :]
        return self._logits(self._weights.encoder.head_features(self._hidden[list(masks)])).float()

    def _logits(self, features: Tensor) -> Tensor:
        return self._weights.output_layer(features)


def _is_ours(source: ModelSource) -> bool:
    return source.model_type == ENCODER_TYPE and fits_our_encoder(
        config_values(ENCODER_TYPE, source.config, source.location)
    )


FAMILIES = (Family("modernbert", _is_ours, modernbert_size, ModernBert), *masked_lm.FAMILIES)
