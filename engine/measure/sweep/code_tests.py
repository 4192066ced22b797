"""Runs an answer's Python against a task's tests. Only `--run-tests` comes here.

The limits stop runaway code. They are no sandbox: the code has the user's files and network.
"""

import contextlib
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from engine.checks.base.blocks import find_code
from engine.checks.code.parsers import PARSERS
from engine.core.prompts import Task

SECONDS = 10.0
MEMORY_BYTES = 1_000_000_000

# Where the system can, it enforces the memory limit too. The mark proves that the tests ended.
_RUNNER = """
import runpy, sys
try:
    import resource
    resource.setrlimit(resource.RLIMIT_DATA, ({memory}, {memory}))
except (ImportError, ValueError, OSError):
    pass
runpy.run_path("answer.py", run_name="answer")
open({mark!r}, "w").close()
"""


def program_for(text: str, task: Task) -> str:
    """The answer's code, followed by the task's tests."""
    blocks = [block.code for block in find_code(text) if block.language in ("python", "")]
    definitions = [code for code in blocks if "def " in code or "import " in code]
    # A HumanEval prompt is itself code: imports, helpers and the function's signature.
    is_stub = "def " in task.prompt and PARSERS["python"](task.prompt) is None
    body = "\n\n".join(definitions) if definitions or not is_stub else text
    return f"{task.prompt if is_stub else ''}\n{body}\n\n{task.tests}\n"


def passes_tests(text: str, task: Task, seconds: float = SECONDS) -> bool:
    """Runs the answer against its tests, in a process of its own. This is no sandbox."""
    mark = f"passed-{secrets.token_hex(8)}"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "answer.py").write_text(program_for(text, task), encoding="utf-8")
        runner = _RUNNER.format(memory=MEMORY_BYTES, mark=str(folder / mark))
        quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        process = psutil.Popen([sys.executable, "-I", "-c", runner], cwd=folder, **quiet)
        _supervise(process, time.monotonic() + seconds)
        return (folder / mark).exists()


def _supervise(process: psutil.Popen, deadline: float) -> None:
    family: set[psutil.Process] = {process}
    try:
        while process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(psutil.NoSuchProcess):
                family.update(process.children(recursive=True))
                # On Windows, a virtual environment's python.exe only launches the real one.
                if sum(map(_resident_bytes, family)) > MEMORY_BYTES:
                    break
            time.sleep(0.02)
    finally:
        for member in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def _resident_bytes(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0
