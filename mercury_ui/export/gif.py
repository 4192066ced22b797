"""A run or a race as a GIF for slides. It rests on its last frame.

It plays in real time, but a whole canvas fills too quickly to follow, and says that it is slowed.
"""

import codecs
import io
import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from PIL import Image, ImageDraw

from engine import Run
from engine.core.frames import Canvas
from engine.measure.race.result import Race
from mercury_ui.export.fonts import font_for
from mercury_ui.views.answer import byline

_SIZE = (1120, 630)
_MARGIN, _TOP, _TEXT, _LINE = 28, 140, 19, 33
_COLUMN = _TEXT * 0.6
_SLOT_COLUMNS = 6
_MOST_FRAMES = 200
_SHORTEST_SECONDS = 0.03  # browsers slow down frames under 0.02 s
_REST_MS = 2500
_LONGEST_MS = 655_350  # that the format can hold
_SLOW_STEP_SECONDS = 0.3

_PAGE, _INK, _MUTED, _ACCENT = "#151423", "#eeedf8", "#a09cba", "#9d8dff"
_DRAFT, _DRAFT_FILL, _FRESH, _SLOT, _WRONG = "#ffc562", "#33260f", "#43e0c6", "#272442", "#ff7d98"
_GUESSES = ("#736a9f", "#978cce", "#bfb2ff")  # by confidence


@dataclass
class _Lane:
    run: Run
    canvas: Canvas = field(init=False)
    step: int = 0

    def __post_init__(self) -> None:
        self.canvas = self.run.blank_canvas()

    def advance(self, seconds: float) -> None:
        while self.step < len(self.run.frames) and self.run.frames[self.step].seconds <= seconds:
            self.canvas.apply(self.run.frames[self.step])
            self.step += 1


def export_gif(saved: Run | Race) -> bytes:
    """The file's bytes."""
    runs = [saved] if isinstance(saved, Run) else saved.lanes
    slowing = _slowing(runs)
    times = _moments(runs, _SHORTEST_SECONDS / slowing)
    ticks = [round(100 * seconds * slowing) for seconds in times]  # GIF time is in hundredths
    durations = [min(10 * (later - tick), _LONGEST_MS) for tick, later in pairwise(ticks)]
    first, *rest = _pictures([_Lane(run) for run in runs], times, slowing)
    data = io.BytesIO()
    first.save(
        data, "GIF", save_all=True, append_images=rest, duration=[*durations, _REST_MS], loop=0
    )
    return data.getvalue()


def _slowing(runs: list[Run]) -> int:
    first = runs[0]
    if not (first.has_fixed_canvas and first.frames):
        return 1
    steps = first.forward_passes / first.candidates
    return max(round(_SLOW_STEP_SECONDS * steps / max(first.seconds, 1e-3)), 1)


def _moments(runs: list[Run], shortest: float) -> list[float]:
    """The frames' own times, thinned where they are too close or too many. The last stays."""
    stamps = sorted(frame.seconds for run in runs for frame in run.frames)
    gap = max(shortest, max(stamps, default=0) / _MOST_FRAMES)
    times = [0.0]
    for seconds in stamps:
        if seconds >= times[-1] + gap or seconds == stamps[-1]:
            times.append(max(seconds, times[-1] + shortest))
    return times


def _pictures(lanes: list[_Lane], times: list[float], slowing: int) -> Iterator[Image.Image]:
    width = (_SIZE[0] - _MARGIN) // len(lanes) - _MARGIN
    prompt = " ".join(lanes[0].run.title.split())
    prompt = prompt if slowing == 1 else f"{_clipped(prompt, 66)} (played {slowing}× slower)"
    for seconds in times:
        picture = Image.new("RGB", _SIZE, _PAGE)
        draw = ImageDraw.Draw(picture)
        _write(draw, _MARGIN, 16, _clipped(prompt, 92), _INK, bold=True)
        for index, lane in enumerate(lanes):
            lane.advance(seconds)
            left = _MARGIN + index * (width + _MARGIN)
            _draw_figures(draw, lane, left, 16 if len(lanes) < 3 else 12)
            _BY_LAYOUT[lane.run.layout](draw, lane, left, width)
        yield picture.quantize(64, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)


def _draw_figures(draw: ImageDraw.ImageDraw, lane: _Lane, left: int, points: int) -> None:
    run, tokens = lane.run, len(lane.canvas.settled) - len(lane.run.pinned)
    seconds = run.frames[lane.step - 1].seconds if lane.step else 0.0
    model, name = run.model, run.method if run.baseline else "Diffusion"
    _write(draw, left, 50, f"{name} · {model.device}, {model.precision}", _ACCENT, points, True)
    _write(draw, left, 74, _clipped(byline(model), 54), _INK, points)
    speed = tokens / seconds if seconds else 0.0
    figures = f"{seconds:.1f} s · {lane.step} passes · {tokens} tokens · {speed:.1f} a second"
    figures += f" · canvas {run.chosen + 1} of {run.candidates}" * (run.candidates > 1)
    if not run.has_passes:
        figures = f"{seconds:.1f} s with the network · {lane.step} chunks"
    _write(draw, left, 98, figures, _MUTED, points)


def _layout(lane: _Lane, columns: int) -> Iterator[tuple[int, int, int, str]]:
    """(row, column, position, text). A settled token comes a character at a time."""
    run, canvas, row, column = lane.run, lane.canvas, 0, 0
    decoder = codecs.getincrementaldecoder("utf-8")("ignore")
    kept = len(run.prefix_ids)
    for position in range(-kept, max([*canvas.settled, *canvas.drafts, *canvas.guesses, -1]) + 1):
        if position >= 0 and position not in canvas.settled:
            decoder.reset()
            if column + _SLOT_COLUMNS > columns:
                row, column = row + 1, 0
            yield row, column, position, ""
            column += _SLOT_COLUMNS
            continue
        id_ = run.prefix_ids[position] if position < 0 else canvas.settled[position].id
        text = decoder.decode(run.pieces[id_]).expandtabs(4)
        if re.match(r" \S", text) and column + len(text) + 3 > columns:
            row, column, text = row + 1, 0, text[1:]
        for character in text:
            if character == "\n" or column >= columns:
                row, column = row + 1, 0
            if character != "\n":
                yield row, column, position, character
                column += _width(character)


def _draw_canvas(draw: ImageDraw.ImageDraw, lane: _Lane, left: int, width: int) -> None:
    cells, canvas = list(_layout(lane, int(width / _COLUMN))), lane.canvas
    rows = (_SIZE[1] - _TOP - 10) // _LINE
    first_row = max(0, (cells[-1][0] if cells else 0) - rows + 1)
    in_progress = 0 < lane.step < len(lane.run.frames)
    frame = lane.run.frames[lane.step - 1] if in_progress else None
    fresh = {token.position for token in frame.settled} if frame else set()
    for row, column, position, character in cells:
        x, y = left + column * _COLUMN, _TOP + (row - first_row) * _LINE
        if row < first_row:
            continue
        if character:
            _write(draw, x, y, character, _FRESH if position in fresh else _INK)
            continue
        is_draft = position in canvas.drafts
        box = (x + 4, y - 1, x + _SLOT_COLUMNS * _COLUMN, y + 26)
        outline = _WRONG if frame and position in frame.taken_back else _DRAFT if is_draft else None
        draw.rounded_rectangle(box, 6, _DRAFT_FILL if is_draft else _SLOT, outline, 2)
        if token := canvas.drafts.get(position) or canvas.guesses.get(position):
            word = _clipped(lane.run.decode([token.id]).replace("\n", "¶").strip(), 7)
            colour = _DRAFT if is_draft else _GUESSES[min(int(abs(token.confidence) * 6), 2)]
            indent = (_SLOT_COLUMNS * _COLUMN + 4 - sum(map(_width, word)) * 8.4) / 2
            _write(draw, x + indent, y + 3, word, colour, 14, is_draft)


def _draw_tiles(draw: ImageDraw.ImageDraw, lane: _Lane, left: int, width: int) -> None:
    """A whole canvas or a grid: each position keeps its own tile."""
    run, canvas, room = lane.run, lane.canvas, _SIZE[1] - _TOP - 10
    positions = range(-len(run.prefix_ids), run.settings.max_tokens)
    is_square = run.layout == "grid"
    columns = 9 if is_square else max(min(width // 100, 8), math.ceil(len(positions) / 16))
    tall = min(room // math.ceil(len(positions) / columns), 64)
    wide, size = (tall, 26) if is_square else (width // columns, min(_TEXT, tall - 12))
    clashing = run.conflicts(canvas)
    for index, position in enumerate(positions):
        row, column = divmod(index, columns)
        x, y = left + column * wide, _TOP + row * tall
        if is_square:  # a gap between the boxes
            x, y = x + column // 3 * 4, y + row // 3 * 4
        draw.rounded_rectangle((x, y, x + wide - 4, y + tall - 4), 6, _SLOT)
        token = (
            canvas.settled.get(position)
            or canvas.drafts.get(position)
            or canvas.guesses.get(position)
        )
        if not token and position >= 0:
            continue
        if not token or token.check == "pinned":
            colour = _MUTED
        elif position in canvas.settled:
            colour = _WRONG if position in clashing else _FRESH
        else:
            colour = _GUESSES[min(int(token.confidence * 3), 2)]
        word = run.decode([token.id if token else run.prefix_ids[position]])
        word = _clipped(word.replace("\n", "¶").strip(), max(int(wide / size / 0.6) - 1, 1))
        indent = (wide - 4 - sum(map(_width, word)) * size * 0.6) / 2
        _write(draw, x + indent, y + (tall - size) / 2 - 6, word, colour, size)


def _draw_form(draw: ImageDraw.ImageDraw, lane: _Lane, left: int, width: int) -> None:
    """A line for each field: its name, and then its slots."""
    run, canvas = lane.run, lane.canvas
    rows = run.rows(canvas)
    tall = min((_SIZE[1] - _TOP - 10) // len(rows), 44)
    size = min(_TEXT if width > 600 else 15, tall - 5)
    column = size * 0.6
    name_columns = min(max(len(name) for name, _ in rows), int(width / column / 3))
    for row, (name, positions) in enumerate(rows):
        x, y = left + (name_columns + 2) * column, _TOP + row * tall
        _write(draw, left, y, _clipped(name, name_columns), _MUTED, size)
        for position in positions:
            token = canvas.settled.get(position) or canvas.guesses.get(position)
            word = run.decode([token.id]).replace("\n", "¶") if token else ""
            word = "null" if token and token.id < 0 and position == positions[0] else word
            word = _clipped(word, max(int((left + width - x) / column), 1))
            step = sum(map(_width, word)) * column
            if position in canvas.settled:
                _write(draw, x, y, word, _FRESH, size)
            elif x + (step := max(step, 3 * column) + 6) <= left + width:
                draw.rounded_rectangle((x, y, x + step - 4, y + size + 5), 6, _SLOT)
                colour = _GUESSES[min(int(token.confidence * 3), 2)] if token else _SLOT
                _write(draw, x, y, word, colour, size)
            if (x := x + step) >= left + width - column:
                break


_BY_LAYOUT = {"masks": _draw_canvas, "whole": _draw_tiles, "grid": _draw_tiles, "form": _draw_form}


def _width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Cf", "Cc"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def _clipped(text: str, columns: int) -> str:
    text = text[: columns + 1]
    while sum(map(_width, text)) > columns:
        text = f"{text[:-2]}…"
    return text


def _write(
    draw: ImageDraw.ImageDraw,
    x: float,
    y: float,
    text: str,
    colour: str,
    size: int = _TEXT,
    bold: bool = False,
) -> None:
    """On a fixed grid. A character that no font has becomes a dot."""
    for character in text:
        if _width(character) and not character.isspace():
            font = font_for(character, size, bold)
            shown = character if font else "•"
            draw.text((x, y + size), shown, colour, font or font_for("•", size), anchor="ls")
        x += _width(character) * size * 0.6
