"""How many of a block's positions each step fills. Both need 1 <= steps <= masks."""

import math
from collections.abc import Callable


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


SCHEDULES: dict[str, Callable[[int, int], list[int]]] = {"linear": linear, "cosine": cosine}
