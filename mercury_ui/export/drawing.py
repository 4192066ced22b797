"""What a GIF is drawn with. A use's `gif.py` has `draw_lane(draw, lane, left, width)`."""

import unicodedata
from collections.abc import Container
from dataclasses import dataclass, field

from PIL import ImageDraw

from engine import Run
from engine.core.frames import Canvas
from mercury_ui.export.fonts import font_for

SIZE = (1120, 630)
MARGIN, TOP, TEXT = 28, 140, 19
HEIGHT = SIZE[1] - TOP - 10  # of a lane's canvas
PAGE, INK, MUTED, ACCENT = "#151423", "#eeedf8", "#a09cba", "#9d8dff"
DRAFT, DRAFT_FILL, FRESH, SLOT, WRONG = "#ffc562", "#33260f", "#43e0c6", "#272442", "#ff7d98"
GUESSES = ("#736a9f", "#978cce", "#bfb2ff")  # by confidence


@dataclass
class GifLane:
    """A run, and its canvas at the moment that is being drawn."""

    run: Run
    canvas: Canvas = field(init=False)
    step: int = 0

    def __post_init__(self) -> None:
        self.canvas = self.run.blank_canvas()

    def advance(self, seconds: float) -> None:
        """Applies the frames up to this time."""
        while self.step < len(self.run.frames) and self.run.frames[self.step].seconds <= seconds:
            self.canvas.apply(self.run.frames[self.step])
            self.step += 1


def draw_tile(
    draw: ImageDraw.ImageDraw,
    lane: GifLane,
    position: int,
    box: tuple[int, int, int, int],
    size: int,
    wrong: Container[int] = (),
) -> None:
    """One position on a tile of its own. `box` is its left, top, width and height."""
    run, canvas, (x, y, wide, tall) = lane.run, lane.canvas, box
    draw.rounded_rectangle((x, y, x + wide - 4, y + tall - 4), 6, SLOT)
    token = (
        canvas.settled.get(position) or canvas.drafts.get(position) or canvas.guesses.get(position)
    )
    if not token and position >= 0:
        return
    if not token or token.check == "pinned":
        colour = MUTED
    elif position in canvas.settled:
        colour = WRONG if position in wrong else FRESH
    else:
        colour = GUESSES[min(int(token.confidence * 3), 2)]
    word = run.decode([token.id if token else run.prefix_ids[position]])
    word = clipped(word.replace("\n", "¶").strip(), max(int(wide / size / 0.6) - 1, 1))
    indent = (wide - 4 - sum(map(letter_width, word)) * size * 0.6) / 2
    write(draw, x + indent, y + (tall - size) / 2 - 6, word, colour, size)


def letter_width(character: str) -> int:
    """How many columns it takes."""
    if unicodedata.category(character) in ("Mn", "Cf", "Cc"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def clipped(text: str, columns: int) -> str:
    """The text, cut with an ellipsis if it is wider than this."""
    text = text[: columns + 1]
    while sum(map(letter_width, text)) > columns:
        text = f"{text[:-2]}…"
    return text


def write(
    draw: ImageDraw.ImageDraw,
    x: float,
    y: float,
    text: str,
    colour: str,
    size: int = TEXT,
    bold: bool = False,
) -> None:
    """Writes in columns of a fixed width. A character that no font has becomes a dot."""
    for character in text:
        if letter_width(character) and not character.isspace():
            font = font_for(character, size, bold)
            shown = character if font else "•"
            draw.text((x, y + size), shown, colour, font or font_for("•", size), anchor="ls")
        x += letter_width(character) * size * 0.6
