"""A red pen's marks in a GIF."""

import re
from collections.abc import Iterator

from PIL import ImageDraw

from engine.uses.proofread.run import ProofreadRun
from mercury_ui.export.drawing import (
    HEIGHT,
    INK,
    MUTED,
    TEXT,
    TOP,
    WRONG,
    GifLane,
    letter_width,
    write,
)


def draw_lane(draw: ImageDraw.ImageDraw, lane: GifLane, left: int, width: int) -> None:
    """As much of the text as fits, with each edit after the words that it strikes out."""
    size = TEXT if width > 600 else 15
    column, tall = size * 0.6, round(size * 1.7)
    x, y = 0.0, TOP
    for text, colour in _marked(lane):
        for word in re.findall(r"\n|[^\S\n]*\S+|[^\S\n]+", text.replace("\r", "").expandtabs(4)):
            if word == "\n" or (x and x + sum(map(letter_width, word)) * column > width):
                x, y, word = 0, y + tall, word.lstrip()
            if y + tall > TOP + HEIGHT:
                return
            word = word[: int(width / column)]
            end = x + sum(map(letter_width, word)) * column
            write(draw, left + x, y, word, colour, size, bold=colour == WRONG)
            if colour == MUTED:
                start, middle = end - len(word.lstrip()) * column, y + size * 0.7
                draw.line((left + start, middle, left + end, middle), WRONG, 2)
            x = end


def _marked(lane: GifLane) -> Iterator[tuple[str, str]]:
    run, canvas = lane.run, lane.canvas
    assert isinstance(run, ProofreadRun)
    for position, (old, new) in enumerate(zip(run.texts(), run.texts(canvas), strict=True)):
        if position in canvas.drafts:
            yield " ___", WRONG
        elif old == new:
            yield old, INK
        elif old.strip():
            yield old, MUTED
            yield (new and f" {new.lstrip()}"), WRONG
        else:
            yield new, WRONG
