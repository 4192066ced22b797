"""The GPU path: a whole pass as one CUDA graph, which spares launching its kernels one by one."""

import torch
from typing_extensions import override

from engine.runtime.backend import Backend, Purpose
from engine.runtime.backends.cuda.decoder import CudaDecoder, Recordings, announce_fallback
from engine.runtime.backends.cuda.encoder import cuda_encoder
from engine.runtime.backends.cuda.recording import Recorder, record_on_gpu
from engine.runtime.backends.cuda.stack import RecordedLayers
from engine.runtime.decoder import Decoder
from engine.runtime.encoder import Encoder
from engine.runtime.linear import Linear
from engine.runtime.lora import Lora


class CudaBackend(Backend):
    """Only the passes of an answer are recorded. Training runs eagerly."""

    @override
    def decoder(self, decoder: Decoder, purpose: Purpose, lora: Lora | None = None) -> Decoder:
        if purpose != "answers":
            return decoder
        can_fuse = torch.cuda.get_device_capability(decoder.device)[0] >= 8  # for Triton's kernels
        return cuda_decoder(decoder, lora, fused=can_fuse)

    @override
    def encoder(self, encoder: Encoder, purpose: Purpose) -> Encoder:
        return cuda_encoder(encoder) if purpose == "answers" and _can_record(encoder) else encoder


def cuda_decoder(
    decoder: Decoder, lora: Lora | None, record: Recorder = record_on_gpu, *, fused: bool = False
) -> Decoder:
    """A decoder that replays CUDA graphs, or else that one."""
    if not _can_record(decoder):
        return decoder
    try:
        recordings = Recordings(_fused(decoder) if fused else RecordedLayers(decoder), lora, record)
        return CudaDecoder(**decoder.parts(), recordings=recordings)
    except Exception as error:  # Triton may be missing, or lack a C compiler, or refuse this GPU
        announce_fallback("fused kernels" if fused else "CUDA graphs", error)
    return cuda_decoder(decoder, lora, record) if fused else decoder


def _can_record(network: Decoder | Encoder) -> bool:
    """A graph stays on one device, and cannot hold the quantising library's trips to the host."""
    matrices = [matrix for layer in network.layers for matrix in layer.projections.values()]
    return network.final_norm.device == network.device and all(
        type(matrix) is Linear and matrix.weight.device == network.device for matrix in matrices
    )


def _fused(decoder: Decoder) -> RecordedLayers:
    from engine.runtime.backends.cuda.fused import FusedLayers

    return FusedLayers(decoder)
