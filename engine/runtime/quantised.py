"""int8 and int4 matrices from bitsandbytes, for any device."""

import logging
import sys
from functools import cache
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from engine.runtime.device import Placement
from engine.runtime.linear import Linear

# LLM.int8() (arXiv 2208.07339) keeps input channels above this size in floating point.
_OUTLIER = 6.0


@cache
def _library() -> Any:
    """On some CPUs bitsandbytes would fetch a kernel from the hub and run it. We run no remote
    code, so it is imported without the `kernels` package in sight, and uses its own.

    For an Apple GPU it looks again at each model's first pass, so there the package stays hidden.
    """
    logging.getLogger("bitsandbytes").setLevel(logging.ERROR)
    hidden = sys.modules.get("kernels")
    sys.modules["kernels"] = None  # type: ignore[assignment]
    try:
        return import_module("bitsandbytes")
    finally:
        if not torch.backends.mps.is_available():
            del sys.modules["kernels"]
            sys.modules |= {"kernels": hidden} if hidden else {}


class LibraryLinear(Linear):
    """A frozen matrix in bitsandbytes' int8 or int4."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, placement: Placement, device: torch.device
    ) -> None:
        nn = _library().nn
        self.shape, self.bias = weight.shape, bias
        outputs, inputs = weight.shape
        if placement.precision == "int4":  # NF4, arXiv 2305.14314
            module = nn.Linear4bit(
                inputs, outputs, False, placement.dtype, quant_type="nf4", device="meta"
            )
            module.weight = nn.Params4bit(weight, False, quant_type="nf4", module=module)
        else:
            module = nn.Linear8bitLt(
                inputs, outputs, False, has_fp16_weights=False, threshold=_OUTLIER, device="meta"
            )
            module.weight = nn.Int8Params(weight.half(), False, has_fp16_weights=False)
        self._module = torch.nn.Sequential(module).to(device).eval()  # moving it quantises it
        mend_odd_shapes(self._module)

    def __call__(self, x: Tensor) -> Tensor:
        """From [..., inputs] to [..., outputs]."""
        y = self._module(x).to(x.dtype)
        return y if self.bias is None else y + self.bias


def mend_odd_shapes(network: torch.nn.Module) -> None:
    """Keeps int4 matrices away from the AVX-512 kernels of bitsandbytes that cannot take them.

    Those kernels assume whole blocks of 64 inputs, and silently give wrong values otherwise, so
    such a matrix goes back to floating point. The bfloat16 one also needs blocks of 32 outputs.
    """
    for name, module in list(network.named_modules()):
        matrix: Any = module
        if not hasattr(matrix, "support_avx512bf16_for_cpu"):  # which every int4 matrix has
            continue
        if matrix.in_features % 64:
            network.set_submodule(name, _in_floating_point(matrix))
        elif matrix.out_features % 32:
            matrix.support_avx512bf16_for_cpu = False


def _in_floating_point(matrix: Any) -> torch.nn.Linear:
    plain = torch.nn.Linear(matrix.in_features, matrix.out_features, device="meta")
    state = matrix.weight.quant_state
    state.shape = torch.Size([1, plain.weight.numel()])  # as one row, its blocks are read rightly
    weight = _library().functional.dequantize_4bit(matrix.weight.data, state)
    plain.weight = torch.nn.Parameter(weight.view_as(plain.weight), requires_grad=False)
    plain.bias = matrix.bias
    return plain


def transformers_quantisation(placement: Placement) -> Any:
    """The quantisation config for a model that transformers runs."""
    from transformers import BitsAndBytesConfig

    _library()
    if placement.precision == "int8":
        return BitsAndBytesConfig(load_in_8bit=True, llm_int8_threshold=_OUTLIER)
    return BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=placement.dtype
    )
