"""Keeps a model's quantised, packed weights in the cache folder, so that a start is quick.

The file is mapped into memory, which copies nothing. It holds the tensors, then a JSON index, then
the index's length and a checksum of all that. safetensors would not align a tensor to a cache
line, so the kernels would read it more slowly.
"""

import json
import mmap
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import astuple
from itertools import product
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor

from engine.core.errors import PlaygroundError, notices
from engine.core.files import atomic_file, cache_folder
from engine.runtime.backends.cpu.decoder import CpuDecoder
from engine.runtime.backends.cpu.matrices import Packed
from engine.runtime.backends.cpu.target import CACHE_LINE, VARIANT
from engine.runtime.compiled import digest_of
from engine.runtime.decoder import Decoder, Layer, Shape
from engine.runtime.device import trim_heap
from engine.runtime.linear import Linear

Kept = TypeVar("Kept")

_TRAILER_BYTES = 16
_CHUNK_BYTES = 1 << 20
_PROJECTIONS = ("qkv", "out", "gate_up", "down")
_MATRIX_PARTS = ("weight", "scales", "channel_scale", "bias")
_LAYER_PARTS = ("attention_norm", "mlp_norm", "query_key_norm")
_SELDOM_READ = "embedding"  # the last in the file. A pass reads a few of its rows, and all else.
_embeddings = WeakValueDictionary[tuple[Path, str, str], Tensor]()


def cached_decoder(name: str, weights_key: str, build: Callable[[], Decoder]) -> Decoder:
    """The decoder that is kept under this name. If it is stale or torn, `build` makes it anew."""
    return _cached(name, weights_key, build, _to_tensors, _from_tensors)


def cached_matrices(
    name: str, weights_key: str, build: Callable[[], list[dict[str, Linear]]]
) -> list[dict[str, Linear]]:
    """Each layer's packed matrices from the cache. If they are not there, `build` makes them."""
    return _cached(name, weights_key, build, _matrices_to_tensors, _matrices_from_tensors)


def cached_embedding(name: str, weights_key: str, read: Callable[[], Tensor]) -> Tensor:
    """An embedding that is mapped from the cache, so only the rows that are used take memory.

    The models that are loaded on one base share one mapping.
    """
    place = cache_folder(), name, weights_key
    if (embedding := _embeddings.get(place)) is None:
        _embeddings[place] = embedding = _cached(
            name, weights_key, read, lambda e: {_SELDOM_READ: e}, itemgetter(_SELDOM_READ)
        )
    return embedding


def _cached(
    name: str,
    weights_key: str,
    build: Callable[[], Kept],
    to_tensors: Callable[[Kept], Mapping[str, Tensor]],
    from_tensors: Callable[[Mapping[str, Tensor]], Kept],
) -> Kept:
    """A name has one file for each kind of processor, so a stale one is not left behind."""
    path = cache_folder() / "weights" / f"{name}{VARIANT}.packed"
    key = weights_key + digest_of(Path(__file__).parents[2].rglob("*.py"))  # the whole runtime
    if tensors := read_mapped(path, key):
        return from_tensors(tensors)
    built = build()
    if not to_tensors(built):
        return built
    try:
        write_mapped(path, key, to_tensors(built))
    except PlaygroundError as error:
        notices.warning(f"The next start will be as slow as this one. {error}")
        return built
    del built  # or memory would hold the weights twice
    trim_heap()
    tensors = read_mapped(path, key)
    return from_tensors(tensors) if tensors else build()


def _parts_of(owner: Any, prefix: str, names: tuple[str, ...]) -> dict[str, Tensor]:
    found = {f"{prefix}.{name}": getattr(owner, name) for name in names}
    return {name: tensor for name, tensor in found.items() if tensor is not None}


def _parts_in(tensors: Mapping[str, Tensor], prefix: str, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: tensors.get(f"{prefix}.{name}") for name in names}


def _matrices_to_tensors(layers: list[dict[str, Linear]]) -> dict[str, Tensor]:
    found: dict[str, Tensor] = {}
    for (index, matrices), name in product(enumerate(layers), _PROJECTIONS):
        found |= _parts_of(matrices[name], f"{index}.{name}", _MATRIX_PARTS)
    return found


def _matrices_from_tensors(tensors: Mapping[str, Tensor]) -> list[dict[str, Linear]]:
    return [
        {n: Packed(**_parts_in(tensors, f"{index}.{n}", _MATRIX_PARTS)) for n in _PROJECTIONS}
        for index in range(sum(name.endswith(".qkv.weight") for name in tensors))
    ]


def _to_tensors(decoder: Decoder) -> dict[str, Tensor]:
    if not isinstance(decoder, CpuDecoder):  # the kernels do not suit its shape
        return {}
    found = _matrices_to_tensors([layer.projections for layer in decoder.layers])
    for index, layer in enumerate(decoder.layers):
        found |= _parts_of(layer, str(index), _LAYER_PARTS)
    found |= _parts_of(decoder.head, "head", _MATRIX_PARTS)
    return found | {
        "numbers": torch.tensor(
            [*astuple(decoder.shape), decoder.rotary_scale], dtype=torch.float64
        ),
        "final_norm": decoder.final_norm,
        "rotary_frequencies": decoder.rotary_frequencies,
        "embedding": decoder.embedding,
    }


def _from_tensors(tensors: Mapping[str, Tensor]) -> Decoder:
    heads, kv_heads, head_size, epsilon, rotary_scale = tensors["numbers"].tolist()
    return CpuDecoder(
        shape=Shape(int(heads), int(kv_heads), int(head_size), epsilon),
        embedding=tensors["embedding"],
        layers=[
            Layer(projections=matrices, **_parts_in(tensors, str(index), _LAYER_PARTS))
            for index, matrices in enumerate(_matrices_from_tensors(tensors))
        ],
        final_norm=tensors["final_norm"],
        head=Packed(**_parts_in(tensors, "head", _MATRIX_PARTS)),
        rotary_frequencies=tensors["rotary_frequencies"],
        rotary_scale=rotary_scale,
    )


def write_mapped(path: Path, key: str, tensors: Mapping[str, Tensor]) -> None:
    """Replaces the file. `key` stands for everything that the tensors were made from."""
    places, checksum = {}, 0
    with atomic_file(path) as file:
        for name, tensor in tensors.items():
            places[name] = file.tell(), str(tensor.dtype).removeprefix("torch."), tensor.shape
            data = tensor.flatten().view(torch.uint8).numpy()
            data = np.pad(data, (0, -len(data) % CACHE_LINE))
            checksum += _sum_of_words(data)
            file.write(data.data)
        index = json.dumps({"key": key, "places": places}).encode()
        index += b" " * (-len(index) % CACHE_LINE)
        checksum = (checksum + _sum_of_words(index)) % 2**64
        file.write(index + np.array([len(index), checksum], np.uint64).tobytes())
        if sys.platform == "linux":  # writing left it cached in small pages; see `_page_in`
            file.flush()
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read_mapped(path: Path, key: str) -> dict[str, Tensor] | None:
    """The file's tensors. None if it is missing, torn, or was written under another key."""
    try:
        with path.open("rb") as file:
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
            length = int(np.frombuffer(mapping[-_TRAILER_BYTES:], np.uint64)[0])
            index = json.loads(mapping[-_TRAILER_BYTES - length : -_TRAILER_BYTES])
            if index["key"] != key:
                return None
            _page_in(mapping, index["places"].get(_SELDOM_READ, [len(mapping)])[0])
            if not _is_whole(file):
                return None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):  # it is not checked yet
        return None
    return {name: _tensor_at(mapping, *place) for name, place in index["places"].items()}


def _page_in(mapping: mmap.mmap, length: int) -> None:
    """Asks for huge pages, through which a pass reads its weights up to a tenth faster.

    Linux grants them only to the first reader of a file, so this comes before the checksum.
    """
    if sys.platform == "linux":
        with suppress(OSError):  # a kernel may be built without them
            mapping.madvise(mmap.MADV_HUGEPAGE, 0, length)
    np.frombuffer(mapping, np.uint8, length)[:: mmap.PAGESIZE].max(initial=0)


def _is_whole(file: BinaryIO) -> bool:
    """Tests the checksum. It reads the file, not its mapping, so unused parts take no memory."""
    left, checksum = file.seek(0, 2) - _TRAILER_BYTES, 0
    file.seek(0)
    while left > 0 and (chunk := file.read(min(left, _CHUNK_BYTES))):
        left, checksum = left - len(chunk), checksum + _sum_of_words(chunk)
    return np.frombuffer(file.read(), np.uint64)[1:].tolist() == [checksum % 2**64]


def _sum_of_words(data: Any) -> int:
    """A checksum that keeps up with reading the file, which a CRC does not."""
    return int(np.frombuffer(data, np.uint64).sum())


def _tensor_at(mapping: mmap.mmap, offset: int, kind: str, shape: list[int]) -> Tensor:
    count = torch.Size(shape).numel()
    flat = torch.frombuffer(mapping, dtype=getattr(torch, kind), count=count, offset=offset)
    return flat.view(shape)
