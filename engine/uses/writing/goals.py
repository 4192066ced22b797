"""Writing toward a goal: turns a beginning, an ending and pinned words into pins on a canvas."""

import re
from collections.abc import Callable

from engine.core.errors import PlaygroundError
from engine.core.messages import Message
from engine.core.settings import Settings

_PLACED_WORD = re.compile(r"(.+?)\s*@\s*(\d{1,6})", re.DOTALL)


def goal_pins(settings: Settings, encode: Callable[[str], list[int]]) -> dict[int, int]:
    """The ids that the settings pin, by position. At least one position stays blank."""
    size = settings.max_tokens
    beginning, ending, words = (
        Message("user", text or "").content.strip()
        for text in (settings.begin_with, settings.end_with, settings.pin)
    )
    first = encode(beginning)
    last = encode(ending if ending[:1] in ".,;:!?" else f" {ending}")  # a word brings its space
    placed, loose = _read_words(words, encode)
    needed = len(first) + len(last) + sum(map(len, [*loose, *(ids for _, ids in placed.values())]))
    if needed >= size:
        raise PlaygroundError(
            f"The beginning, the ending and the pinned words take {needed:,} tokens, and the "
            f"answer has {size}. Shorten them, or raise the answer length (max tokens)."
        )

    pins = dict(enumerate(first)) | dict(enumerate(last, size - len(last)))
    for word, (start, ids) in placed.items():
        if not _is_free(pins, start, len(ids), size):
            raise PlaygroundError(
                f"There is no room for {word!r}: it would leave the {size} tokens, or overlap "
                "other pinned text. Give it another place."
            )
        pins |= enumerate(ids, start)
    room = size - len(first) - len(last)
    for number, ids in enumerate(loose, 1):
        ideal = len(first) + room * number / (len(loose) + 1) - len(ids) / 2
        starts = [start for start in range(size) if _is_free(pins, start, len(ids), size)]
        if not starts:
            raise PlaygroundError("The pinned words do not fit between one another. Pin fewer.")
        pins |= enumerate(ids, min(starts, key=lambda start: abs(start - ideal)))
    return dict(sorted(pins.items()))


def _read_words(
    text: str, encode: Callable[[str], list[int]]
) -> tuple[dict[str, tuple[int, list[int]]], list[list[int]]]:
    """The words that name a place, each with its first position; and the others."""
    placed, loose = {}, []
    for word in filter(None, map(str.strip, re.split(r"[,，、\n]", text))):
        if found := _PLACED_WORD.fullmatch(word):
            start = int(found[2]) - 1
            placed[word] = start, encode(f" {found[1]}" if start > 0 else found[1])
        else:
            loose.append(encode(f" {word}"))
    return placed, loose


def _is_free(pins: dict[int, int], start: int, length: int, size: int) -> bool:
    return all(0 <= at < size and at not in pins for at in range(start, start + length))
