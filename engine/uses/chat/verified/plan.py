"""Plans a verified pass: spends its rows where they are likely to settle the most tokens.

A draft's row is worth the probability that verifying gets past it. A window's row is worth the
probability that verifying stops there, times what that row's guess would gain in the next pass.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from engine.core.frames import Canvas
from engine.core.settings import NARROW_LOOKAHEAD, Settings
from engine.decoding.predictor import Predictor
from engine.runtime.decoder import Window
from engine.uses.chat.verified.budget import Budget
from engine.uses.chat.verified.lookup import MOST_VERIFIED, look_up
from engine.uses.chat.verified.ngrams import NGrams

SURE = 0.35  # the confidence at which a guess becomes a draft, however far ahead it is
_GAINS = (0.5, 0.35, 0.25, 0.15)  # tokens beyond what lookups would give, by place in the window
USUALLY_VERIFIED = 8  # beyond these a row is not cheap on any CPU, so it must be ...
_LEAST_WORTH_BEYOND = 0.5  # ... this likely to settle
_COPYING = 0.96  # a lookup this likely is part of a long copy, and needs no window to follow it
_FEWEST_ROWS_ON_A_BUDGET = 7  # with fewer, more tokens would have to settle unverified
_WIDEST_ACCURATE_WINDOW = 8  # a wider window guesses its first positions worse


class PassPlan(NamedTuple):
    """The rows of one pass."""

    drafts: list[int]  # ids to verify, from the front on
    windows: list[Window]  # in the order of their starts


class Planner:
    """Plans the passes of one answer."""

    def __init__(self, predictor: Predictor, ngrams: NGrams | None, settings: Settings) -> None:
        self._predictor, self._ngrams, self._settings = predictor, ngrams, settings
        self.depth = min(settings.lookahead, NARROW_LOOKAHEAD)

    def plan(
        self,
        canvas: Canvas,
        leading: Sequence[tuple[int, float]],
        budget: Budget,
        batch_size: int = 1,
    ) -> PassPlan:
        """Chooses the drafts to verify, and the windows to guess with.

        `leading`: the drafts at the front, each with the probability that it is accepted.
        """
        room, cheap = self._settings.max_tokens - canvas.front, self._cheap_rows(batch_size)
        # A pass that may settle tokens unverified must guess them, and the drafts after them.
        reach = max(self._settings.lookahead, budget.due(1) - 1 + self.depth)
        wide = [_wide_window(canvas, min(reach, room))] if reach > self.depth else []
        wide_rows = sum(len(window.tokens) for window in wide)
        least_worth = 1 / max(cheap, wide_rows / 2)  # the longer the pass, the less one row adds

        candidates = islice(self._candidates(canvas, leading, budget), min(MOST_VERIFIED, room - 1))
        needed = min(max(budget.share - 1, int(cheap > 1)), len(leading))
        drafts, survival = worth_verifying(candidates, least_worth, needed)

        spare = cheap - 1 - len(drafts) - wide_rows
        first = int(0 < wide_rows <= _WIDEST_ACCURATE_WINDOW)
        widths = window_widths(survival, self.depth, least_worth, spare, first)
        near = [Window(canvas.front + accepted, [None] * n) for accepted, n in widths.items()]
        return PassPlan(drafts, wide + near)

    def _cheap_rows(self, batch_size: int) -> int:
        """Runs in one batch share the cheap rows, but only at full steps: with fewer, the plan
        shapes the text, which must not depend on who else is being served."""
        cheap, settings = self._predictor.cheap_rows, self._settings
        if settings.steps_per_block < settings.block_length:
            return max(settings.cheap_rows or cheap, _FEWEST_ROWS_ON_A_BUDGET)
        return max(cheap // batch_size, 1)

    def _candidates(
        self, canvas: Canvas, leading: Sequence[tuple[int, float]], budget: Budget
    ) -> Iterator[tuple[int, float]]:
        for index, (id_, probability) in enumerate(leading):
            yield id_, budget.acceptance(index, probability)
        answer = [*canvas.settled_ids(), *(id_ for id_, _ in leading)]
        yield from look_up(self._predictor.prompt_ids, answer, self._ngrams)


def worth_verifying(
    candidates: Iterable[tuple[int, float]], least_worth: float, at_least: int
) -> tuple[list[int], list[float]]:
    """The ids to verify, and for each the probability that it and all before it are accepted."""
    drafts: list[int] = []
    survival = [1.0]
    for id_, probability in candidates:
        if len(drafts) == USUALLY_VERIFIED:
            least_worth = max(least_worth, _LEAST_WORTH_BEYOND)
        if survival[-1] * probability < least_worth and len(drafts) >= at_least:
            break
        drafts.append(id_)
        survival.append(survival[-1] * probability)
    return drafts, survival[1:]


def window_widths(
    survival: Sequence[float], widest: int, least_worth: float, spare_rows: int, first: int = 0
) -> dict[int, int]:
    """Each window's width, by the number of drafts before it, from `first` up.

    Spare rows cost nothing, so they are always used.
    """
    stops = [here - further for here, further in pairwise([1.0, *survival, 0.0])]
    if len(survival) > USUALLY_VERIFIED and survival[-1] > _COPYING * survival[-2]:
        stops.pop()
    rows = [
        (stop * gain, accepted)
        for gain in _GAINS[:widest]
        for accepted, stop in enumerate(stops)
        if accepted >= first
    ]
    rows.sort(key=lambda row: -row[0])
    chosen = (row for n, row in enumerate(rows) if n < spare_rows or row[0] >= least_worth)
    return dict(sorted(Counter(accepted for _, accepted in chosen).items()))


def _wide_window(canvas: Canvas, width: int) -> Window:
    drafts = map(canvas.drafts.get, range(canvas.front + 1, canvas.front + width))
    shown = [draft.id if draft and draft.confidence >= SURE else None for draft in drafts]
    return Window(canvas.front, [None, *shown])
