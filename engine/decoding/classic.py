"""Masked diffusion, block by block: guess every mask, fill the best, repeat. Nothing is checked."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import torch

from engine.decoding.choice import choose
from engine.decoding.context import Context
from engine.decoding.samplers import pick
from engine.frames import Canvas, Frame
from engine.runtime.windows import Window
from engine.schedules import SCHEDULES
from engine.settings import Settings


def decode_classic(context: Context, canvas: Canvas, settings: Settings) -> Iterator[Frame]:
    for block in count():
        span = settings.block_span(block)
        end, scheduled_masks = span.stop, len(span)
        for share in SCHEDULES[settings.schedule](
            len(span), min(settings.steps_per_block, len(span))
        ):
            front = canvas.front
            masks = [position for position in range(front, end) if position not in canvas.settled]
            if not masks:
                break
            shown = [t.id if t else None for t in map(canvas.settled.get, range(front, end))]
            first, (rest,) = context.predict(canvas.settled_ids(), windows=[Window(front, shown)])
            logits = torch.cat([first, rest])[[position - front for position in masks]]
            tokens = choose(logits, masks, settings)

            scheduled_masks -= share
            due = max(len(masks) - scheduled_masks, 1)
            picked = pick(logits.softmax(-1), tokens, due, settings)
            # An end token ends the canvas; the masks before it are still to be filled.
            end = next((token.position + 1 for token in picked if token.id in context.end_ids), end)
            filled = {token.position for token in picked}
            yield Frame(
                block,
                taken_back=tuple(p for p in range(end, span.stop) if p in canvas.settled),
                settled=tuple(replace(t, check="unchecked") for t in picked if t.position < end),
                guesses=tuple(t for t in tokens if t.position < end and t.position not in filled),
            )
