"""Continuous batching: several runs share each pass, so the weights are read once for all.

Each run's next step gets a thread. A step that wants a pass waits until every other has asked for
one too, or has ended; the last to arrive runs the pass. Runs join and leave between steps.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from threading import Lock
from typing import TypeVar

import torch
from torch import Tensor

from engine.runtime.decoder import Decoder, Rows
from engine.runtime.lora import Lora

Result = TypeVar("Result")

LARGEST_BATCH = 16  # runs; by then a pass is all arithmetic
_threads = ThreadPoolExecutor(LARGEST_BATCH, "batching")
_one_batch = Lock()  # a batch needs all its threads at once


class Batch:
    """Gathers the rows that several steps ask for, and answers them all from one pass."""

    def __init__(self, decoder: Decoder, lora: Lora | None, size: int) -> None:
        self.size = size
        self._decoder, self._lora = decoder, lora
        self._lock, self._unfinished = Lock(), size
        self._waiting: list[tuple[Rows, int, Future[Tensor]]] = []

    def logits(self, rows: Rows, first_wanted: int) -> Tensor:
        """Waits for the shared pass, and returns these rows' logits from `first_wanted` on."""
        answer: Future[Tensor] = Future()
        with self._lock:
            self._waiting.append((rows, first_wanted, answer))
            self._pass_if_all_wait()
        return answer.result()

    def take_part(self, step: Callable[[], Result]) -> Result:
        """Calls `step`, whose predictor finds this batch through `current_batch`."""
        current_batch.set(self)
        try:
            return step()
        finally:
            current_batch.set(None)
            with self._lock:
                self._unfinished -= 1
                self._pass_if_all_wait()

    def _pass_if_all_wait(self) -> None:
        if not self._waiting or len(self._waiting) < self._unfinished:
            return
        (texts, firsts, answers), self._waiting = zip(*self._waiting, strict=True), []
        try:
            with torch.inference_mode():
                hidden = self._decoder.forward_together(texts, self._lora)
                wanted = [rows[first:] for rows, first in zip(hidden, firsts, strict=True)]
                logits = self._decoder.logits(torch.cat(wanted)).split(list(map(len, wanted)))
        except BaseException as error:
            for answer in answers:
                answer.set_exception(error)
        else:
            for answer, own in zip(answers, logits, strict=True):
                answer.set_result(own)


# The batch that this thread's step belongs to. A run may be in another batch at every step, so
# the batch cannot be handed to its loop at the start.
current_batch: ContextVar[Batch | None] = ContextVar("current_batch", default=None)


def step_in_batch(
    decoder: Decoder, lora: Lora | None, steps: Sequence[Callable[[], Result]]
) -> list[Result]:
    """Calls each of `steps`, which advance runs on this decoder, with their passes shared."""
    with _one_batch, decoder.pass_context():
        return list(_threads.map(Batch(decoder, lora, len(steps)).take_part, steps))
