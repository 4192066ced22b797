"""Who takes part in the benchmark. Each answers the same token ids greedily, from a cold cache."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import httpx
import psutil
import torch

from engine.actions.generation import denoise
from engine.core.errors import PlaygroundError, notices
from engine.core.figures import peak_memory_bytes
from engine.core.files import cache_folder
from engine.core.runs import Run
from engine.models.hub import model_folder
from engine.models.model import Model
from engine.runtime.backends.cpu.target import AVX512, VNNI
from engine.runtime.device import float_precision, return_freed_memory

_START_SECONDS = 120
_NGRAM_DRAFTS = "--spec-type ngram-simple --spec-ngram-simple-size-n 2 --spec-ngram-simple-size-m 3"


@dataclass(frozen=True)
class Timing:
    """How one entrant did on one prompt."""

    tokens: int
    passes: int
    seconds: float
    first_seconds: float
    memory_bytes: int
    text: str | None = None


Entrant = Callable[[Run], Timing]  # takes a run that has not started, and leaves it so


def ours(model: Model, baseline: bool, with_lookups: bool = False) -> Entrant:
    """Our own runtime: diffusion, or one of its baselines."""

    def answer(blank: Run) -> Timing:
        run = replace(blank, baseline=baseline, with_lookups=with_lookups, frames=[], pieces={})
        list(denoise(model, run))
        times = run.seconds, run.frames[0].seconds
        return Timing(run.token_count, run.forward_passes, *times, peak_memory_bytes(run), run.text)

    return answer


@contextmanager
def transformers_generate(model: Model) -> Iterator[Entrant]:
    """An entrant that runs transformers' `generate`, in the device's fastest float type."""
    setup = model_folder(model.identity.base_model), model.device, float_precision(model.device)
    command = [sys.executable, "-m", "engine.measure.bench.reference", *map(str, setup)]
    paths = [str(Path(__file__).parents[3]), *filter(None, [os.environ.get("PYTHONPATH")])]
    variables = {"PYTHONPATH": os.pathsep.join(paths), "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | variables,
    ) as process:

        def answer(run: Run) -> Timing:
            request = {"prompt_ids": run.prompt_ids, "max_tokens": run.settings.max_tokens}
            print(json.dumps(request), file=process.stdin, flush=True)
            if not (line := process.stdout and process.stdout.readline()):
                raise PlaygroundError("transformers' generate failed; its error is above.")
            return Timing(*json.loads(line))

        try:
            yield answer
        finally:
            process.kill()


@contextmanager
def llama_cpp(model: Model, program: str, with_ngrams: bool = False) -> Iterator[Entrant]:
    """An entrant that runs llama.cpp's server, on the same weights at Q8_0 and as many threads."""
    port = _free_port()
    command = [program, "-m", str(_gguf_of(model)), "--port", str(port), "--parallel", "1"]
    command += ["--threads", str(torch.get_num_threads()), "--ctx-size", "2048", "--cache-ram", "0"]
    command += _NGRAM_DRAFTS.split() if with_ngrams else []
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=None, trust_env=False)
    quiet = subprocess.DEVNULL
    with client, subprocess.Popen(command, stdout=quiet, stderr=quiet) as process:

        def answer(run: Run) -> Timing:
            request = {"prompt": run.prompt_ids, "n_predict": run.settings.max_tokens}
            greedy = {"temperature": 0, "top_k": 1, "cache_prompt": False}
            reply = client.post("/completion", json=request | greedy)
            if not reply.is_success:
                raise PlaygroundError("llama-server refused a prompt. Use shorter ones.")
            clock = reply.json()["timings"]  # by its own clock, so the network costs it nothing
            first, tokens = clock["prompt_ms"] / 1000, clock["predicted_n"]
            memory = psutil.Process(process.pid).memory_info().rss
            passes = tokens - clock.get("draft_n_accepted", 0)
            return Timing(tokens, passes, first + clock["predicted_ms"] / 1000, first, memory)

        try:
            _wait_for(client, process)
            yield answer
        finally:
            process.kill()


def warn_of_a_slow_build(program: str) -> None:
    """Says so if llama.cpp was built without vector instructions that this processor has."""
    # It lists its instructions as it starts, and then stops for want of a model.
    command = [program, "--verbose", "-m", os.devnull, "--port", str(_free_port())]
    log = subprocess.run(command, capture_output=True, timeout=_START_SECONDS, check=False)
    listed = re.findall(rb"(\w+) = 1 \|", log.stdout + log.stderr)
    usable = {"AVX2": torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")}
    usable |= {"AVX512": AVX512, "AVX512_VNNI": VNNI}
    if lacking := [name for name, has in usable.items() if has and name.encode() not in listed]:
        notices.warning(
            f"This llama.cpp does not report {' or '.join(lacking)}, which the processor has, so "
            "the lead over it is too high. Build it with -DGGML_NATIVE=ON."
        )


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _gguf_of(model: Model) -> Path:
    path = cache_folder() / "gguf" / f"{model.identity.base_fingerprint[:16]}-q8_0.gguf"
    if not path.exists():
        try:
            from engine.measure.bench.gguf_file import write_gguf
        except ImportError as error:
            raise PlaygroundError(
                "Timing llama.cpp needs the gguf package. Run `pip install gguf`, or leave out "
                "--llama-server."
            ) from error
        path.parent.mkdir(parents=True, exist_ok=True)
        write_gguf(model.identity.base_model, path.with_suffix(".partial"))
        path.with_suffix(".partial").replace(path)
        return_freed_memory()  # or the conversion's would be reported as ours
    return path


def _wait_for(client: httpx.Client, process: "subprocess.Popen[bytes]") -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            if client.get("/health").is_success:
                return
        except httpx.TransportError:
            pass
        time.sleep(0.1)
    raise PlaygroundError("llama-server did not start. Check that it runs, or upgrade llama.cpp.")
