"""Runs any decoding loop: prefill the prompt, then pass, apply and yield until the answer ends."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from threading import Event

import torch

from engine.core.errors import explain_out_of_memory
from engine.core.frames import Canvas, Frame
from engine.core.runs import FinishReason, Run
from engine.decoding.denoiser import Vocabulary
from engine.runtime.device import memory_in_use

_MEMORY_REMEDY = (
    "Shorten the prompt, lower the look-ahead or block length, or close other programs."
)


class Loop(ABC):
    """A way of decoding one answer, a pass at a time. It reads the canvas, and never changes it."""

    def prefill(self, size: int) -> bool:
        """Caches up to `size` more tokens of the prompt. False once there is no more to cache."""
        return False

    @abstractmethod
    def next_frame(self, canvas: Canvas) -> Frame | None:
        """Runs one pass, and says what it changes. None if it was cancelled before it ended."""

    def close(self) -> None:  # noqa: B027 - most loops hold nothing that must be ended
        """Called once no more frames are wanted."""


@contextmanager
def computing(
    activity: str, pass_context: Callable[[], AbstractContextManager[None]]
) -> Iterator[None]:
    """Hold this while a model runs. Its modes belong to a thread, so never hold it over a yield."""
    with torch.inference_mode(), pass_context(), explain_out_of_memory(activity, _MEMORY_REMEDY):
        yield


def drive(
    loop: Loop,
    run: Run,
    vocabulary: Vocabulary,
    device: torch.device,
    pass_context: Callable[[], AbstractContextManager[None]],
    cancel: Event,
) -> Generator[Frame, None, None]:
    """Yields a frame for each pass. It notes in `run` each token's text, and why it ended."""
    canvas = run.canvas()  # a continued run has frames already
    with closing(loop):
        with computing("reading the prompt", pass_context):
            while not cancel.is_set() and loop.prefill(run.settings.chunk_size):
                pass
        while not run.finish_reason and not cancel.is_set():
            with computing("generating", pass_context):
                frame = loop.next_frame(canvas)
            if frame is None:
                return
            canvas.apply(frame)
            for id_ in frame.token_ids - run.pieces.keys():
                run.pieces[id_] = vocabulary.piece(id_)
            run.finish_reason = _finish_reason(canvas, vocabulary.end_ids, run)
            yield replace(frame, memory_bytes=memory_in_use(device))


def _finish_reason(canvas: Canvas, end_ids: frozenset[int], run: Run) -> FinishReason | None:
    if canvas.front and canvas.settled[canvas.front - 1].id in end_ids:
        return "stop"
    if canvas.front < run.settings.max_tokens:
        return None
    return "stop" if run.model.has_fixed_canvas else "length"
