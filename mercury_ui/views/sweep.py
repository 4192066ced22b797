"""What the page and the report say about a sweep."""

from typing import Any

from engine.measure.race.result import word_diff
from engine.measure.sweep.plan import BASELINE, Cell, Sweep, Trial
from engine.measure.sweep.points import MEASURES, QUALITIES, Point, most_varied_trials
from engine.measure.sweep.recommendation import Recommendation
from engine.uses import RUN_KINDS, use_of
from engine.uses.use import LOOKUP


def charted_series(sweep: Sweep, advice: Recommendation | None) -> Cell:
    """A cell of the curve that the heat map and the filmstrip follow."""
    plan = sweep.plan
    first = Cell(plan.samplers[0], plan.creativities[0], 0, plan.options[0])
    return advice.cell if advice else first


def describe_sweep(
    sweep: Sweep, points: list[Point], advice: Recommendation | None, measure: str
) -> dict[str, Any]:
    """The progress, the recommendation and the table."""
    present = {name for point in points for name in point.figures}
    return {
        "baseline": _about_baseline(sweep),
        "done": len(sweep.trials),
        "total": len(sweep.plan.orders()),
        "measure": measure,
        "columns": [
            {"name": name, "label": own.label, "meaning": own.meaning, "quality": name in QUALITIES}
            for name, own in MEASURES.items()
            if name in present
        ],
        "rows": [
            point.row() | {"recommended": bool(advice and advice.cell == point.cell)}
            for point in points
        ],
        "advice": advice and {"headline": advice.headline, "reasons": advice.reasons},
    }


def describe_filmstrip(sweep: Sweep, advice: Recommendation | None, task: int) -> dict[str, Any]:
    """One prompt's answers at a few step counts, the recommended one among them."""
    plan, shown, trials = sweep.plan, charted_series(sweep, advice), sweep.trials
    wanted = (task, plan.settings.seed, shown.creativity)
    own = [t for t in trials if (t.order.task, t.order.seed, t.order.cell.creativity) == wanted]
    reference = next((t.text for t in own if t.order.cell.sampler == BASELINE), "")
    series = [trial for trial in own if trial.order.cell.series == shown.series]
    panels = [
        _panel(sweep, trial, reference) | {"recommended": trial.order.cell == shown}
        for trial in most_varied_trials(series, including=shown)
    ]
    done = sorted({trial.order.task for trial in trials})
    prompts = [(index, plan.tasks[index].prompt[:90]) for index in done]
    is_marked = any(trial.agreement is not None for trial in series)
    return {"prompts": prompts, "task": task, "panels": panels, "marked": is_marked}


def describe_mark(sweep: Sweep, trial: Trial) -> str:
    """An answer's mark and what was expected, if it has one."""
    if trial.correct is None:
        return ""
    mark = "? in doubt" if trial.in_doubt else "✓ right" if trial.correct else "✗ wrong"
    expected = str(sweep.plan.tasks[trial.order.task].answer)[:60]
    return f"{mark}{', cut off' * bool(trial.cut_off and not trial.correct)}, expected {expected}"


def _panel(sweep: Sweep, trial: Trial, reference: str) -> dict[str, Any]:
    facts, diff = [f"{trial.passes} pass{'es' * (trial.passes != 1)}"], [("same", trial.text)]
    if trial.agreement is not None:
        facts.append(f"{trial.agreement:.0%} agreement")
        diff = [part for part in word_diff(reference, trial.text) if part[0] != "removed"]
    facts += filter(None, [describe_mark(sweep, trial)])
    if trial.solved is not None:
        facts.append("solved" if trial.solved else "not solved")
    if trial.fields_right is not None:
        facts.append(f"{trial.fields_right:.0%} of fields right")
    return {"steps": trial.order.cell.steps, "facts": " · ".join(facts), "diff": diff}


def _about_baseline(sweep: Sweep) -> str:
    if sweep.baseline is None:
        return f"The baseline is {use_of(sweep.model).own_baseline}."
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
