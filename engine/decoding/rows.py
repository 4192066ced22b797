"""Spends a pass's rows where they are likely to settle most tokens.

A draft's row is worth the chance that the check gets past it. A window's row is worth the chance
that the check stops there, times what that row's guess would gain in the next pass.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

NEAR = 4  # the widest window behind a draft
_GAINS = (0.5, 0.35, 0.25, 0.15)  # tokens beyond what copies would give, by place in the window


def worth_checking(
    candidates: Iterable[tuple[int, float]], least_worth: float, at_least: int
) -> tuple[list[int], list[float]]:
    """The ids to check, and for each the chance that it and all before it stand."""
    chain: list[int] = []
    standing = [1.0]
    for id_, chance in candidates:
        if standing[-1] * chance < least_worth and len(chain) >= at_least:
            break
        chain.append(id_)
        standing.append(standing[-1] * chance)
    return chain, standing[1:]


def window_widths(
    standing: Sequence[float], widest: int, least_worth: float, spare_rows: int, first: int = 0
) -> dict[int, int]:
    """By the number of drafts before the window, from `first` up. Spare rows are always used."""
    stops = [here - further for here, further in pairwise([1.0, *standing, 0.0])]
    rows = [
        (stop * gain, kept)
        for gain in _GAINS[:widest]
        for kept, stop in enumerate(stops)
        if kept >= first
    ]
    rows.sort(key=lambda row: -row[0])
    chosen = (row for n, row in enumerate(rows) if n < spare_rows or row[0] >= least_worth)
    return dict(sorted(Counter(kept for _, kept in chosen).items()))
