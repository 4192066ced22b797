"""Which setting of a sweep to use, and why, in sentences that can be forwarded.

The reference is the most careful setting of the sweep. Each quicker one is compared with it prompt
by prompt, since prompts differ from each other far more than settings do.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from engine.core.declarations import SAMPLERS
from engine.core.words import counted
from engine.measure.sweep.plan import BASELINE, Cell, Sweep, Trial
from engine.measure.sweep.points import MEASURES, QUALITIES, SCORES, values_by_task

FEWEST_PROMPTS = 5  # with fewer, even a win on every prompt could be chance
_CHANCE = 0.05  # a one-sided sign test must be this unlikely, or less
_LEAST_SAVING = 0.1  # of the time, and of the passes, a token
_TOLERATED_LOSS = 0.05  # of a share: five points
_TOLERATED_NATS = math.log(1.1)  # of perplexity: a tenth more


@dataclass(frozen=True)
class Recommendation:
    """The setting to use, and the reasons for it."""

    cell: Cell
    headline: str
    reasons: str


@dataclass(frozen=True)
class _Paired:
    """One measure at a candidate setting and at the reference, for each prompt that has both."""

    name: str
    ours: list[float]
    theirs: list[float]

    @property
    def gains(self) -> list[float]:
        sign = 1 if MEASURES[self.name].higher_is_better else -1
        return [sign * (a - b) for a, b in zip(self.ours, self.theirs, strict=True)]

    @property
    def wins(self) -> int:
        return sum(gain > 0 for gain in self.gains)

    @property
    def losses(self) -> int:
        return sum(gain < 0 for gain in self.gains)

    def is_clearly_faster(self) -> bool:
        saving = 1 - fmean(self.theirs) / fmean(self.ours)
        return saving >= _LEAST_SAVING and sign_test(self.wins, self.losses) <= _CHANCE

    def is_worse(self) -> bool:
        """Whether it is clearly worse, or worse on average by more than is tolerated."""
        tolerated = _TOLERATED_NATS if self.name == "perplexity" else _TOLERATED_LOSS
        return fmean(self.gains) < -tolerated or sign_test(self.losses, self.wins) <= _CHANCE

    def describe(self) -> str:
        ours, theirs = fmean(self.ours), fmean(self.theirs)
        if self.name == "perplexity":
            return f"perplexity {math.exp(ours):.2f} against {math.exp(theirs):.2f}"
        return f"{MEASURES[self.name].label.lower()} {ours:.0%} against {theirs:.0%}"


def sign_test(wins: int, losses: int) -> float:
    """The probability of at least this many wins, if each were the toss of a coin."""
    tosses = wins + losses
    return sum(math.comb(tosses, n) for n in range(wins, tosses + 1)) / (1 << tosses)


def recommend(sweep: Sweep) -> Recommendation | None:
    """The quickest setting that is clearly faster than the reference and not worse, or else it."""
    by_cell: dict[Cell, list[Trial]] = defaultdict(list)
    for trial in sweep.trials:
        by_cell[trial.order.cell].append(trial)
    cells = [cell for cell in by_cell if cell.sampler != BASELINE]
    if not cells:
        return None
    reference = max(cells, key=lambda cell: (_is_lossless(sweep, cell), cell.steps))
    baseline = _pair(by_cell[reference], by_cell[Cell(BASELINE, reference.creativity, 0)])
    is_lossless = _is_lossless(sweep, reference)
    losses = "" if is_lossless else _losses(baseline)
    if losses and SAMPLERS[reference.sampler].verifies:
        return _for_untried_full_steps(reference, sweep.plan.settings.block_length, losses)

    caveat = f" Even {reference.steps} steps lose to the baseline: {losses}." if losses else ""
    others = [c for c in cells if c != reference and c.creativity == reference.creativity]
    pairs = {cell: _pair(by_cell[cell], by_cell[reference]) for cell in others}
    if good := [cell for cell in others if _is_good(pairs[cell])]:
        best = max(good, key=lambda cell: fmean(pairs[cell]["tokens_per_second"].ours))
        advice = _for_a_quicker_setting(best, reference, pairs[best])
        return replace(advice, reasons=advice.reasons + caveat)
    headline = f"Use {describe_cell(reference)}.{_against_baseline(baseline, is_lossless)}"
    prompts = len({trial.order.task for trial in by_cell[reference]})
    return Recommendation(reference, headline, _why_no_quicker_setting(pairs, prompts) + caveat)


def describe_cell(cell: Cell) -> str:
    """A setting, in words."""
    return f"{counted(cell.steps, 'step')} ({cell.series}, creativity {cell.creativity:g})"


def _is_lossless(sweep: Sweep, cell: Cell) -> bool:
    return SAMPLERS[cell.sampler].verifies and cell.steps >= sweep.plan.settings.block_length


def _pair(ours: Sequence[Trial], theirs: Sequence[Trial]) -> dict[str, _Paired]:
    paired = {}
    for name, measure in MEASURES.items():
        one, other = values_by_task(ours, measure), values_by_task(theirs, measure)
        if tasks := sorted(one.keys() & other.keys()):
            means = ([fmean(values[task]) for task in tasks] for values in (one, other))
            paired[name] = _Paired(name, *means)
    return paired


def _qualities(pair: dict[str, _Paired]) -> list[_Paired]:
    """Agreement counts only where nothing scores the text: a different answer may be as good."""
    judged = [pair[name] for name in QUALITIES if name in pair and name != "agreement"]
    is_scored = any(name in pair for name in ("perplexity", *SCORES))
    return judged if is_scored or "agreement" not in pair else [*judged, pair["agreement"]]


def _is_faster(pair: dict[str, _Paired]) -> bool:
    """Whether it saves time and also passes, which no other program can disturb."""
    rates = [pair.get(name) for name in ("tokens_per_second", "tokens_per_pass")]
    is_quicker = all(rate and rate.is_clearly_faster() for rate in rates)
    return is_quicker and fmean(pair["seconds"].gains) > 0


def _is_good(pair: dict[str, _Paired]) -> bool:
    return _is_faster(pair) and not any(quality.is_worse() for quality in _qualities(pair))


def _losses(pair: dict[str, _Paired]) -> str:
    return ", ".join(quality.describe() for quality in _qualities(pair) if quality.is_worse())


def _for_untried_full_steps(reference: Cell, full_steps: int, losses: str) -> Recommendation:
    cell = replace(reference, steps=full_steps)
    return Recommendation(
        cell,
        f"Use {describe_cell(cell)}. It verifies every token, but this sweep did not time it.",
        f"The most careful setting tried, {describe_cell(reference)}, was worse than the "
        f"baseline: {losses}.",
    )


def _for_a_quicker_setting(cell: Cell, reference: Cell, pair: dict[str, _Paired]) -> Recommendation:
    seconds, speed = pair["seconds"], pair["tokens_per_second"]
    saved, prompts = fmean(seconds.gains), len(speed.gains)
    doubt = " A small loss could hide among so few." if prompts < 4 * FEWEST_PROMPTS else ""
    costs = ", ".join(quality.describe() for quality in _qualities(pair))
    return Recommendation(
        cell,
        f"Use {describe_cell(cell)}. It saves {_duration(saved)} an answer "
        f"({saved / fmean(seconds.theirs):.0%}) against {reference.steps} steps.",
        f"What it costs: {costs}. It was faster on {speed.wins} of {prompts} prompts, and not "
        f"clearly worse by any measure.{doubt}",
    )


def _against_baseline(pair: dict[str, _Paired], is_lossless: bool) -> str:
    if "seconds" not in pair:
        return ""
    seconds = pair["seconds"]
    saved, count = fmean(seconds.gains), len(seconds.gains)
    effect = f"saves {_duration(saved)}" if saved > 0 else f"takes {_duration(-saved)} more"
    cost = "It is lossless" if is_lossless else "It is the most careful setting tried"
    return (
        f" {cost}, and {effect} an answer against the baseline (quicker on {seconds.wins} of "
        f"{counted(count, 'prompt')})."
    )


def _why_no_quicker_setting(pairs: dict[Cell, dict[str, _Paired]], prompts: int) -> str:
    if not pairs:
        return "No other setting was tried at this creativity."
    if prompts < FEWEST_PROMPTS:
        return (
            f"That is too few prompts to tell whether fewer steps are safe: {prompts}, where it "
            f"takes {FEWEST_PROMPTS} or more."
        )
    faster = [cell for cell, pair in pairs.items() if _is_faster(pair)]
    if not faster:
        alike = not any(any(q.gains) for pair in pairs.values() for q in _qualities(pair))
        subject = "All settings scored alike, and none" if alike else "No other setting"
        return f"{subject} was clearly faster."
    nearest = max(faster, key=lambda cell: cell.steps)
    worst = next(quality for quality in _qualities(pairs[nearest]) if quality.is_worse())
    return (
        f"Every setting that was clearly faster was also worse. The nearest, "
        f"{describe_cell(nearest)}, would save {_duration(fmean(pairs[nearest]['seconds'].gains))} "
        f"an answer, but gave {worst.describe()} (worse on {worst.losses} of {len(worst.gains)})."
    )


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.0f} ms"
