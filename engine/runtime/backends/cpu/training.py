"""The kernels' products under PyTorch's autograd, one example to a core."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from typing_extensions import override

from engine.runtime.backends.cpu.matrices import THREADS, Packed
from engine.runtime.decoder import Decoder
from engine.runtime.device import float_precision, one_torch_thread
from engine.runtime.encoder import Encoder
from engine.runtime.linear import FrozenProduct, Int8Linear, Linear, softmax_gradient

_MOST_WORKERS = 8  # each holds an example's activations
_ATTENTION_ROWS = 64


class _BothWays(Linear):
    """Packed once for the product, and once more, transposed, for its gradient."""

    def __init__(self, matrix: Int8Linear) -> None:
        super().__init__(matrix.weight, matrix.bias)
        self._forward = Packed.of_int8s(matrix.weight, matrix.output_scale, matrix.channel_scale)

    @cached_property
    def _backward(self) -> Packed:
        return Packed.of_int8s(
            self.weight.t().contiguous(), self._forward.channel_scale, self._forward.scales
        )

    def __call__(self, x: Tensor) -> Tensor:
        y: Tensor = FrozenProduct.apply(x.reshape(-1, x.shape[-1]), self).view(*x.shape[:-1], -1)
        return y if self.bias is None else y + self.bias

    def product(self, rows: Tensor) -> Tensor:
        return self._forward.times(rows, threads=1)

    def input_gradient(self, gradient: Tensor) -> Tensor:
        return self._backward.times(gradient, threads=1)


class _Head(_BothWays):
    def __init__(self, matrix: Int8Linear) -> None:
        super().__init__(matrix)
        self._plain = matrix

    @override
    def input_gradient(self, gradient: Tensor) -> Tensor:
        return softmax_gradient(self._plain, gradient, super().input_gradient)


def _trainable(layers: list[Any]) -> list[Any]:
    """These layers with their int8 matrices on the kernels. Others stay as they are."""

    def trainable(matrix: Linear) -> Linear:
        return _BothWays(matrix) if isinstance(matrix, Int8Linear) else matrix

    return [
        replace(layer, projections={name: trainable(m) for name, m in layer.projections.items()})
        for layer in layers
    ]


@contextmanager
def _worker_context() -> Iterator[None]:
    """Keeps PyTorch to one thread, and lets it multiply in bfloat16 where that is fast."""
    products = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before = products.fp32_precision
    if float_precision(torch.device("cpu")) == "bfloat16":
        products.fp32_precision = "bf16"
    try:
        with one_torch_thread():
            yield
    finally:
        products.fp32_precision = before


def _plain_attention(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    """Two plain products, whose gradient on short texts beats that of PyTorch's fused kernel."""
    scores = (queries * queries.shape[-1] ** -0.5) @ keys.mT
    return scores.add_(bias).softmax(-1) @ values


@dataclass(frozen=True)
class TrainingEncoder(Encoder):
    """PyTorch's encoder, with its frozen matrices on the kernels."""

    @classmethod
    def beside(cls, encoder: Encoder) -> "TrainingEncoder":
        """An encoder for training that shares this one's other weights."""
        return replace(cls(**encoder.parts()), layers=_trainable(encoder.layers))

    @property
    @override
    def workers(self) -> int:
        return min(THREADS, _MOST_WORKERS)

    @override
    def pass_context(self) -> AbstractContextManager[None]:
        return _worker_context()

    @override
    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor) -> Tensor:
        bias = torch.where(visible, 0.0, -torch.inf)
        return _plain_attention(queries, keys, values, bias.to(queries.dtype))


@dataclass(frozen=True)
class TrainingDecoder(Decoder):
    """PyTorch's decoder, with its frozen matrices on the kernels."""

    @classmethod
    def beside(cls, decoder: Decoder) -> "TrainingDecoder":
        """A decoder for training that shares this one's other weights."""
        head = _Head(decoder.head) if isinstance(decoder.head, Int8Linear) else decoder.head
        return replace(cls(**decoder.parts()), layers=_trainable(decoder.layers), head=head)

    @property
    @override
    def path(self) -> str:
        return "tuned kernels"

    @property
    @override
    def workers(self) -> int:
        return min(THREADS, _MOST_WORKERS)

    @override
    def pass_context(self) -> AbstractContextManager[None]:
        return _worker_context()

    @override
    def _attention(self, queries: Tensor, keys: Tensor, values: Tensor, bias: Any) -> Tensor:
        if not queries.requires_grad:
            return super()._attention(queries, keys, values, bias)
        return _plain_attention(queries, keys, values, bias)

    def _attention_bias(self, visible: Tensor) -> list[tuple[Tensor, Tensor]]:
        """For each run of rows: the keys that any of them sees, and the bias on those."""
        runs = []
        for run in visible.split(_ATTENTION_ROWS, 1):
            seen = run.flatten(0, 1).any(0).nonzero()[:, 0]
            runs.append((seen, super()._attention_bias(run[:, :, seen])))
        return runs

    def _mix(self, queries: Tensor, keys: Tensor, values: Tensor, bias: Any) -> Tensor:
        mixed = []
        for run, (seen, run_bias) in zip(queries.split(_ATTENTION_ROWS, 2), bias, strict=True):
            mixed.append(
                super()._mix(
                    run, keys.index_select(2, seen), values.index_select(2, seen), run_bias
                )
            )
        return torch.cat(mixed, 1)
