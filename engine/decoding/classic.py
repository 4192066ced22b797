"""Masked diffusion, block by block: guess every mask, fill the best, repeat. Nothing is checked."""

from collections.abc import Generator, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from engine.decoding.choice import COLDEST, add_noise, describe, keep_nucleus, temperature
from engine.decoding.denoisers import Denoiser
from engine.decoding.samplers import Step, pick
from engine.frames import Canvas, Frame, Token
from engine.runs import Run
from engine.schedules import SCHEDULES


def decode_classic(denoiser: Denoiser, canvas: Canvas, run: Run) -> Generator[Frame, None, None]:
    settings, end_ids = run.settings, denoiser.tokenizer.end_ids
    while True:
        block = run.block_of(canvas.front)
        span = run.block_span(block)
        end = span.stop
        blanks = scheduled = sum(position not in canvas.settled for position in span)
        for share in SCHEDULES[settings.schedule](blanks, min(settings.steps_per_block, blanks)):
            masks = [p for p in range(canvas.front, end) if p not in canvas.settled]
            if not masks:
                break
            logits = denoiser.guess(canvas, masks, span)
            settled_share = 1 - len(masks) / blanks
            tokens = fill(denoiser, logits, masks, run, settled_share)
            if denoiser.ranks_after_temperature and settings.creativity:
                heat = max(temperature(settings, settled_share), COLDEST)
                logits = keep_nucleus(logits, heat, settings.top_p) / heat

            due = max(len(masks) - scheduled + share, min(share, 1))
            step = Step(due, scheduled / blanks, share / blanks)
            scheduled -= share
            picked = pick(logits.softmax(-1), tokens, step, settings, end_ids)
            # An end token ends the canvas; the masks before it are still to be filled.
            end = next((token.position + 1 for token in picked if token.id in end_ids), end)
            filled = {token.position for token in picked}
            yield Frame(
                block,
                taken_back=tuple(p for p in range(end, span.stop) if p in canvas.settled),
                settled=tuple(replace(t, check="unchecked") for t in picked if t.position < end),
                guesses=tuple(t for t in tokens if t.position < end and t.position not in filled),
            )


def fill(
    denoiser: Denoiser,
    logits: Tensor,
    masks: Sequence[int],
    run: Run,
    settled_share: float | None = None,
    may_end: bool = True,
) -> list[Token]:
    """A token for each mask. None is a mask itself, and none cuts pinned text off."""
    tokenizer, allowed = denoiser.tokenizer, logits.clone()
    allowed[:, list(denoiser.banned_ids)] = -torch.inf
    last_pin = max(run.pinned, default=-1)
    for row, position in zip(allowed, masks, strict=True):
        if position < last_pin or not may_end:
            row[list(tokenizer.special_ids)] = -torch.inf
        if position in run.word_starts:
            kept = row[tokenizer.word_start_ids]
            row.fill_(-torch.inf)[tokenizer.word_start_ids] = kept
    scores = add_noise(allowed, masks, run.settings, settled_share)
    return describe(logits, masks, scores.argmax(-1))
