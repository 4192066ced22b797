"""From an order's frames to the text that a client is sent."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from threading import Event
from typing import Any

from engine import Frame, Model
from engine.actions.generation import decode
from engine.core.frames import Canvas
from engine.decoding.scheduler import Work
from mercury_ui.api.orders import Order


@dataclass(frozen=True)
class Snapshot:
    """An answer after one pass."""

    text: str  # settled, and sure to stay
    canvas: str  # with the drafts and guesses that follow it
    progress: float
    tokens: int
    unverified_tokens: int
    finish_reason: str | None
    refusal: str | None = None
    extras: dict[str, Any] = field(default_factory=dict)


def cut_at_stop(text: str, stops: Sequence[str]) -> tuple[str, bool]:
    """The text before the stop that is whole first, and whether there is one."""
    found = [(at + len(stop), at) for stop in stops if stop and (at := text.find(stop)) >= 0]
    return (text[: min(found)[1]], True) if found else (text, False)


def without_half_a_stop(text: str, stops: Sequence[str]) -> str:
    """Holds back an ending that might yet become a stop string."""
    held = (n for stop in stops for n in range(1, len(stop)) if text.endswith(stop[:n]))
    return text[: len(text) - max(held, default=0)]


def write(model: Model, order: Order, cancel: Event) -> Work[Snapshot]:
    """Denoises an order, and yields its text after each pass.

    It runs on the model's thread, so that a stop string costs no further pass.
    """
    run, canvas = order.run, order.run.blank_canvas()
    length = order.gap or run.settings.max_tokens

    def text_of(ids: list[int]) -> str:
        text = run.spell(ids)
        shared = max(n for n in range(len(order.skipped) + 1) if text.startswith(order.skipped[:n]))
        return text[shared:]

    with closing(decode(model, run, cancel)) as items:
        for frame in items:
            if not isinstance(frame, Frame):
                yield frame
                continue
            canvas.apply(frame)
            if (preview := run.preview(canvas)) is not None:
                yield _all_at_the_end(order, preview)
                continue
            may_change = run.settings.remask and not run.finish_reason  # any token may be reopened
            ids = [] if may_change else canvas.settled_ids()[:length]
            text, stopped = cut_at_stop(text_of(ids), order.stops)
            while stopped and cut_at_stop(text_of(ids[:-1]), order.stops)[1]:
                ids.pop()
            checks = (canvas.settled[position].check for position in range(len(ids)))
            counts = len(ids), sum(check in ("lenient", "unchecked") for check in checks)
            if reason := "stop" if stopped else run.finish_reason:
                yield Snapshot(order.echo + text, order.echo + text, 1.0, *counts, reason)
                return
            shown, _ = cut_at_stop(text_of(_every_id(canvas, length)), order.stops)
            progress = min(sum(at < length for at in canvas.settled), length - 1) / length
            sure = without_half_a_stop(text, order.stops)
            yield Snapshot(order.echo + sure, order.echo + shown, progress, *counts, None)


def _all_at_the_end(order: Order, preview: str) -> Snapshot:
    """For a run whose text is sure only once it has ended."""
    run = order.run
    if not run.finish_reason:
        progress = len(run.frames) / ((run.settings.steps_per_block + 1) * run.candidates)
        return Snapshot(order.echo, order.echo + preview, progress, 0, 0, None)
    text, refusal, extras = order.conform(run) if order.conform else (run.text, None, {})
    text = text if order.gap is None else run.decode(run.output_ids[: order.gap])
    text = order.echo + cut_at_stop(text.removeprefix(order.skipped), order.stops)[0]
    reason = "tool_calls" if order.tool and not refusal else run.finish_reason
    return Snapshot(text, text, 1.0, run.token_count, run.token_count, reason, refusal, extras)


def _every_id(canvas: Canvas, length: int) -> list[int]:
    tokens = canvas.guesses | canvas.drafts | canvas.settled
    return [tokens[position].id for position in sorted(tokens) if position < length]
