"""Runs ModernBERT's passes on the same kernels as the decoder's."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from typing_extensions import override

from engine.runtime.backends.cpu import kernels
from engine.runtime.backends.cpu.attention import HIDDEN
from engine.runtime.backends.cpu.int8_attention import scratch_floats
from engine.runtime.backends.cpu.matrices import (
    THREADS,
    Packed,
    phase,
    product_phases,
    record,
    room_for_int8s,
    run,
)
from engine.runtime.backends.cpu.target import (
    BLOCK,
    CACHE_LINE,
    LANES,
    PANEL,
    WIDE_SUMS,
)
from engine.runtime.device import one_torch_thread
from engine.runtime.encoder import Encoder, PromptReader, fill_passes
from engine.runtime.linear import Linear, quantise_rows

_BLOCK_ROWS = 512  # that go through the products at once; more would not stay in the cache
_KEPT_ROWS = 2048  # a longer pass gets buffers of its own, which are freed after it


class _PassText(NamedTuple):
    """One text's share of a pass. Its keys and values go to `stores`, after the cached ones."""

    ids: Sequence[int]
    cached: int
    stores: Tensor


@dataclass
class _CachedPrompt:
    """A prompt's keys and values, with `room` for those of the rows that follow it."""

    stores: Tensor
    room: int
    states: Tensor | None = None


class _Threaded(Packed):
    """A packed matrix that runs on all threads. Outputs beyond its bias are padding."""

    def __call__(self, x: Tensor) -> Tensor:
        y = self.times(x, THREADS)
        return y if self.bias is None else y[:, : len(self.bias)] + self.bias


@dataclass(frozen=True)
class CpuEncoder(Encoder):
    """An encoder whose whole pass runs in the compiled kernels.

    It has no `forward`, and passes no gradients.
    """

    _lock: Lock = field(default_factory=Lock)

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
        int8s, scales = quantise_rows(self.embedding[padded].mul_(size))
        return _Threaded.of_int8s(int8s, scales[:, 0], 1 / size, self.output_bias[token_ids])

    @override
    def read_together(
        self, readers: Sequence[PromptReader], texts: Sequence[Sequence[int]]
    ) -> list[Tensor]:
        if not any(reader.prompt_ids for reader in readers):
            return self.read_batch(texts)
        shares, prompts = [], []
        for n, (reader, ids) in enumerate(zip(readers, texts, strict=True)):
            prompt, prompt_rows = reader.cached, len(reader.prompt_ids)
            # A text's keys follow its prompt's in one store, so two texts cannot share that.
            if prompt is None or len(ids) > prompt.room or reader in readers[:n]:
                room = len(ids) + prompt_rows // 4  # a form grows by as much as it copies
                prompt = _CachedPrompt(self.new_stores(len(self.layers), prompt_rows + room), room)
                shares.append(_PassText(reader.prompt_ids, 0, prompt.stores))
            shares.append(_PassText(ids, prompt_rows, prompt.stores))
            prompts.append(prompt)
        states, results = iter(self.run_pass(shares)), []
        for reader, prompt in zip(readers, prompts, strict=True):
            if prompt.states is None:
                prompt.states, reader.cached = next(states), prompt
            results.append(torch.cat([prompt.states, next(states)]))
        return results

    @override
    def read_batch(self, texts: Sequence[Sequence[int]]) -> list[Tensor]:
        states: list[Tensor] = []
        for group in fill_passes(texts, _BLOCK_ROWS):
            starts = [0, *accumulate(map(len, group))]
            # No key outlives its layer, so all layers take turns in one store.
            stores = self.new_stores(1, starts[-1]).expand(len(self.layers), -1, -1, -1, -1)
            places = zip(group, starts, strict=False)
            states += self.run_pass([_PassText(ids, 0, stores[:, :, :, at:]) for ids, at in places])
        return states

    def new_stores(self, layers: int, rows: int) -> Tensor:
        """Room for keys and values: [layers, 2, heads, capacity, head size]."""
        capacity = rows + LANES  # keys are read a whole tile or vector at a time
        return _buffer(layers, 2, self.heads, capacity, self.embedding.shape[1] // self.heads)

    def run_pass(self, texts: Sequence[_PassText]) -> Sequence[Tensor]:
        """Runs these texts in one pass, and returns each one's hidden states."""
        lengths = [len(text.ids) for text in texts]
        rows = sum(lengths)
        with self._lock:
            program = self._program if rows <= _KEPT_ROWS else _EncoderProgram(self, rows)
            return self.norm(program.run(self, texts), self.final_norm).split_with_sizes(lengths)

    @cached_property
    def _program(self) -> "_EncoderProgram":
        with torch.inference_mode(False):  # its buffers outlive this pass
            return _EncoderProgram(self, _KEPT_ROWS)


class _EncoderProgram:
    """The phases of a pass of up to `rows` rows, and the buffers whose addresses they hold."""

    def __init__(self, encoder: Encoder, rows: int) -> None:
        width, inner = encoder.layers[0].projections["down"].shape
        self._x, self._mixed = x, mixed = _buffer(2, rows + PANEL, width).unbind()
        self._widened = qkv, gated = [_buffer(_BLOCK_ROWS, n) for n in (3 * width, 2 * inner)]
        self._ones = torch.ones(width)
        attend = kernels.ATTEND_IN_INT8 if WIDE_SUMS else kernels.ATTEND
        phases = []
        for index, layer in enumerate(encoder.layers):
            matrices: dict[str, Any] = layer.projections
            # The first layer has no norm, and finds the embedded rows in `mixed`.
            reading = (kernels.NORM, x) if index else (kernels.QUANTISE, mixed)
            place = {"layer": index, "is_local": layer.is_local, "target": mixed}
            phases += [
                *product_phases(matrices["qkv"], *reading, kernels.MULTIPLY, qkv),
                phase(kernels.ROTATE, source=qkv, source_stride=qkv.shape[1], **place),
                phase(attend, channel_scale=self._ones, **place),
                *product_phases(matrices["out"], kernels.QUANTISE, mixed, kernels.ADD, x),
                *product_phases(matrices["gate_up"], kernels.NORM, x, kernels.MULTIPLY, gated),
                *product_phases(matrices["down"], kernels.GELU_GATE, gated, kernels.ADD, x),
            ]
        self._phases = np.concatenate(phases)

        reach, queries = encoder.local_reach, PANEL if WIDE_SUMS else LANES
        distances = torch.arange(-reach, reach + queries + BLOCK)[:, None] - torch.arange(queries)
        self._fixed: dict[str, Any] = {
            "heads": encoder.heads,
            "kv_heads": encoder.heads,
            "head_size": width // encoder.heads,
            "epsilon": encoder.norm_epsilon,
            "local_reach": reach,
            "local_mask": torch.where(distances.abs() <= reach, 0.0, HIDDEN),  # [keys, queries]
            "int8s": room_for_int8s(_BLOCK_ROWS, max(width, inner)),
            "row_stats": torch.empty(_BLOCK_ROWS, 2),
        }

    def run(self, encoder: Encoder, texts: Sequence[_PassText]) -> Tensor:
        """The rows that leave the last layer. The next pass overwrites them."""
        records, caches, rows, vectors = [], [], 0, 0
        for ids, cached, stores in texts:
            layout = {"first_row": rows, "rows": len(ids), "first_vector": vectors}
            layout |= {"cached": cached, "keys": cached + len(ids), "values": 4 * stores.stride(1)}
            layout["capacity"] = stores.stride(2) // stores.shape[4]
            records.append(record(kernels.TEXT, layout))
            caches.append(stores.data_ptr() + 4 * stores.stride(0) * np.arange(len(stores)))
            rows, vectors = rows + len(ids), vectors + -(-len(ids) // LANES)
        spans = [torch.arange(text.cached, text.cached + len(text.ids)) for text in texts]
        angles = encoder.rotary_angles(torch.cat(spans))
        most_keys = max(text.cached + len(text.ids) for text in texts)

        scratch = scratch_floats(self._fixed["head_size"], most_keys)

        x, embedded = self._x[:rows], self._mixed[:rows]
        embedded.copy_(encoder.embed(torch.tensor([i for t in texts for i in t.ids]).long()))
        # With no mean in the residual stream, the kernels' RMS norm is a layer norm.
        torch.sub(embedded, embedded.mean(-1, keepdim=True), out=x)
        run(
            self._phases_in_blocks(rows),
            THREADS,
            np.concatenate(records),
            np.stack(caches),
            rows=rows,
            first_window_row=rows,
            vectors=len(texts) if WIDE_SUMS else vectors,
            most_keys=most_keys,
            cosines=angles.cos().contiguous(),
            sines=angles.sin().contiguous(),
            scores=_buffer(THREADS, scratch),
            scratch_floats=scratch,
            **self._fixed,
        )
        return x

    def _phases_in_blocks(self, rows: int) -> Any:
        """Takes one block of rows after another through the phases between two attentions."""
        if (count := math.ceil(rows / _BLOCK_ROWS)) < 2:
            return self._phases
        bounds = np.arange(count + 1)[:, None] * rows // count
        blocks = np.tile(self._phases, (count, 1))  # [blocks, phases]
        blocks["first_row"], blocks["rows"] = bounds[:-1], np.diff(bounds, axis=0)
        for side in ("source", "target"):  # the other buffers hold only one block
            is_whole = np.isin(blocks[side], [self._x.data_ptr(), self._mixed.data_ptr()])
            blocks[side] += np.where(is_whole, 4 * self._x.stride(0) * bounds[:-1], 0)
        first, *others = np.split(blocks, np.flatnonzero(blocks[0]["kind"] >= kernels.ATTEND), 1)
        # Each later part starts with an attention, which runs once for all rows.
        parts = [first, *(piece for part in others for piece in (part[0, :1], part[:, 1:]))]
        return np.concatenate([part.ravel() for part in parts])


def _buffer(*shape: int) -> Tensor:
    """Room for floats that starts on a cache line. Unlike PyTorch, numpy asks for huge pages."""
    count = math.prod(shape)
    room = np.empty(count + CACHE_LINE // 4, np.float32)
    return torch.from_numpy(room[-room.ctypes.data % CACHE_LINE // 4 :][:count]).view(shape)
