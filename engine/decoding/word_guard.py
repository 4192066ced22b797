"""Keeps the model from lengthening a pinned word. `engine.actions.pins` guards its other side."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from itertools import takewhile

from engine.core.runs import Run
from engine.core.words import JOINER, LETTER, PUNCTUATION
from engine.decoding.denoiser import Vocabulary

# The rule, matched from a pin's last character: its word must not go on ("Sam" to "Samantha" or
# "Sam's", "3" to "3.5"), and the punctuation after it must not be doubled ("Sam..").
_MARK = f"[{PUNCTUATION}]"
_SPOILT = re.compile(
    rf"(?:{LETTER}{JOINER}?|{_MARK}){LETTER}|{LETTER}?{_MARK}(?:{_MARK}|\d)",
)
_LONGEST_CHARACTER = 4  # tokens, where each holds one byte


@lru_cache(maxsize=4)
def _opening_of(vocabulary: Vocabulary) -> Callable[[int], str]:
    """A function from a token to its first two characters, which are all that the rule reads."""

    @cache
    def opening(token_id: int) -> str:
        if token_id in vocabulary.end_ids:
            return "\n"
        text = vocabulary.piece(token_id).decode(errors="replace")
        # Any word may follow an apostrophe or a token with no text, so these count as letters.
        return text[:2] if text and not re.match(JOINER, text) else "a"

    return opening


class WordGuard:
    """Says which tokens may not be sampled, where a run's edits fix a word's start or end."""

    def __init__(self, vocabulary: Vocabulary, run: Run, token_ids: Iterable[int]) -> None:
        """`token_ids` has the id of each column of the logits."""
        self._vocabulary, self._run, self._token_ids = vocabulary, run, token_ids
        self._ends = {  # for each position near a pin's end: that end
            position: end
            for end in sorted(run.edits.word_ends)
            for position in range(end, end + _LONGEST_CHARACTER)
        }
        self._spoiling: dict[tuple[str, str], list[int]] = {}

    def watches(self, position: int) -> bool:
        """Whether any token might be banned there."""
        return position in self._ends or position in self._run.edits.word_starts

    def banned(self, position: int, ids: Mapping[int, int]) -> list[int]:
        """The columns that may not stand at `position`, beside these ids at other positions."""
        if position in self._run.edits.word_starts:
            return self._without_space
        if (end := self._ends.get(position)) is None:
            return []
        prefix = self._run.prefix_ids[-2 * _LONGEST_CHARACTER :]
        ids = {**dict(enumerate(prefix, -len(prefix))), **ids}
        earlier = range(end - 1, end - 1 - _LONGEST_CHARACTER, -1)
        pinned = self._text(list(takewhile(ids.__contains__, earlier))[::-1], ids)
        before = pinned[-1:] + self._text(range(end, position), ids)
        if not pinned or len(before) > 2 or _SPOILT.match(before):  # it is past help, or given
            return []
        later = range(position + 1, position + 1 + _LONGEST_CHARACTER)
        after = self._text(list(takewhile(ids.__contains__, later)), ids)[:1]
        if (before, after) not in self._spoiling:
            self._spoiling[before, after] = [
                column
                for opening, columns in self._columns_by_opening.items()
                if _SPOILT.match(before + opening + after)
                for column in columns
            ]
        return self._spoiling[before, after]

    def _text(self, positions: Sequence[int], ids: Mapping[int, int]) -> str:
        given, piece = self._run.pieces, self._vocabulary.piece
        pieces = (given[ids[at]] if ids[at] in given else piece(ids[at]) for at in positions)
        return b"".join(pieces).decode(errors="replace")

    @cached_property
    def _columns_by_opening(self) -> dict[str, list[int]]:
        columns, opening = defaultdict(list), _opening_of(self._vocabulary)
        for column, token_id in enumerate(self._token_ids):
            columns[opening(token_id)].append(column)
        return columns

    @cached_property
    def _without_space(self) -> list[int]:
        """The tokens that start no new word. A lone space starts one only if nothing else does."""
        columns = self._columns_by_opening
        starts = {opening for opening in columns if re.match(r" \S", opening)} or {" "}
        return [column for opening in columns.keys() - starts for column in columns[opening]]
