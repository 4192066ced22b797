"""A whole canvas in a GIF."""

import math

from PIL import ImageDraw

from mercury_ui.export.drawing import (
    HEIGHT,
    TEXT,
    TOP,
    GifLane,
    draw_tile,
)


def draw_lane(draw: ImageDraw.ImageDraw, lane: GifLane, left: int, width: int) -> None:
    """Each position keeps its own tile."""
    positions = range(-len(lane.run.prefix_ids), lane.run.settings.max_tokens)
    columns = max(min(width // 100, 8), math.ceil(len(positions) / 16))
    wide, tall = width // columns, min(HEIGHT // math.ceil(len(positions) / columns), 64)
    for index, position in enumerate(positions):
        row, column = divmod(index, columns)
        box = left + column * wide, TOP + row * tall, wide, tall
        draw_tile(draw, lane, position, box, min(TEXT, tall - 12))
