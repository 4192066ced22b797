"""Training in bfloat16 on Intel's matrix units (AMX), which outrun our int8 kernels on many rows.

PyTorch's own product rearranges a matrix for those units at every call, which takes about as long
as the arithmetic. A frozen matrix is rearranged only once here.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from typing_extensions import override

from engine.runtime.linear import FrozenProduct, Linear

_USUAL_ROWS = 256  # a hint to oneDNN, for choosing the layout


class AmxLinear(Linear):
    """Laid out once for the product, and once more, transposed, for its gradient."""

    def __init__(self, matrix: Linear) -> None:
        super().__init__(matrix.weight.to("meta"), matrix.bias)  # the first layout is let go
        self._forward = _laid_out(matrix.weight)

    @cached_property
    def _backward(self) -> Tensor:
        return _laid_out(self._forward.to_dense().t().contiguous())

    @override
    def __call__(self, x: Tensor) -> Tensor:
        y: Tensor = FrozenProduct.apply(x.reshape(-1, x.shape[-1]), self).view(*x.shape[:-1], -1)
        return y if self.bias is None else y + self.bias

    def product(self, rows: Tensor) -> Tensor:
        """From [rows, inputs] to [rows, outputs], without the bias."""
        return _times(rows, self._forward)

    def input_gradient(self, gradient: Tensor) -> Tensor:
        """The gradient for the product's input."""
        return _times(gradient, self._backward)


def amx_layers(layers: list[Any]) -> list[Any]:
    """An encoder's or a decoder's layers, with their matrices laid out for AMX."""
    return [
        replace(layer, projections={name: AmxLinear(m) for name, m in layer.projections.items()})
        for layer in layers
    ]


def _laid_out(weight: Tensor) -> Tensor:
    laid_out: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
    return laid_out


def _times(rows: Tensor, laid_out: Tensor) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(
        rows.contiguous(), laid_out, None, "none", [], ""
    )
    return product
