"""What the page and the report say about a sweep."""

from collections import defaultdict
from typing import Any

from engine.core.words import counted
from engine.measure.race.result import word_diff
from engine.measure.sweep.plan import BASELINE, Sweep, Trial
from engine.measure.sweep.points import MEASURES, QUALITIES, SCORES, most_varied_trials, summarise
from engine.measure.sweep.recommendation import Recommendation, recommend
from engine.uses import RUN_KINDS, use_of
from engine.uses.use import LOOKUP
from mercury_ui.views.charts.sweeps import charted_as


def describe_sweep(
    sweep: Sweep,
    measure: str | None = None,
    by_steps: bool | None = None,
    task: int = 0,
    advised: bool = True,
) -> dict[str, Any]:
    """The progress, the recommendation, one prompt's texts and the table."""
    points, advice = summarise(sweep.trials), recommend(sweep) if advised else None
    measure, by_steps = charted_as(points, measure, by_steps)
    present = {name for point in points for name in point.figures}
    return {
        "baseline": _about_baseline(sweep),
        "done": len(sweep.trials),
        "total": len(sweep.plan.orders()),
        "measure": measure,
        "by_steps": by_steps,
        "filmstrip": describe_filmstrip(sweep, advice, task),
        "columns": [
            {
                "name": name,
                "label": column.label,
                "meaning": column.meaning,
                "quality": name in QUALITIES,
            }
            for name, column in MEASURES.items()
            if name in present
        ],
        "rows": [
            point.row() | {"recommended": bool(advice and advice.cell == point.cell)}
            for point in points
        ],
        "advice": advice and {"headline": advice.headline, "reasons": advice.reasons},
    }


def describe_filmstrip(sweep: Sweep, advice: Recommendation | None, task: int) -> dict[str, Any]:
    """For each sampler: one prompt's answers at a few step counts, with any recommended one."""
    return _filmstrip(sweep, sweep.trials, advice, task)


def _filmstrip(
    sweep: Sweep, trials: list[Trial], advice: Recommendation | None, task: int
) -> dict[str, Any]:
    plan, advised = sweep.plan, advice.cell if advice else None
    wanted = (task, plan.settings.seed, advised.creativity if advised else plan.creativities[0])
    by_series = defaultdict(list)
    for trial in trials:
        if (trial.order.task, trial.order.seed, trial.order.cell.creativity) == wanted:
            by_series[trial.order.cell.series].append(trial)
    reference = next((trial.text for trial in by_series.pop(BASELINE, ())), "")
    strips = [
        {
            "series": series,
            "panels": [
                _panel(sweep, trial, reference) | {"recommended": trial.order.cell == advised}
                for trial in most_varied_trials(group, including=advised)
            ],
        }
        for series, group in by_series.items()
    ]
    done = sorted({trial.order.task for trial in trials})
    prompts = [(index, plan.tasks[index].prompt[:90]) for index in done]
    is_marked = any(trial.agreement is not None for trial in trials)
    return {"prompts": prompts, "task": task, "strips": strips, "marked": is_marked}


def describe_filmstrips(sweep: Sweep) -> list[dict[str, Any]]:
    """A filmstrip for every prompt that has an answer, for a report."""
    advice, by_task = recommend(sweep), defaultdict(list)
    for trial in sweep.trials:
        by_task[trial.order.task].append(trial)
    return [_filmstrip(sweep, trials, advice, task) for task, trials in sorted(by_task.items())]


def describe_mark(sweep: Sweep, trial: Trial) -> str:
    """An answer's mark and what was expected, if it has one."""
    if trial.correct is None:
        return ""
    if "names answer" in use_of(sweep.model).sweeps.measures:
        return "names its topic" if trial.correct else "does not name its topic"
    mark = "? in doubt" if trial.in_doubt else "✓ right" if trial.correct else "✗ wrong"
    expected = str(sweep.plan.tasks[trial.order.task].answer)[:60]
    if trial.cut_off and not trial.correct:
        mark += ", cut off"
    return f"{mark}, expected {expected}"


def _panel(sweep: Sweep, trial: Trial, reference: str) -> dict[str, Any]:
    facts = [counted(trial.passes, "pass")] if trial.passes else []  # a server does not tell
    diff = [("same", trial.text)]
    if trial.agreement is not None:
        facts.append(f"{trial.agreement:.0%} agreement")
        diff = [part for part in word_diff(reference, trial.text) if part[0] != "removed"]
    facts += filter(None, [describe_mark(sweep, trial)])
    facts += [SCORES[name].describe(trial.scores[name]) for name in SCORES if name in trial.scores]
    return {"steps": trial.order.cell.steps, "facts": " · ".join(facts), "diff": diff}


def _about_baseline(sweep: Sweep) -> str:
    if sweep.baseline is None:
        return f"The baseline is {use_of(sweep.model).baseline.same_weights}."
    if sweep.baseline.name == LOOKUP:
        base = sweep.baseline.base_model
        who = "the same weights" if base == sweep.model.base_model else f"{base}, another model"
        return f"The baseline is {who}, left to right, with lookups."
    if RUN_KINDS[sweep.baseline.canvas].has_passes:
        return f"The baseline is {sweep.baseline.base_model}, another model."
    scored = any(trial.log_perplexity is not None for trial in sweep.trials)
    scorer = "Perplexity is under the local base model." if scored else ""
    name = sweep.baseline.name
    return f"The baseline is the endpoint {name}; its time includes the network. {scorer}"
