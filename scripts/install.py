"""Makes the environment that `make run` and run.cmd start the app in: `install.py FOLDER`.

It must run on any Python 3.9 or newer, with no packages.
"""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

_REQUIREMENTS = Path(__file__).parents[1] / "requirements.txt"
_OLDEST_PYTHON, _NEWEST_PYTHON = (3, 11), (3, 14)  # for which PyTorch has wheels
_OLDEST_CARD_FOR_CUDA_13 = 7.5  # Turing's compute capability
_TORCH_INDEXES = "https://download.pytorch.org/whl"


def unsupported(system: str, machine: str, release: str) -> str | None:
    """Why PyTorch has no wheel for this machine.

    `release` is that of macOS, the C library of Linux, or the banner of Python on Windows.
    """
    if system == "Darwin" and machine != "arm64":
        return "PyTorch has no build for Intel Macs, nor for an Intel Python under Rosetta."
    if system == "Darwin" and int(release.split(".")[0] or 99) < 14:
        return f"PyTorch needs macOS 14 or newer, not {release}."
    if system == "Windows" and "ARM64" in release:
        return "PyTorch has no build for Windows on Arm. Use an x64 Python."
    if machine in ("x86", "i386", "i686", "armv7l"):
        return "PyTorch needs a 64-bit system, and this one is 32-bit."
    if system == "Linux" and release != "glibc":
        return "PyTorch needs glibc, which Alpine lacks. Use another distribution, such as Debian."
    return None


def torch_index(system: str, cards: list[float]) -> str | None:
    """Where the right build of PyTorch is, unless that is PyPI.

    `cards` has the compute capability of each NVIDIA card. PyPI's build brings 2.8 GB of CUDA 13
    on Linux, card or no card, and has none on Windows. Maxwell, Pascal and Volta need CUDA 12.
    """
    if cards and max(cards) < _OLDEST_CARD_FOR_CUDA_13:
        return f"{_TORCH_INDEXES}/cu126"
    build = {("Linux", False): "cpu", ("Windows", True): "cu130"}.get((system, bool(cards)))
    return build and f"{_TORCH_INDEXES}/{build}"


def nvidia_cards() -> list[float]:
    """The compute capability of each card. A driver too old to tell counts as an old card."""
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    listed = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    return [float(number) for number in re.findall(r"^\d+\.\d+", listed, re.MULTILINE)] or [0.0]


def unsuitable_python() -> str | None:
    """Describes this Python if PyTorch or numba has no wheel for it, and else is None."""
    if sys.maxsize < 2**32:
        return "a 32-bit Python"
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        return "a free-threaded Python"
    is_supported = _OLDEST_PYTHON <= sys.version_info[:2] <= _NEWEST_PYTHON
    return None if is_supported else f"Python {platform.python_version()}"


def create_environment(folder: Path) -> None:
    """If this Python will not do, uv finds another one, or downloads one."""
    if not (unsuitable := unsuitable_python()):
        _run(sys.executable, "-m", "venv", "--clear", folder)
        return
    # On Windows, a 32-bit uv would otherwise choose another 32-bit Python.
    wanted = "cpython-3.13-windows-x86_64-none" if platform.system() == "Windows" else "3.13"
    print(f"PyTorch or numba has no build for {unsuitable}. Looking for another.")
    with tempfile.TemporaryDirectory() as tools:
        _run(sys.executable, "-m", "venv", tools)
        _run(_python_in(Path(tools)), "-m", "pip", "install", "--quiet", "uv>=0.8")
        options = ["--no-project", "--clear", "--seed", "--python", wanted]
        _run(_python_in(Path(tools)), "-m", "uv", "venv", *options, folder)


def install(folder: Path) -> None:
    """Does nothing if the folder is up to date. A failed install leaves no marker."""
    marker, wanted = folder / "installed", _REQUIREMENTS.read_bytes()
    if marker.exists() and marker.read_bytes() == wanted:
        marker.touch()  # for make
        return
    if not marker.exists():
        create_environment(folder)
    pip = [str(_python_in(folder)), "-m", "pip", "install", "--no-compile"]
    if index := torch_index(platform.system(), nvidia_cards()):
        torch = re.findall(r"^torch==\S+", wanted.decode(), re.MULTILINE)
        options = ["--no-deps", "--index-url", index, "--retries", "0", "--timeout", "10"]
        if subprocess.run([*pip, *torch, *options], check=False).returncode:
            print(f"{index} cannot be reached, so PyTorch comes from PyPI.")
    _run(*pip, "-r", _REQUIREMENTS)
    marker.write_bytes(wanted)


def _python_in(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _run(*command: str | Path) -> None:
    if subprocess.run(command, check=False).returncode:
        sys.exit("The install failed: the cause is above. Run it again to go on from there.")


if __name__ == "__main__":
    # On Windows an Arm machine can run an x64 Python, and only its banner says which it is.
    release = platform.mac_ver()[0] or platform.libc_ver()[0] or sys.version
    if reason := unsupported(platform.system(), platform.machine(), release):
        sys.exit(reason)
    install(Path(sys.argv[1]))
