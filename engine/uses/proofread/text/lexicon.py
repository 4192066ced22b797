"""The word lists that travel with a proofreading adapter."""

import json
import lzma
from collections import defaultdict
from dataclasses import dataclass, fields
from functools import cache, cached_property
from pathlib import Path

from rapidfuzz import process
from rapidfuzz.distance import OSA

from engine.core.errors import PlaygroundError
from engine.core.files import ASSETS, write_atomically

SHIPPED_ADAPTER = "uses/proofread/adapter"  # in assets/
LEXICON_FILE = "lexicon.json.xz"
_RAREST_SUGGESTION = 2.3  # on the Zipf scale


@dataclass(eq=False)
class Lexicon:
    """Frequencies are on the Zipf scale: 3 is once in a million words, and 6 once in a thousand."""

    words: dict[str, float]  # a dictionary's, in lower case, with their frequencies
    jargon: dict[str, float]  # in use but in no dictionary: names, slang and some misspellings
    capitals: list[str]  # spellings such as "Friday", "I'm" and "NASA"
    only_capitals: list[str]  # in lower case: the words that have no other spelling
    families: list[str]  # the forms of one word, with Penn Treebank tags: "go/VB went/VBD"
    misspellings: dict[str, str]  # each with its corrections, which commas separate
    confusions: list[str]  # sets of real words that people mix up
    foreign: list[str]  # other languages' commonest words
    names: dict[str, list[str]]  # for each programming language, commonest first

    @classmethod
    def read(cls, path: Path) -> "Lexicon":
        """Reads what `save` wrote."""
        try:
            return cls(**json.loads(lzma.decompress(path.read_bytes())))
        except (OSError, lzma.LZMAError, ValueError, TypeError) as error:
            raise PlaygroundError(
                f"{path} is missing or damaged. Restore it, or run `convert` again."
            ) from error

    def save(self, path: Path) -> None:
        """Writes it as compressed JSON."""
        lists = {part.name: getattr(self, part.name) for part in fields(self)}
        write_atomically(path, lzma.compress(json.dumps(lists, separators=(",", ":")).encode()))

    def frequency(self, word: str) -> float:
        """How common a word in lower case is, or 0 if it is unheard of."""
        return self.words.get(word) or self.jargon.get(word, 0.0)

    def forms_of(self, word: str) -> list[tuple[str, str]]:
        """Each form of a word, itself included, with its tag."""
        tagged = (form for family in self._families.get(word, ()) for form in family.split())
        return [(form, tag) for form, _, tag in (form.partition("/") for form in tagged)]

    def nearest(self, word: str, count: int) -> list[str]:
        """The everyday words with the most similar spellings. A common one wins a close call."""
        most_edits = 1 if len(word) < 4 else 2 if len(word) < 6 else 3
        found = [
            (edits - self.words[near] / 3, near)
            for length in range(len(word) - min(most_edits, 2), len(word) + most_edits + 1)
            for near, edits, _ in process.extract(
                word, self._by_length[length], scorer=OSA.distance, score_cutoff=most_edits, limit=9
            )
        ]
        return [near for _, near in sorted(found)[:count]]

    @cached_property
    def confused_with(self) -> dict[str, list[str]]:
        """For a word in lower case, those that share a set with it."""
        found: dict[str, list[str]] = defaultdict(list)
        for words in (line.split() for line in self.confusions):
            for word in words:
                found[word.lower()] += [other for other in words if other != word]
        return dict(found)

    @cached_property
    def capitalised(self) -> dict[str, str]:
        """For a word in lower case, its spelling with capitals. "Mars" is preferred to "MARS"."""
        return {word.lower(): word for word in self.capitals}

    @cached_property
    def needs_capital(self) -> frozenset[str]:
        """`only_capitals`, as a set."""
        return frozenset(self.only_capitals)

    @cached_property
    def foreign_words(self) -> frozenset[str]:
        """`foreign`, as a set."""
        return frozenset(self.foreign)

    @cached_property
    def _families(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for family in self.families:
            for form in {tagged.partition("/")[0] for tagged in family.split()}:
                found[form].append(family)
        return found

    @cached_property
    def _by_length(self) -> dict[int, list[str]]:
        """Commonest first, which is the order in which equally near words are found."""
        common = [word for word, zipf in self.words.items() if zipf >= _RAREST_SUGGESTION]
        found = defaultdict(list)
        for word in sorted(common, key=self.words.__getitem__, reverse=True):
            found[len(word)].append(word)
        return found


@cache
def shipped_lexicon() -> Lexicon:
    """The word lists of the adapter that we ship."""
    return Lexicon.read(ASSETS / SHIPPED_ADAPTER / LEXICON_FILE)
