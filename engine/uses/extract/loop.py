"""Masked diffusion over a form's blanks. Each pass guesses every open blank, and settles the sure.

A value's tokens all come from one guess of the whole value, and settle from its first token on. So
whatever the steps, a value is one unbroken run of the document. A list's items settle in the same
way, the surest first.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import median_high
from typing import NamedTuple

import numpy as np
from typing_extensions import override

from engine.core.frames import Canvas, Frame, Token
from engine.decoding.predictor import PassRequest, run_pass
from engine.decoding.sampling import ALTERNATIVES
from engine.decoding.scheduler import Loop
from engine.uses.extract.cells import END, NEXT
from engine.uses.extract.fields import FieldState
from engine.uses.extract.layout import FormLayout
from engine.uses.extract.pointer import ItemScores, Scores, ValueScores
from engine.uses.extract.reading import DocumentReading
from engine.uses.extract.run import FormRun

_LONGEST_ITEM = 96  # tokens
_UNLIKELY = 0.02  # an item with less probability is not considered
_FULL_TABLE_ODDS = 9.0  # most tables are full, so a column leans toward the others' length
_LIST_ODDS = 2.0  # a doubted item is listed and marked, since a missing one is harder to notice


class _Value(NamedTuple):
    first: int
    length: int  # 0 is null
    probability: float

    def id_at(self, slot: int, closing: int = END) -> int:
        return self.first + slot if slot < self.length else closing

    def overlaps(self, first: int, length: int) -> bool:
        return self.first < first + length and first < self.first + self.length


class FormLoop(Loop):
    """As a baseline, it settles one token a pass, in reading order."""

    def __init__(self, reading: DocumentReading, layout: FormLayout, run: FormRun) -> None:
        self._reading, self._layout, self._run = reading, layout, run

    @override
    def ask(self, canvas: Canvas, batch_size: int) -> PassRequest:
        states = self._run.states(canvas)
        wanted = [blank for blank, state in enumerate(states) if not state.has_ended]
        return self._reading.ask_next(states, wanted[:1] if self._run.baseline else wanted)

    @override
    def update(self, canvas: Canvas, answer: Mapping[int, Scores] | None) -> Frame | None:
        if answer is None:  # the pass has more windows to read
            return None
        states = self._run.states(canvas)
        lists = {
            blank: self._new_items(blank, states[blank], scores)
            for blank, scores in answer.items()
            if isinstance(scores, ItemScores)
        }
        rows, guesses = self._expected_rows(states, lists), []
        for blank, scores in answer.items():
            if isinstance(scores, ValueScores):
                guesses += self._guess_value(blank, states[blank], scores)
            else:
                table = self._layout.blanks[blank].table
                guesses += self._guess_items(blank, states[blank], lists[blank], rows.get(table))
        if self._run.baseline:
            return Frame(0, settled=(replace(guesses[0], check="unchecked"),))
        # Within a blank confidence never rises, so this order keeps each value unbroken.
        ranked = sorted(guesses, key=lambda token: (-token.confidence, token.position))
        due = self._due(ranked)
        settled = (replace(token, check="unchecked") for token in ranked[:due])
        return Frame(0, settled=tuple(settled), guesses=tuple(ranked[due:]))

    @override
    def probability(self, canvas: Canvas, token: Token) -> float:
        slot, blank = divmod(token.position, len(self._run.blanks))
        states = self._run.states(canvas)
        while (answer := run_pass([self._reading.ask_next(states, [blank])])[0]) is None:
            pass
        if isinstance(scores := answer[blank], ItemScores):  # how likely any item is to hold it
            items = self._likely_items(blank, scores)
            held = sum(item.probability for item in items if item.overlaps(token.id, 1))
            return min(held, 1.0) if token.id >= 0 else token.confidence
        values = self._likely_values(blank, scores)
        return sum(value.probability for value in values if value.id_at(slot) == token.id)

    def _due(self, guesses: Sequence[Token]) -> int:
        """How many settle: an even share for each step that is left, or all that are sure."""
        settings = self._run.settings
        share = math.ceil(len(guesses) / max(settings.steps_per_block - len(self._run.frames), 1))
        sure = sum(token.confidence >= settings.threshold for token in guesses)
        return max(share, sure) if settings.sampler == "threshold" else share

    def _guess_value(self, blank: int, state: FieldState, scores: ValueScores) -> list[Token]:
        """A blank's open tokens, and then its end."""
        values = self._likely_values(blank, scores)
        chosen = max(values, key=partial(self._noisy_score, blank))
        return self._tokens(blank, 0, state.tokens, chosen, values, END)

    def _likely_values(self, blank: int, scores: ValueScores) -> list[_Value]:
        """A value that the document holds twice is one value, at the likelier of its places."""
        shares, order = scores.scores.softmax(0).sort(descending=True, stable=True)
        found = map(
            _Value, scores.firsts[order].tolist(), scores.lengths[order].tolist(), shares.tolist()
        )
        by_meaning: dict[object, _Value] = {}
        for value in (value for value in found if value.length >= 0):
            meaning = self._layout.meaning(blank, value.first, value.first + value.length - 1)
            known = by_meaning.get(meaning, value._replace(probability=0.0))
            by_meaning[meaning] = known._replace(probability=known.probability + value.probability)
        return list(by_meaning.values())

    def _likely_items(self, blank: int, scores: ItemScores) -> list[_Value]:
        """The likeliest first."""
        shares = scores.probabilities(_LONGEST_ITEM)
        spans = (shares > _UNLIKELY).nonzero().tolist()
        if self._layout.blanks[blank].is_numeric:  # two numbers side by side are not one
            numbers = self._layout.candidates(blank, self._layout.whole).T.tolist()
            spans = list({*map(tuple, spans)} & {(a, b - a) for a, b in numbers})
        items = (_Value(first, more + 1, float(shares[first, more])) for first, more in spans)
        return sorted(items, key=lambda item: (-item.probability, item.first))

    def _new_items(self, blank: int, state: FieldState, scores: ItemScores) -> list[_Value]:
        likely = self._likely_items(blank, scores)
        return [item for item in likely if not any(item.overlaps(*old) for old in state.items)]

    def _expected_rows(
        self, states: Sequence[FieldState], lists: Mapping[int, list[_Value]]
    ) -> dict[str, int]:
        """For each table, the median number of cells in those of its columns that have any."""
        counts = defaultdict(list)
        for blank, field in enumerate(self._layout.blanks):
            unsettled = sum(item.probability for item in lists.get(blank, ()))
            if field.table and (cells := round(len(states[blank].items) + unsettled)):
                counts[field.table].append(cells)
        return {table: median_high(cells) for table, cells in counts.items()}

    def _guess_items(
        self, blank: int, state: FieldState, likely: list[_Value], rows: int | None
    ) -> list[Token]:
        """Takes an item where one is likely enough. A near miss makes the end unsure."""
        slot, tokens, miss = sum(item.length + 1 for item in state.items), [], 0.0
        if state.tokens:  # an item that has begun is finished first
            begun = [i for i in likely if i.first == state.first and i.length >= state.tokens]
            begun = begun or [_Value(state.first, state.tokens, 0.0)]
            tokens += self._tokens(blank, slot, state.tokens, begun[0], begun, NEXT)
            slot += begun[0].length + 1
            likely = [item for item in likely if not item.overlaps(*begun[0][:2])]
        while likely:
            rivals = [item for item in likely if item.overlaps(*likely[0][:2])]
            presence = min(sum(item.probability for item in rivals), 1.0)
            taken = len(state.items) + sum(token.id == NEXT for token in tokens)
            odds = ((1, presence * _lean(taken, rows)), (0, 1 - presence))
            either = (_Value(likely[0].first, length, share) for length, share in odds)
            if max(either, key=partial(self._noisy_score, blank)).length:
                tokens += self._tokens(blank, slot, 0, likely[0], rivals, NEXT)
                slot += likely[0].length + 1
            else:
                miss = max(miss, presence)
            likely = [item for item in likely if item not in rivals]
        end = Token(self._run.position_of(blank, slot), END, round(1 - miss, 4), ())
        # Confidence may not rise along a line.
        lowest, held = 1.0, []
        for token in [*tokens, end]:
            lowest = min(lowest, token.confidence)
            held.append(replace(token, confidence=lowest))
        return held

    def _noisy_score(self, blank: int, value: _Value) -> float:
        settings = self._run.settings
        key = [settings.seed, blank, value.first, value.length]
        noise = settings.creativity and np.random.default_rng(key).gumbel()
        return math.log(max(value.probability, 1e-30)) + settings.creativity * noise

    def _tokens(
        self,
        blank: int,
        start: int,
        settled: int,
        chosen: _Value,
        alike: list[_Value],
        closing: int,
    ) -> list[Token]:
        """The open tokens of a value whose first slot is `start`, and the token that closes it.

        A token's confidence is the probability of all values that read the same up to there.
        """
        tokens = []
        for slot in range(settled, chosen.length + 1):
            by_id: dict[int, float] = defaultdict(float)
            for value in alike:
                by_id[value.id_at(slot, closing)] += value.probability
            id_, ranked = chosen.id_at(slot, closing), sorted(by_id.items(), key=lambda p: -p[1])
            others = tuple((other, round(min(p, 1.0), 4)) for other, p in ranked[:ALTERNATIVES])
            position = self._run.position_of(blank, start + slot)
            tokens.append(Token(position, id_, round(min(by_id[id_], 1.0), 4), others))
            alike = [value for value in alike if value.id_at(slot, closing) == id_]
        return tokens


def _lean(cells: int, rows: int | None) -> float:
    """What multiplies the odds of a list's next item, or of a column's next cell."""
    if rows is None:  # a plain list, or a table in which no column expects a cell
        return _LIST_ODDS
    return _FULL_TABLE_ODDS if cells < rows else 1 / _FULL_TABLE_ODDS
