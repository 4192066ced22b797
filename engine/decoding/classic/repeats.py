"""Measures repetition, and keeps masked diffusion from it.

A phrase that is on the canvas already is the surest guess for any blank, so an order that follows
confidence writes it again and again. This finds the tokens that would do so.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

# How much of the penalty a token gets, by the length of the phrase that it would repeat.
_SHARES = {2: 0.5, 3: 1.0}


def repeating_tokens(ids: Mapping[int, int], masks: Sequence[int]) -> list[dict[int, float]]:
    """For each mask: the ids that would repeat a phrase there, each with its share of the penalty.

    `ids` has the settled ones, by position.
    """
    fillers: dict[tuple[int | None, ...], set[int]] = defaultdict(set)
    for position, id_ in ids.items():
        for phrase in _phrases_around(ids, position):
            fillers[phrase].add(id_)
    return [
        {
            id_: _SHARES[len(phrase)]  # the longest phrase comes last, and wins
            for phrase in _phrases_around(ids, mask)
            for id_ in fillers.get(phrase, ())
        }
        for mask in masks
    ]


def _phrases_around(ids: Mapping[int, int], hole: int) -> list[tuple[int | None, ...]]:
    """The short runs of settled tokens that pass through `hole`, with None in its place."""
    spans = (range(hole - n, hole - n + length) for length in _SHARES for n in range(length))
    return [
        tuple(None if at == hole else ids[at] for at in span)
        for span in spans
        if all(at == hole or at in ids for at in span)
    ]


def repetition(ids: Sequence[Hashable], length: int = 3) -> float:
    """The share of stretches of this length that have come before."""
    stretches = [tuple(ids[at : at + length]) for at in range(len(ids) - length + 1)]
    return 1 - len(set(stretches)) / len(stretches) if stretches else 0.0


def word_repetition(text: str, length: int = 3) -> float:
    """Measures `repetition` in words, whatever their case or punctuation."""
    return repetition(re.findall(r"[\w']+", text.lower()), length)
