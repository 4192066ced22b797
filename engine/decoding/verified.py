"""Drafting and checking in one pass (after TiDAR, arXiv 2511.08923).

A pass reads the next few drafts as plain text, so the base model says what it would have written
in each place. Behind the settled text, and behind each draft, sits a short window of masks:
wherever the check stops, the next drafts are ready. A look-ahead beyond those adds one wide
window, which holds the sure drafts and guesses everything around them.
"""

from collections import Counter
from collections.abc import Generator, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from engine.decoding.budget import Budget
from engine.decoding.choice import add_noise, choose, describe
from engine.decoding.context import Context
from engine.decoding.drafts import draft_after
from engine.frames import Canvas, Frame, Token
from engine.runtime.windows import Window
from engine.settings import Settings

_MOST_CHECKED = 3  # drafts a pass; rows grow with its square
_SURE = 0.35  # the confidence at which a guess becomes a draft wherever it stands


def decode_verified(
    context: Context, canvas: Canvas, settings: Settings
) -> Generator[Frame, None, None]:
    spent: Counter[int] = Counter()
    while True:
        block = canvas.front // settings.block_length
        open_positions = settings.block_span(block).stop - canvas.front
        budget = Budget(open_positions, settings.steps_per_block - spent[block])
        spent[block] += 1
        yield _one_pass(context, canvas, settings, block, budget)


def _one_pass(
    context: Context, canvas: Canvas, settings: Settings, block: int, budget: Budget
) -> Frame:
    front, depth = canvas.front, min(settings.lookahead, _MOST_CHECKED)
    chain = _leading_drafts(canvas, min(depth, settings.max_tokens - front - 1))
    windows = [Window(front + kept, [None] * depth) for kept in range(len(chain) + 1)]
    # A pass that may settle tokens unchecked must guess them, and the drafts after them.
    reach = max(settings.lookahead, budget.due(1) - 1 + depth)
    if reach > depth:
        windows.append(_wide_window(canvas, min(reach, settings.max_tokens - front)))
    base_logits, window_logits = context.predict(canvas.settled_ids(), chain, windows)

    settled = check_drafts(base_logits, chain, front, budget, settings)
    near = len(settled) - 1
    rows = _masked_rows(windows[near], window_logits[near])
    if reach > depth:
        rows = _masked_rows(windows[-1], window_logits[-1]) | rows

    # What is due beyond the checked tokens settles as it is; the next drafts follow on from it.
    new_front, drafts = front + budget.due(len(settled)), []
    text = [*context.prompt_ids, *canvas.settled_ids(), *(token.id for token in settled)]
    for position in range(front + len(settled), min(new_front + depth, settings.max_tokens)):
        if position in rows:
            token = draft_after(text, rows[position], position, settings)
        else:
            token = canvas.drafts[position]
        text.append(token.id)
        if position < new_front:
            settled.append(replace(token, check="unchecked"))
        else:
            drafts.append(token)
    end = next((n + 1 for n, token in enumerate(settled) if token.id in context.end_ids), None)
    if end is not None:
        return canvas.frame_toward(block, settled[:end])

    far = range(new_front + depth, settings.max_tokens)
    drafts += [draft for position, draft in canvas.drafts.items() if position in far]
    guesses: list[Token] = []
    positions = sorted(position for position in rows if position in far)
    if positions:
        for token in choose(torch.stack([rows[p] for p in positions]), positions, settings):
            doubled = any(
                d.id == token.id and abs(d.position - token.position) == 1 for d in drafts
            )
            sure = token.confidence >= _SURE and not doubled and token.id not in context.end_ids
            (drafts if sure else guesses).append(token)
    return canvas.frame_toward(block, settled, drafts, guesses)


def check_drafts(
    logits: Tensor, drafts: Sequence[int], front: int, budget: Budget, settings: Settings
) -> list[Token]:
    """The drafts that stand, then the base model's own token. `logits` has a row for each."""
    positions = range(front, front + len(logits))
    scores = add_noise(logits, positions, settings)
    best_scores, best = scores.max(-1)
    own_choices = best.tolist()
    kept: list[int] = []
    for index, draft in enumerate(drafts):
        if draft != own_choices[index]:
            needed = index + 1 < budget.share
            if not (needed and best_scores[index] - scores[index, draft] < budget.tolerance):
                break
        kept.append(draft)
    ids = [*kept, own_choices[len(kept)]]
    tokens = describe(
        logits[: len(ids)], positions[: len(ids)], torch.tensor(ids, device=logits.device)
    )
    return [
        replace(token, check="exact" if token.id == own else "lenient")
        for token, own in zip(tokens, own_choices, strict=False)
    ]


def _leading_drafts(canvas: Canvas, most: int) -> list[int]:
    chain: list[int] = []
    while len(chain) < most and (draft := canvas.drafts.get(canvas.front + len(chain))):
        chain.append(draft.id)
    return chain


def _wide_window(canvas: Canvas, width: int) -> Window:
    drafts = map(canvas.drafts.get, range(canvas.front + 1, canvas.front + width))
    shown = [draft.id if draft and draft.confidence >= _SURE else None for draft in drafts]
    return Window(canvas.front, [None, *shown])


def _masked_rows(window: Window, logits: Tensor) -> dict[int, Tensor]:
    """The logits of each masked position that the window predicts."""
    predicted = zip([*window.tokens[1:], None], logits, strict=True)
    return {at: row for at, (shown, row) in enumerate(predicted, window.start + 1) if shown is None}
