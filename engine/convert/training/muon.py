"""Muon (arXiv 2502.16982): steps whose directions are all equally large.

It gets further than AdamW in few steps. PyTorch's own works in bfloat16, which takes seconds on a
CPU without it, while an adapter's matrices are thin enough to be solved exactly.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

_STEP_SIZE = 0.2  # the root mean square of a step at a rate of 1, which is about AdamW's
_LEAST_SHARE = 1e-5  # a direction with less of a gradient's energy than this is noise


class Muon(torch.optim.Optimizer):
    """An optimiser that orthogonalises each matrix's Nesterov momentum before it steps."""

    def __init__(
        self, matrices: Sequence[tuple[str, Tensor]], rate: float, momentum: float
    ) -> None:
        super().__init__(matrices, {"lr": rate, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Moves each matrix along its gradient."""
        (group,) = self.param_groups
        for matrix in (tensor for tensor in group["params"] if tensor.grad is not None):
            velocity = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
            velocity.lerp_(matrix.grad, 1 - group["momentum"])
            direction = orthogonalised(matrix.grad.lerp(velocity, group["momentum"]))
            matrix.sub_(direction, alpha=group["lr"] * _STEP_SIZE * max(matrix.shape) ** 0.5)


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values set to 1, but for those that are nearly 0."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    unit = matrix / matrix.norm().clamp_min(1e-20)
    # Apple's GPU has no `eigh`, and this matrix is tiny.
    energies, axes = (part.to(unit.device) for part in torch.linalg.eigh((unit @ unit.T).cpu()))
    found: Tensor = (axes * (energies.clamp_min(0) + _LEAST_SHARE).rsqrt()) @ axes.T @ unit
    return found
