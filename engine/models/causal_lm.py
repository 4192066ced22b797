"""An autoregressive chat model, ready to run."""

import hashlib
from dataclasses import dataclass, replace

import torch

from engine.core.errors import explain_out_of_memory
from engine.core.files import ASSETS
from engine.core.messages import Message
from engine.models.hub import Report, model_folder
from engine.models.tokenizer import Tokenizer
from engine.models.weights import Checkpoint, build_decoder
from engine.runtime.backends import backend_of
from engine.runtime.decoder import Decoder
from engine.runtime.device import Placement, return_freed_memory


@dataclass(frozen=True)
class CausalLm:
    """A left-to-right model in memory, on our decoder."""

    name: str
    fingerprint: str
    decoder: Decoder
    tokenizer: Tokenizer
    placement: Placement


def load_causal_lm(name: str, placement: Placement, *, packed: bool = False) -> CausalLm:
    """Downloads and reads one for a conversion. Unless it is `packed`, it passes gradients."""
    folder = model_folder(name)
    checkpoint, tokenizer = Checkpoint(folder), Tokenizer(folder)
    remedy = "Close other programs, or choose a smaller model or --precision."
    with explain_out_of_memory(f"loading {name}", remedy), torch.no_grad():
        base = build_causal_lm(name, checkpoint, tokenizer, placement, lambda *_: None, packed)
        base = replace(
            base, decoder=backend_of(base.decoder.device).decoder(base.decoder, "conversion")
        )
    return_freed_memory()
    return base


def build_causal_lm(
    name: str,
    checkpoint: Checkpoint,
    tokenizer: Tokenizer,
    placement: Placement,
    report: Report,
    packed: bool,
) -> CausalLm:
    """Reads a checkpoint's weights, and calibrates them if they are int8.

    `packed`: int8 weights go straight to the CPU's kernels, and are kept for the next start.
    """
    ids = calibration_ids(tokenizer) if placement.uses_own_int8 else []

    def read() -> Decoder:
        decoder = build_decoder(checkpoint, placement, report)
        if ids:
            decoder.logits(decoder.read(ids, decoder.new_cache()))
        return decoder

    place = hashlib.sha256(bytes(checkpoint.folder.resolve())).hexdigest()[:16]
    cached = backend_of(placement.device).cached_decoder
    decoder = cached(place, f"{checkpoint.stamp()} {ids}", read) if packed and ids else read()
    return CausalLm(name, checkpoint.fingerprint, decoder, tokenizer, placement)


def calibration_ids(tokenizer: Tokenizer) -> list[int]:
    """int8 matrices take their scales from the first text they see: prose, code and sums."""
    sample = (ASSETS / "calibration.txt").read_text(encoding="utf-8")
    return tokenizer.encode_chat([Message("user", sample)])
