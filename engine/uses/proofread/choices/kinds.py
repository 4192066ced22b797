"""What the model may do at a unit. It only ever chooses among these, so it cannot rewrite a text.

An adapter has an output for each kind of edit and an input for each clue, in the order given here.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

KEEP, DELETE, OPEN_GAP, PINNED = "keep", "delete", "open gap", "pinned name"
INDENTS = ("deeper", "level", "out 1", "out 2", "out 3")  # against the line before
TAGS = ("NN", "NNS", "VB", "VBP", "VBZ", "VBD", "VBN", "VBG", "JJ", "JJR", "JJS", "RB")
OPENERS, CLOSERS = ("(", "[", "{"), (")", "]", "}")
# The words that people leave out, or put in by mistake. Nothing else is inserted into prose.
FUNCTION_WORDS = (
    "the", "a", "an", "to", "of", "in", "on", "at", "for", "with", "from", "by", "about", "as",
    "that", "and", "is", "are", "was", "were", "be", "been", "am", "have", "has", "do", "does",
    "will", "would", "it", "I", "we", "you", "they", "there",
)  # fmt: skip
SIGNS = (*OPENERS, *CLOSERS, ":", ",", '"', "'", ";", ".", "=", "==")

REPLACEMENTS = (
    *(KEEP, DELETE, "spelling", "listed spelling", "split", "join", "space", "apostrophe"),
    *("capital", "lower case", "confused", *TAGS, *FUNCTION_WORDS),
    *("name in text", "keyword", "common name", "pinned name", "operator", "def", "call"),
    *(f"to {sign}" for sign in SIGNS),
    *(f"after {sign}" for sign in (*OPENERS, '"', "'")),
    *(f"split at {sign}" for sign in "([., "),
    *INDENTS,
)
INSERTIONS = (KEEP, OPEN_GAP, *SIGNS[:-1], "?", "in", "()", "close block")
CLUES = (
    *("prose", "python", "javascript", "gap", "end", "break", "has space", "pin nearby"),
    *("in dictionary", "jargon", "unknown", "listed misspelling", "common", "rare", "repeated"),
    *("starts sentence", "has capital", "needs capital", "doubled", "fits next", "fits previous"),
    *("keyword", "builtin", "common name", "defined", "undefined", "used once", "attribute"),
    *(f"line has spare {sign}" for sign in (*OPENERS, *CLOSERS, '"', "'")),
    *(f"text has spare {sign}" for sign in (*OPENERS, *CLOSERS)),
    *(f"inside {sign}" for sign in (*OPENERS, '"', "'")),
    *("unmatched", "header lacks colon", "after colon", "in brackets", "sound line"),
    *("indented more", "indented less", "odd indent", "next indented more", "next indented less"),
)


class Likeness(NamedTuple):
    """How a candidate stands to the word that it would replace.

    Each kind of edit has its own weights for these, so indentation gives them meanings of its own.
    """

    edits: float = 0.0  # letters to insert, delete, change or swap
    sound_edits: float = 0.0  # the same, between rough spellings of their sounds
    frequency: float = 0.0  # from about -1 for a rare one to 1 for a common one
    same_start: float = 0.0
    in_text: float = 0.0  # it stands elsewhere in the text. Of a split name: its second part does.
    first_part_known: float = 0.0  # of a split name


class Candidate(NamedTuple):
    """A text that could stand in place of a unit, space and all."""

    text: str
    kind: str  # one of REPLACEMENTS
    likeness: Likeness = Likeness()


class Choices(NamedTuple):
    """All that can be done at one unit, besides leaving it alone."""

    candidates: tuple[Candidate, ...]
    insertions: Mapping[str, str]  # what may go before its space, by its kind in INSERTIONS
    clues: tuple[str, ...]  # those of CLUES that hold here


# The choices at each unit of one text, by the unit's index.
Chooser = Callable[[int], Choices]
