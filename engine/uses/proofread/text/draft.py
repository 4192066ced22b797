"""A text while it is being edited, with every edit tied to its place in the original.

The canvas has two positions for each unit of the original: an even one for what is inserted before
it, and an odd one for the unit itself. So a frame inserts by filling an even position and deletes
by emptying an odd one, and no position ever moves.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate

from engine.uses.proofread.text.units import Change


def interleaved(units: Sequence[str]) -> list[str]:
    """The text at each position of a canvas that nothing has edited."""
    return [text for unit in units for text in ("", unit)]


class EditedText:
    """The text at each position, as it stands."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = list(texts)
        self.text = "".join(texts)
        self.starts = [0, *accumulate(map(len, texts))]  # in `text`; the last is its length

    def position_of(self, change: Change) -> int:
        """Where a change to `text` lands. An insertion takes the place between two units."""
        if change.start < change.end:
            return bisect_right(self.starts, change.start) - 1
        position = max(bisect_left(self.starts, change.start) - 1, 0)
        is_between = position % 2 and self.starts[position + 1] == change.start
        return position + 1 if is_between else position

    def rewritten(self, changes: Sequence[Change]) -> dict[int, str]:
        """The new text at each position that these changes touch. None may overlap another."""
        found: dict[int, str] = {}
        for change in sorted(changes, reverse=True):  # so that earlier offsets stay true
            position, new = self.position_of(change), change.text
            while new or self.starts[position] < change.end:
                text, offset = found.get(position, self.texts[position]), self.starts[position]
                found[position] = (
                    text[: max(change.start - offset, 0)] + new + text[change.end - offset :]
                )
                position, new = position + 1, ""
        return {position: text for position, text in found.items() if text != self.texts[position]}

    def with_texts(self, texts: Mapping[int, str]) -> "EditedText":
        """A copy with these positions rewritten."""
        return EditedText([texts.get(position, text) for position, text in enumerate(self.texts)])
