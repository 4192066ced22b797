"""Runs a sweep's trials."""

from dataclasses import replace
from threading import Event

from engine.actions.generation import decode_quietly, new_run
from engine.checks.base.blocks import find_code
from engine.core.errors import PlaygroundError
from engine.core.runs import Run
from engine.decoding.classic.repeats import repetition, word_repetition
from engine.decoding.scheduler import Work
from engine.measure.race.runner import Rival, baseline_run, warm_up
from engine.measure.sweep import quality
from engine.measure.sweep.accuracy import mark, names
from engine.measure.sweep.code_tests import passes_tests
from engine.measure.sweep.plan import BASELINE, Cell, Sweep, SweepPlan, Trial, TrialKey
from engine.models.judge import Judge
from engine.models.model import Model, Responder
from engine.uses.use import Use

_KEPT_TOKENS = 12_000  # of answers whose frames are kept: about 20 MB at most


def new_sweep(model: Model, rival: Rival, plan: SweepPlan) -> Sweep:
    """Finds a prompt that does not fit, or a setting that cannot run, before any time is spent."""
    orders = plan.orders()
    for order in {order.cell: order for order in orders if not _is_baseline(order)}.values():
        model.check(plan.settings_for(order))
    for order in {(order.task, _is_baseline(order)): order for order in orders}.values():
        try:
            trial_run(model, rival, plan, order)
        except PlaygroundError as error:
            raise PlaygroundError(f"Prompt {order.task + 1}: {error}") from error
    plan = replace(plan, settings=model.with_machine_settings(plan.settings))
    return Sweep(plan, model.identity, baseline=None if rival == Rival(model) else rival.identity)


def run_sweep(model: Model, rival: Rival, sweep: Sweep, cancel: Event) -> Work[Trial]:
    """Adds each remaining trial to `sweep`, and yields it. A cancelled trial is dropped."""
    plan = sweep.plan
    cells = len({order.cell for order in plan.orders()})
    # On a whole canvas, every pass guesses every mask, and so its frames are far larger.
    size = plan.settings.max_tokens * (8 if model.use.has_one_block else 1)
    kept_tasks = max(1, _KEPT_TOKENS // (cells * size))
    judge = rival.model.judge or model.judge
    rival.model.load()
    model.load()
    in_turn = not rival.model.is_loaded
    warm: list[Responder] = []
    for orders in _batches(sweep.remaining(), in_turn):
        runs = {}
        for order in sorted(orders, key=_is_baseline):
            responder = rival.model if _is_baseline(order) else model
            runs[order] = trial_run(model, rival, plan, order)
            if responder not in warm or not responder.is_loaded:
                warm_up(responder, runs[order], cancel)
                warm.append(responder)
            yield from decode_quietly(responder, runs[order], cancel)
            if runs[order].finish_reason == "cancelled":
                return
        for order in orders:
            run = runs[order]
            reference = run.text if _is_baseline(order) else _baseline_text(sweep, order)
            trial = _score(model.use, plan, order, run, reference, judge)
            keeps_run = order.task < kept_tasks and order.seed == plan.settings.seed
            sweep.trials.append(trial if keeps_run else replace(trial, run=None))
            yield sweep.trials[-1]


def _is_baseline(order: TrialKey) -> bool:
    return order.cell.sampler == BASELINE


def _batches(orders: list[TrialKey], in_turn: bool) -> list[list[TrialKey]]:
    """Models that take turns in memory swap once for each baseline, not once for each answer."""
    batches: list[list[TrialKey]] = []
    for order in orders:
        if not (in_turn and batches) or _is_baseline(order):
            batches.append([])
        batches[-1].append(order)
    return batches


def trial_run(model: Model, rival: Rival, plan: SweepPlan, order: TrialKey) -> Run:
    """The blank run of one trial."""
    prompt, task = plan.prompt_for(order), plan.tasks[order.task]
    settings = model.use.prompt_files.settings_for_task(task, plan.settings_for(order))
    if _is_baseline(order):
        return baseline_run(model, rival, prompt, settings)
    return new_run(model, prompt, settings)


def _baseline_text(sweep: Sweep, order: TrialKey) -> str:
    wanted = replace(order, cell=Cell(BASELINE, order.cell.creativity, 0))
    return next(trial.text for trial in reversed(sweep.trials) if trial.order == wanted)


def _score(
    use: Use, plan: SweepPlan, order: TrialKey, run: Run, reference: str, judge: Judge | None
) -> Trial:
    """Takes the measures that the use declares."""
    task, text, cut_off = plan.tasks[order.task], run.text, run.finish_reason != "stop"
    measures, repeated, marked = use.sweeps.measures, None, None
    if "repetition" in measures and run.has_passes:
        repeated = repetition(run.output_ids)
    elif "repetition" in measures or "word repetition" in measures:  # the lanes share no tokens
        repeated = word_repetition(text)
    if task.answer and "accuracy" in measures:
        marked = mark(text, task, cut_off)
    elif task.answer and "names answer" in measures:
        marked = "right" if names(text, task.answer) else "wrong"
    scores, counts = {}, {}
    for name, score in use.sweeps.scores.items():
        value = score.of(run, task, plan.settings)
        if isinstance(value, list):
            assert score.pooled
            scores[name], counts[name] = score.pooled(value), value
        elif value is not None:
            scores[name] = value
    return Trial(
        order=order,
        text=text,
        tokens=run.token_count or None,
        passes=run.forward_passes if run.has_passes else None,
        seconds=max(run.seconds, 1e-6),
        log_perplexity=judge.log_perplexity(run) if judge and "perplexity" in measures else None,
        repetition=repeated,
        agreement=quality.agreement(text, reference) if "agreement" in measures else None,
        parses=quality.code_parses(text, cut_off, bool(find_code(reference)))
        if "parses" in measures
        else None,
        correct=marked == "right" if marked else None,
        in_doubt=marked == "in doubt",
        tests_pass=passes_tests(text, task) if plan.run_tests and task.tests else None,
        run=run,
        cut_off=cut_off if "cut off" in measures else None,
        scores=scores,
        counts=counts,
    )
