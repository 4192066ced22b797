"""What the noise of prose and of code share: choosing places, and slips of the keys."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from engine.uses.proofread.text.lexicon import Lexicon
from engine.uses.proofread.text.units import Change, apply_changes, split_units

_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_KEYS = {key: (x + y / 2, y) for y, row in enumerate(_KEY_ROWS) for x, key in enumerate(row)}
_NEIGHBOURS = {
    key: [k for k, (u, v) in _KEYS.items() if k != key and abs(u - x) <= 1 and abs(v - y) <= 1]
    for key, (x, y) in _KEYS.items()
}
_TRIES = 6  # for each mistake that is wanted, since a kind may find no place in a text


class Noise(ABC):
    """Collects mistakes for one text. A subclass has a method for each kind of mistake."""

    def __init__(
        self,
        text: str,
        language: str,
        lexicon: Lexicon,
        generator: random.Random,
        pins: Sequence[str] = (),
    ) -> None:
        self.text, self.language, self.lexicon, self.random = text, language, lexicon, generator
        self.units, self.pins = split_units(text, language), list(pins)
        self.slips: dict[int, Change] = {}  # by the index of the unit that each one changes

    @abstractmethod
    def kinds(self) -> dict[Callable[[], None], float]:
        """The methods that each try to make one mistake, with how often people make it."""

    @abstractmethod
    def change_one_thing(self) -> None:
        """Pins a word, and makes those that depend on it disagree with it."""

    @property
    def size(self) -> int:
        """How many words and signs the text has."""
        return sum(unit.kind in ("word", "sign") for unit in self.units)

    def add(self, count: int) -> None:
        """Makes this many more mistakes, if the text has room for them."""
        kinds, wanted = self.kinds(), len(self.slips) + count
        for make in self.random.choices(list(kinds), list(kinds.values()), k=_TRIES * count):
            if len(self.slips) < wanted:
                make()

    def result(self) -> tuple[str, list[Change]]:
        """The text with its mistakes, and the changes that would mend them."""
        return apply_changes(self.text, self.slips.values())

    def places(self, fits: Callable[[int], object]) -> list[int]:
        """The units that fit, and that have no mistake yet."""
        free = (n for n, unit in enumerate(self.units[:-1]) if unit.word not in self.pins)
        return [place for place in free if place not in self.slips and fits(place)]

    def one_place(self, fits: Callable[[int], object]) -> list[int]:
        """One of `places` at random, or none."""
        places = self.places(fits)
        return self.random.sample(places, min(len(places), 1))

    def rewrite(self, place: int, text: str) -> None:
        """Puts a text in place of a unit and its space."""
        unit = self.units[place]
        if text != unit.text:
            self.slips[place] = Change(unit.start, unit.end, text)

    def respell(self, place: int, word: str) -> None:
        """Puts a word in place of a unit, after the same space."""
        self.rewrite(place, self.units[place].space + word)

    def mistyped(self, word: str) -> str:
        """The word with a letter dropped, doubled, swapped, missed or added, seldom the first."""
        at = self.random.randrange(len(word)) or self.random.randrange(len(word))
        start, letter, rest = word[:at], word[at], word[at + 1 :]
        near = self.random.choice(_NEIGHBOURS.get(letter, [letter]))
        swapped = rest[:1] + letter + rest[1:]
        endings = (rest, letter * 2 + rest, swapped, near + rest, letter + near + rest)
        return start + self.random.choices(endings, (4, 1, 4, 2, 1))[0] or word
