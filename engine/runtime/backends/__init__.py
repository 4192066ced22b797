"""Chooses a device's backend: kernels for the CPU, CUDA graphs, or else plain PyTorch."""

import os

import torch

from engine.runtime.backend import Backend
from engine.runtime.backends.cpu import CpuBackend
from engine.runtime.backends.cuda import CudaBackend

_PLAIN = Backend()
_BY_DEVICE = {"cpu": CpuBackend(), "cuda": CudaBackend()}


def backend_of(device: torch.device) -> Backend:
    """The fastest that is allowed."""
    return _BY_DEVICE.get(device.type, _PLAIN) if is_tuned() else _PLAIN


def is_tuned() -> bool:
    """MERCURY_TUNED=0 turns all but plain PyTorch off."""
    return os.environ.get("MERCURY_TUNED") != "0"
