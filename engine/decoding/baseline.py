"""Left to right, one token a pass, on the same runtime as diffusion."""

from collections.abc import Generator
from dataclasses import replace

from engine.decoding.choice import choose
from engine.decoding.context import Context
from engine.frames import Canvas, Frame
from engine.models.foreign import ForeignContext
from engine.settings import Settings


def decode_baseline(
    context: Context | ForeignContext, canvas: Canvas, settings: Settings
) -> Generator[Frame, None, None]:
    while True:
        logits, _ = context.predict(canvas.settled_ids())
        (token,) = choose(logits, [canvas.front], settings)
        block = canvas.front // settings.block_length
        yield Frame(block, settled=(replace(token, check="exact"),))
