"""Masked diffusion, block by block (MDLM, arXiv 2406.07524; LLaDA, arXiv 2502.09992).

Each pass guesses every mask of the block, and settles the best of them. Nothing is verified.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from engine.core.frames import Canvas, Frame
from engine.core.runs import Run
from engine.core.schedules import SCHEDULES
from engine.decoding.denoiser import Denoiser
from engine.decoding.driver import Loop
from engine.decoding.samplers import MaskGuesses, ScheduleStep, pick
from engine.decoding.sampling import COLDEST, add_noise, describe, keep_nucleus, temperature


class _Block:
    """How far one block has come through its schedule."""

    def __init__(self, run: Run, canvas: Canvas) -> None:
        self.index = run.block_of(canvas.front)
        self.span = run.block_span(self.index)
        self.end = self.span.stop  # an end token brings it forward
        self.blanks = self._scheduled = len(self.masks(canvas))
        steps = min(run.settings.steps_per_block, self.blanks)
        self.shares = SCHEDULES[run.settings.schedule](self.blanks, steps)

    def masks(self, canvas: Canvas) -> list[int]:
        return [at for at in range(canvas.front, self.end) if at not in canvas.settled]

    def take_step(self, masks: int) -> ScheduleStep:
        """A block that is behind its schedule catches up, and one that is ahead still moves."""
        share, scheduled = self.shares.pop(0), self._scheduled
        self._scheduled -= share
        due = max(masks - scheduled + share, min(share, 1))
        return ScheduleStep(due, scheduled / self.blanks, share / self.blanks)


class ClassicLoop(Loop):
    """Runs any classic sampler and schedule on a denoiser."""

    def __init__(self, denoiser: Denoiser, run: Run) -> None:
        self._denoiser, self._run = denoiser, run
        self._block: _Block | None = None

    def prefill(self, size: int) -> bool:
        return self._denoiser.prefill(size)

    def next_frame(self, canvas: Canvas) -> Frame:
        denoiser, settings, block = self._denoiser, self._run.settings, self._block
        if not (block and block.shares and block.masks(canvas)):
            self._block = block = _Block(self._run, canvas)
        masks = block.masks(canvas)
        settled_share = 1 - len(masks) / block.blanks
        logits = denoiser.guess(canvas, masks, block.span)
        columns = sample_columns(denoiser, logits, masks, self._run, settled_share)
        tokens = describe(logits, masks, columns, denoiser.token_ids)

        if denoiser.ranks_after_temperature and settings.creativity:
            cooled = max(temperature(settings, settled_share), COLDEST)
            logits = keep_nucleus(logits, cooled, settings.top_p) / cooled
        guesses, end_ids = (
            MaskGuesses(logits.softmax(-1), columns, tokens),
            denoiser.vocabulary.end_ids,
        )
        picked = pick(guesses, block.take_step(len(masks)), settings, end_ids)

        # An end token ends the canvas; the masks before it are still to be filled.
        block.end = end = next((t.position + 1 for t in picked if t.id in end_ids), block.end)
        return Frame(
            block.index,
            taken_back=tuple(p for p in range(end, block.span.stop) if p in canvas.settled),
            settled=tuple(replace(t, check="unchecked") for t in picked if t.position < end),
            guesses=tuple(t for t in tokens if t.position < end and t not in picked),
        )


def sample_columns(
    denoiser: Denoiser,
    logits: Tensor,
    masks: Sequence[int],
    run: Run,
    settled_share: float | None = None,
    may_end: bool = True,
) -> Tensor:
    """Samples a column of the logits for each mask. None is banned, or cuts pinned text off."""
    vocabulary, allowed = denoiser.vocabulary, logits.clone()
    allowed[:, denoiser.columns_of(denoiser.banned_ids)] = -torch.inf
    last_pin, special = max(run.pinned, default=-1), denoiser.columns_of(vocabulary.special_ids)
    for row, position in zip(allowed, masks, strict=True):
        if position < last_pin or not may_end:
            row[special] = -torch.inf
        if position in run.word_starts:
            word_starts = denoiser.columns_of(vocabulary.word_start_ids)
            kept = row[word_starts]
            row.fill_(-torch.inf)[word_starts] = kept
    return add_noise(allowed, masks, run.settings, settled_share).argmax(-1)
