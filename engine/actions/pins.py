"""A pin is a whole word. Whichever of its tokens is named, all of it is kept or replaced."""

import codecs
import re
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from engine.core.runs import Run
from engine.core.words import JOINER, LETTER, PUNCTUATION, WORD

_LEADING_SIGNS = re.compile(rf"(?:(?!{LETTER}).)*(?={LETTER})|\s*", re.DOTALL)
_JOINS_LEFT = re.compile(rf"{JOINER}?{LETTER}|[.,]\d")  # a text that a word before it would join
_NEEDS_SPACE = re.compile(rf"(?:{LETTER}{JOINER}?|[{PUNCTUATION}])\Z")  # before another word


class Word(NamedTuple):
    """A word, a sign or a space in an answer. Its text includes any space that its token holds."""

    positions: range  # in `run.answer_ids`
    text: str


def token_texts(run: Run) -> list[str]:
    """The text of each token of the answer. A character that spans several goes to the last."""
    decoder = codecs.getincrementaldecoder("utf-8")("ignore")
    return [decoder.decode(run.pieces[id_]) for id_ in run.answer_ids]


def words_in(run: Run) -> list[Word]:
    """The answer, cut between its tokens wherever that splits no word and no character."""
    texts = token_texts(run)
    inside = {
        at for word in WORD.finditer("".join(texts)) for at in range(word.start() + 1, word.end())
    }
    offsets = accumulate(map(len, texts))
    cuts = [at + 1 for at, offset in enumerate(offsets) if texts[at] and offset not in inside]
    return [Word(range(a, b), "".join(texts[a:b])) for a, b in pairwise([0, *cuts])]


def held_pins(run: Run) -> dict[int, str]:
    """The pins that the user set in earlier edits, by their places in `run.answer_ids`."""
    texts = token_texts(run)
    return {at: texts[at] for at in run.edits.held if at < len(texts)}


def whole_word_pins(run: Run, pins: Mapping[int, str]) -> dict[int, str]:
    """Widens each pin to its word. The text goes to the word's first token, and "" to the rest.

    A pin with its token's own text keeps the word. Any other text takes the word's place, and is
    set apart from its neighbours.
    """
    texts, words = token_texts(run), words_in(run)
    whole: dict[int, str] = {}
    before = ""
    for index, word in enumerate(words):
        named = [at for at in word.positions if at in pins]
        typed, text = "".join(pins[at] for at in named), word.text
        if typed.strip() not in ("", text.strip(), "".join(texts[at] for at in named).strip()):
            after = "".join(later.text for later in words[index + 1 : index + 3])
            text = _fitted_between(before, typed, word.text, after)
        if named:
            whole |= dict.fromkeys(word.positions, "") | {word.positions.start: text}
        before = (before + text)[-2:]
    return whole


def _fitted_between(before: str, typed: str, old: str, after: str) -> str:
    """The typed text, with the spaces that it needs in the old word's place."""
    if not typed[0].isspace() and typed[0] not in PUNCTUATION:
        leading = _LEADING_SIGNS.match(old)
        typed = (leading[0] if leading and not typed.startswith(leading[0]) else "") + typed
    if _JOINS_LEFT.match(typed) and _NEEDS_SPACE.search(before):
        typed = f" {typed}"
    if typed.strip()[:-1] and typed[-1] == after[:1] in PUNCTUATION:  # "Al." before a full stop
        typed = typed[:-1]
    return f"{typed} " if _JOINS_LEFT.match(after) and _NEEDS_SPACE.search(typed) else typed


def with_pins(
    run: Run, kept: Sequence[int | None], pins: Mapping[int, str]
) -> list[int | str | None]:
    """For each position: a pin's text, a kept id, or None for a blank.

    A pin that has no space of its own keeps what stood before it, such as the line break, so that
    nothing can be written onto its start.
    """
    ids, words = run.answer_ids, words_in(run)
    chosen: list[int | str | None] = [pins.get(at, id_) for at, id_ in enumerate(kept)]
    guarded = ""  # the kept text from here up to and including a pin
    for word in reversed(words):
        start, stop = word.positions.start, word.positions.stop
        if start in pins:
            guarded = pins[start]
            for at in range(stop, min(stop + 2, len(ids))):
                if isinstance(chosen[at], int) and chosen[at] != ids[at]:
                    chosen[at] = None  # an earlier step's token, which was not written beside it
        elif _JOINS_LEFT.match(guarded):
            chosen[start:stop] = ids[start:stop]
            guarded = word.text + guarded
    return chosen
