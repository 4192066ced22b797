"""What the wide look-ahead costs on this machine. Measuring it also warms the model up."""

from itertools import islice, pairwise
from statistics import median

import engine
from engine import Model, Settings

WIDE_LOOKAHEAD = 32
_PASSES = 6


def describe_view_cost(model: Model) -> str:
    narrow = Settings().lookahead
    wide_ms, narrow_ms = (1000 * _seconds_a_pass(model, n) for n in (WIDE_LOOKAHEAD, narrow))
    return (
        f"Showing {WIDE_LOOKAHEAD} guesses at once takes {wide_ms:.0f} ms a pass on this machine, "
        f"against {narrow_ms:.0f} ms with Look-ahead at {narrow} (timed at start-up)."
    )


def _seconds_a_pass(model: Model, lookahead: int) -> float:
    settings = Settings(lookahead=lookahead, max_tokens=2 * WIDE_LOOKAHEAD)
    run = engine.new_run(model, "Describe the four seasons.", settings)
    times = [frame.seconds for frame in islice(engine.denoise(model, run), _PASSES)]
    return median([later - earlier for earlier, later in pairwise(times)] or times)
