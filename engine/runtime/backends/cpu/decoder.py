"""Runs a decoder's whole passes on the kernels."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from typing_extensions import override

from engine.runtime.backends.cpu import kernels
from engine.runtime.backends.cpu.attention import lay_out_mask
from engine.runtime.backends.cpu.matrices import (
    THREADS,
    Packed,
    phase,
    product_phases,
    record,
    room_for_int8s,
    run,
)
from engine.runtime.backends.cpu.target import BLOCK, FLOAT_TILE, LANES, PANEL
from engine.runtime.cache import Cache
from engine.runtime.decoder import Decoder, Rows
from engine.runtime.device import one_torch_thread
from engine.runtime.lora import Lora

_ROW_GROWTH = 64
_KEY_SLACK = FLOAT_TILE  # scores are computed a whole tile of keys at a time
_PASS_BUFFERS = ("int8s", "row_stats", "lora_floats", "lora_int8s", "lora_row_stats")


@dataclass
class _Program:
    """The phases of a pass, and everything whose address they hold."""

    rows: int
    lora: Lora | None
    x: Tensor
    buffers: dict[str, Tensor]
    phases: Any


@dataclass
class _State:
    lock: Lock = field(default_factory=Lock)
    program: _Program | None = None
    adapter: dict[str, tuple[Packed, Packed]] = field(default_factory=dict)


@dataclass(frozen=True)
class CpuDecoder(Decoder):
    """A decoder whose whole pass runs in the compiled kernels.

    It passes no gradients.
    """

    state: _State = field(default_factory=_State)

    @classmethod
    def take_over(cls, decoder: Decoder) -> "CpuDecoder":
        """Packs a calibrated decoder's matrices in place."""
        for layer in decoder.layers:  # one at a time, so the two forms never both fill memory
            norms = {"qkv": layer.attention_norm, "gate_up": layer.mlp_norm}
            for name, matrix in layer.projections.items():
                layer.projections[name] = Packed.take_over(matrix, norms.get(name))
        parts = decoder.parts()
        parts["head"] = Packed.take_over(decoder.head)
        return cls(**parts)

    @property
    @override
    def path(self) -> str:
        return "tuned kernels"

    @property
    @override
    def shares_passes(self) -> bool:
        return True

    @override
    def pass_context(self) -> AbstractContextManager[None]:
        return one_torch_thread()

    @override
    def forward(
        self,
        x: Tensor,
        positions: Tensor,
        visible: Tensor | None,
        cache: Cache,
        lora: Lora | None = None,
        first_window_row: int = 0,
    ) -> Tensor:
        batch, rows, _ = x.shape
        cache.reserve(cache.length + rows + _KEY_SLACK)
        texts = []
        for n in range(batch):
            share = cache.of_sequence(n) if batch > 1 else cache
            seen = torch.ones(rows, cache.length + rows) > 0 if visible is None else visible[n]
            texts.append(Rows(x[n], positions[n], seen, share, first_window_row))
        return torch.stack([*self.forward_together(texts, lora)])

    @override
    def forward_together(self, texts: Sequence[Rows], lora: Lora | None) -> Sequence[Tensor]:
        shape, sizes = self.shape, [len(text.x) for text in texts]
        rows, group = sum(sizes), shape.heads // shape.kv_heads
        adapted, records, caches, masks = np.zeros(rows, np.float32), [], [], []
        first_row = vectors = 0
        for text, size in zip(texts, sizes, strict=True):
            cache = text.cache
            cache.reserve(cache.length + size + _KEY_SLACK)
            seen, store = text.visible.numpy(), cache.layers[0]
            padding = min(int(seen.any(0).argmax()), cache.length)
            mask, reaches = lay_out_mask(np.ascontiguousarray(seen[:, padding:]), group)
            masks += [mask, reaches]
            layout = {
                "first_row": first_row,
                "rows": size,
                "first_vector": vectors,
                "cached": cache.length - padding,
                "capacity": store.shape[3],
                "values": 4 * store.stride(0),
                "keys": mask.shape[1],
                "masks": mask.ctypes.data,
                "reaches": reaches.ctypes.data,
            }
            records.append(record(kernels.TEXT, layout))
            caches.append(
                [part.data_ptr() + 4 * padding * shape.head_size for part in cache.layers]
            )
            adapted[first_row + text.first_window_row : first_row + size] = lora is not None
            first_row, vectors = first_row + size, vectors + len(mask)
        most_keys = max(text.visible.shape[1] for text in texts)
        angles = torch.cat([text.positions for text in texts])[:, None] * self.rotary_frequencies
        with self.state.lock:
            program = self._program_for(rows, lora)
            torch.cat([text.x for text in texts], out=program.x[:rows])
            run(
                program.phases,
                THREADS,
                np.concatenate(records),
                np.array(caches, np.int64),
                rows=rows,
                first_window_row=int(adapted.argmax()) if adapted.any() else rows,
                vectors=vectors,
                most_keys=most_keys,
                heads=shape.heads,
                kv_heads=shape.kv_heads,
                head_size=shape.head_size,
                epsilon=shape.norm_epsilon,
                adapted=adapted.ctypes.data,
                cosines=angles.cos() * self.rotary_scale,
                sines=angles.sin() * self.rotary_scale,
                scores=torch.empty(THREADS, shape.head_size + most_keys + FLOAT_TILE, LANES),
                **{name: program.buffers[name] for name in _PASS_BUFFERS},
            )
            return program.x[:rows].clone().split(sizes)

    @override
    def logits(self, hidden: Tensor) -> Tensor:
        head: Any = self.head
        logits: Tensor = head.times(hidden.reshape(-1, hidden.shape[-1]), THREADS)
        return logits.view(*hidden.shape[:-1], -1)

    def _program_for(self, rows: int, lora: Lora | None) -> _Program:
        state, program = self.state, self.state.program
        known = program.lora if program else None
        if lora is not None and lora is not known:
            state.adapter, program = self._pack_adapter(lora), None
        if program is None or rows > program.rows:
            # Buffers outlive this pass, which may be running in inference mode.
            with torch.inference_mode(False):
                state.program = program = self._new_program(rows + _ROW_GROWTH, lora or known)
        return program

    def _pack_adapter(self, lora: Lora) -> dict[str, tuple[Packed, Packed]]:
        packed = {}
        for index, layer in enumerate(self.layers):
            norms = {"qkv": layer.attention_norm, "gate_up": layer.mlp_norm}
            matrix: Any
            for name, matrix in layer.projections.items():
                key = f"layers.{index}.{name}"
                a, b = lora.tensors[f"{key}.a"], lora.tensors[f"{key}.b"]
                # A reads the rows as they were quantised for the base's matrix.
                a = (a * norms.get(name, 1) / matrix.channel_scale).nan_to_num(0, 0, 0)
                a, b = F.pad(a, (0, 0, 0, -len(a) % PANEL)), F.pad(b, (0, -len(a) % BLOCK))
                packed[key] = (
                    Packed.of(a, matrix.channel_scale),
                    Packed.of(b, torch.ones(b.shape[1])),
                )
        return packed

    def _new_program(self, rows: int, lora: Lora | None) -> _Program:
        adapter, first = self.state.adapter, self.layers[0].projections
        x = torch.empty(rows, self.embedding.shape[1])
        lora_width = max((a.shape[0] for a, _ in adapter.values()), default=0)
        buffers = {
            "qkv": torch.empty(rows, first["qkv"].shape[0]),
            "mixed": torch.empty(rows, first["out"].shape[1]),
            "gate_up": torch.empty(rows, first["gate_up"].shape[0]),
            "int8s": room_for_int8s(rows, max(m.shape[1] for m in first.values())),
            "row_stats": torch.empty(rows, 2),
            "lora_floats": torch.empty(rows, lora_width),
            "lora_int8s": room_for_int8s(rows, lora_width),
            "lora_row_stats": torch.empty(rows, 2),
        }
        qkv, mixed, gate_up = buffers["qkv"], buffers["mixed"], buffers["gate_up"]
        products = {
            "qkv": (kernels.NORM, x, kernels.MULTIPLY, qkv),
            "out": (kernels.QUANTISE, mixed, kernels.ADD, x),
            "gate_up": (kernels.NORM, x, kernels.MULTIPLY, gate_up),
            "down": (kernels.SILU_GATE, gate_up, kernels.ADD, x),
        }
        phases = []
        for index, layer in enumerate(self.layers):
            for name, route in products.items():
                matrix: Any = layer.projections[name]
                phases += product_phases(matrix, *route, adapter.get(f"layers.{index}.{name}"))
                if name == "qkv":
                    rotation = {"source": qkv, "source_stride": qkv.shape[1], "bias": matrix.bias}
                    phases += [
                        phase(
                            kernels.ROTATE,
                            layer=index,
                            target=mixed,
                            channel_scale=layer.query_key_norm,
                            **rotation,
                        ),
                        phase(kernels.ATTEND, layer=index, target=mixed),
                    ]
        last = {"source": x, "inputs": x.shape[1], "channel_scale": self.final_norm}
        phases.append(phase(kernels.FINAL_NORM, **last))
        return _Program(rows, lora, x, buffers, np.concatenate(phases))
