"""The inner loops of lookups and of the picker.

In numpy, a pass's four drafts would outlast a GPU's whole pass.
"""

import math
from typing import Any

import numba
import numpy as np

LONGEST = 5  # tokens of an n-gram
# A key is a hash of the n-gram, latest token first, with the id that followed in its low bits.
ID_BITS = np.uint64(20)
WEIGHTS = np.uint64(0x9E3779B97F4A7C15) ** np.arange(1, LONGEST + 1, dtype=np.uint64)
FEATURES = 19 + 3 * LONGEST
LONGEST_MATCH = 6  # pickers were fitted on prompt matches that were counted this far

_FLOOR = -12.0  # nats, for a token that a row did not list
_RECENT = 8
_SMOOTHING = 6.0  # what the shorter n-gram weighs, in counts
_ID_MASK = (np.uint64(1) << ID_BITS) - np.uint64(1)


@numba.njit("i8[:, :](i8[::1], i8)", cache=True)
def prompt_matches(text: Any, longest: int) -> Any:
    """The ids that followed the end of `text` earlier on, above how many tokens matched there."""
    found, count = np.empty((2, len(text)), np.int64), 0
    for end in range(len(text) - 1):
        length, most = 0, min(longest, end + 1)
        while length < most and text[end - length] == text[-1 - length]:
            length += 1
        if not length:
            continue
        at = 0
        while at < count and found[0, at] != text[end + 1]:
            at += 1
        if at == count:
            found[0, at], found[1, at], count = text[end + 1], 0, count + 1
        found[1, at] = max(found[1, at], length)
    return found[:, :count]


@numba.njit(cache=True)
def _span(keys: Any, answer: Any, length: int) -> tuple[Any, Any, Any]:
    """The least key of the answer's last n-gram, and where its keys start and stop."""
    mixed = np.uint64(0)
    for n in range(length):
        mixed += np.uint64((answer[-1 - n] if n < len(answer) else -1) + 2) * WEIGHTS[n]
    least = mixed >> ID_BITS << ID_BITS
    return least, np.searchsorted(keys, least), np.searchsorted(keys, least | _ID_MASK)


@numba.njit("i8[:, :](u8[::1], i4[::1], i8[::1], i8[:])", cache=True)
def ngram_counts(keys: Any, totals: Any, answer: Any, ids: Any) -> Any:
    """Looks up how often each id followed the last n-grams of a text.

    `totals[n]` counts all that came before `keys[n]`.
    """
    counts = np.zeros((LONGEST + 1, len(ids) + 1), np.int64)
    for length in range(LONGEST + 1):
        least, first, stop = _span(keys, answer, length)
        counts[length, -1] = totals[stop] - totals[first]
        for n, id_ in enumerate(ids):
            key = least | np.uint64(id_)
            at = first + np.searchsorted(keys[first:stop], key)
            if at < stop and keys[at] == key:
                counts[length, n] = totals[at + 1] - totals[at]
    return counts


@numba.njit(cache=True)
def _ngram_probabilities(keys: Any, totals: Any, answer: Any, ids: Any) -> tuple[Any, Any]:
    """How likely `answer` is to go on with each of `ids`, or with its n-grams' commonest sequels.

    Each n-gram's counts are smoothed toward the probabilities after the next shorter one.
    """
    for length in range(1, LONGEST + 1):
        _, first, stop = _span(keys, answer, length)
        if first < stop:
            commonest = first + (totals[first + 1 : stop + 1] - totals[first:stop]).argmax()
            ids = np.append(ids, np.int64(keys[commonest] & _ID_MASK))
    counts, probabilities = ngram_counts(keys, totals, answer, ids), np.zeros(len(ids))
    for row in counts[1:]:
        probabilities = (row[:-1] + _SMOOTHING * probabilities) / (row[-1] + _SMOOTHING)
    return ids, probabilities


@numba.njit("Tuple((i8, f8))(u8[::1], i4[::1], i8[::1], i8, f8[::1])", cache=True)
def next_lookup(keys: Any, totals: Any, text: Any, start: int, match_odds: Any) -> Any:
    """The id likeliest to follow `text`, or -1, and its probability. The answer is from `start`."""
    matches = prompt_matches(text, len(match_odds))[:, ::-1]  # of equals, the latest is taken
    odds = match_odds[matches[1] - 1]
    total = 1 + odds.sum()  # the 1 is shared by the n-grams and all other tokens
    ids, shares = _ngram_probabilities(keys, totals, text[start:], matches[0].copy())
    if not len(ids):
        return -1, 0.0
    shares[: len(odds)] += odds
    return ids[shares.argmax()], shares.max() / total


@numba.njit(cache=True)
def _look_up(id_: int, ids: Any, values: Any, least: float) -> float:
    for n in range(len(ids)):
        if ids[n] == id_:
            return max(float(values[n]), least)
    return least


@numba.njit("f4[:, ::1](i8[::1], i8[:], f4[:], i8[:], f4[:], i8, i8[:, :])", cache=True)
def features(
    text: Any,
    ids: Any,
    log_probabilities: Any,
    ids_before: Any,
    log_probabilities_before: Any,
    distance: int,
    counts: Any,
) -> Any:
    """The picker's inputs: a row for each candidate token."""
    x, last = np.zeros((len(ids), FEATURES), np.float32), text[-1]
    matches = prompt_matches(text, LONGEST_MATCH)
    # This is low if the row before expected another word.
    lead = _look_up(last, ids_before, log_probabilities_before, _FLOOR)
    longest_match = matches[1].max() if matches.shape[1] else 0
    for n, id_ in enumerate(ids):
        guessed, earlier = (
            max(log_probabilities[n], 2 * _FLOOR),
            _look_up(id_, ids_before, log_probabilities_before, _FLOOR),
        )
        match, row = _look_up(id_, matches[0], matches[1], 0.0), x[n]
        row[0], row[1] = guessed / 4, math.exp(guessed)
        row[2], row[3] = earlier / 4, math.exp(earlier)
        row[4], row[5] = match > 0, math.sqrt(match)
        row[6], row[7] = id_ == last, id_ == text[-min(2, len(text))]
        row[8], row[9] = id_ in text[-_RECENT:], id_ in text
        for length in range(LONGEST + 1):
            if not counts[length, n]:
                break  # nor did it follow any longer n-gram
            row[10 + length] = math.log1p(counts[length, n]) / 3
            if length:
                row[10 + LONGEST + length] = counts[length, n] / (counts[length, -1] + 1)
    shared = x[0, 11 + 2 * LONGEST :]
    shared[0], shared[1], shared[2] = distance == 0, distance == 1, distance == 2
    shared[3], shared[4], shared[5] = lead / 4, math.exp(lead), x[0, 1]
    shared[6], shared[7] = math.sqrt(longest_match), math.log1p(matches.shape[1])
    for length in range(1, LONGEST + 1):
        shared[7 + length] = math.log1p(counts[length, -1]) / 3
    for n in range(1, len(ids)):
        for at in range(len(shared)):
            x[n, FEATURES - len(shared) + at] = shared[at]
    return x


@numba.njit("f4[::1](f4[:, ::1])", cache=True)
def log_softmax(outputs: Any) -> Any:
    """Normalises the picker's outputs: each candidate's first, and the first candidate's second."""
    logits = np.append(outputs[:, 0], outputs[0, 1])
    logits -= logits.max()
    return logits - np.log(np.exp(logits).sum())


@numba.njit("Tuple((i8, f8))(f4[::1])", cache=True, error_model="numpy")
def best_and_share(scores: Any) -> Any:
    """The place of the largest score, and its probability under a softmax."""
    best = scores.argmax()
    return best, 1 / np.exp(scores - scores[best]).sum()
