"""Lets several runs share their passes, so that the weights are read once for all of them.

Each run's next step gets a thread. A step that wants a pass waits until every other has asked for
one too, or has ended.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from threading import Lock
from typing import TypeVar

import torch
from torch import Tensor

from engine.models.causal import CausalModel
from engine.models.model import Model
from engine.runs import Run
from engine.runtime.decoder import Rows

Result = TypeVar("Result")

MOST_SHARING = 16  # runs; by then a pass is all arithmetic
_threads = ThreadPoolExecutor(MOST_SHARING, "sharing")
_one_round = Lock()  # a round needs all its threads at once


class Round:
    def __init__(self, model: CausalModel, size: int) -> None:
        self.model, self.size = model, size
        self._lock, self._unfinished = Lock(), size
        self._waiting: list[tuple[Rows, int, Future[Tensor]]] = []

    def logits(self, rows: Rows, first_wanted: int) -> Tensor:
        answer: Future[Tensor] = Future()
        with self._lock:
            self._waiting.append((rows, first_wanted, answer))
            self._pass_if_all_wait()
        return answer.result()

    def take_part(self, step: Callable[[], Result]) -> Result:
        current_round.set(self)
        try:
            return step()
        finally:
            current_round.set(None)
            with self._lock:
                self._unfinished -= 1
                self._pass_if_all_wait()

    def _pass_if_all_wait(self) -> None:
        if not self._waiting or len(self._waiting) < self._unfinished:
            return
        (texts, firsts, answers), self._waiting = zip(*self._waiting, strict=True), []
        try:
            decoder = self.model.base.decoder
            with torch.inference_mode():
                hidden = decoder.forward_together(texts, self.model.lora)
                wanted = [rows[first:] for rows, first in zip(hidden, firsts, strict=True)]
                logits = decoder.logits(torch.cat(wanted)).split([len(rows) for rows in wanted])
        except BaseException as error:
            for answer in answers:
                answer.set_exception(error)
        else:
            for answer, own in zip(answers, logits, strict=True):
                answer.set_result(own)


current_round: ContextVar[Round | None] = ContextVar("current_round", default=None)


def room_needed(model: Model, run: Run) -> float | None:
    """The run's part of a shared pass, or None if it is best run alone.

    Together, runs keep no more in their caches than one run could.
    """
    if not (isinstance(model, CausalModel) and model.is_loaded):
        return None
    if not model.base.decoder.shares_passes:
        return None
    tokens = len(run.prompt_ids) + len(run.prefix_ids) + run.settings.max_tokens
    return max(tokens / model.context, 1 / MOST_SHARING)


def step_together(model: Model, steps: Sequence[Callable[[], Result]]) -> list[Result]:
    """Calls each of `steps`, which advance runs that `room_needed` found room for."""
    if len(steps) == 1 or not (isinstance(model, CausalModel) and model.is_loaded):
        return [step() for step in steps]
    with _one_round, model.working():
        return list(_threads.map(Round(model, len(steps)).take_part, steps))
