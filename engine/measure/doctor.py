"""Checks this machine: what is installed, which path runs, and whether its answers are right."""

import os
import platform
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest.mock import patch
from urllib.request import getproxies

import httpx
import psutil
import torch

from engine.actions.generation import generate
from engine.actions.loading import is_downloaded, open_model
from engine.core.errors import PlaygroundError, first_line
from engine.core.files import cache_folder, data_folder
from engine.core.runs import Run
from engine.models.catalogue import CATALOGUE
from engine.models.model import Model
from engine.runtime.backends import is_tuned
from engine.runtime.backends.cpu import product_error
from engine.runtime.device import (
    Placement,
    choose_placement,
    device_name,
    int8_instructions,
    trial_failure,
    unusable_gpu_notice,
)
from engine.runtime.memory import needed_bytes
from engine.runtime.residence import fits, room_for_a_model
from engine.uses.chat import BUILTIN

Outcome = tuple[bool, str]

_PACKAGES = ("torch", "numba", "transformers", "gradio")
_TOKENS = 48
_MOST_PRODUCT_ERROR = 0.05  # rounding to int8 costs about 0.01
_MOST_PROBABILITY_GAP = 0.15  # on average; int8 moves a token's probability by a few hundredths
_LEAST_FREE_BYTES = 2e9  # the default models, and their packed weights


@dataclass(frozen=True)
class Check:
    """One line of the report."""

    check: str
    ok: bool
    detail: str


def examine(placement: Placement, names: Sequence[str] = ()) -> Iterator[Check]:
    """Checks the machine, and then these models, or else all of the catalogue that are here."""
    checks: dict[str, Callable[[], Outcome]] = {
        "versions": _versions,
        "device": partial(_device, placement),
        "path": partial(_path, placement),
        "memory": partial(_memory, placement),
        "cache": _cache,
        "proxy": _proxy,
    }
    for name in names or filter(is_downloaded, CATALOGUE):
        checks[f"model {name}"] = partial(_model, name, placement, bool(names))
    for name, check in checks.items():
        try:
            ok, detail = check()
        except Exception as error:  # the report matters most where something unforeseen broke
            ok, detail = False, f"{type(error).__name__}: {first_line(error)}"
        yield Check(anonymous(name), ok, anonymous(detail))


def anonymous(text: str) -> str:
    """The text without the user's name, a URL's login, or any key from the environment."""
    for name, value in os.environ.items():
        if re.search("KEY|TOKEN|SECRET|PASSWORD|LOGIN", name.upper()) and len(value) >= 8:
            text = text.replace(value, "[secret]")
    text = re.sub(r"://[^/\s]*@", "://[login]@", text)
    if len(home := str(Path.home())) > 1:
        text = text.replace(home, "~")
    for user in filter(None, {Path.home().name, *map(os.environ.get, ("USER", "USERNAME"))}):
        text = re.sub(rf"(?i)(?<=[/\\]){re.escape(user)}\b", "[user]", text)
    return text


def _versions() -> Outcome:
    system = f"{platform.system()} {platform.release()} on {platform.machine()}"
    packages = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    return torch.__version__ >= "2.11", f"{system}, Python {platform.python_version()}, {packages}"


def _device(placement: Placement) -> Outcome:
    processor = torch.cpu.get_capabilities().get("cpu_name") or "An unnamed processor"
    found = f"{processor}, {torch.get_num_threads()} threads"
    if placement.device.type != "cpu":
        found = f"{device_name(placement.device)}; {found}"
    problem = unusable_gpu_notice() or trial_failure(placement)
    return not problem, f"{found}. {problem}" if problem else found


def _path(placement: Placement) -> Outcome:
    """A Mac may run any model on either device, so the kernels are checked there too."""
    instructions, kind = int8_instructions(), placement.device.type
    plain = f"plain PyTorch in {placement.precision}"
    if not is_tuned():
        return True, f"{plain}, because MERCURY_TUNED is 0"
    if kind == "cuda":
        return True, f"CUDA graphs for ModernBERT and chat models with an adapter, else {plain}"
    if not instructions:
        return True, f"{plain}, because the processor has neither AVX2 nor NEON's dot product"
    if kind == "cpu" and not placement.uses_own_int8:
        return True, f"{plain}, because --precision asks for it"
    error = product_error()
    found = f"int8 kernels, because the processor has {instructions}"
    if kind == "mps":
        found += f"; or {plain} on the GPU, where that was timed as quicker"
    return error < _MOST_PRODUCT_ERROR, f"{found}. A trial product is off by {error:.1%}"


def _memory(placement: Placement) -> Outcome:
    size, memory = CATALOGUE[BUILTIN].size, psutil.virtual_memory()
    return fits(size, placement), (
        f"{room_for_a_model(placement.device) / 1e9:.1f} GB for models, of which {BUILTIN} needs "
        f"{needed_bytes(size, placement) / 1e9:.1f}; the system has {memory.total / 1e9:.1f} GB"
    )


def _cache() -> Outcome:
    for folder in (cache_folder(), data_folder()):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    free = shutil.disk_usage(cache_folder()).free
    found = f"{cache_folder()} and {data_folder()} are writable, with {free / 1e9:.0f} GB free"
    return free > _LEAST_FREE_BYTES, found


def _proxy() -> Outcome:
    """Names the kinds of proxy, but no address, which might say where the user works."""
    httpx.Client().close()  # it reads the settings, and sends nothing
    kinds = sorted(kind for kind in getproxies() if kind in ("all", "http", "https"))
    found = f"set for {', '.join(kinds)}" if kinds else "none"
    if "HF_HUB_OFFLINE" in os.environ:
        found += "; downloads are off (HF_HUB_OFFLINE)"
    return True, found


def _model(name: str, placement: Placement, is_named: bool) -> Outcome:
    if not (is_named or fits(CATALOGUE[name].size, placement) or placement.device.type != "cpu"):
        return True, "not run: it does not fit this machine's free memory"
    model = open_model(name, placement)
    _, ours = _answers(model, 2)  # the first pays for loading
    exact = choose_placement("cpu", "float32")
    reference = exact if fits(model.residence.size, exact) else model.placement
    with patch.dict(os.environ, MERCURY_TUNED="0"):
        (theirs,) = _answers(open_model(name, replace(reference, is_automatic=False)), 1)
    gap = probability_gap(ours, theirs)
    is_right = bool(re.search(model.use.sample.answer, ours.text, re.IGNORECASE))
    verdict = "right" if is_right else f"wrong ({ours.text[:60]!r})"
    return is_right and gap < _MOST_PROBABILITY_GAP, (
        f"{ours.tokens_per_second:.0f} tokens a second on {ours.model.device} in "
        f"{ours.model.precision}. Its probabilities are within {gap:.3f} of plain PyTorch's in "
        f"{theirs.model.precision}, and its known answer is {verdict}"
    )


def _answers(model: Model[Any], count: int) -> list[Run]:
    """Answers the sample prompt, and then unloads the model to make room for the next."""
    use = model.use
    length = min(_TOKENS, model.use.limits.defaults.max_tokens) if use.takes_requests else 2
    settings = model.settings(max_tokens=length, creativity=0.0, **use.sample.settings)
    try:
        baseline = not model.samplers
        return [
            generate(model, use.sample.prompt, settings, baseline=baseline) for _ in range(count)
        ]
    finally:
        model.residence.retire()


def probability_gap(ours: Run, theirs: Run) -> float:
    """How far apart two runs put a token's probability, on average.

    It reads their frames for as long as both passes saw the same canvas.
    """
    gaps = []
    for frame, other in zip(ours.frames, theirs.frames, strict=False):
        known = {t.position: dict(t.alternatives) | {t.id: t.confidence} for t in other.tokens}
        gaps += [
            abs(token.confidence - known[token.position].get(token.id, 0))
            for token in frame.tokens
            if token.position in known
        ]
        if {(t.position, t.id) for t in frame.tokens} != {(t.position, t.id) for t in other.tokens}:
            break
    if not gaps:
        raise PlaygroundError("The fast path and the reference guessed at different places.")
    return fmean(gaps)
