"""The edits that one reading of a window puts forward."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.uses.proofread.choices.kinds import INSERTIONS, KEEP, PINNED
from engine.uses.proofread.mending.scorer import Scores, TextWindow
from engine.uses.proofread.text.units import Change

_LEAST_PROBABILITY = 0.001  # below this, not even a syntax error makes an edit worth trying
_MOST_OPTIONS = 5


class Option(NamedTuple):
    """One thing that could stand at a place."""

    text: str
    kind: str
    probability: float


class Proposal(NamedTuple):
    """What the model would do to one unit, or insert before it."""

    start: int  # in the text's characters
    end: int
    word: str  # that stands there; none for an insertion
    clues: tuple[str, ...]
    keep: float  # the probability that nothing is wrong here
    options: tuple[Option, ...]  # the edits, likeliest first

    @property
    def best(self) -> Option:
        """The edit that it would make."""
        return self.options[0]

    @property
    def change(self) -> Change:
        """`best`, as a change to the text."""
        return Change(self.start, self.end, self.best.text)

    def preferring(self, option: Option) -> "Proposal":
        """The same, but it would make this edit."""
        return self._replace(options=(option, *(o for o in self.options if o != option)))

    def moved(self, characters: int) -> "Proposal":
        """The same, further along in a text."""
        return self._replace(start=self.start + characters, end=self.end + characters)


def proposals_of(windows: Sequence[TextWindow], scores: Scores) -> list[list[Proposal]]:
    """For each window, what the model doubts in it. Places count from the window's start."""
    cuts = np.cumsum([len(window.units) for window in windows])[:-1]
    tables = (np.split(t.exp().cpu().numpy(), cuts) for t in (scores.candidates, scores.insertions))
    return [list(_in_window(*parts)) for parts in zip(windows, *tables, strict=True)]


def _in_window(
    window: TextWindow, candidates: NDArray[np.float32], insertions: NDArray[np.float32]
) -> Iterator[Proposal]:
    origin = window.units[0].start
    for is_insertion, table in enumerate((candidates, insertions)):
        is_doubted = table[:, 1:].max(1, initial=0) >= _LEAST_PROBABILITY
        if not is_insertion:  # every use of a name has a say in whether it is renamed
            is_doubted |= [any(c.kind == PINNED for c in at.candidates) for at in window.choices]
        for place in np.nonzero(is_doubted)[0].tolist():
            unit, choices, row = window.units[place], window.choices[place], table[place].tolist()
            if is_insertion:
                found = [
                    (text, kind, row[INSERTIONS.index(kind)])
                    for kind, text in choices.insertions.items()
                ]
            else:
                found = [(c.text, c.kind, p) for c, p in zip(choices.candidates, row, strict=False)]
            options = [Option(*o) for o in found if o[1] != KEEP]
            options = [
                o for o in options if o.probability >= _LEAST_PROBABILITY or o.kind == PINNED
            ]
            options.sort(key=lambda option: -option.probability)
            start, word = unit.start - origin, "" if is_insertion else unit.word
            end = start if is_insertion else unit.end - origin
            yield Proposal(start, end, word, choices.clues, row[0], tuple(options[:_MOST_OPTIONS]))
