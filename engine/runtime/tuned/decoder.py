"""Lays a decoder's matrices out for the kernels, and runs its passes on them."""

import ctypes
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from engine.runtime.cache import Cache
from engine.runtime.decoder import Decoder
from engine.runtime.linear import Linear, quantise_rows
from engine.runtime.lora import Lora
from engine.runtime.tuned import kernels
from engine.runtime.tuned.target import CHEAP_ROWS, FLOAT_TILE, GROUP, LANES, LEVEL_BYTES, PANEL

_MOST_THREADS = 12  # by then memory is the limit
_ROW_GROWTH = 64
_LEVEL = torch.int8 if LEVEL_BYTES == 1 else torch.int16
_THREADS = min(torch.get_num_threads(), _MOST_THREADS)
_helpers = ThreadPoolExecutor(max(_THREADS - 1, 1), "kernel")

if sys.platform == "win32":
    _yield_core = ctypes.windll.kernel32.SwitchToThread
else:
    _yield_core = ctypes.CDLL(None).sched_yield


class Packed(Linear):
    """int8 levels as [panels, inputs / GROUP, PANEL, GROUP], raised by 128 to be unsigned."""

    def __init__(self, levels: Tensor, scales: Tensor, gain: Tensor, bias: Tensor | None) -> None:
        self.shape, self.bias = levels.shape, bias
        self.scales, self.gain = scales.contiguous(), gain.contiguous()  # for outputs; for inputs
        panels = levels.view(-1, PANEL, levels.shape[1] // GROUP, GROUP).transpose(1, 2)
        self.weight = panels.contiguous().view(torch.uint8).bitwise_xor_(128)

    @classmethod
    def of(cls, matrix: Tensor, gain: Tensor) -> "Packed":
        levels, scales = quantise_rows(matrix.clone())
        return cls(levels, scales[:, 0], gain, None)


@dataclass
class _Plan:
    """The phases of a pass, and everything whose address they hold."""

    rows: int
    lora: Lora | None
    x: Tensor
    buffers: dict[str, Tensor]
    phases: Any


@dataclass
class _State:
    lock: Lock = field(default_factory=Lock)
    plan: _Plan | None = None
    adapter: dict[str, tuple[Packed, Packed]] = field(default_factory=dict)


@dataclass(frozen=True)
class TunedDecoder(Decoder):
    """Runs one sequence at a time, without gradients."""

    state: _State = field(default_factory=_State)

    @classmethod
    def take_over(cls, decoder: Decoder) -> "TunedDecoder":
        def packed(matrix: Any, norm: Tensor | None = None) -> Packed:
            gain = matrix.channel_scale * (1 if norm is None else norm)
            return Packed(matrix.weight, matrix.output_scale, gain, matrix.bias)

        for layer in decoder.layers:  # one at a time, so the two forms never both fill memory
            norms = {"qkv": layer.attention_norm, "gate_up": layer.mlp_norm}
            for name, matrix in layer.projections.items():
                layer.projections[name] = packed(matrix, norms.get(name))
        parts = decoder.parts()
        parts["head"] = packed(decoder.head)
        return cls(**parts)

    @property
    def path(self) -> str:
        return "tuned kernels"

    @property
    def cheap_rows(self) -> int:
        return CHEAP_ROWS

    @contextmanager
    def working(self) -> Iterator[None]:
        """PyTorch's idle threads spin, and would take the cores from ours."""
        before = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(before)

    def forward(
        self,
        x: Tensor,
        positions: Tensor,
        visible: Tensor | None,
        cache: Cache,
        lora: Lora | None = None,
        first_window_row: int = 0,
    ) -> Tensor:
        (rows,), shape = x.shape[1:2], self.shape
        if len(x) != 1:
            raise ValueError("the tuned decoder runs one sequence at a time")
        keys = cache.length + rows
        cache.reserve(keys + FLOAT_TILE)  # scores are computed a whole tile of keys at a time
        seen = np.ones((rows, keys), bool) if visible is None else visible[0].contiguous().numpy()
        masks, reaches = kernels.lay_out_mask(seen, shape.heads // shape.kv_heads)
        angles = positions[0, :, None].float() * self.rotary_frequencies
        cosines, sines = angles.cos() * self.rotary_scale, angles.sin() * self.rotary_scale
        scores = torch.empty(_THREADS, shape.head_size + keys + FLOAT_TILE, LANES)
        with self.state.lock:
            plan = self._plan_for(rows, lora)
            plan.x[:rows] = x[0]
            _run(
                plan.phases,
                [store.data_ptr() for store in cache.layers],
                rows=rows,
                first_window_row=rows if lora is None else first_window_row,
                cached=cache.length,
                capacity=cache.layers[0].shape[3],
                keys=keys,
                heads=shape.heads,
                kv_heads=shape.kv_heads,
                head_size=shape.head_size,
                epsilon=shape.norm_epsilon,
                masks=masks.ctypes.data,
                reaches=reaches.ctypes.data,
                cosines=cosines,
                sines=sines,
                scores=scores,
                **{name: plan.buffers[name] for name in _PASS_BUFFERS},
            )
            return self._norm(plan.x[None, :rows], self.final_norm)

    def logits(self, hidden: Tensor) -> Tensor:
        head: Any = self.head
        source = hidden.reshape(-1, hidden.shape[-1]).contiguous()
        rows, target = len(source), torch.empty(len(source), head.shape[0])
        phases = _product(head, kernels.QUANTISE, source, kernels.MULTIPLY, target)
        levels, facts = torch.empty(source.shape, dtype=_LEVEL), torch.empty(rows, 2)
        _run(
            np.concatenate(phases), [], rows=rows, first_window_row=rows, levels=levels, facts=facts
        )
        return target.view(*hidden.shape[:-1], -1)

    def _plan_for(self, rows: int, lora: Lora | None) -> _Plan:
        state, plan = self.state, self.state.plan
        known = plan.lora if plan else None
        if lora is not None and lora is not known:
            state.adapter, plan = self._pack_adapter(lora), None
        if plan is None or rows > plan.rows:
            # Buffers outlive this pass, which may be running in inference mode.
            with torch.inference_mode(False):
                state.plan = plan = self._new_plan(rows + _ROW_GROWTH, lora or known)
        return plan

    def _pack_adapter(self, lora: Lora) -> dict[str, tuple[Packed, Packed]]:
        packed = {}
        for index, layer in enumerate(self.layers):
            norms = {"qkv": layer.attention_norm, "gate_up": layer.mlp_norm}
            matrix: Any
            for name, matrix in layer.projections.items():
                key = f"layers.{index}.{name}"
                a, b = lora.tensors[f"{key}.a"], lora.tensors[f"{key}.b"]
                # A reads the rows as they were quantised for the base's matrix.
                a = (a * norms.get(name, 1) / matrix.gain).nan_to_num(0, 0, 0)
                a, b = F.pad(a, (0, 0, 0, -len(a) % PANEL)), F.pad(b, (0, -len(a) % LANES))
                packed[key] = Packed.of(a, matrix.gain), Packed.of(b, torch.ones(b.shape[1]))
        return packed

    def _new_plan(self, rows: int, lora: Lora | None) -> _Plan:
        shape, adapter, first = self.shape, self.state.adapter, self.layers[0].projections
        x = torch.empty(rows, self.embedding.shape[1])
        low_width = max((a.shape[0] for a, _ in adapter.values()), default=0)
        buffers = {
            "qkv": torch.empty(rows, first["qkv"].shape[0]),
            "mixed": torch.empty(rows, first["out"].shape[1]),
            "gate_up": torch.empty(rows, first["gate_up"].shape[0]),
            "queries": torch.zeros(rows + LANES, shape.heads, shape.head_size),
            "levels": torch.empty(rows, max(m.shape[1] for m in first.values()), dtype=_LEVEL),
            "facts": torch.empty(rows, 2),
            "low_floats": torch.empty(rows, low_width),
            "low_levels": torch.empty(rows, low_width, dtype=_LEVEL),
            "low_facts": torch.empty(rows, 2),
        }
        qkv, mixed, gate_up = buffers["qkv"], buffers["mixed"], buffers["gate_up"]
        products = {
            "qkv": (kernels.NORM, x, kernels.MULTIPLY, qkv),
            "out": (kernels.QUANTISE, mixed, kernels.ADD, x),
            "gate_up": (kernels.NORM, x, kernels.MULTIPLY, gate_up),
            "down": (kernels.GATE, gate_up, kernels.ADD, x),
        }
        phases = []
        for index, layer in enumerate(self.layers):
            for name, route in products.items():
                matrix: Any = layer.projections[name]
                phases += _product(matrix, *route, adapter.get(f"layers.{index}.{name}"))
                if name == "qkv":
                    rotation = {"source": qkv, "source_stride": qkv.shape[1], "bias": matrix.bias}
                    phases += [
                        _phase(kernels.ROTATE, layer=index, gain=layer.query_key_norm, **rotation),
                        _phase(kernels.ATTEND, layer=index, target=mixed),
                    ]
        return _Plan(rows, lora, x, buffers, np.concatenate(phases))


_PASS_BUFFERS = ("queries", "levels", "facts", "low_floats", "low_levels", "low_facts")


def _product(
    matrix: Packed,
    preparation: int,
    source: Tensor,
    kind: int,
    target: Tensor,
    adapter: tuple[Packed, Packed] | None = None,
) -> list[Any]:
    outputs, inputs = matrix.shape
    down: dict[str, Any] = {}
    up: dict[str, Any] = {}
    if adapter:
        a, b = adapter
        down = {"low_levels": a.weight, "low_scales": a.scales, "low_gain": b.gain}
        up = {"low_levels": b.weight, "low_scales": b.scales}
        down["low_size"] = up["low_size"] = b.shape[1]
    reading = {"source": source, "source_stride": source.shape[1], "gain": matrix.gain}
    writing = {
        "target": target,
        "outputs": outputs,
        "levels": matrix.weight,
        "scales": matrix.scales,
    }
    return [
        _phase(preparation, inputs=inputs, **reading, **down),
        _phase(kind, inputs=inputs, **writing, **up),
    ]


def _record(kind: Any, values: dict[str, Any]) -> Any:
    """A tensor stands for its address, and whatever is missing is 0."""
    given = map(values.get, kind.names)
    return np.array([tuple(v.data_ptr() if isinstance(v, Tensor) else v or 0 for v in given)], kind)


def _phase(kind: int, **values: Any) -> Any:
    return _record(kernels.PHASE, values | {"kind": kind})


def _run(phases: Any, caches: list[int], **values: Any) -> None:
    """A helper that comes late finds every task taken, so nobody waits for it."""
    system = {"threads": _THREADS, "yield_core": ctypes.cast(_yield_core, ctypes.c_void_p).value}
    counters = np.zeros(len(phases) * (_THREADS + 1) * kernels.CACHE_LINE // 8, np.int64)
    work = phases, _record(kernels.PASS, values | system), np.array(caches, np.int64), counters
    try:
        for thread in range(1, _THREADS):
            _helpers.submit(kernels.run_phases, *work, thread)
    finally:  # even on Ctrl-C: helpers must not write into buffers that have been freed
        kernels.run_phases(*work, 0)
