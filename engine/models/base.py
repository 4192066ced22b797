"""An autoregressive chat model, ready to run."""

from dataclasses import dataclass

import torch

from engine.errors import explain_out_of_memory
from engine.files import ASSETS
from engine.messages import Message
from engine.models.hub import model_folder
from engine.models.tokenizer import Tokenizer
from engine.models.weights import Checkpoint, build_decoder
from engine.runtime.decoder import Decoder
from engine.runtime.device import Placement, return_freed_memory


@dataclass(frozen=True)
class BaseModel:
    name: str
    fingerprint: str
    decoder: Decoder
    tokenizer: Tokenizer
    placement: Placement


def load_base(name: str, placement: Placement) -> BaseModel:
    folder = model_folder(name)
    checkpoint = Checkpoint(folder)
    tokenizer = Tokenizer(folder)
    remedy = "Close other programs, or choose a smaller model or --precision."
    with explain_out_of_memory(f"loading {name}", remedy), torch.no_grad():
        decoder = build_decoder(checkpoint, placement)
        if placement.precision == "int8":
            _calibrate(decoder, tokenizer)
    return_freed_memory()
    return BaseModel(name, checkpoint.fingerprint(), decoder, tokenizer, placement)


def _calibrate(decoder: Decoder, tokenizer: Tokenizer) -> None:
    """int8 matrices take their scales from the first text they see: prose, code and sums."""
    sample = (ASSETS / "calibration.txt").read_text(encoding="utf-8")
    ids = tokenizer.encode_chat([Message("user", sample)])
    decoder.logits(decoder.read(ids, decoder.new_cache()))
