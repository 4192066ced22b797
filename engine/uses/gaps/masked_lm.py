"""Any BERT-style model, as a denoiser of the whole canvas."""

from collections.abc import Sequence
from threading import Event

import torch
from torch import Tensor
from typing_extensions import override

from engine.core.declarations import CLASSIC_SAMPLERS
from engine.core.errors import PlaygroundError
from engine.core.frames import Canvas
from engine.core.runs import Run
from engine.decoding.classic.loop import ClassicLoop
from engine.decoding.denoiser import Denoiser
from engine.decoding.predictor import PromptCache
from engine.decoding.scheduler import Loop
from engine.models.families.family import ModelSource
from engine.models.families.transformers_model import TransformersModel
from engine.runtime.device import Placement
from engine.uses.gaps import GAPS


class MaskedLm(TransformersModel):
    """A masked LM that transformers runs. It fills gaps, but cannot write on an empty canvas."""

    family = "masked-lm"
    loader = "AutoModelForMaskedLM"
    spare_tensors = ("pooler.", "seq_relationship.")  # from other training tasks
    use = GAPS
    sees_all = True

    def __init__(self, source: ModelSource, placement: Placement) -> None:
        super().__init__(source, placement)
        mask_id, end_id = self.tokenizer.mask_id, self.tokenizer.closing_id
        if mask_id is None or end_id is None:
            raise PlaygroundError(f"{source.name} has no mask token or end token. Check --family.")
        self.mask_id, self.end_id = mask_id, end_id
        # One position is for the closing token, and RoBERTa counts positions from 2.
        self.use = source.serving(
            GAPS, samplers=CLASSIC_SAMPLERS, extra_settings=(), context=self.context - 3
        )

    @override
    def new_loop(self, run: Run, cancel: Event, cache: PromptCache | None) -> Loop:
        return ClassicLoop(MaskedLmDenoiser(self, run), run)


class MaskedLmDenoiser(Denoiser):
    """A BERT-style encoder reads the whole canvas between its opening and closing tokens."""

    def __init__(self, model: MaskedLm, run: Run) -> None:
        super().__init__(model.tokenizer, run)
        self.banned_ids = model.tokenizer.special_ids
        self._model = model

    @override
    def guess(self, canvas: Canvas, masks: Sequence[int], block: range) -> Tensor:
        model = self._model
        ids = self._given + self._ids(canvas, self._run.settings.max_tokens, model.mask_id)
        ids += [] if ids[-1] == model.end_id else [model.end_id]
        logits = model.weights(torch.tensor([ids], device=model.device)).logits[0]
        return logits[[len(self._given) + position for position in masks]].float()


def _is_masked_lm(source: ModelSource) -> bool:
    """transformers lists a few encoder-decoder models there too."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    return MODEL_FOR_MASKED_LM_MAPPING_NAMES.get(source.model_type, "").endswith("ForMaskedLM")


FAMILIES = (MaskedLm.as_family(_is_masked_lm),)
