"""Prompt lookup and n-gram drafts: tokens worth verifying that owe nothing to diffusion.

They go on as the text did earlier (prompt lookup), or as the adapter's training answers did (REST,
arXiv 2311.08252). docs/decoding.md says how the constants were chosen.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from engine.uses.chat.verified.ngrams import Ids, NGrams, kernels

MOST_VERIFIED = 24  # drafts and lookups a pass
# The odds that a token follows again, by how many tokens before it match: 1 to 16.
_MATCH_ODDS = np.array([0.1, 0.45, 1.1, 2.0, 2.5, *[5.0] * 3, *[8.0] * 7, 30.0])


def prompt_matches(text: Ids) -> dict[int, int]:
    """Each id that followed the end of `text` earlier on, with how many tokens matched there."""
    found = kernels().prompt_matches(np.asarray(text, np.int64), kernels().LONGEST_MATCH)
    return dict(found.T.tolist())


def looping_ids(answer: Sequence[int]) -> set[int]:
    """The ids that would double the answer's last token, or repeat three of its tokens in a row."""
    if not answer:
        return set()
    return {answer[-1], *(id_ for id_, length in prompt_matches(answer).items() if length >= 2)}


def look_up(
    prompt: Sequence[int], answer: Sequence[int], ngrams: NGrams | None = None
) -> Iterator[tuple[int, float]]:
    """The likeliest continuation: ids, each with its probability given those before it."""
    ngrams = ngrams or _no_ngrams()
    text = np.array([*prompt, *answer, *[0] * MOST_VERIFIED], np.int64)
    for length in range(len(text) - MOST_VERIFIED, len(text)):
        id_, probability = kernels().next_lookup(
            ngrams.keys, ngrams.totals, text[:length], len(prompt), _MATCH_ODDS
        )
        if id_ < 0:
            return
        yield id_, probability
        text[length] = id_


@cache
def _no_ngrams() -> NGrams:
    return NGrams(np.empty(0, np.int64))
