"""The scheduler's step, after nano-vllm's: each loop asks for rows, and one pass runs them all.

Whatever decodes is a generator. It yields its `Decoding` whenever that needs a step, and its
results in between. A server gathers the decodings of many such generators into one `step`;
`run_inline` steps them one at a time.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeVar

import torch

from engine.core.errors import PlaygroundError, explain_out_of_memory
from engine.core.frames import Canvas, Frame, Token
from engine.decoding.predictor import PassRequest, run_pass

Item = TypeVar("Item")
PassContext = Callable[[], AbstractContextManager[None]]

LARGEST_BATCH = 16  # runs; by then a pass is all arithmetic
_MEMORY_REMEDY = (
    "Shorten the prompt, lower the look-ahead or block length, or close other programs."
)


class Loop(ABC):
    """A way of decoding one answer, a pass at a time. It reads the canvas, and never changes it."""

    def prefill(self, size: int) -> bool:
        """Caches up to `size` more tokens of the prompt. False once there is no more to cache."""
        return False

    @abstractmethod
    def ask(self, canvas: Canvas, batch_size: int) -> PassRequest:
        """Returns the rows that the loop needs of the next pass, which `batch_size` runs share."""

    @abstractmethod
    def update(self, canvas: Canvas, answer: Any) -> Frame | None:
        """Turns the pass's answer into a frame. Returns None if the pass was cancelled."""

    def probability(self, canvas: Canvas, token: Token) -> float:
        """Runs one pass over any canvas, and says how likely this token is at its masked place."""
        raise PlaygroundError("This model keeps earlier blocks in a cache, so it cannot be asked.")

    def close(self) -> None:  # noqa: B027 - most loops hold nothing that must be ended
        """Called once no more frames are wanted."""


@dataclass
class Decoding:
    """The state of one run between two passes."""

    loop: Loop
    canvas: Canvas
    chunk_size: int
    pass_context: PassContext
    is_prefilled: bool = False
    outcome: Frame | Exception | None = None  # of the last step; None if it had no pass in it
    companions: Sequence["Decoding"] = ()  # other canvases of its run, which share its next step


class Network(Enum):
    """Yielded around a wait for another server, during which the cores are free for others."""

    WAITING = auto()
    DONE = auto()


Work = Generator[Item | Decoding | Network, None, None]


def step(decodings: Sequence[Decoding]) -> None:
    """Prefills one chunk of one prompt, and runs one pass for all whose prompts are read.

    They share a model. One chunk is the most that a running stream ever waits for.
    """
    decodings = [each for decoding in decodings for each in (decoding, *decoding.companions)]
    for decoding in decodings:
        decoding.outcome = None
    with torch.inference_mode(), decodings[0].pass_context():
        for decoding in (each for each in decodings if not each.is_prefilled):
            with _failing([decoding], "reading the prompt"):
                decoding.is_prefilled = not decoding.loop.prefill(decoding.chunk_size)
            if not decoding.is_prefilled:
                break
        ready = [decoding for decoding in decodings if decoding.is_prefilled]
        with _failing(ready, "generating"):
            requests = [decoding.loop.ask(decoding.canvas, len(ready)) for decoding in ready]
            for decoding, answer in zip(ready, run_pass(requests), strict=True):
                with _failing([decoding], "generating"):
                    decoding.outcome = decoding.loop.update(decoding.canvas, answer)


@contextmanager
def _failing(decodings: Sequence[Decoding], activity: str) -> Iterator[None]:
    """Hands any error to these runs, so that it ends no others."""
    try:
        with explain_out_of_memory(activity, _MEMORY_REMEDY):
            yield
    except Exception as error:
        for decoding in decodings:
            decoding.outcome = error


def run_inline(work: Work[Item]) -> Generator[Item, None, None]:
    """The work's results. Its steps run on the caller's thread."""
    with closing(work):
        for item in work:
            if isinstance(item, Decoding):
                step([item])
            elif not isinstance(item, Network):
                yield item
