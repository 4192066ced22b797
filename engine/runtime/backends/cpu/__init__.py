"""The CPU backend, or tuned path: a whole int8 pass in compiled code, for AVX2 or AVX-512."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from engine.core.errors import first_line
from engine.core.notices import notices
from engine.runtime.backends.cpu.amx import AmxLinear, amx_layers
from engine.runtime.backends.cpu.target import PANEL, STRETCH, VARIANT
from engine.runtime.compiled import import_kernels
from engine.runtime.decoder import Decoder
from engine.runtime.device import cpu_has_amx
from engine.runtime.encoder import Encoder
from engine.runtime.linear import Int8Linear, Linear

# Each row's likeliest ids, and what to take from its logits to get log-probabilities.
TopTokens = tuple[NDArray[np.int64], NDArray[np.float32]]


def cpu_decoder(decoder: Decoder) -> Decoder:
    """A faster decoder that takes over a calibrated one's matrices, or else that one."""
    if not (_suits(decoder) and _compiles()):
        return decoder
    from engine.runtime.backends.cpu.decoder import CpuDecoder

    return CpuDecoder.take_over(decoder)


def kept_cpu_decoder(name: str, weights_key: str, calibrate: Callable[[], Decoder]) -> Decoder:
    """What `cpu_decoder` makes of a calibrated decoder, from the cache folder if it is there."""
    if not _compiles():
        return calibrate()
    from engine.runtime.backends.cpu.packed_file import kept_decoder

    return kept_decoder(name, weights_key, lambda: cpu_decoder(calibrate()))


def amx_decoder(decoder: Decoder) -> Decoder:
    """A bfloat16 decoder with its matrices laid out for AMX, or else that one."""
    if not _suits_amx(decoder):
        return decoder
    return replace(decoder, layers=amx_layers(decoder.layers), head=AmxLinear(decoder.head))


def cpu_decoder_for_training(decoder: Decoder) -> Decoder:
    """A decoder whose frozen matrices run on the kernels or on AMX, or else that one."""
    if not ((_suits(decoder) or _suits_amx(decoder)) and _compiles()):
        return decoder
    from engine.runtime.backends.cpu.training import TrainingDecoder

    return TrainingDecoder.beside(decoder)


def cpu_encoder(encoder: Encoder, for_training: bool) -> Encoder:
    """A faster encoder that is made from a calibrated one, or else that one."""
    matrices = [matrix for layer in encoder.layers for matrix in layer.projections.values()]
    head_size = encoder.embedding.shape[1] // encoder.heads
    if for_training and _suits_amx(encoder):
        encoder = replace(encoder, layers=amx_layers(encoder.layers))
    elif head_size % PANEL or not all(map(_packs, matrices)):
        return encoder
    if not _compiles():
        return encoder
    from engine.runtime.backends.cpu.encoder import CpuEncoder
    from engine.runtime.backends.cpu.training import TrainingEncoder

    return TrainingEncoder.beside(encoder) if for_training else CpuEncoder.take_over(encoder)


def cpu_top_tokens(logits: Tensor, count: int) -> TopTokens | None:
    """What the kernel `top_tokens` finds in these logits, if it suits them."""
    suits = logits.is_cpu and logits.dtype == torch.float32 and logits.shape[1] % STRETCH == 0
    if not (suits and _has_top_tokens()):
        return None
    found: TopTokens = _compile("top_tokens").top_tokens(logits.contiguous().numpy(), count)
    return found


@cache  # every pass asks, and a failure is announced once
def _has_top_tokens() -> bool:
    return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512") and _compiles("top_tokens")


def _compiles(module: str = "kernels") -> bool:
    try:
        _compile(module)
    except Exception as error:  # numba is missing, or cannot compile here
        notices.warning(f"Using plain PyTorch, which is slower ({first_line(error)}).")
        return False
    return True


@cache
def _compile(module: str) -> Any:
    return import_kernels(f"{__name__}.{module}", Path(__file__).parent.glob("*.py"), VARIANT)


def _suits(decoder: Decoder) -> bool:
    named = [pair for layer in decoder.layers for pair in layer.projections.items()]
    return decoder.shape.head_size % PANEL == 0 and all(
        _packs(matrix) and (matrix.bias is None or name == "qkv")
        for name, matrix in [*named, ("head", decoder.head)]
    )


def _suits_amx(network: Decoder | Encoder) -> bool:
    return network.device.type == "cpu" and network.dtype == torch.bfloat16 and cpu_has_amx()


def _packs(matrix: Linear) -> bool:
    return isinstance(matrix, Int8Linear) and not any(size % PANEL for size in matrix.shape)
