"""How long a model's passes take on this machine, and so how long a sweep will."""

import math
from contextlib import closing
from dataclasses import dataclass
from itertools import islice, pairwise
from statistics import median

from engine.decoding.rows import NEAR
from engine.generation import denoise, new_run
from engine.measure.sweeps import BASELINE, DEFAULT_TOKENS, Order, Plan
from engine.models.model import Model
from engine.settings import WIDE_LOOKAHEAD

_TIMED_PASSES = 6
_CHECKED_PACE = 2.0  # tokens a pass that an estimate assumes for `verified`


@dataclass(frozen=True)
class Pace:
    """Measured seconds. Where a model has one kind of pass, it stands for all three."""

    prompt: float
    baseline_pass: float
    narrow_pass: float
    wide_pass: float


def measure_pace(model: Model) -> Pace:
    """Also warms the model up."""

    def timed(lookahead: int, baseline: bool = False) -> list[float]:
        settings = model.settings(lookahead=lookahead, max_tokens=DEFAULT_TOKENS)
        run = new_run(model, "Describe the four seasons.", settings, baseline=baseline)
        with closing(denoise(model, run)) as frames:
            return [0.0, *(frame.seconds for frame in islice(frames, _TIMED_PASSES))]

    wide = narrow = plain = timed(WIDE_LOOKAHEAD)
    if model.writes_left_to_right:
        narrow, plain = timed(model.defaults.lookahead), timed(1, baseline=True)
    passes = (median(b - a for a, b in pairwise(times)) for times in (plain, narrow, wide))
    return Pace(plain[1], *passes)


def estimate(plan: Plan, orders: list[Order], pace: Pace) -> tuple[int, float]:
    """Passes and seconds, if every answer runs to its full length."""
    passes, seconds = 0, 0.0
    for order in orders:
        settings = plan.settings_for(order)
        count = math.ceil(settings.max_tokens * settings.steps_per_block / settings.block_length)
        narrow = settings.sampler == "verified" and settings.lookahead <= NEAR
        each = pace.narrow_pass if narrow and count * 3 > settings.max_tokens else pace.wide_pass
        if order.cell.sampler == BASELINE:
            count, each = settings.max_tokens, pace.baseline_pass
        elif settings.sampler == "verified":
            count = min(count, math.ceil(settings.max_tokens / _CHECKED_PACE))
        if order.cell.sampler != BASELINE:
            count += settings.refine * math.ceil(settings.max_tokens / settings.block_length)
        passes += count
        seconds += count * each + pace.prompt * (2 + settings.max_tokens / 50)  # scoring too
    return passes, seconds


def describe_estimate(plan: Plan, orders: list[Order], pace: Pace) -> str:
    passes, seconds = estimate(plan, orders, pace)
    duration = f"{seconds / 60:.0f} minutes" if seconds >= 90 else f"{math.ceil(seconds)} seconds"
    return f"{len(orders):,} answers: up to about {passes:,} passes, or {duration} on this machine."
