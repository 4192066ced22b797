"""The one door to the fast paths. Plain PyTorch is their reference, and their fallback."""

import os

from engine.runtime.decoder import Decoder
from engine.runtime.graphs import can_fuse, with_graphs
from engine.runtime.lora import Lora
from engine.runtime.tuned import tune, tune_for_training


def fastest(decoder: Decoder, lora: Lora | None = None, *, graphs: bool = True) -> Decoder:
    """The decoder to generate with, which may take over this one's matrices."""
    if os.environ.get("MERCURY_TUNED") == "0":
        return decoder
    if decoder.device.type == "cuda":
        return with_graphs(decoder, lora, fused=can_fuse(decoder.device)) if graphs else decoder
    return tune(decoder)


def fastest_for_training(decoder: Decoder) -> Decoder:
    """A decoder that passes gradients on. This one stays as it is."""
    return decoder if os.environ.get("MERCURY_TUNED") == "0" else tune_for_training(decoder)
