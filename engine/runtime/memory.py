"""How much memory a model needs, how much there is, and how to share a model among GPUs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil
import torch

from engine.core.identity import ModelSize
from engine.runtime.device import Placement

_QUANTISED_BYTES = {"int8": 1.0, "int4": 0.53}  # with their scales
_WORKING_SHARE = 0.1  # of the weights, for the cache and activations ...
_WORKING_BYTES = 0.5e9  # ... on top of this


def weight_bytes(size: ModelSize, placement: Placement) -> float:
    """The memory that the weights alone take."""
    floating = placement.dtype.itemsize
    matrices = size.matrices * _QUANTISED_BYTES.get(placement.precision, floating)
    return matrices + (size.parameters - size.matrices) * floating


def needed_bytes(size: ModelSize, placement: Placement) -> float:
    """The memory that it takes to run, working space included."""
    return weight_bytes(size, placement) * (1 + _WORKING_SHARE) + _WORKING_BYTES


def free_bytes(device: torch.device) -> dict[torch.device, int]:
    """The free memory of each device that a model may use. Plain `cuda` means every GPU."""
    if device.type == "cuda":
        indices = range(torch.cuda.device_count()) if device.index is None else [device.index]
        return {torch.device("cuda", index): _free_on_gpu(index) for index in indices}
    if device.type == "mps":
        return {device: torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()}
    return {device: min(psutil.virtual_memory().available, _room_in_container())}


def total_bytes(device: torch.device) -> int:
    """The most that `free_bytes` could come to, with every other program closed."""
    if device.type == "cuda":
        return sum(torch.cuda.get_device_properties(gpu).total_memory for gpu in free_bytes(device))
    if device.type == "mps":
        return torch.mps.recommended_max_memory()
    return min(psutil.virtual_memory().total, _room_in_container())


def _free_on_gpu(index: int) -> int:
    reusable = torch.cuda.memory_reserved(index) - torch.cuda.memory_allocated(index)
    if torch.cuda.get_device_properties(index).is_integrated:
        # A DGX Spark or a Jetson shares the system's memory, and CUDA counts cached files as used.
        return psutil.virtual_memory().available + reusable
    try:
        return torch.cuda.mem_get_info(index)[0] + reusable
    except RuntimeError:  # asking takes memory too, and another program may hold it all
        return 0


def _room_in_container() -> int:
    try:
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
    except (OSError, ValueError):  # no container, or no limit
        return psutil.virtual_memory().total
    return limit - psutil.Process().memory_info().rss


def spread(part_bytes: Sequence[float], free: Mapping[torch.device, int]) -> list[torch.device]:
    """A device for each consecutive part of a model: the first GPU, unless that is too small."""
    room = {
        device.index: int((space - _WORKING_BYTES) / (1 + _WORKING_SHARE))
        for device, space in free.items()
    }
    first = next(iter(free))
    if len(free) == 1 or sum(part_bytes) <= room[first.index]:
        return [first] * len(part_bytes)
    from accelerate import infer_auto_device_map

    outline = torch.nn.Sequential(*(torch.nn.Module() for _ in part_bytes))
    for part, size in zip(outline, part_bytes, strict=True):
        stand_in = torch.empty(int(size), dtype=torch.int8, device="meta")
        part.register_parameter("weight", torch.nn.Parameter(stand_in, requires_grad=False))
    places = infer_auto_device_map(outline, max_memory=dict(room), clean_result=False)
    indices = [places.get(str(part), places.get("")) for part in range(len(part_bytes))]
    if not all(isinstance(index, int) for index in indices):  # accelerate fell back on the disk
        raise MemoryError
    return [torch.device(first.type, index) for index in indices]
