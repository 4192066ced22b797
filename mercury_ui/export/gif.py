"""A run or a race as a GIF for slides. It rests on its last frame.

It plays in real time, but a whole canvas fills too quickly to follow, and says that it is slowed.
"""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import pairwise

from PIL import Image, ImageDraw

from engine import Run
from engine.core.words import counted
from engine.measure.race.result import Race
from engine.uses import use_of
from mercury_ui.export.drawing import (
    ACCENT,
    DRAFT,
    DRAFT_FILL,
    FRESH,
    GUESSES,
    HEIGHT,
    INK,
    MARGIN,
    MUTED,
    PAGE,
    SIZE,
    SLOT,
    TEXT,
    TOP,
    WRONG,
    GifLane,
    clipped,
    letter_width,
    write,
)
from mercury_ui.uses import front_end_plug_ins
from mercury_ui.views.answer import byline
from mercury_ui.views.run import view_of

_LINE = 33
_COLUMN = TEXT * 0.6
_SLOT_COLUMNS = 6
_MOST_FRAMES = 200
_SHORTEST_SECONDS = 0.03  # browsers slow down frames under 0.02 s
_REST_MS = 2500
_LONGEST_MS = 655_350  # that the format can hold
_SLOW_STEP_SECONDS = 0.3


def export_gif(saved: Run | Race) -> bytes:
    """The file's bytes."""
    runs = [saved] if isinstance(saved, Run) else saved.lanes
    slowing = _slowing(runs)
    times = _moments(runs, _SHORTEST_SECONDS / slowing)
    ticks = [round(100 * seconds * slowing) for seconds in times]  # GIF time is in hundredths
    durations = [min(10 * (later - tick), _LONGEST_MS) for tick, later in pairwise(ticks)]
    first, *rest = _pictures([GifLane(run) for run in runs], times, slowing)
    data = io.BytesIO()
    first.save(
        data, "GIF", save_all=True, append_images=rest, duration=[*durations, _REST_MS], loop=0
    )
    return data.getvalue()


def _slowing(runs: list[Run]) -> int:
    first = runs[0]
    if not (first.has_fixed_canvas and first.frames):
        return 1
    steps = len(first.frames) / first.candidates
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


def _pictures(lanes: list[GifLane], times: list[float], slowing: int) -> Iterator[Image.Image]:
    width = (SIZE[0] - MARGIN) // len(lanes) - MARGIN
    prompt = " ".join(view_of(lanes[0].run).title.split())
    prompt = prompt if slowing == 1 else f"{clipped(prompt, 66)} (played {slowing}× slower)"
    drawers = front_end_plug_ins("gif")
    for seconds in times:
        picture = Image.new("RGB", SIZE, PAGE)
        draw = ImageDraw.Draw(picture)
        write(draw, MARGIN, 16, clipped(prompt, 92), INK, bold=True)
        for index, lane in enumerate(lanes):
            lane.advance(seconds)
            left = MARGIN + index * (width + MARGIN)
            _draw_figures(draw, lane, left, 16 if len(lanes) < 3 else 12)
            drawer = drawers.get(use_of(lane.run.model))
            (drawer.draw_lane if drawer else _draw_canvas)(draw, lane, left, width)
        yield picture.quantize(64, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)


def _draw_figures(draw: ImageDraw.ImageDraw, lane: GifLane, left: int, points: int) -> None:
    run, tokens = lane.run, lane.run.tokens_written(lane.canvas)
    seconds = run.frames[lane.step - 1].seconds if lane.step else 0.0
    model, name = run.model, view_of(run).method if run.baseline else "Diffusion"
    write(draw, left, 50, f"{name} · {model.device}, {model.precision}", ACCENT, points, True)
    write(draw, left, 74, clipped(byline(model), 54), INK, points)
    speed = tokens / seconds if seconds else 0.0
    counts = f"{counted(lane.step, 'pass')} · {counted(tokens, 'token')}"
    figures = f"{seconds:.1f} s · {counts} · {speed:.1f} a second"
    if run.candidates > 1:
        figures += f" · canvas {run.chosen + 1} of {run.candidates}"
    if not run.has_passes:
        figures = f"{seconds:.1f} s with the network · {counted(lane.step, 'chunk')}"
    write(draw, left, 98, figures, MUTED, points)


def _layout(lane: GifLane, columns: int) -> Iterator[tuple[int, int, int, str]]:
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
                column += letter_width(character)


def _draw_canvas(draw: ImageDraw.ImageDraw, lane: GifLane, left: int, width: int) -> None:
    cells, canvas = list(_layout(lane, int(width / _COLUMN))), lane.canvas
    rows = HEIGHT // _LINE
    first_row = max(0, (cells[-1][0] if cells else 0) - rows + 1)
    in_progress = 0 < lane.step < len(lane.run.frames)
    frame = lane.run.frames[lane.step - 1] if in_progress else None
    fresh = {token.position for token in frame.settled} if frame else set()
    for row, column, position, character in cells:
        x, y = left + column * _COLUMN, TOP + (row - first_row) * _LINE
        if row < first_row:
            continue
        if character:
            write(draw, x, y, character, FRESH if position in fresh else INK)
            continue
        is_draft = position in canvas.drafts
        box = (x + 4, y - 1, x + _SLOT_COLUMNS * _COLUMN, y + 26)
        outline = WRONG if frame and position in frame.taken_back else DRAFT if is_draft else None
        draw.rounded_rectangle(box, 6, DRAFT_FILL if is_draft else SLOT, outline, 2)
        if token := canvas.drafts.get(position) or canvas.guesses.get(position):
            word = clipped(lane.run.decode([token.id]).replace("\n", "¶").strip(), 7)
            colour = DRAFT if is_draft else GUESSES[min(int(abs(token.confidence) * 6), 2)]
            indent = (_SLOT_COLUMNS * _COLUMN + 4 - sum(map(letter_width, word)) * 8.4) / 2
            write(draw, x + indent, y + 3, word, colour, 14, is_draft)
