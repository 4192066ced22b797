"""How many of a block's positions each step fills. Each needs 1 <= steps <= masks."""

import math
from collections.abc import Callable
from itertools import pairwise


def linear(masks: int, steps: int) -> list[int]:
    """Equal shares, with the remainder given to the earliest steps."""
    share, remainder = divmod(masks, steps)
    return [share + (step < remainder) for step in range(steps)]


def cosine(masks: int, steps: int) -> list[int]:
    """Few at first and many at the end (MaskGIT, arXiv 2202.04200), but always at least one."""
    counts = []
    left = masks
    for step in range(1, steps + 1):
        on_curve = round(masks * math.cos(math.pi / 2 * step / steps))
        keep = min(max(on_curve, steps - step), left - 1)
        counts.append(left - keep)
        left = keep
    return counts


def sine(masks: int, steps: int) -> list[int]:
    """The cosine schedule backwards. The last blanks are the hardest, and get a step each."""
    return cosine(masks, steps)[::-1]


def rounded(masks: int, steps: int) -> list[int]:
    """Divides the masks left by the steps left, and rounds, as Qwen3's diffusion models do."""
    counts: list[int] = []
    for steps_left in range(steps, 0, -1):
        counts.append(round((masks - sum(counts)) / steps_left))
    return counts


def floored(masks: int, steps: int) -> list[int]:
    """Dream's rule. Time falls evenly from 1 to 0.001, and a step may fill nothing."""
    times = [1 - 0.999 * step / steps for step in range(steps)]
    counts: list[int] = []
    for now, then in pairwise(times):
        counts.append(int((masks - sum(counts)) * (1 - then / now)))
    return [*counts, masks - sum(counts)]


SCHEDULES: dict[str, Callable[[int, int], list[int]]] = {
    "linear": linear,
    "cosine": cosine,
    "sine": sine,
    "rounded": rounded,
    "floored": floored,
}
