"""Prompt lookup and n-gram drafts: tokens worth verifying that owe nothing to diffusion.

They go on as the text did earlier (prompt lookup), or as the adapter's training answers did (REST,
arXiv 2311.08252). docs/decoding.md says how the constants were chosen.
"""

from collections.abc import Iterator, Sequence

from engine.decoding.verified.ngrams import NGrams

# The odds that a token follows again, by how many tokens before it match: 1 to 16.
_MATCH_ODDS = (0.1, 0.45, 1.1, 2.0, 2.5, *[5.0] * 3, *[8.0] * 7, 30.0)
_LONGEST_FOR_PICKING = 6  # a picker was fitted on matches that were counted this far


def prompt_matches(text: Sequence[int], longest: int = _LONGEST_FOR_PICKING) -> dict[int, int]:
    """Each id that followed the end of `text` earlier on, with how many tokens matched there."""
    found: dict[int, int] = {}
    end = -1
    while (end := text.index(text[-1], end + 1)) < len(text) - 1:
        length, most = 1, min(longest, end + 1)
        while length < most and text[end - length] == text[-1 - length]:
            length += 1
        found[text[end + 1]] = max(found.get(text[end + 1], 0), length)
    return found


def looping_ids(answer: Sequence[int]) -> set[int]:
    """The ids that would double the answer's last token, or repeat three of its tokens in a row."""
    if not answer:
        return set()
    return {answer[-1], *(id_ for id_, length in prompt_matches(answer).items() if length >= 2)}


def look_up(
    prompt: Sequence[int], answer: Sequence[int], ngrams: NGrams | None = None
) -> Iterator[tuple[int, float]]:
    """The likeliest continuation: ids, each with its probability given those before it."""
    text, answer = [*prompt, *answer], list(answer)
    while True:
        matches = reversed(prompt_matches(text, len(_MATCH_ODDS)).items())
        odds = {id_: _MATCH_ODDS[length - 1] for id_, length in matches}
        total = 1 + sum(odds.values())  # the 1 is shared by the n-grams and all other tokens
        if ngrams:
            for id_, probability in ngrams.probabilities(answer, list(odds)).items():
                odds[id_] = odds.get(id_, 0.0) + probability
        if not odds:
            return
        best = max(odds, key=odds.__getitem__)
        yield best, odds[best] / total
        text.append(best)
        answer.append(best)
