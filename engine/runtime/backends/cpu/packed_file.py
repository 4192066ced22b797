"""Keeps a model's quantised, packed weights in the cache folder, so that a start is quick."""

from collections.abc import Callable, Mapping
from dataclasses import astuple
from itertools import product
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor

from engine.core.errors import PlaygroundError, notices
from engine.core.files import cache_folder
from engine.runtime.backends.cpu.decoder import CpuDecoder
from engine.runtime.backends.cpu.matrices import Packed
from engine.runtime.backends.cpu.target import VARIANT
from engine.runtime.backends.mapped import read_mapped, write_mapped
from engine.runtime.compiled import digest_of
from engine.runtime.decoder import Decoder, Layer, Shape
from engine.runtime.device import trim_heap
from engine.runtime.linear import Linear

Kept = TypeVar("Kept")

_PROJECTIONS = ("qkv", "out", "gate_up", "down")
_MATRIX_PARTS = ("weight", "scales", "channel_scale", "bias")
_LAYER_PARTS = ("attention_norm", "mlp_norm", "query_key_norm")
_SELDOM_READ = "embedding"  # the last in the file. A pass reads a few of its rows, and all else.


def cached_decoder(name: str, weights_key: str, build: Callable[[], Decoder]) -> Decoder:
    """The decoder that is kept under this name. If it is stale or torn, `build` makes it anew."""
    return _cached(name, weights_key, build, _to_tensors, _from_tensors)


def cached_matrices(
    name: str, weights_key: str, build: Callable[[], list[dict[str, Linear]]]
) -> list[dict[str, Linear]]:
    """The same, for the packed matrices of each layer."""
    return _cached(name, weights_key, build, _matrices_to_tensors, _matrices_from_tensors)


def cached_embedding(name: str, weights_key: str, read: Callable[[], Tensor]) -> Tensor:
    """The same, for an embedding. Only the rows that are used take memory."""
    return _cached(name, weights_key, read, lambda e: {_SELDOM_READ: e}, itemgetter(_SELDOM_READ))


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
    if tensors := read_mapped(path, key, _SELDOM_READ):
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
    tensors = read_mapped(path, key, _SELDOM_READ)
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
