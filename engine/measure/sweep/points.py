"""A sweep's trials, summed up for each cell; and its Pareto front and filmstrip."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean, stdev

from engine.measure.sweep.plan import BASELINE, Cell, Trial
from engine.uses import USES
from engine.uses.use import Score

_LOOPING = 0.2  # more repetition than the least of any point


@dataclass(frozen=True)
class Measure:
    """Something that is measured of each trial. `of` gives None where it does not apply."""

    label: str
    meaning: str
    of: Callable[[Trial], float | None]
    higher_is_better: bool = True


def _measure_of(name: str, score: Score) -> Measure:
    return Measure(score.label, score.meaning, lambda trial: trial.scores.get(name))


# What the uses declare. Each says whether a job was done, so they are charted against steps. The
# columns of a use that is placed first come last, so that a new one moves none of the others.
SCORES = {
    name: score for use in reversed(USES.values()) for name, score in use.sweeps.scores.items()
}
SPEEDS = {
    "tokens_per_second": Measure(
        "Tokens a second", "", lambda t: t.tokens and t.tokens / t.seconds
    ),
    "tokens_per_pass": Measure(
        "Tokens a pass", "", lambda t: t.passes and (t.tokens or 0) / t.passes
    ),
    "seconds": Measure("Seconds an answer", "", lambda t: t.seconds, higher_is_better=False),
}
QUALITIES = {
    "perplexity": Measure(
        "Perplexity",
        "How surprised the baseline is by the answer. 1 is not at all; lower is better. "
        "Its means are geometric, and all others are arithmetic.",
        lambda trial: trial.log_perplexity,
        higher_is_better=False,
    ),
    "repetition": Measure(
        "Repetition",
        "The share of three-token stretches (of words, in short writing) that came before. "
        "Loops flatter perplexity.",
        lambda trial: trial.repetition,
        higher_is_better=False,
    ),
    "agreement": Measure(
        "Agreement",
        "The share of words in common with the baseline's answer, at the same seed.",
        lambda trial: trial.agreement,
    ),
    "parses": Measure(
        "Code parses",
        "The share of code answers with no syntax error. Code that is only cut off is left out.",
        lambda trial: trial.parses,
    ),
    "accuracy": Measure(
        "Accuracy",
        "Where the answer is known: the share that end on that number, or hold that text. An "
        "answer that is cut off is wrong, and marks in doubt give a range. A story need only name "
        "its topic, whether or not it ends.",
        lambda trial: trial.correct,
    ),
    "tests_pass": Measure(
        "Tests pass", "The share of answers that pass their tests.", lambda trial: trial.tests_pass
    ),
    **{name: _measure_of(name, score) for name, score in SCORES.items()},
}
MEASURES = {
    **SPEEDS,
    **QUALITIES,
    "cut_off": Measure(
        "Cut off", "The share of answers that reached the answer length.", lambda t: t.cut_off
    ),
}


@dataclass(frozen=True)
class Figure:
    """A mean, and one standard error to each side of it."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Point:
    """One cell's figures, over all its trials."""

    cell: Cell
    trials: int
    figures: dict[str, Figure]  # by measure; one that no trial has is absent
    counts: dict[str, str] = field(default_factory=dict)  # for a share of answers: "(5 of 7)"

    @property
    def is_baseline(self) -> bool:
        """Whether it is the baseline's, and not diffusion's."""
        return self.cell.sampler == BASELINE

    @property
    def speed(self) -> float:
        """Its mean speed, in tokens a second."""
        return self.figures["tokens_per_second"].value

    def goodness(self, measure: str) -> float:
        """A quality on a scale where higher is better. Perplexity counts by its logarithm."""
        value = self.figures[measure].value
        value = math.log(value) if measure == "perplexity" else value
        return value if QUALITIES[measure].higher_is_better else -value

    def row(self) -> dict[str, object]:
        """Returns the figures that `sweep --json` prints for this point."""
        row: dict[str, object] = {**asdict(self.cell), "trials": self.trials}
        for name in MEASURES:
            figure = self.figures.get(name)
            row[name] = figure.value if figure else None
            row[f"{name}_error"] = (figure.high - figure.low) / 2 if figure else None
        return row | {"counts": self.counts}


def summarise(trials: Sequence[Trial]) -> list[Point]:
    """A point for each cell that has trials."""
    by_cell = defaultdict(list)
    for trial in list(trials):  # a running sweep adds to them
        by_cell[trial.order.cell].append(trial)
    points = []
    for cell, group in sorted(by_cell.items(), key=lambda item: _rank(item[0])):
        figures = {name: _figure(group, name, m) for name, m in MEASURES.items()}
        counts = {name: count for name in QUALITIES if (count := _count(group, name))}
        points.append(
            Point(cell, len(group), {name: f for name, f in figures.items() if f}, counts)
        )
    return points


def _count(trials: Sequence[Trial], name: str) -> str:
    marks = [bool(m) for m in map(MEASURES[name].of, trials) if isinstance(m, bool)]
    doubts = sum(trial.in_doubt for trial in trials) if name == "accuracy" else 0
    most = f", or up to {sum(marks) + doubts} with those in doubt" if doubts else ""
    return f"({sum(marks)} of {len(marks)}{most})" if marks else ""


def _rank(cell: Cell) -> tuple[str, float, int]:
    return cell.series, cell.creativity, cell.steps


def values_by_task(trials: Sequence[Trial], measure: Measure) -> dict[int, list[float]]:
    """Returns the measure's value at each seed, for each prompt that has the measure."""
    by_task = defaultdict(list)
    for trial in trials:
        if (value := measure.of(trial)) is not None:
            by_task[trial.order.task].append(float(value))
    return by_task


def _figure(trials: Sequence[Trial], name: str, measure: Measure) -> Figure | None:
    """Seeds of one prompt are alike, so the error is over prompts where there are several."""
    if not (by_task := values_by_task(trials, measure)):
        return None
    groups = list(by_task.values())
    samples = list(map(fmean, groups)) if len(groups) > 1 else groups[0]
    mean = fmean(samples)
    error = stdev(samples) / math.sqrt(len(samples)) if len(samples) > 1 else 0.0
    if name in SCORES and (pooled := SCORES[name].pooled):
        counts = (trial.counts[name] for trial in trials if name in trial.counts)
        mean = pooled([sum(column) for column in zip(*counts, strict=True)])
    span = mean, mean - error, mean + error
    return Figure(*(map(math.exp, span) if name == "perplexity" else span))


def usual_measure(points: Sequence[Point]) -> str:
    """The quality that a sweep is first charted by."""
    present = {name for point in points for name in point.figures} or {"perplexity"}
    return next((name for name in (*SCORES, "perplexity") if name in present), "agreement")


def pareto_front(points: Sequence[Point], measure: str) -> list[Point]:
    """The diffusion points that no other beats in both speed and quality, slowest first."""
    front: list[Point] = []
    rated = [point for point in points if measure in point.figures and not point.is_baseline]
    if rated and measure == "perplexity":  # which loops flatter
        most = min(point.figures["repetition"].value for point in rated) + _LOOPING
        rated = [point for point in rated if point.figures["repetition"].value <= most]
    for point in sorted(rated, key=lambda p: (-p.speed, -p.goodness(measure))):
        if not front or point.goodness(measure) > front[-1].goodness(measure):
            front.append(point)
    return front[::-1]


def most_varied_trials(
    trials: Sequence[Trial], count: int = 5, including: Cell | None = None
) -> list[Trial]:
    """Picks the fewest and most steps, `including`, and then the trials least like those."""
    ordered = sorted(trials, key=lambda trial: trial.order.cell.steps)
    if len(ordered) <= count:
        return ordered
    scores = [trial.log_perplexity or 0 for trial in ordered]
    spread = max(scores) - min(scores) or 1

    def novelty(trial: Trial) -> float:
        return min(
            abs((trial.log_perplexity or 0) - (other.log_perplexity or 0)) / spread
            + abs((trial.agreement or 0) - (other.agreement or 0))
            + sum(abs(trial.scores.get(name, 0) - other.scores.get(name, 0)) for name in SCORES)
            for other in chosen
        )

    chosen = [ordered.pop(0), ordered.pop()]
    chosen += [trial for trial in ordered if trial.order.cell == including]
    ordered = [trial for trial in ordered if trial.order.cell != including]
    while len(chosen) < count:
        chosen.append(max(ordered, key=novelty))
        ordered.remove(chosen[-1])
    return sorted(chosen, key=lambda trial: trial.order.cell.steps)
