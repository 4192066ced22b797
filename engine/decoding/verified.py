"""Drafting and checking in one pass (after TiDAR, arXiv 2511.08923).

A pass reads the next few drafts as plain text, so the base model says what it would have written
in each place. Where the check is likely to stop sits a short window of masks, so that the next
drafts are ready. A look-ahead beyond those adds one wide window, which holds the sure drafts and
guesses everything around them.
"""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise

import torch

from engine.decoding.budget import Budget
from engine.decoding.context import Context
from engine.decoding.copies import copies_after
from engine.decoding.drafts import Guess, draft_after
from engine.decoding.readings import ASKED, SAMPLE, Reading, read_out
from engine.decoding.rows import NEAR, window_widths, worth_checking
from engine.frames import Canvas, Frame, Token
from engine.runtime.windows import Window
from engine.settings import Settings

_MOST_CHECKED = 8  # drafts and copies a pass
_AS_GOOD_AS_NEAR = 8  # a wider window guesses its first positions worse
_SURE = 0.35  # the confidence at which a guess becomes a draft wherever it stands


def decode_verified(
    context: Context, canvas: Canvas, settings: Settings
) -> Generator[Frame, None, None]:
    spent: Counter[int] = Counter()
    sampler = _Verified(context, canvas, settings)
    while True:
        block = canvas.front // settings.block_length
        open_positions = settings.block_span(block).stop - canvas.front
        budget = Budget(open_positions, settings.steps_per_block - spent[block])
        spent[block] += 1
        yield sampler.one_pass(block, budget)


class _Verified:
    def __init__(self, context: Context, canvas: Canvas, settings: Settings) -> None:
        self._context, self._canvas, self._settings = context, canvas, settings
        self._depth = min(settings.lookahead, NEAR)
        self._guesses: dict[int, Guess] = {}  # the latest, by position
        self._leading: list[tuple[int, float]] = []  # the drafts at the front: ids and chances

    def one_pass(self, block: int, budget: Budget) -> Frame:
        context, canvas, front = self._context, self._canvas, self._canvas.front
        chain, windows = self._plan(budget)
        base_logits, window_logits = context.predict(canvas.settled_ids(), chain, windows)
        positions = [*range(front, front + len(base_logits))]
        positions += [w.start + 1 + n for w in windows for n in range(len(w.tokens))]
        logits = torch.cat([base_logits, *window_logits])
        readings = iter(read_out(logits, positions, self._settings, chain))
        checks = list(islice(readings, len(base_logits)))
        settled = check_drafts(checks, budget, len(self._leading))

        fresh: dict[int, Guess] = {}
        for window in windows:
            own = list(islice(readings, len(window.tokens)))
            if window.start < front + len(settled):  # it saw no draft that fell
                fresh |= _masked_guesses(window, checks[window.start - front], own)
        self._guesses = {p: guess for p, guess in (self._guesses | fresh).items() if p > front}

        due = budget.due(len(settled))
        following = self._draft(settled, front + due + self._depth)
        unchecked = due - len(settled)
        settled += [replace(token, check="unchecked") for token, _ in following[:unchecked]]
        end = next((n + 1 for n, token in enumerate(settled) if token.id in context.end_ids), None)
        if end is not None:
            return canvas.frame_toward(block, settled[:end])
        self._leading = [(token.id, chance) for token, chance in following[unchecked:]]
        near = [token for token, _ in following[unchecked:]]
        return canvas.frame_toward(block, settled, *self._look_far(front + due, near, fresh))

    def _plan(self, budget: Budget) -> tuple[list[int], list[Window]]:
        """The drafts to check, and the windows, in the order of their starts."""
        front, cheap = self._canvas.front, self._context.cheap_rows
        if self._settings.steps_per_block == self._settings.block_length:
            cheap = max(cheap // self._context.sharers, 1)  # only here is the text sure to stay
        room = self._settings.max_tokens - front
        # A pass that may settle tokens unchecked must guess them, and the drafts after them.
        reach = max(self._settings.lookahead, budget.due(1) - 1 + self._depth)
        wide = [_wide_window(self._canvas, min(reach, room))] if reach > self._depth else []
        wide_rows = sum(len(window.tokens) for window in wide)
        least_worth = 1 / max(cheap, wide_rows / 2)  # the longer the pass, the less one row adds

        candidates = islice(self._candidates(budget), min(_MOST_CHECKED, room - 1))
        needed = min(max(budget.share - 1, int(cheap > 1)), len(self._leading))
        chain, standing = worth_checking(candidates, least_worth, needed)
        spare = cheap - 1 - len(chain) - wide_rows
        first = int(0 < wide_rows <= _AS_GOOD_AS_NEAR)
        widths = window_widths(standing, self._depth, least_worth, spare, first)
        return chain, wide + [Window(front + kept, [None] * n) for kept, n in widths.items()]

    def _candidates(self, budget: Budget) -> Iterator[tuple[int, float]]:
        for index, (id_, chance) in enumerate(self._leading):
            yield id_, budget.chance_to_stand(index, chance)
        prompt, picker = self._context.prompt_ids, self._context.picker
        answer = [*self._canvas.settled_ids(), *(id_ for id_, _ in self._leading)]
        yield from copies_after(prompt, answer, picker.phrases if picker else None)

    def _draft(self, settled: Sequence[Token], stop: int) -> list[tuple[Token, float]]:
        """Drafts and their chances, from behind `settled` for as far as there are guesses."""
        prompt, picker = self._context.prompt_ids, self._context.picker
        answer = [*self._canvas.settled_ids(), *(token.id for token in settled)]
        drafts = []
        for position in range(settled[-1].position + 1, min(stop, self._settings.max_tokens)):
            if position not in self._guesses:
                break
            drafts.append(draft_after(prompt, answer, self._guesses[position], picker))
            answer.append(drafts[-1][0].id)
        return drafts

    def _look_far(
        self, front: int, near: list[Token], fresh: dict[int, Guess]
    ) -> tuple[list[Token], list[Token]]:
        """All drafts, and the guesses that are too unsure to be drafts."""
        far = range(front + self._depth, self._settings.max_tokens)
        drafts = near + [draft for at, draft in self._canvas.drafts.items() if at in far]
        guesses: list[Token] = []
        for position in sorted(position for position in fresh if position in far):
            token = fresh[position].reading.token()
            doubled = any(d.id == token.id and abs(d.position - position) == 1 for d in drafts)
            ends = token.id in self._context.end_ids
            sure = token.confidence >= _SURE and not doubled and not ends
            (drafts if sure else guesses).append(token)
        return drafts, guesses


def check_drafts(checks: Sequence[Reading], budget: Budget, drafts: int) -> list[Token]:
    """What stands, then the base model's own token. The last check has nothing to judge.

    Copies follow the `drafts`. One that stood leniently would be likely to start a loop.
    """
    kept: list[Token] = []
    for index, check in enumerate(checks[:-1]):
        if check.ids[ASKED] == check.ids[SAMPLE]:
            kept.append(check.token(check="exact"))
        elif index < drafts and budget.needs(index) and check.shortfall < budget.tolerance:
            kept.append(check.token(ASKED, "lenient"))
        else:
            break
    return [*kept, checks[len(kept)].token(check="exact")]


def _wide_window(canvas: Canvas, width: int) -> Window:
    drafts = map(canvas.drafts.get, range(canvas.front + 1, canvas.front + width))
    shown = [draft.id if draft and draft.confidence >= _SURE else None for draft in drafts]
    return Window(canvas.front, [None, *shown])


def _masked_guesses(window: Window, start: Reading, rows: Sequence[Reading]) -> dict[int, Guess]:
    """By position, for each masked one that the window predicts. `start` is the base's reading."""
    guesses = (Guess(row, before, n) for n, (before, row) in enumerate(pairwise([start, *rows])))
    predicted = zip([*window.tokens[1:], None], guesses, strict=True)
    return {guess.reading.position: guess for shown, guess in predicted if shown is None}
