"""A Sudoku in a GIF."""

from PIL import ImageDraw

from engine.uses.sudoku import GridRun
from engine.uses.sudoku.grid import CELLS
from mercury_ui.export.drawing import (
    HEIGHT,
    TOP,
    GifLane,
    draw_tile,
)


def draw_lane(draw: ImageDraw.ImageDraw, lane: GifLane, left: int, width: int) -> None:
    """Square tiles, with a gap between the boxes. A digit that breaks a rule is red."""
    assert isinstance(lane.run, GridRun)
    side, wrong = HEIGHT // 9, lane.run.conflicts(lane.canvas)
    for cell in range(CELLS):
        row, column = divmod(cell, 9)
        x, y = left + column * side + column // 3 * 4, TOP + row * side + row // 3 * 4
        draw_tile(draw, lane, cell, (x, y, side, side), 26, wrong)
