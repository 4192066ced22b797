"""What is quick on this machine. Each question is timed once, and its answer is remembered."""

import json
import math
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import torch

from engine.core.errors import PlaygroundError
from engine.core.files import cache_folder, write_atomically
from engine.runtime.device import int8_instructions

Answer = TypeVar("Answer", int, bool)

_ROW_COUNTS = (2, 4, 7, 10, 16, 32)  # so few that noise seldom moves the answer


def remembered(question: str, measure: Callable[[], Answer]) -> Answer:
    """The answer that the cache folder has for this processor. Without one, it is measured."""
    processor = torch.cpu.get_capabilities().get("cpu_name")
    threads = os.environ.get("OMP_NUM_THREADS") or os.cpu_count()
    key = f"{processor}, {int8_instructions()}, {threads} threads: {question}"
    known: Any = _answers().get(key)
    if type(known) in (int, bool):
        return cast(Answer, known)
    answer = measure()
    with suppress(PlaygroundError):  # an unwritable folder costs a timing at each start
        text = json.dumps(_answers() | {key: answer}, indent=1)
        write_atomically(cache_folder() / "timings.json", text.encode())
    return answer


def _answers() -> dict[str, Any]:
    try:
        return dict(json.loads((cache_folder() / "timings.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def least_seconds(tasks: Sequence[Callable[[], object]], repeats: int) -> list[float]:
    """Each task's best time. They take turns, so a busy moment slows them alike."""
    times: list[list[float]] = [[] for _ in tasks]
    for _ in range(repeats):
        for task, seconds in zip(tasks, times, strict=True):
            start = time.perf_counter()
            task()
            seconds.append(time.perf_counter() - start)
    return [min(seconds) for seconds in times]


def count_cheap_rows(run_pass: Callable[[int], object]) -> int:
    """Counts the extra rows that together take half as long as a pass of one row.

    That rule gives the counts that decoded fastest on processors with and without VNNI.
    """
    one, some, many = least_seconds([partial(run_pass, rows) for rows in (1, 16, 32)], repeats=4)
    rows = one / 2 / max((many - some) / 16, 1e-9)
    return min(_ROW_COUNTS, key=lambda count: abs(math.log(count / rows)))
