"""The CPU backend, or tuned path: a whole int8 pass in compiled code, for x86 or Arm."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from typing_extensions import override

from engine.core.errors import first_line, notices
from engine.runtime.backend import Backend, Purpose, TopTokens
from engine.runtime.backends.cpu.amx import AmxLinear, amx_layers
from engine.runtime.backends.cpu.target import PANEL, STRETCH, VARIANT
from engine.runtime.compiled import import_kernels
from engine.runtime.decoder import Decoder
from engine.runtime.device import cpu_has_amx, int8_instructions
from engine.runtime.encoder import Encoder
from engine.runtime.linear import Int8Linear, Linear
from engine.runtime.lora import Lora


class CpuBackend(Backend):
    """Whatever the kernels do not suit stays as it is."""

    @override
    def decoder(self, decoder: Decoder, purpose: Purpose, lora: Lora | None = None) -> Decoder:
        if purpose == "conversion" and _suits_amx(decoder):
            return replace(decoder, layers=amx_layers(decoder.layers), head=AmxLinear(decoder.head))
        if purpose == "training" and (_suits(decoder) or _suits_amx(decoder)) and _compiles():
            from engine.runtime.backends.cpu.training import TrainingDecoder

            return TrainingDecoder.beside(decoder)
        if purpose in ("answers", "wide passes") and _suits(decoder) and _compiles():
            from engine.runtime.backends.cpu.decoder import CpuDecoder

            return CpuDecoder.take_over(decoder)
        return decoder

    @override
    def encoder(self, encoder: Encoder, purpose: Purpose) -> Encoder:
        if purpose == "training" and _suits_amx(encoder):
            encoder = replace(encoder, layers=amx_layers(encoder.layers))
        elif not _suits_encoder(encoder):
            return encoder
        if not _compiles():
            return encoder
        from engine.runtime.backends.cpu.encoder import CpuEncoder
        from engine.runtime.backends.cpu.training import TrainingEncoder

        return (TrainingEncoder.beside if purpose == "training" else CpuEncoder.take_over)(encoder)

    @override
    def cached_decoder(self, name: str, key: str, calibrate: Callable[[], Decoder]) -> Decoder:
        if not _compiles():
            return calibrate()
        from engine.runtime.backends.cpu.packed_file import cached_decoder

        return cached_decoder(name, key, lambda: self.decoder(calibrate(), "answers"))

    @override
    def cached_encoder(
        self, name: str, key: str, encoder: Encoder, calibrate: Callable[[], object]
    ) -> Encoder:
        if not (_suits_encoder(encoder) and _compiles()):
            return super().cached_encoder(name, key, encoder, calibrate)
        from engine.runtime.backends.cpu.encoder import CpuEncoder
        from engine.runtime.backends.cpu.packed_file import cached_matrices

        def pack() -> list[dict[str, Linear]]:
            calibrate()
            return [layer.projections for layer in CpuEncoder.take_over(encoder).layers]

        matrices = zip(encoder.layers, cached_matrices(name, key, pack), strict=True)
        layers = [replace(layer, projections=packed) for layer, packed in matrices]
        return CpuEncoder(**replace(encoder, layers=layers).parts())

    @override
    def cached_embedding(self, name: str, key: str, read: Callable[[], Tensor]) -> Tensor:
        if not _compiles():
            return read()
        from engine.runtime.backends.cpu.packed_file import cached_embedding

        return cached_embedding(name, key, read)

    @override
    def top_tokens(self, logits: Tensor, count: int) -> TopTokens | None:
        if logits.dtype != torch.float32 or logits.shape[1] % STRETCH or not _has_top_tokens():
            return None
        found: TopTokens = _compile("top_tokens").top_tokens(logits.contiguous().numpy(), count)
        return found


def product_error() -> float:
    """How far the kernels' product of two random matrices is from the exact one, as a share."""
    _compile("kernels")
    from engine.runtime.backends.cpu.matrices import THREADS, Packed

    rows, matrix = torch.randn(141, 256, generator=torch.Generator().manual_seed(0)).split(
        [13, 128]
    )
    exact, ours = rows @ matrix.t(), Packed.of(matrix, torch.ones(256)).times(rows, THREADS)
    return float((ours - exact).norm() / exact.norm())


@cache  # every pass asks, and a failure is announced once
def _has_top_tokens() -> bool:
    return bool(int8_instructions()) and _compiles("top_tokens")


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


def _suits_encoder(encoder: Encoder) -> bool:
    matrices = [matrix for layer in encoder.layers for matrix in layer.projections.values()]
    return encoder.embedding.shape[1] // encoder.heads % PANEL == 0 and all(map(_packs, matrices))


def _suits_amx(network: Decoder | Encoder) -> bool:
    return network.dtype == torch.bfloat16 and cpu_has_amx()


def _packs(matrix: Linear) -> bool:
    return isinstance(matrix, Int8Linear) and not any(size % PANEL for size in matrix.shape)
