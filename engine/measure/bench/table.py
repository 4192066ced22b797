"""The speed table: entrants take turns on each prompt, so that drift touches all alike."""

import math
import platform
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean, median, quantiles
from typing import Any

import torch

from engine.core.identity import ModelSize
from engine.core.runs import Run
from engine.core.words import counted
from engine.measure.bench.entrants import Entrant, Timing
from engine.runtime.device import Placement, device_name
from engine.runtime.memory import weight_bytes
from engine.uses.use import LOOKUP

OURS, BASELINE = "diffusion", "baseline"
_PROBE_BYTES = 2**30


def take_turns(entrants: Mapping[str, Entrant], runs: Sequence[Run]) -> Iterator[dict[str, Timing]]:
    """Each run's timings. A different entrant goes first each time."""
    names = list(entrants)
    for index, run in enumerate(runs):
        first = index % len(names)
        timings = {name: entrants[name](run) for name in names[first:] + names[:first]}
        yield {name: timings[name] for name in names}


def summarise(rounds: Sequence[Mapping[str, Timing]], fastest_pass: float) -> list[dict[str, Any]]:
    """A row for each entrant. `fastest_pass`: the seconds that merely reading our weights takes."""
    rows = []
    for name in rounds[0]:
        results = [timings[name] for timings in rounds]
        speeds = [timing.tokens / timing.seconds for timing in results]
        leads = [r[OURS].tokens / r[OURS].seconds / s for r, s in zip(rounds, speeds, strict=True)]
        passes = [(t.seconds - t.first_seconds) / (t.passes - 1) for t in results if t.passes > 1]
        a_pass, is_ours = median(passes) if passes else None, name in (OURS, BASELINE)
        identical = fmean(timings[OURS].text == timings[name].text for timings in rounds)
        rows.append(
            {
                "entrant": name,
                "prompts": len(results),
                "tokens_per_second": median(speeds),
                "tokens_per_second_quartiles": quartiles(speeds),
                "speedup": median(leads),
                "speedup_quartiles": quartiles(leads),
                "tokens_per_pass": fmean(timing.tokens / timing.passes for timing in results),
                "pass_seconds": a_pass,
                "first_frame_seconds": median(timing.first_seconds for timing in results),
                "peak_memory_bytes": max(timing.memory_bytes for timing in results),
                "bandwidth_share": fastest_pass / a_pass if is_ours and a_pass else None,
                "identical": identical if name in (BASELINE, LOOKUP) else None,
            }
        )
    return rows


def quartiles(values: list[float]) -> list[float]:
    """The lower and the upper one."""
    return quantiles(values, method="inclusive")[::2] if len(values) > 1 else values * 2


def read_bandwidth(device: torch.device) -> float:
    """Measures how many bytes a second the device reads from its memory.

    It is the best of several reads of far more than any cache holds.
    """
    data, best = torch.ones(_PROBE_BYTES // 4 // 1024, 1024, device=device), math.inf
    for read in (data.sum, lambda: (data @ data[0]).sum()) * 4:
        started = time.perf_counter()
        read().item()
        best = min(best, time.perf_counter() - started)
    return _PROBE_BYTES / best


def bytes_a_pass(size: ModelSize, placement: Placement) -> float:
    """How many bytes of weights a pass reads.

    With our own int8, the head is quantised like every other matrix.
    """
    return size.parameters if placement.uses_own_int8 else weight_bytes(size, placement)


def hardware(device: torch.device) -> str:
    """The name of the GPU, or of the processor and its thread count."""
    name, listing = platform.processor() or platform.machine(), Path("/proc/cpuinfo")
    if device.type != "cpu":
        return device_name(device)
    if listing.exists():
        lines = (line for line in listing.read_text().splitlines() if line.startswith("model name"))
        name = next(lines, f":{name}").partition(":")[2].strip()
    return f"{name}, {counted(torch.get_num_threads(), 'thread')}"
