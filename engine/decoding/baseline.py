"""Left to right, one token a pass, on the same runtime as diffusion."""

from collections.abc import Generator

from engine.decoding.context import Context
from engine.decoding.readings import read_out
from engine.frames import Canvas, Frame
from engine.models.foreign import ForeignContext
from engine.settings import Settings


def decode_baseline(
    context: Context | ForeignContext, canvas: Canvas, settings: Settings
) -> Generator[Frame, None, None]:
    while True:
        logits, _ = context.predict(canvas.settled_ids())
        (reading,) = read_out(logits, [canvas.front], settings)
        block = canvas.front // settings.block_length
        yield Frame(block, settled=(reading.token(check="exact"),))
