"""The board on which an answer is edited: its whole words, their alternatives, and a diff."""

from typing import Any

from engine import Run
from engine.actions.pins import words_in
from engine.measure.race.result import word_diff


def describe_board(run: Run, original: Run) -> dict[str, Any]:
    """What the board shows. A word that stays pinned keeps the alternatives that it first had."""
    alternatives = {}
    for version in (original, run):
        for position, token in version.canvas().settled.items():
            others = [(version.decode([id_]).strip(), share) for id_, share in token.alternatives]
            if others:
                alternatives[len(version.prefix_ids) + position, version.pieces[token.id]] = others
    ids, words = run.answer_ids, []
    for word in words_in(run):
        first = word.positions[0]
        others = alternatives.get((first, run.pieces[ids[first]]), [])
        others = [pair for pair in others if pair[0] not in ("", run.decode([ids[first]]).strip())]
        words.append({"text": word.text, "pinned": first in run.edits.held, "others": others})
    is_changed = original.text != run.text
    return {"words": words, "diff": word_diff(original.text, run.text) if is_changed else None}
