"""Chooses a device, and a precision that is fast on it."""

import ctypes
import platform
import shutil
import subprocess
from dataclasses import dataclass

import psutil
import torch

from engine.errors import PlaygroundError

_ACTIVATION_TYPES = {
    "float32": torch.float32,
    "bfloat16": torch.bfloat16,
    "float16": torch.float16,
    "int8": torch.float32,  # only the matrices are quantised
}


@dataclass(frozen=True)
class Placement:
    device: torch.device
    precision: str

    @property
    def dtype(self) -> torch.dtype:
        return _ACTIVATION_TYPES[self.precision]


def choose_placement(device: str = "auto", precision: str = "auto") -> Placement:
    chosen = _choose_device(device)
    if precision == "auto":
        precision = _fast_precision(chosen)
    if precision not in _ACTIVATION_TYPES:
        known = ", ".join(_ACTIVATION_TYPES)
        raise PlaygroundError(f"Unknown precision {precision!r}. Choose auto, {known}.")
    if precision == "int8" and chosen.type != "cpu":
        raise PlaygroundError("int8 runs on the CPU only. Use --precision auto or --device cpu.")
    return Placement(chosen, precision)


def choose_training_placement(device: str = "auto", precision: str = "auto") -> Placement:
    """As for decoding, but int8 wherever it is fast, and never float16: gradients underflow."""
    placement = choose_placement(device, precision)
    if precision == "auto" and placement.device.type == "cpu" and _cpu_has_int8():
        return Placement(placement.device, "int8")
    if placement.precision == "float16":
        return Placement(placement.device, "float32")
    return placement


def _choose_device(name: str) -> torch.device:
    if name == "auto":
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    kind, _, index = name.partition(":")
    if kind not in ("cpu", "cuda", "mps") or (name != kind and not index.isdecimal()):
        raise PlaygroundError(f"Unknown device {name!r}. Choose auto, cpu, cuda, cuda:N or mps.")
    missing_cuda = kind == "cuda" and int(index or 0) >= torch.cuda.device_count()
    if missing_cuda or (kind == "mps" and not torch.backends.mps.is_available()):
        raise PlaygroundError(
            f"PyTorch finds no {name} device. Use --device auto, or install a PyTorch build "
            "for your GPU (see the README)."
        )
    return torch.device(name)


def _fast_precision(device: torch.device) -> str:
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.get_device_capability(device)[0] >= 8 else "float16"
    if device.type == "mps":
        return "float16"
    if _cpu_has_bfloat16():
        return "bfloat16"
    return "int8" if _cpu_has_int8() else "float32"


def _cpu_has_bfloat16() -> bool:
    return torch.cpu._is_avx512_bf16_supported()


def _cpu_has_int8() -> bool:
    return torch.backends.mkldnn.is_available() and torch.cpu._is_vnni_supported()


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else "CPU"


def memory_in_use(device: torch.device) -> int:
    """Bytes: what torch holds on a GPU, or the whole process's resident memory on a CPU."""
    if device.type == "cuda":
        return torch.cuda.memory_reserved(device)
    if device.type == "mps":
        return torch.mps.driver_allocated_memory()
    return psutil.Process().memory_info().rss


def return_freed_memory() -> None:
    """glibc would otherwise keep the gigabyte that loading used in passing."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL("libc.so.6").malloc_trim(0)


def unusable_gpu_notice() -> str | None:
    """Says so when the NVIDIA driver lists a GPU that this PyTorch cannot use."""
    driver_tool = shutil.which("nvidia-smi")
    if torch.cuda.is_available() or driver_tool is None:
        return None
    query = [driver_tool, "--query-gpu=name", "--format=csv,noheader"]
    try:
        listed = subprocess.run(query, capture_output=True, text=True, timeout=5, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    if not listed.stdout.strip():
        return None
    remedy = (
        "this PyTorch was built without CUDA. Install the CUDA build as the README shows"
        if torch.version.cuda is None
        else f"PyTorch cannot reach it. Check that the driver supports CUDA {torch.version.cuda} "
        "and that CUDA_VISIBLE_DEVICES does not hide it"
    )
    gpu = listed.stdout.strip().splitlines()[0]
    return f"Running on the CPU. This machine has a GPU ({gpu}), but {remedy}, then restart."
