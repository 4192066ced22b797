"""Chooses the backend: kernels for the CPU, or CUDA graphs.

Plain PyTorch is the reference for both, and their fallback.
"""

import os
from collections.abc import Callable

from torch import Tensor

from engine.runtime.backends.cpu import (
    TopTokens,
    amx_decoder,
    cpu_decoder,
    cpu_decoder_for_training,
    cpu_encoder,
    cpu_top_tokens,
    kept_cpu_decoder,
)
from engine.runtime.backends.cuda import can_fuse, cuda_decoder
from engine.runtime.decoder import Decoder
from engine.runtime.encoder import Encoder
from engine.runtime.lora import Lora


def backend_for(decoder: Decoder, lora: Lora | None = None, *, graphs: bool = True) -> Decoder:
    """The decoder to generate with, which may take over this one's matrices."""
    if _is_turned_off():
        return decoder
    if decoder.device.type == "cuda":
        return cuda_decoder(decoder, lora, fused=can_fuse(decoder.device)) if graphs else decoder
    return cpu_decoder(decoder)


def kept_backend(name: str, weights_key: str, calibrate: Callable[[], Decoder]) -> Decoder:
    """An int8 decoder for the CPU. `calibrate` is called only if it is not in the cache folder."""
    return calibrate() if _is_turned_off() else kept_cpu_decoder(name, weights_key, calibrate)


def backend_for_many_rows(decoder: Decoder) -> Decoder:
    """The decoder for a conversion, whose passes hold hundreds of rows."""
    return decoder if _is_turned_off() else amx_decoder(decoder)


def backend_for_training(decoder: Decoder) -> Decoder:
    """A decoder that passes gradients on. This one stays as it is."""
    return decoder if _is_turned_off() else cpu_decoder_for_training(decoder)


def encoder_backend(encoder: Encoder, *, for_training: bool = False) -> Encoder:
    """The encoder to generate or to train with. On a GPU, that is plain PyTorch."""
    return encoder if _is_turned_off() else cpu_encoder(encoder, for_training)


def tuned_top_tokens(logits: Tensor, count: int) -> TopTokens | None:
    """Each row's likeliest tokens, if there is a faster way to them than PyTorch's."""
    return None if _is_turned_off() else cpu_top_tokens(logits, count)


def _is_turned_off() -> bool:
    return os.environ.get("MERCURY_TUNED") == "0"
