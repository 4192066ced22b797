"""Turns work on fixed tensors into a CUDA graph."""

from collections.abc import Callable

import torch

GraphWork = Callable[[], object]
Recorder = Callable[[GraphWork, torch.device], GraphWork]


def record_on_gpu(work: GraphWork, device: torch.device) -> GraphWork:
    """Captures `work` as a CUDA graph, and returns the function that replays it."""
    with torch.cuda.device(device):
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):  # a failed capture would not put the old one back
            work()  # libraries set themselves up for a new stream, which a graph cannot hold
            # Meanwhile, another thread may ask the GPU how much memory is free.
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                work()
    return graph.replay
