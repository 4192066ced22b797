"""How long a model's passes take on this machine, and so how long a sweep will."""

import math
from contextlib import closing
from dataclasses import dataclass
from itertools import islice, pairwise
from statistics import median

from engine.actions.generation import denoise, new_run
from engine.core.settings import NARROW_LOOKAHEAD, WIDE_LOOKAHEAD
from engine.core.words import counted
from engine.measure.sweep.plan import BASELINE, SweepPlan, TrialKey, usual_tokens
from engine.models.model import Model

_TIMED_PASSES = 6
_VERIFIED_RATE = 2.0  # tokens a pass that an estimate assumes for `verified`


@dataclass(frozen=True)
class PassTimes:
    """Measured seconds. Where a model has one kind of pass, it stands for all three."""

    prompt: float
    baseline_pass: float
    narrow_pass: float
    wide_pass: float


def measure_pass_times(model: Model) -> PassTimes:
    """Times a few passes of each kind, which also warms the model up."""

    def timed(lookahead: int, baseline: bool = False) -> list[float]:
        use, length = model.use, usual_tokens(model.use)
        settings = model.settings(lookahead=lookahead, max_tokens=length, **use.sample.settings)
        run = new_run(model, use.sample.prompt, settings, baseline=baseline)
        with closing(denoise(model, run)) as frames:
            return [0.0, *(frame.seconds for frame in islice(frames, _TIMED_PASSES))]

    wide = narrow = plain = timed(WIDE_LOOKAHEAD)
    if model.writes_left_to_right:
        narrow, plain = timed(model.use.limits.defaults.lookahead), timed(1, baseline=True)
    passes = (median(b - a for a, b in pairwise(times)) for times in (plain, narrow, wide))
    return PassTimes(plain[1], *passes)


def estimate(plan: SweepPlan, orders: list[TrialKey], pass_times: PassTimes) -> tuple[int, float]:
    """The passes and seconds that these trials take, if every answer runs to its full length."""
    passes, seconds = 0, 0.0
    for order in orders:
        settings = plan.settings_for(order)
        count = math.ceil(settings.max_tokens * settings.steps_per_block / settings.block_length)
        narrow = settings.verifies and settings.lookahead <= NARROW_LOOKAHEAD
        each = (
            pass_times.narrow_pass
            if narrow and count * 3 > settings.max_tokens
            else pass_times.wide_pass
        )
        if order.cell.sampler == BASELINE:
            count, each = settings.max_tokens, pass_times.baseline_pass
        elif settings.verifies:
            count = min(count, math.ceil(settings.max_tokens / _VERIFIED_RATE))
        passes += count
        seconds += count * each + pass_times.prompt * (2 + settings.max_tokens / 50)  # scoring too
    return passes, seconds


def describe_estimate(plan: SweepPlan, orders: list[TrialKey], pass_times: PassTimes) -> str:
    """Says in a sentence how many passes and how much time these trials take."""
    passes, seconds = estimate(plan, orders, pass_times)
    duration = f"{seconds / 60:.0f} minutes" if seconds >= 90 else f"{math.ceil(seconds)} seconds"
    answers = counted(len(orders), "answer")
    return f"{answers}: up to about {passes:,} passes, or {duration} on this machine."
