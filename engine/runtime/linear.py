"""Frozen matrices, in floating point or int8. Both pass gradients to their input."""

from collections.abc import Callable
from typing import Any, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor
from typing_extensions import override

from engine.runtime.device import cpu_has_vnni

_EXACT_GRADIENTS = 32  # of the head's, in a row
_WIDE_INPUTS = 1024  # the narrower built-in models lose little without stronger smoothing
_SPIKY_ROWS = 4
_MOST_ROW_ERROR = 0.05
# On an M1 or M2, a product that sums 32,767 terms can be silently wrong (PyTorch issue 193487).
# The gradient through the head sums one for each token of the vocabulary.
_MISCOUNTS_LONG_SUMS, _SAFE_SUM = ("mps",), 16384


class Linear:
    """A frozen matrix, in floating point."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self.weight = weight  # [outputs, inputs]
        self.bias = bias
        self.shape = weight.shape

    def __call__(self, x: Tensor) -> Tensor:
        """From [..., inputs] to [..., outputs]."""
        if x.requires_grad and x.device.type in _MISCOUNTS_LONG_SUMS and self.bias is None:
            return torch.cat([F.linear(x, part) for part in self.weight.split(_SAFE_SUM)], -1)
        return F.linear(x, self.weight, self.bias)


class Int8Linear(Linear):
    """int8 weights times int8 activations, with one scale per output and one per input row.

    The first call calibrates: it runs in floating point, notes which input channels are large,
    and moves part of their scale into the weights (SmoothQuant, arXiv 2211.10438).
    """

    channel_scale: Tensor  # [inputs]
    output_scale: Tensor  # [outputs]

    def __init__(self, read: Callable[[], Tensor], shape: torch.Size, bias: Tensor | None) -> None:
        """The matrix is read at that first call, so a model is never in memory unquantised."""
        super().__init__(torch.empty(shape, device="meta"), bias)
        self._read: Callable[[], Tensor] | None = read

    def __call__(self, x: Tensor) -> Tensor:
        """From [..., inputs] to [..., outputs]."""
        rows = x.reshape(-1, x.shape[-1])
        if self._read:
            y, self._read = self._calibrate(rows, self._read()), None
        elif rows.requires_grad:
            y = FrozenProduct.apply(rows, self)
        else:
            y = self.product(rows)
        if self.bias is not None:
            y = y + self.bias
        return y.view(*x.shape[:-1], -1)

    def product(self, rows: Tensor) -> Tensor:
        """The product in int8, without the bias."""
        int8s, row_scale = quantise_rows(rows * self.channel_scale)
        return _whole_product(int8s, self.weight.t()).mul(row_scale).mul_(self.output_scale)

    def input_gradient(self, gradient: Tensor) -> Tensor:
        """The gradient for the product's input, also in int8."""
        int8s, row_scale = quantise_rows(gradient * self.output_scale)
        return _whole_product(int8s, self.weight).mul(row_scale).mul_(self.channel_scale)

    def _calibrate(self, rows: Tensor, stored: Tensor) -> Tensor:
        weight = stored.to(torch.float32, copy=True)
        exact = F.linear(rows, weight)
        # Each row gets its own scale later, so only a channel's size within its row matters.
        relative = rows / rows.square().mean(-1, keepdim=True).sqrt().clamp_min(1e-12)
        input_peak = relative.abs().amax(0).clamp_min(1e-2)
        weight_peak = torch.maximum(weight.amax(0), -weight.amin(0)).clamp_min(1e-5)
        self.channel_scale = _channel_scale(rows, weight, input_peak, weight_peak)
        self.weight, output_scale = quantise_rows(weight.div_(self.channel_scale))
        self.output_scale = output_scale[:, 0]
        return exact


def _channel_scale(rows: Tensor, weight: Tensor, input_peak: Tensor, weight_peak: Tensor) -> Tensor:
    """Moves half of the inputs' scale into the weights, or three quarters if a row needs that.

    A model may park its attention on one token, whose row has one huge channel (arXiv
    2402.17762). Rounding the rest of that row to zero spoils every later token.
    """
    usual, stronger = (weight_peak / input_peak).sqrt(), weight_peak**0.25 / input_peak**0.75
    if not _WIDE_INPUTS <= rows.shape[1] < len(weight):  # a wide residual stream, being widened
        return usual
    spikiness = rows.abs().amax(1) / rows.norm(dim=1).clamp_min(1e-12)
    spiky = rows[spikiness.topk(min(_SPIKY_ROWS, len(rows))).indices]
    sizes = F.linear(spiky, weight).norm(dim=1)

    def worst_error(scale: Tensor) -> float:
        int8s, row_scale = quantise_rows(spiky * scale)
        errors = F.linear(int8s * row_scale / scale - spiky, weight)
        return float((errors.norm(dim=1) / sizes).max())

    error = worst_error(usual)
    return stronger if error > _MOST_ROW_ERROR and worst_error(stronger) < error / 2 else usual


class Int8Head(Int8Linear):
    """The output layer, whose gradient needs more care: see `softmax_gradient`."""

    @override
    def input_gradient(self, gradient: Tensor) -> Tensor:
        return softmax_gradient(self, gradient, super().input_gradient)


def softmax_gradient(
    head: Int8Linear, gradient: Tensor, rounded: Callable[[Tensor], Tensor]
) -> Tensor:
    """The gradient through the output layer, with its few large entries kept out of int8.

    On one scale with those peaks, the long tail of a softmax would round to zero.
    """
    peaks = gradient.abs().topk(min(_EXACT_GRADIENTS, gradient.shape[1]), sorted=False).indices
    weights = gradient.gather(1, peaks) * head.output_scale[peaks]
    exact = (weights[:, None] @ F.embedding(peaks, head.weight).float())[:, 0]
    return rounded(gradient.scatter(1, peaks, 0)).addcmul_(exact, head.channel_scale)


def _whole_product(int8s: Tensor, matrix: Tensor) -> Tensor:
    if cpu_has_vnni():
        return torch._int_mm(int8s, matrix)
    rows = int8s.float()  # a few columns at a time, so that they stay in the processor's cache
    return torch.cat([rows @ columns.float() for columns in matrix.split(256, 1)], 1)


def quantise_rows(scratch: Tensor) -> tuple[Tensor, Tensor]:
    """int8 values and a scale for each row. Overwrites its argument."""
    # Without `abs`, which would copy the whole matrix.
    peak = torch.maximum(scratch.amax(-1, keepdim=True), -scratch.amin(-1, keepdim=True))
    scale = peak.clamp_min_(1e-30).div_(127)
    return scratch.div_(scale).round_().to(torch.int8), scale


class _FrozenMatrix(Protocol):
    def product(self, rows: Tensor) -> Tensor: ...

    def input_gradient(self, gradient: Tensor) -> Tensor: ...


class FrozenProduct(torch.autograd.Function):
    """A product whose matrix supplies the gradient too.

    For an int8 matrix that is an int8 product as well, as in SwitchBack (arXiv 2304.13013).
    """

    @staticmethod
    def forward(context: Any, rows: Tensor, linear: _FrozenMatrix) -> Tensor:
        """The product, with the matrix kept for `backward`."""
        context.linear = linear
        return linear.product(rows)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        """Only the rows get a gradient, since the matrix is frozen."""
        return context.linear.input_gradient(gradients[0]), None
