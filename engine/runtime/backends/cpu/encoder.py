"""Runs ModernBERT's passes on the same kernels as the decoder's."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from typing_extensions import override

from engine.runtime.backends.cpu import kernels
from engine.runtime.backends.cpu.matrices import (
    THREADS,
    Packed,
    phase,
    product_phases,
    record,
    room_for_int8s,
    run,
)
from engine.runtime.backends.cpu.target import FLOAT_TILE, LANES, PANEL
from engine.runtime.device import one_torch_thread
from engine.runtime.encoder import Encoder
from engine.runtime.linear import Linear, quantise_rows


class _Threaded(Packed):
    """A packed matrix that runs on all threads. Outputs beyond its bias are padding."""

    def __call__(self, x: Tensor) -> Tensor:
        y = self.times(x, THREADS)
        return y if self.bias is None else y[:, : len(self.bias)] + self.bias


@dataclass(frozen=True)
class CpuEncoder(Encoder):
    """An encoder whose whole pass runs in the compiled kernels.

    Use it through `reader` alone. It passes no gradients.
    """

    @classmethod
    def take_over(cls, encoder: Encoder) -> "CpuEncoder":
        """Packs a calibrated encoder's matrices in place."""
        for layer in encoder.layers:
            norms = {"qkv": layer.attention_norm, "gate_up": layer.mlp_norm}
            for name, matrix in layer.projections.items():
                layer.projections[name] = Packed.take_over(matrix, norms.get(name))
        return cls(**encoder.parts())

    @override
    def pass_context(self) -> AbstractContextManager[None]:
        return one_torch_thread()

    @override
    def output_layer(self, token_ids: Tensor) -> Linear:
        padded = torch.cat([token_ids, token_ids.new_zeros(-len(token_ids) % PANEL)])
        # Dividing by the last norm's weights evens out the channels, as calibrating would.
        size = self.head_norm.abs().clamp_min(1e-3)
        int8s, scales = quantise_rows(self.embedding[padded] * size)
        return _Threaded.of_int8s(int8s, scales[:, 0], 1 / size, self.output_bias[token_ids])

    @override
    def reader(self, prompt_ids: Sequence[int]) -> Callable[[Sequence[int]], Tensor]:
        return _Reader(self, prompt_ids)


class _Reader:
    """Keeps a prompt's keys and values, and runs passes over the rows that follow it."""

    def __init__(self, encoder: CpuEncoder, prompt_ids: Sequence[int]) -> None:
        self._encoder, self._prompt_ids = encoder, prompt_ids
        self._pass: _Pass | None = None
        self._stores = self._prompt_states = torch.empty(0)
        self._room = 0  # for rows after the prompt

    def __call__(self, ids: Sequence[int]) -> Tensor:
        encoder, cached = self._encoder, len(self._prompt_ids)
        if len(ids) > self._room:
            self._room = len(ids) + cached // 4  # a form grows by as much as it copies
            head_size = encoder.embedding.shape[1] // encoder.heads
            capacity = cached + self._room + FLOAT_TILE  # scores take a tile of keys at a time
            self._stores = torch.zeros(len(encoder.layers), 2, encoder.heads, capacity, head_size)
            if cached:
                self._prompt_states = _Pass(encoder, self._stores, 0, cached)(self._prompt_ids)
        if self._pass is None or self._pass.rows != len(ids):
            self._pass = _Pass(encoder, self._stores, cached, len(ids))
        return torch.cat([self._prompt_states, self._pass(ids)])


class _Pass:
    """A pass of a fixed shape, laid out once. `stores`: [layers, 2, heads, capacity, head size]."""

    def __init__(self, encoder: CpuEncoder, stores: Tensor, cached: int, rows: int) -> None:
        self.rows, self._encoder, self._stores = rows, encoder, stores
        heads, capacity, head_size = stores.shape[2:]
        width, inner = encoder.layers[0].projections["down"].shape
        sizes = {
            "x": width,
            "embedded": width,
            "qkv": 3 * width,
            "mixed": width,
            "gated": 2 * inner,
        }
        self._buffers = {name: torch.empty(rows, size) for name, size in sizes.items()}
        self._phases = np.concatenate(self._lay_out_phases())

        positions = torch.arange(cached + rows)
        seen = encoder.visibility(positions)[:, cached:].contiguous().numpy()
        laid_out = [kernels.lay_out_mask(own, 1) for own in seen]
        self._masks, self._reaches = map(np.concatenate, zip(*laid_out, strict=True))
        text = {"rows": rows, "cached": cached, "capacity": capacity, "keys": cached + rows}
        text |= {"masks": self._masks.ctypes.data, "reaches": self._reaches.ctypes.data}
        self._text = record(kernels.TEXT, text | {"values": 4 * stores.stride(1)})
        self._caches = np.array([[store.data_ptr() for store in stores]], np.int64)

        angles, vectors = encoder.rotary_angles(positions[cached:]), len(self._masks) // 2
        self._arguments: dict[str, Any] = {
            "rows": rows,
            "first_window_row": rows,
            "vectors": vectors,
            "most_keys": cached + rows,
            "heads": heads,
            "kv_heads": heads,
            "head_size": head_size,
            "epsilon": encoder.norm_epsilon,
            "cosines": angles.cos().contiguous(),
            "sines": angles.sin().contiguous(),
            "queries": torch.zeros(heads, vectors, head_size, LANES),
            "scores": torch.empty(THREADS, head_size + cached + rows + FLOAT_TILE, LANES),
            "int8s": room_for_int8s(rows, max(width, inner)),
            "row_stats": torch.empty(rows, 2),
        }

    def __call__(self, ids: Sequence[int]) -> Tensor:
        embedded, x = self._buffers["embedded"], self._buffers["x"]
        embedded.copy_(self._encoder.embed(torch.tensor(ids)))
        # With no mean in the residual stream, the kernels' RMS norm is a layer norm.
        torch.sub(embedded, embedded.mean(-1, keepdim=True), out=x)
        run(self._phases, THREADS, self._text, self._caches, **self._arguments)
        return self._encoder.norm(x, self._encoder.final_norm)

    def _lay_out_phases(self) -> list[Any]:
        x, embedded, qkv, mixed, gated = self._buffers.values()
        phases = []
        for index, layer in enumerate(self._encoder.layers):
            matrices: dict[str, Any] = layer.projections
            reading = (
                (kernels.QUANTISE, embedded) if layer.attention_norm is None else (kernels.NORM, x)
            )
            place = {"layer": index, "is_local": layer.is_local}
            phases += [
                *product_phases(matrices["qkv"], *reading, kernels.MULTIPLY, qkv),
                phase(kernels.ROTATE, source=qkv, source_stride=qkv.shape[1], **place),
                phase(kernels.ATTEND, target=mixed, **place),
                *product_phases(matrices["out"], kernels.QUANTISE, mixed, kernels.ADD, x),
                *product_phases(matrices["gate_up"], kernels.NORM, x, kernels.MULTIPLY, gated),
                *product_phases(matrices["down"], kernels.GELU_GATE, gated, kernels.ADD, x),
            ]
        return phases
