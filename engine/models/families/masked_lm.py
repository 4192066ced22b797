"""Any BERT-style model, as a denoiser of the whole canvas."""

from pathlib import Path

from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

from engine.errors import PlaygroundError
from engine.models.model import UNCHECKED_SAMPLERS
from engine.models.stock import StockModel
from engine.runtime.device import Placement
from engine.settings import Settings


def is_masked_lm(model_type: str) -> bool:
    """transformers lists a few encoder-decoder models there too."""
    return MODEL_FOR_MASKED_LM_MAPPING_NAMES.get(model_type, "").endswith("ForMaskedLM")


class MaskedLm(StockModel):
    family = "masked-lm"
    loader = "AutoModelForMaskedLM"
    spare_tensors = ("pooler.", "seq_relationship.")  # from other training tasks
    samplers = UNCHECKED_SAMPLERS
    defaults = Settings(sampler="confidence", max_tokens=32)
    chats = False
    sees_all = True

    def __init__(self, name: str, folder: Path, placement: Placement) -> None:
        super().__init__(name, folder, placement)
        mask_id, end_id = self.tokenizer.mask_id, self.tokenizer.closing_id
        if mask_id is None or end_id is None:
            raise PlaygroundError(f"{name} has no mask token or end token. Check --family.")
        self.mask_id, self.end_id = mask_id, end_id
        # One position is for the closing token, and RoBERTa counts positions from 2.
        self.context -= 3
