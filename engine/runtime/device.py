"""Chooses a device, and a precision that is fast on it."""

import ctypes
import gc
import platform
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache

import psutil
import torch

from engine.core.errors import PlaygroundError, first_line, notices
from engine.core.settings import PRECISIONS

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # from malloc.h
_FLOAT_TYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


@dataclass(frozen=True)
class Placement:
    """Where a model runs, and in what precision."""

    device: torch.device
    precision: str
    is_automatic: bool = field(default=False, compare=False)  # the user named no device

    @property
    def dtype(self) -> torch.dtype:
        """The type of the activations, and of whatever is not quantised."""
        if self.precision in _FLOAT_TYPES:
            return _FLOAT_TYPES[self.precision]
        if self.device.type == "cpu":
            return torch.float32
        return _FLOAT_TYPES[_fast_precision(self.device)]

    @property
    def uses_own_int8(self) -> bool:
        """Whether our own CPU kernels quantise it, which are much faster than the library's."""
        return self.precision == "int8" and self.device.type == "cpu" and _cpu_has_int8()

    @property
    def uses_library(self) -> bool:
        """Whether bitsandbytes quantises it."""
        return self.precision not in _FLOAT_TYPES and not self.uses_own_int8

    def safer(self) -> list["Placement"]:
        """What to try, in order, if a model does not run like this.

        bfloat16 has float32's range in float16's room, and some models overflow float16.
        """
        is_gpu = self.device.type != "cpu"
        wider = ["bfloat16"] if is_gpu and self.dtype == torch.float16 else []
        wider += ["float32"] if self.dtype != torch.float32 else []
        on_cpu = [choose_placement("cpu")] if is_gpu else []
        return [Placement(self.device, precision) for precision in wider] + on_cpu

    def for_transformers(self) -> "Placement":
        """The nearest placement that transformers can run: float32 in place of our int8."""
        return replace(self, precision="float32") if self.uses_own_int8 else self


def choose_placement(device: str = "auto", precision: str = "auto") -> Placement:
    """Reads --device and --precision, where "auto" picks the fastest."""
    chosen = _choose_device(device)
    if precision not in PRECISIONS:
        raise PlaygroundError(f"Unknown precision {precision!r}. Choose {', '.join(PRECISIONS)}.")
    precision = _fast_precision(chosen) if precision == "auto" else precision
    return Placement(chosen, precision, is_automatic=device == "auto")


def choose_training_placement(device: str = "auto", precision: str = "auto") -> Placement:
    """Reads --device and --precision for training. In float16, gradients would underflow."""
    placement = choose_placement(device, precision)
    if placement.device == torch.device("cuda"):  # training stays on one GPU
        placement = Placement(torch.device("cuda", 0), placement.precision)
    if placement.uses_library:
        raise PlaygroundError(f"Training cannot use {precision} here. Use --precision auto.")
    if placement.precision == "float16":
        placement = Placement(placement.device, "float32")
    if placement.device.type != "cpu" and (cause := trial_failure(placement)):
        notices.warning(f"The GPU cannot train ({cause}), so the CPU does.")
        return choose_training_placement("cpu")
    if precision == "auto" and placement.device.type == "cpu" and cpu_has_amx():
        return Placement(placement.device, "bfloat16")
    return placement


def trial_failure(placement: Placement) -> str | None:
    """Why a small product and its gradient fail there, as on a card that is too old, or full."""
    try:
        with torch.enable_grad():
            ones = torch.ones(64, 64, device=placement.device, dtype=placement.dtype)
            (gradient,) = torch.autograd.grad((ones.requires_grad_() @ ones).sum(), ones)
        return None if bool((gradient == 128).all()) else "a trial product came out wrong"
    except RuntimeError as error:
        return first_line(error)[:160]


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
            "for your GPU (see docs/platforms.md)."
        )
    return torch.device(name)


def _fast_precision(device: torch.device) -> str:
    return "int8" if device.type == "cpu" and _cpu_has_int8() else float_precision(device)


def float_precision(device: torch.device) -> str:
    """The device's fastest precision that is not quantised."""
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.get_device_capability(device)[0] >= 8 else "float16"
    if device.type == "mps":
        return "float16"
    return "bfloat16" if _cpu_has_bfloat16() else "float32"


def _cpu_has_bfloat16() -> bool:
    return torch.cpu._is_avx512_bf16_supported()


def _cpu_has_int8() -> bool:
    return bool(int8_instructions())


def int8_instructions() -> str:
    """The instructions that our kernels would use here. It is empty if the processor has none."""
    if torch.cpu.get_capabilities().get("dot"):
        return "NEON"
    if cpu_has_vnni():
        return "AVX-512 VNNI"
    if torch.backends.cpu.get_cpu_capability() == "AVX512":
        return "AVX-512"
    return "AVX2" if torch.cpu._is_avx2_supported() else ""


def cpu_has_vnni() -> bool:
    """Whether the processor has AVX-512's int8 instructions.

    Without it PyTorch's own int8 product is slow, and only the tuned path gains from int8.
    """
    is_allowed = torch.backends.cpu.get_cpu_capability() == "AVX512"  # see ATEN_CPU_CAPABILITY
    return is_allowed and torch.backends.mkldnn.is_available() and torch.cpu._is_vnni_supported()


def cpu_has_amx() -> bool:
    """Whether the processor has Intel's matrix units, and the system lets us use them."""
    return cpu_has_vnni() and torch.cpu._is_amx_tile_supported() and torch.cpu._init_amx()


def device_name(device: torch.device) -> str:
    """A device as users know it."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else "CPU"


def send(values: Sequence[object], dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    """Puts these values on the device.

    Unlike `torch.tensor`, it does not wait for the work that a CUDA device has queued.
    """
    return torch.tensor(values, dtype=dtype).to(device, non_blocking=device.type == "cuda")


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Keeps PyTorch to one thread. Its idle threads spin, and would take cores from our own."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def memory_in_use(device: torch.device) -> int:
    """Bytes: what torch holds on a GPU, or the whole process's resident memory on a CPU."""
    if device.type == "cuda":
        # `memory_reserved` flattens and sorts every statistic, which is slow beside a pass.
        stats = map(torch.cuda.memory_stats_as_nested_dict, range(torch.cuda.device_count()))
        return sum(gpu["reserved_bytes"]["all"]["current"] for gpu in stats if gpu)
    if device.type == "mps":
        return torch.mps.driver_allocated_memory()
    return _this_process().memory_info().rss


_this_process = cache(psutil.Process)  # making one reads two more files, and a pass asks each time


def return_freed_memory() -> None:
    """Gives unused memory back to the system.

    Torch and glibc would otherwise keep what a model, or loading one, has used.
    """
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()
    trim_heap()


def trim_heap() -> None:
    """Hands the pages of glibc's freed blocks back to the system."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


@cache  # without glibc, `libc_ver` reads Python's whole executable
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL("libc.so.6") if platform.libc_ver()[0] == "glibc" else None


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Keeps freed memory for reuse while training.

    glibc returns large blocks at once, and each training step would fault them in again.
    """
    if not (glibc := _glibc()):
        yield
        return
    mallopt = glibc.mallopt
    mallopt(_MMAP_THRESHOLD, 32 << 20)  # the most that it would choose by itself
    mallopt(_TRIM_THRESHOLD, (1 << 31) - 1)
    mallopt(_TOP_PAD, 64 << 20)  # a thread's heaps have this size, and go when they are empty
    try:
        yield
    finally:
        mallopt(_TRIM_THRESHOLD, 64 << 20)
        mallopt(_TOP_PAD, 128 << 10)
        return_freed_memory()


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
        "this PyTorch was built without CUDA. Install the CUDA build, as docs/platforms.md shows"
        if torch.version.cuda is None
        else f"PyTorch cannot reach it. Check that the driver supports CUDA {torch.version.cuda} "
        "and that CUDA_VISIBLE_DEVICES does not hide it"
    )
    gpu = listed.stdout.strip().splitlines()[0]
    return f"Running on the CPU. This machine has a GPU ({gpu}), but {remedy}, then restart."
