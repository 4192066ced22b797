"""Masked diffusion over a form's blanks. Each pass guesses every open field, and settles the sure.

A field's tokens all come from one guess of its whole value, and settle from its first token on. So
whatever the steps, a value is one unbroken run of the document.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from torch import Tensor
from typing_extensions import override

from engine.core.errors import NotFiniteError
from engine.core.frames import Canvas, Frame, Token
from engine.decoding.predictor import PassRequest
from engine.decoding.sampling import ALTERNATIVES
from engine.decoding.scheduler import Loop
from engine.uses.extract import END, FormRun
from engine.uses.extract.fields import FieldState
from engine.uses.extract.layout import FormLayout
from engine.uses.extract.pointer import Pointer, ValueScores

_LIKELY_VALUES = 32  # for each field; the rest count only in the total probability


class _Value(NamedTuple):
    first: int
    length: int  # 0 is null
    probability: float

    def id_at(self, slot: int) -> int:
        return self.first + slot if slot < self.length else END


class FormLoop(Loop):
    """As a baseline, it settles one token a pass, in reading order."""

    def __init__(
        self,
        read: Callable[[Sequence[int]], Tensor],
        pointer: Pointer,
        layout: FormLayout,
        run: FormRun,
    ) -> None:
        """`read` gives the hidden states of the prompt's rows, and then of these ids."""
        self._read, self._pointer, self._layout, self._run = read, pointer, layout, run

    @override
    def ask(self, canvas: Canvas, batch_size: int) -> PassRequest:
        return partial(self._score, self._run.field_states(canvas))

    def _score(self, states: Sequence[FieldState]) -> Mapping[int, ValueScores]:
        rows = self._layout.rows(states)
        unfinished = [(field, state) for field, state in enumerate(states) if not state.has_ended]
        wanted = dict(unfinished[:1] if self._run.baseline else unfinished)
        return self._pointer.score(self._read(rows.ids), rows, wanted)

    @override
    def update(self, canvas: Canvas, answer: Mapping[int, ValueScores]) -> Frame:
        states = self._run.field_states(canvas)
        guesses = [
            token
            for field, scores in answer.items()
            for token in self._guess(field, states[field], self._likely_values(scores))
        ]
        if self._run.baseline:
            return Frame(0, settled=(replace(guesses[0], check="unchecked"),))
        # Within a field confidence never rises, so this order keeps each value unbroken.
        ranked = sorted(guesses, key=lambda token: (-token.confidence, token.position))
        due = self._due(ranked)
        settled = (replace(token, check="unchecked") for token in ranked[:due])
        return Frame(0, settled=tuple(settled), guesses=tuple(ranked[due:]))

    @override
    def probability(self, canvas: Canvas, token: Token) -> float:
        slot, field = divmod(token.position, len(self._run.form))
        values = self._likely_values(self._score(self._run.field_states(canvas))[field])
        return sum(value.probability for value in values if value.id_at(slot) == token.id)

    def _due(self, guesses: Sequence[Token]) -> int:
        """How many settle: an even share for each step that is left, or all that are sure."""
        settings = self._run.settings
        share = math.ceil(len(guesses) / max(settings.steps_per_block - len(self._run.frames), 1))
        sure = sum(token.confidence >= settings.threshold for token in guesses)
        return max(share, sure) if settings.sampler == "threshold" else share

    def _likely_values(self, scores: ValueScores) -> list[_Value]:
        """Words that the document holds twice are one value, at the likelier of their places."""
        top = scores.scores.log_softmax(0).topk(min(_LIKELY_VALUES, len(scores.scores)))
        if top.values.isnan().any():
            raise NotFiniteError
        firsts, lengths = scores.firsts[top.indices].tolist(), scores.lengths[top.indices].tolist()
        by_words: dict[str, _Value] = {}
        for first, length, probability in zip(
            firsts, lengths, top.values.exp().tolist(), strict=True
        ):
            words = self._layout.words(first, first + length - 1)
            known = by_words.get(words, _Value(first, length, 0.0))
            by_words[words] = known._replace(probability=known.probability + probability)
        return list(by_words.values())

    def _guess(self, field: int, state: FieldState, values: Sequence[_Value]) -> list[Token]:
        """Samples a value, and gives its open tokens and then its end.

        A token's confidence is the probability of all values that read the same up to there.
        """
        settings = self._run.settings

        def noisy_score(value: _Value) -> float:
            key = [settings.seed, field, value.first, value.length]
            noise = settings.creativity and np.random.default_rng(key).gumbel()
            return math.log(max(value.probability, 1e-30)) + settings.creativity * noise

        chosen, tokens, alike = max(values, key=noisy_score), [], values
        for slot in range(state.tokens, chosen.length + 1):
            by_id: Counter[int] = Counter()
            for value in alike:
                by_id[value.id_at(slot)] += value.probability  # type: ignore[assignment]
            id_ = chosen.id_at(slot)
            others = tuple((other, round(p, 4)) for other, p in by_id.most_common(ALTERNATIVES))
            position = self._run.position_of(field, slot)
            tokens.append(Token(position, id_, round(min(by_id[id_], 1.0), 4), others))
            alike = [value for value in alike if value.id_at(slot) == id_]
        return tokens
