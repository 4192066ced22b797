"""Tokens worth checking where no window guessed. They are looked up, and owe nothing to diffusion.

They go on as the text did earlier (prompt lookup), or as the adapter's training answers did (REST,
arXiv 2311.08252). The numbers were fitted to those answers, each without its own phrases.
"""

from collections.abc import Iterator, Sequence

from engine.decoding.phrases import Phrases

_ECHO_ODDS = (0.1, 0.45, 1.1, 2.0, 2.5, 5.0)  # after an echo of 1 to 6 tokens


def echoes(text: Sequence[int]) -> dict[int, int]:
    """What followed the end of `text` earlier on, by id, with how many tokens matched there."""
    found: dict[int, int] = {}
    end = -1
    while (end := text.index(text[-1], end + 1)) < len(text) - 1:
        length, longest = 1, min(len(_ECHO_ODDS), end + 1)
        while length < longest and text[end - length] == text[-1 - length]:
            length += 1
        found[text[end + 1]] = max(found.get(text[end + 1], 0), length)
    return found


def copies_after(
    prompt: Sequence[int], answer: Sequence[int], phrases: Phrases | None = None
) -> Iterator[tuple[int, float]]:
    """The likeliest continuation: ids, and the chance of each given those before it."""
    text, answer = [*prompt, *answer], list(answer)
    while True:
        odds = {id_: _ECHO_ODDS[length - 1] for id_, length in reversed(echoes(text).items())}
        total = 1 + sum(odds.values())  # the 1 is shared by the phrases and all other tokens
        if phrases:
            for id_, chance in phrases.chances(answer, list(odds)).items():
                odds[id_] = odds.get(id_, 0.0) + chance
        if not odds:
            return
        best = max(odds, key=odds.__getitem__)
        yield best, odds[best] / total
        text.append(best)
        answer.append(best)
