"""The board on which an answer is edited: its whole words, their alternatives, and a diff."""

import codecs
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from engine import Run
from engine.measure.race.result import word_diff

_LETTER = r"[^\W\u2e80-\u9fff]"  # Chinese and Japanese put no spaces between their words
_WORD = re.compile(rf"{_LETTER}+(?:['’-]{_LETTER}+)*")
_CLOSING_SIGNS = tuple(".,;:!?)]")


@dataclass
class BoardWord:
    """A whole word or a sign, with any space before it, and the places of its tokens."""

    text: str
    positions: list[int]


def board_words(run: Run) -> list[BoardWord]:
    """The answer's tokens, joined wherever they are parts of one word or of one character."""
    inside = {at for word in _WORD.finditer(run.text) for at in range(word.start() + 1, word.end())}
    decoder, offset = codecs.getincrementaldecoder("utf-8")("ignore"), 0
    words: list[BoardWord] = []
    for position, id_ in enumerate(run.answer_ids):
        if not (piece := run.pieces[id_]):
            continue
        if not (words and (offset in inside or decoder.getstate()[0])):
            words.append(BoardWord("", []))
        text = decoder.decode(piece)
        words[-1].text += text
        words[-1].positions.append(position)
        offset += len(text)
    return words


def pins_for(words: Sequence[BoardWord], chosen: Mapping[int, str]) -> dict[int, str]:
    """The engine's pins, by position, for the text that was chosen in place of some words.

    A new word keeps the spaces of the old one, and gains one where it would run into a neighbour.
    """
    texts = [word.text for word in words]
    for index in sorted(chosen):
        old, new = texts[index], chosen[index].strip()
        if new == old.strip():
            continue
        before, after = "".join(texts[:index])[-1:], "".join(texts[index + 1 :])[:1]
        lead, trail = old[: len(old) - len(old.lstrip())], old.lstrip()[len(old.strip()) :]
        if new.startswith(_CLOSING_SIGNS):
            lead = lead.rstrip(" ")
        elif not lead and _WORD.fullmatch(before + new[:1]) and before:
            lead = " "
        if not trail and after and _WORD.fullmatch(new[-1:] + after):
            trail = " "
        texts[index] = lead + new + trail
    return {
        position: "" if part else texts[index]
        for index in chosen
        for part, position in enumerate(words[index].positions)
    }


def describe_board(run: Run, original: Run) -> dict[str, Any]:
    """What the board shows. A word that stays pinned keeps the alternatives that it first had."""
    alternatives = {}
    for version in (original, run):
        for position, token in version.canvas().settled.items():
            others = [(version.decode([id_]).strip(), share) for id_, share in token.alternatives]
            if others:
                alternatives[len(version.prefix_ids) + position, version.pieces[token.id]] = others
    ids, words = run.answer_ids, []
    for word in board_words(run):
        first = word.positions[0]
        others = alternatives.get((first, run.pieces[ids[first]]), [])
        others = [pair for pair in others if pair[0] not in ("", run.decode([ids[first]]).strip())]
        words.append({"text": word.text, "pinned": first in run.edits.held, "others": others})
    is_changed = original.text != run.text
    return {"words": words, "diff": word_diff(original.text, run.text) if is_changed else None}
