"""What the Edit tab's board says about an answer: its tokens, their alternatives, and a diff."""

import codecs
from dataclasses import dataclass, field
from typing import Any

from engine import Run
from engine.measure.race.result import word_diff

Alternative = tuple[str, float]


@dataclass
class Draft:
    """The answer that one browser tab is editing."""

    run: Run | None = None
    original: str | None = None
    # By place in the text, so that a token keeps its alternatives while it stays pinned.
    alternatives: dict[tuple[int, bytes], list[Alternative]] = field(default_factory=dict)

    def take(self, run: Run, is_original: bool) -> None:
        """Moves on to a new version of the text."""
        self.run = run
        if is_original:
            self.original, self.alternatives = run.text, {}
        for position, token in run.canvas().settled.items():
            texts = ((run.decode([id_]), probability) for id_, probability in token.alternatives)
            if others := [(text, probability) for text, probability in texts if text]:
                self.alternatives[len(run.prefix_ids) + position, run.pieces[token.id]] = others


def describe_board(draft: Draft) -> dict[str, Any]:
    """The board's message."""
    if draft.run is None:
        return {}
    run, decoder = draft.run, codecs.getincrementaldecoder("utf-8")("ignore")
    tokens: list[dict[str, Any]] = []
    for position, id_ in enumerate(run.answer_ids):
        piece, mid_character = run.pieces[id_], bool(decoder.getstate()[0])
        if mid_character:  # one chip holds it all, so that no half of it is re-noised
            tokens[-1]["text"] += decoder.decode(piece)
            tokens[-1]["positions"].append(position)
        elif piece:
            others = draft.alternatives.get((position, piece), [])
            chip = {"text": decoder.decode(piece), "positions": [position], "alternatives": others}
            tokens.append(chip | {"pinned": position in run.edits.held})
    changed = draft.original is not None and draft.original != run.text
    return {
        "tokens": tokens,
        "diff": word_diff(draft.original or "", run.text) if changed else None,
    }
