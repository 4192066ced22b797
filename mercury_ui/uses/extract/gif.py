"""A form in a GIF."""

from PIL import ImageDraw

from engine.uses.extract.cells import NEXT
from mercury_ui.export.drawing import (
    FRESH,
    GUESSES,
    HEIGHT,
    MUTED,
    SLOT,
    TEXT,
    TOP,
    GifLane,
    clipped,
    letter_width,
    write,
)


def draw_lane(draw: ImageDraw.ImageDraw, lane: GifLane, left: int, width: int) -> None:
    """A line for each field: its name, and then its slots."""
    run, canvas = lane.run, lane.canvas
    rows = run.rows(canvas)
    tall = min(HEIGHT // len(rows), 44)
    size = min(TEXT if width > 600 else 15, tall - 5)
    column = size * 0.6
    name_columns = min(max(len(name) for name, _ in rows), int(width / column / 3))
    for row, (name, positions) in enumerate(rows):
        x, y = left + (name_columns + 2) * column, TOP + row * tall
        write(draw, left, y, clipped(name, name_columns), MUTED, size)
        for position in positions:
            token = canvas.settled.get(position) or canvas.guesses.get(position)
            word = run.decode([token.id]).replace("\n", "¶") if token else ""
            word = "null" if token and token.id < 0 and position == positions[0] else word
            word = ";" if token and token.id == NEXT else word
            word = clipped(word, max(int((left + width - x) / column), 1))
            step = sum(map(letter_width, word)) * column
            if position in canvas.settled:
                write(draw, x, y, word, FRESH, size)
            elif x + (step := max(step, 3 * column) + 6) <= left + width:
                draw.rounded_rectangle((x, y, x + step - 4, y + size + 5), 6, SLOT)
                colour = GUESSES[min(int(token.confidence * 3), 2)] if token else SLOT
                write(draw, x, y, word, colour, size)
            if (x := x + step) >= left + width - column:
                break
