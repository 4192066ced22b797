"""Chooses a device's backend: kernels for the CPU, CUDA graphs, or else plain PyTorch."""

import os

import torch

from engine.runtime.backend import Backend
from engine.runtime.backends.cpu import X86Backend
from engine.runtime.backends.cuda import CudaBackend

_PLAIN = Backend()
_BY_DEVICE = {"cpu": X86Backend(), "cuda": CudaBackend()}


def backend_of(device: torch.device) -> Backend:
    """MERCURY_TUNED=0 turns all but plain PyTorch off."""
    return _PLAIN if os.environ.get("MERCURY_TUNED") == "0" else _BY_DEVICE.get(device.type, _PLAIN)
