"""Masked diffusion, block by block (MDLM, arXiv 2406.07524; LLaDA, arXiv 2502.09992).

Each pass guesses every mask of the block, and settles the best of them. Nothing is verified.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from typing_extensions import override

from engine.core.frames import Canvas, Frame, Token
from engine.core.runs import Run
from engine.core.schedules import SCHEDULES
from engine.core.settings import Settings
from engine.decoding.classic.repeats import repeating_tokens
from engine.decoding.classic.samplers import MaskGuesses, ScheduleStep, pick
from engine.decoding.denoiser import Denoiser
from engine.decoding.predictor import PassRequest
from engine.decoding.sampling import (
    COLDEST,
    add_noise,
    describe,
    keep_nucleus,
    penalised,
    temperature,
)
from engine.decoding.scheduler import Loop
from engine.decoding.word_guard import WordGuard


class _Block:
    """How far one block has come through its schedule."""

    def __init__(self, run: Run, canvas: Canvas) -> None:
        self.index = run.block_of(canvas.front)
        self.span = run.block_span(self.index)
        self.end = self.span.stop  # an end token brings it forward
        self.blanks = self._scheduled = len(self.masks(canvas))
        unspent = run.settings.steps_per_block - sum(f.block == self.index for f in run.frames)
        steps = min(max(unspent, 1), self.blanks)
        self.shares = SCHEDULES[run.settings.schedule](self.blanks, steps)

    def masks(self, canvas: Canvas) -> list[int]:
        return [at for at in range(canvas.front, self.end) if at not in canvas.settled]

    def take_step(self, masks: int) -> ScheduleStep:
        """Moves on by one step, and says how many masks it must fill.

        A block that is behind its schedule catches up, and one that is ahead still moves.
        """
        share, scheduled = self.shares.pop(0), self._scheduled
        self._scheduled -= share
        due = max(masks - scheduled + share, min(share, 1))
        return ScheduleStep(due, scheduled / self.blanks, share / self.blanks)


class ClassicLoop(Loop):
    """Runs any classic sampler and schedule on a denoiser."""

    def __init__(self, denoiser: Denoiser, run: Run) -> None:
        self._denoiser, self._run = denoiser, run
        self._sampler = MaskSampler(denoiser, run)
        self._block: _Block | None = None

    @override
    def prefill(self, size: int) -> bool:
        return self._denoiser.prefill(size)

    @override
    def ask(self, canvas: Canvas, batch_size: int) -> PassRequest:
        block = self._block
        if not (block and block.shares and block.masks(canvas)):
            self._block = block = _Block(self._run, canvas)
        return self._denoiser.ask(canvas, block.masks(canvas), block.span)

    @override
    def update(self, canvas: Canvas, answer: Tensor) -> Frame:
        """Guess every mask, pick those that settle, and reopen those that no longer fit."""
        denoiser, settings, block = self._denoiser, self._run.settings, self._block
        assert block
        masks, end_ids = block.masks(canvas), denoiser.vocabulary.end_ids
        guesses = self._guess(canvas, masks, block, denoiser.logits_in(answer, masks))
        picked = pick(guesses, block.take_step(len(masks)), settings, end_ids)

        # An end token ends the canvas; the masks before it are still to be filled.
        block.end = end = next((t.position + 1 for t in picked if t.id in end_ids), block.end)
        cut_off = [at for at in range(end, block.span.stop) if at in canvas.settled]
        return Frame(
            block.index,
            taken_back=tuple(sorted([*cut_off, *self._reopen(canvas, block)])),
            settled=tuple(replace(t, check="unchecked") for t in picked if t.position < end),
            guesses=tuple(t for t in guesses.tokens if t.position < end and t not in picked),
        )

    @override
    def probability(self, canvas: Canvas, token: Token) -> float:
        denoiser, run = self._denoiser, self._run
        if not denoiser.reads_any_canvas:
            return super().probability(canvas, token)
        block = run.block_span(run.block_of(token.position))
        (logits,) = denoiser.guess(canvas, [token.position], block)
        return float(logits.float().softmax(-1)[denoiser.columns_of([token.id])].sum())

    def _guess(self, canvas: Canvas, masks: list[int], block: _Block, raw: Tensor) -> MaskGuesses:
        """Samples each mask. A token's confidence is the model's own, before any penalty."""
        denoiser, settings = self._denoiser, self._run.settings
        settled_share = 1 - len(masks) / block.blanks
        logits = _with_penalties(denoiser, raw, canvas, settings)
        if settings.repeat_penalty:
            logits = logits - settings.repeat_penalty * self._repeats(canvas, masks, raw)
        columns = self._sampler.sample(logits, masks, canvas, settled_share)
        tokens = describe(raw, masks, columns, denoiser.token_ids)
        if denoiser.ranks_after_temperature and settings.creativity:
            cooled = max(temperature(settings, settled_share), COLDEST)
            logits = keep_nucleus(logits, cooled, settings.top_p) / cooled
        return MaskGuesses(logits.softmax(-1), columns, tokens)

    def _repeats(self, canvas: Canvas, masks: list[int], logits: Tensor) -> Tensor:
        """Each logit's share of the repeat penalty."""
        ids = {position: token.id for position, token in canvas.settled.items()}
        shares = torch.zeros(logits.shape)
        for row, repeating in zip(shares.numpy(), repeating_tokens(ids, masks), strict=True):
            for id_, share in repeating.items():
                row[self._denoiser.columns_of([id_])] = share
        return shares.to(logits.device)

    def _reopen(self, canvas: Canvas, block: _Block) -> list[int]:
        """Re-masking (after ReMDM, arXiv 2503.00307): the positions that become masks again.

        The steps that are left fill them on top of their own shares, so the budget holds.
        """
        readiness = self._run.settings.remask
        if not (readiness and block.shares):
            return []
        misfits = {
            position: probability
            for position, probability in self._denoiser.misfits().items()
            if probability > 1 - readiness and canvas.settled[position].check != "pinned"
        }
        return sorted(misfits, key=lambda position: -misfits[position])[: block.shares[0]]


def _with_penalties(
    denoiser: Denoiser, logits: Tensor, canvas: Canvas, settings: Settings
) -> Tensor:
    """The presence and frequency penalties, for all that the model has settled anywhere."""
    if not (settings.presence_penalty or settings.frequency_penalty):
        return logits
    written = [token.id for token in canvas.settled.values() if token.check != "pinned"]
    return penalised(logits, settings, denoiser.columns_of(written))


class MaskSampler:
    """Samples tokens for a run's masks. None is banned, ends the text early or spoils a pin."""

    def __init__(self, denoiser: Denoiser, run: Run) -> None:
        self._denoiser, self._run = denoiser, run
        self._token_ids: Sequence[int] = ()  # of each column, known after the first pass
        self._guard: WordGuard | None = None

    def sample(
        self,
        logits: Tensor,
        masks: Sequence[int],
        canvas: Canvas,
        settled_share: float | None = None,
    ) -> Tensor:
        """A column of the logits for each mask."""
        denoiser, run, allowed = self._denoiser, self._run, logits.clone()
        if not self._guard:
            listed = denoiser.token_ids
            self._token_ids = range(logits.shape[1]) if listed is None else listed.tolist()
            self._guard = WordGuard(denoiser.vocabulary, run, self._token_ids)
        allowed[:, denoiser.columns_of(denoiser.banned_ids)] = -torch.inf
        last_pin = max(run.pinned, default=-1)
        special = denoiser.columns_of(denoiser.vocabulary.special_ids)
        ids = {position: token.id for position, token in canvas.settled.items()}
        for row, position in zip(allowed, masks, strict=True):
            if position < last_pin:
                row[special] = -torch.inf
            if self._guard.watches(position):
                row[self._guard.banned(position, ids)] = -torch.inf
                # The next mask may settle in this same pass, so it must fit this one's sample.
                sample = add_noise(row[None], [position], run.settings, settled_share).argmax()
                ids[position] = self._token_ids[int(sample)]
        return add_noise(allowed, masks, run.settings, settled_share).argmax(-1)
