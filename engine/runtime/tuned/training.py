"""The kernels' products under PyTorch's autograd, one example to a core."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from engine.runtime.decoder import Decoder
from engine.runtime.linear import Int8Linear, Int8Product, Linear, softmax_gradient
from engine.runtime.tuned.matrices import THREADS, Packed, one_torch_thread

_MOST_WORKERS = 8  # each holds an example's activations
_ATTENTION_ROWS = 64


class _BothWays(Linear):
    """Packed once for the product, and once more, transposed, for its gradient."""

    def __init__(self, matrix: Int8Linear) -> None:
        super().__init__(matrix.weight, matrix.bias)
        self._forward = Packed(matrix.weight, matrix.output_scale, matrix.channel_scale, None)

    @cached_property
    def _backward(self) -> Packed:
        return Packed(self.weight.t().contiguous(), self._forward.gain, self._forward.scales, None)

    def __call__(self, x: Tensor) -> Tensor:
        y: Tensor = Int8Product.apply(x.reshape(-1, x.shape[-1]), self).view(*x.shape[:-1], -1)
        return y if self.bias is None else y + self.bias

    def product(self, rows: Tensor) -> Tensor:
        return self._forward.times(rows, threads=1)

    def input_gradient(self, gradient: Tensor) -> Tensor:
        return self._backward.times(gradient, threads=1)


class _Head(_BothWays):
    def __init__(self, matrix: Int8Linear) -> None:
        super().__init__(matrix)
        self._plain = matrix

    def input_gradient(self, gradient: Tensor) -> Tensor:
        return softmax_gradient(self._plain, gradient, super().input_gradient)


@dataclass(frozen=True)
class TrainingDecoder(Decoder):
    @classmethod
    def beside(cls, decoder: Decoder) -> "TrainingDecoder":
        matrix: Any
        parts: dict[str, Any] = decoder.parts() | {"layers": []}
        for layer in decoder.layers:
            projections: dict[str, Linear] = {}
            for name, matrix in layer.projections.items():
                projections[name] = _BothWays(matrix)
            parts["layers"].append(replace(layer, projections=projections))
        parts["head"] = _Head(parts["head"])
        return cls(**parts)

    @property
    def path(self) -> str:
        return "tuned kernels"

    @property
    def workers(self) -> int:
        return min(THREADS, _MOST_WORKERS)

    def working(self) -> AbstractContextManager[None]:
        return one_torch_thread()

    def _attention_bias(self, visible: Tensor) -> list[tuple[Tensor, Tensor]]:
        """For each run of rows: the keys that any of them sees, and the bias on those."""
        runs = []
        for run in visible.split(_ATTENTION_ROWS, 1):
            seen = run.flatten(0, 1).any(0).nonzero()[:, 0]
            runs.append((seen, super()._attention_bias(run[:, :, seen])))
        return runs

    def _mix(self, queries: Tensor, keys: Tensor, values: Tensor, bias: Any) -> Tensor:
        mixed = []
        for run, (seen, own) in zip(queries.split(_ATTENTION_ROWS, 2), bias, strict=True):
            mixed.append(
                super()._mix(run, keys.index_select(2, seen), values.index_select(2, seen), own)
            )
        return torch.cat(mixed, 1)
