"""The steps of `make run` that come before pip. It must run on any Python 3, with no packages."""

from __future__ import annotations

import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

_CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def unsupported(version: tuple[int, ...], system: str, machine: str, release: str) -> str | None:
    """Why PyTorch has no wheel for this machine. `release` is macOS's, or Linux's C library."""
    if not (3, 11) <= version[:2] <= (3, 14):
        found = ".".join(map(str, version[:2]))
        return f"Python 3.11 to 3.14 is needed, not {found}. Try: make run PYTHON=python3.12"
    if system == "Darwin" and machine != "arm64":
        return "PyTorch has no build for Intel Macs, nor for an Intel Python under Rosetta."
    if system == "Darwin" and int(release.split(".")[0] or 99) < 14:
        return f"PyTorch needs macOS 14 or newer, not {release}."
    if system == "Windows" and machine.lower() == "arm64":
        return "PyTorch has no build for Windows on Arm. Use an x64 Python."
    if system == "Linux" and release != "glibc":
        return "PyTorch needs glibc, which Alpine lacks. Use another distribution, such as Debian."
    return None


def install_cpu_torch() -> None:
    """On Linux, PyPI's torch brings 2.8 GB of CUDA, which is of no use without an NVIDIA card."""
    if platform.system() != "Linux" or shutil.which("nvidia-smi"):
        return
    requirements = (Path(__file__).parents[1] / "requirements.txt").read_text(encoding="utf-8")
    command = [sys.executable, "-m", "pip", "install", "--no-compile", "--no-deps"]
    command += [*re.findall(r"^torch==\S+", requirements, re.MULTILINE), "--index-url", _CPU_INDEX]
    if subprocess.run([*command, "--retries", "0", "--timeout", "10"], check=False).returncode:
        print("PyTorch's CPU index cannot be reached, so its larger build comes from PyPI.")


if __name__ == "__main__":
    if sys.argv[1:] == ["torch"]:
        install_cpu_torch()
    else:
        release = platform.mac_ver()[0] or platform.libc_ver()[0]
        sys.exit(unsupported(sys.version_info[:2], platform.system(), platform.machine(), release))
