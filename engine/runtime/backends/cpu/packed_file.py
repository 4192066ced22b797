"""Keeps a decoder's quantised, packed weights in the cache folder, so that a start is quick."""

from collections.abc import Callable, Mapping
from dataclasses import astuple
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from engine.core.errors import PlaygroundError, notices
from engine.core.files import cache_folder
from engine.runtime.backends.cpu.decoder import CpuDecoder
from engine.runtime.backends.cpu.mapped import read_mapped, write_mapped
from engine.runtime.backends.cpu.matrices import Packed
from engine.runtime.backends.cpu.target import VARIANT
from engine.runtime.compiled import digest_of
from engine.runtime.decoder import Decoder, Layer, Shape
from engine.runtime.device import trim_heap

_PROJECTIONS = ("qkv", "out", "gate_up", "down")
_MATRIX_PARTS = ("weight", "scales", "channel_scale", "bias")
_LAYER_PARTS = ("attention_norm", "mlp_norm", "query_key_norm")
_SELDOM_READ = "embedding"  # the last in the file. A pass reads a few of its rows, and all else.


def cached_decoder(name: str, weights_key: str, build: Callable[[], Decoder]) -> Decoder:
    """The decoder that is kept under this name. If it is stale or torn, `build` makes it anew.

    A model has one file for each kind of processor, so a stale one is replaced and not left behind.
    """
    path = cache_folder() / "weights" / f"{name}{VARIANT}.packed"
    runtime = Path(__file__).parents[2]
    key = weights_key + digest_of([*runtime.glob("*.py"), *Path(__file__).parent.glob("*.py")])
    if tensors := read_mapped(path, key, _SELDOM_READ):
        return _from_tensors(tensors)
    decoder = build()
    if not isinstance(decoder, CpuDecoder):  # the kernels do not suit its shape
        return decoder
    try:
        write_mapped(path, key, _to_tensors(decoder))
    except PlaygroundError as error:
        notices.warning(f"The next start will be as slow as this one. {error}")
        return decoder
    del decoder  # or memory would hold the weights twice
    trim_heap()
    tensors = read_mapped(path, key, _SELDOM_READ)
    return _from_tensors(tensors) if tensors else build()


def _to_tensors(decoder: CpuDecoder) -> dict[str, Tensor]:
    def parts(prefix: str, owner: Any, names: tuple[str, ...]) -> dict[str, Tensor | None]:
        return {f"{prefix}.{name}": getattr(owner, name) for name in names}

    numbers = [*astuple(decoder.shape), decoder.rotary_scale, len(decoder.layers)]
    found: dict[str, Tensor | None] = {}
    for index, layer in enumerate(decoder.layers):
        found |= parts(str(index), layer, _LAYER_PARTS)
        for name in _PROJECTIONS:
            found |= parts(f"{index}.{name}", layer.projections[name], _MATRIX_PARTS)
    found |= parts("head", decoder.head, _MATRIX_PARTS) | {
        "numbers": torch.tensor(numbers, dtype=torch.float64),
        "final_norm": decoder.final_norm,
        "rotary_frequencies": decoder.rotary_frequencies,
        "embedding": decoder.embedding,
    }
    return {name: tensor for name, tensor in found.items() if tensor is not None}


def _from_tensors(tensors: Mapping[str, Tensor]) -> CpuDecoder:
    def parts(prefix: str, names: tuple[str, ...]) -> dict[str, Any]:
        return {name: tensors.get(f"{prefix}.{name}") for name in names}

    def matrix(prefix: str) -> Packed:
        return Packed(**parts(prefix, _MATRIX_PARTS))

    heads, kv_heads, head_size, epsilon, rotary_scale, layers = tensors["numbers"].tolist()
    return CpuDecoder(
        shape=Shape(int(heads), int(kv_heads), int(head_size), epsilon),
        embedding=tensors["embedding"],
        layers=[
            Layer(
                projections={name: matrix(f"{index}.{name}") for name in _PROJECTIONS},
                **parts(str(index), _LAYER_PARTS),
            )
            for index in range(int(layers))
        ],
        final_norm=tensors["final_norm"],
        head=matrix("head"),
        rotary_frequencies=tensors["rotary_frequencies"],
        rotary_scale=rotary_scale,
    )
