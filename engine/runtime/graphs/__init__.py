"""The GPU path: a whole pass as one CUDA graph, which spares launching its kernels one by one."""

from engine.runtime.decoder import Decoder
from engine.runtime.graphs.decoder import GraphedDecoder, Recordings
from engine.runtime.graphs.recording import Recorder, record_on_gpu
from engine.runtime.linear import Linear
from engine.runtime.lora import Lora


def with_graphs(decoder: Decoder, lora: Lora | None, record: Recorder = record_on_gpu) -> Decoder:
    """A graph stays on one device, and cannot hold the quantising library's trips to the host."""
    matrices = [matrix for layer in decoder.layers for matrix in layer.projections.values()]
    if decoder.final_norm.device != decoder.device or not all(
        type(matrix) is Linear and matrix.weight.device == decoder.device for matrix in matrices
    ):
        return decoder
    return GraphedDecoder(**decoder.parts(), recordings=Recordings(decoder, lora, record))
