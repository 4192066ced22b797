"""The verified sampler: self-speculative decoding, with a block-diffusion drafter.

One pass both verifies the last pass's drafts and makes the next ones (after TiDAR, arXiv
2511.08923). Its rows, when "sat" has settled and "on a" are drafts:

    base model:  sat   on    a        each row says what the base would write next: on, the, ...
                  |     |     |
    adapter:     [_ _] [_ _] [_ _]    a window of masks wherever verifying is likely to stop

Here "on" is accepted, "a" is rejected, and the base's own "the" settles in its place. The window
that starts after "on" saw no rejected draft, so its guesses become the next drafts.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import torch
from torch import Tensor
from typing_extensions import override

from engine.core.frames import Canvas, Frame, Token
from engine.core.runs import Run
from engine.decoding.predictor import PassRequest, Predictor, RowRequest
from engine.decoding.readings import DRAFT_COLUMN, SAMPLE_COLUMN, Reading, read_out
from engine.decoding.sampling import penalised
from engine.decoding.scheduler import Loop
from engine.decoding.word_guard import WordGuard
from engine.runtime.decoder import Window
from engine.uses.chat.verified.budget import Budget
from engine.uses.chat.verified.drafts import Guess, draft_after
from engine.uses.chat.verified.lookup import looping_ids
from engine.uses.chat.verified.picker import Picker
from engine.uses.chat.verified.plan import SURE, PassPlan, Planner


class VerifiedLoop(Loop):
    """At full steps, its answer is exactly the baseline's."""

    def __init__(
        self,
        predictor: Predictor,
        picker: Picker | None,
        end_ids: frozenset[int],
        run: Run,
        guard: WordGuard,
    ) -> None:
        self._guard = guard
        settings = run.settings
        self._predictor, self._picker = predictor, picker
        self._end_ids, self._settings = end_ids, settings
        self._planner = Planner(predictor, picker.ngrams if picker else None, settings)
        self._passes_spent: Counter[int] = Counter(frame.block for frame in run.frames)
        self._guesses: dict[int, Guess] = {}  # the latest, by position
        self._leading: list[tuple[int, float]] = []  # the drafts at the front, for the planner

    @override
    def prefill(self, size: int) -> bool:
        return self._predictor.prefill(size)

    @override
    def ask(self, canvas: Canvas, batch_size: int) -> PassRequest:
        self._budget = self._spend_a_pass(canvas.front // self._settings.block_length, canvas.front)
        self._plan = self._planner.plan(canvas, self._leading, self._budget, batch_size)
        return RowRequest(self._predictor, canvas.settled_ids(), *self._plan)

    @override
    def update(self, canvas: Canvas, answer: Tensor) -> Frame:
        """Accepts the drafts that the base agrees with, makes new ones, and returns the frame."""
        block, budget, plan = canvas.front // self._settings.block_length, self._budget, self._plan
        verdicts, window_rows = self._read(canvas, plan, answer)
        settled = accept_drafts(verdicts, budget, len(self._leading), canvas.settled_ids())
        fresh = self._keep_guesses(canvas.front, len(settled), plan, verdicts, window_rows)

        # With too few steps left, the first new drafts settle unverified.
        due = budget.due(len(settled))
        drafts, forced = self._draft(canvas, settled, due), due - len(settled)
        settled += [replace(token, check="unchecked") for token, _ in drafts[:forced]]
        self._leading = [(token.id, probability) for token, probability in drafts[forced:]]

        end = next((n + 1 for n, token in enumerate(settled) if token.id in self._end_ids), None)
        if end is not None:
            return canvas.frame_toward(block, settled[:end])
        near = [token for token, _ in drafts[forced:]]
        return canvas.frame_toward(block, settled, *self._add_far_drafts(canvas, due, near, fresh))

    def _spend_a_pass(self, block: int, front: int) -> Budget:
        passes_left = max(self._settings.steps_per_block - self._passes_spent[block], 1)
        self._passes_spent[block] += 1
        return Budget(self._settings.block_span(block).stop - front, passes_left)

    def _read(
        self, canvas: Canvas, plan: PassPlan, logits: Tensor
    ) -> tuple[list[Reading], list[list[Reading]]]:
        """The base model's reading at the front and after each draft, and each window's rows."""
        answer, base_rows = canvas.settled_ids(), 1 + len(plan.drafts)
        logits = penalised(logits, self._settings, answer, plan.drafts)
        positions = [*range(canvas.front, canvas.front + base_rows)]
        for position in filter(self._guard.watches, positions):
            before = dict(enumerate([*answer, *plan.drafts][:position]))
            banned = self._guard.banned(position, before)
            logits[position - canvas.front, banned] = torch.finfo(logits.dtype).min
        positions += [w.start + 1 + n for w in plan.windows for n in range(len(w.tokens))]
        rows = iter(read_out(logits, positions, self._settings, plan.drafts))
        verdicts = list(islice(rows, base_rows))
        return verdicts, [list(islice(rows, len(window.tokens))) for window in plan.windows]

    def _keep_guesses(
        self,
        front: int,
        settled: int,
        plan: PassPlan,
        verdicts: Sequence[Reading],
        window_rows: Sequence[Sequence[Reading]],
    ) -> dict[int, Guess]:
        """Remembers, and returns, the guesses of the windows that saw no rejected draft."""
        fresh: dict[int, Guess] = {}
        for window, rows in zip(plan.windows, window_rows, strict=True):
            if window.start < front + settled:
                fresh |= _masked_guesses(window, verdicts[window.start - front], rows)
        self._guesses = {p: guess for p, guess in (self._guesses | fresh).items() if p > front}
        return fresh

    def _draft(
        self, canvas: Canvas, settled: Sequence[Token], due: int
    ) -> list[tuple[Token, float]]:
        """The drafts that follow `settled`, each with the probability that it is accepted."""
        stop = min(canvas.front + due + self._planner.depth, self._settings.max_tokens)
        answer = [*canvas.settled_ids(), *(token.id for token in settled)]
        prompt, drafts = self._predictor.prompt_ids, []
        text = np.array([*prompt, *answer, *[0] * (stop - len(answer))], np.int64)
        for position in range(len(answer), stop):
            if not (guess := self._guesses.get(position)):
                break
            is_unverified, length = position < canvas.front + due, len(prompt) + position
            shunned = looping_ids(answer) if is_unverified else ()
            token, chance = draft_after(text[:length], len(prompt), guess, self._picker, shunned)
            is_near_pin = self._guard.watches(position)
            if is_near_pin and token.id in self._guard.banned(position, dict(enumerate(answer))):
                break
            drafts.append((token, chance))
            text[length] = token.id
            answer.append(token.id)
        return drafts

    def _add_far_drafts(
        self, canvas: Canvas, due: int, near: list[Token], fresh: dict[int, Guess]
    ) -> tuple[list[Token], list[Token]]:
        """Under a wide look-ahead: all drafts, and the guesses that are too unsure to be drafts."""
        far = range(canvas.front + due + self._planner.depth, self._settings.max_tokens)
        drafts = near + [draft for at, draft in canvas.drafts.items() if at in far]
        guesses: list[Token] = []
        for position in sorted(position for position in fresh if position in far):
            token = fresh[position].reading.token()
            doubled = any(d.id == token.id and abs(d.position - position) == 1 for d in drafts)
            sure = token.confidence >= SURE and not doubled and token.id not in self._end_ids
            (drafts if sure else guesses).append(token)
        return drafts, guesses


def accept_drafts(
    verdicts: Sequence[Reading], budget: Budget, drafted: int, answer: Sequence[int] = ()
) -> list[Token]:
    """The drafts that are accepted, up to the first rejection, and then the base's own token.

    Only the first `drafted`, which came from a window, may be accepted leniently. The rest were
    looked up, and a lookup that the base did not choose is likely to start a loop. So is any draft
    that repeats a phrase of the `answer` so far.
    """
    accepted: list[Token] = []
    for index, verdict in enumerate(verdicts[:-1]):  # the last row has no draft to judge
        if verdict.ids[DRAFT_COLUMN] == verdict.ids[SAMPLE_COLUMN]:
            accepted.append(verdict.token(check="exact"))
        elif (
            index < drafted
            and budget.needs(index)
            and verdict.shortfall < budget.tolerance
            and verdict.ids[DRAFT_COLUMN] not in looping_ids([*answer, *(t.id for t in accepted)])
        ):
            accepted.append(verdict.token(DRAFT_COLUMN, "lenient"))
        else:
            break
    return [*accepted, verdicts[len(accepted)].token(check="exact")]


def _masked_guesses(window: Window, start: Reading, rows: Sequence[Reading]) -> dict[int, Guess]:
    """Returns the window's guess for each masked position. `start` is the base's reading."""
    guesses = (Guess(row, before, n) for n, (before, row) in enumerate(pairwise([start, *rows])))
    predicted = zip([*window.tokens[1:], None], guesses, strict=True)
    return {guess.reading.position: guess for shown, guess in predicted if shown is None}
