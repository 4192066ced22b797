"""Runs a sweep's trials, and estimates how long they will take."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from statistics import median
from threading import Event

import torch

from engine.checks.blocks import find_code
from engine.errors import PlaygroundError, explain_out_of_memory
from engine.generation import denoise, new_run
from engine.measure import quality
from engine.measure.code_tests import passes_tests
from engine.measure.compare import warm_up
from engine.measure.sweeps import BASELINE, Order, Plan, Sweep, Trial
from engine.models.model import Model
from engine.runs import Run
from engine.settings import WIDE_LOOKAHEAD, Settings

_KEPT_TOKENS = 12_000  # of answers whose frames are kept: about 20 MB at most
_TIMED_PASSES = 6
_CHECKED_PACE = 2.0  # tokens a pass that an estimate assumes for `verified`
_SCORING_CHUNK = 256


@dataclass(frozen=True)
class Pace:
    """Measured seconds, on this machine."""

    prompt: float
    baseline_pass: float
    narrow_pass: float
    wide_pass: float


def measure_pace(model: Model) -> Pace:
    """Also warms the model up."""

    def timed(lookahead: int, baseline: bool = False) -> list[float]:
        settings = Settings(lookahead=lookahead, max_tokens=64)
        run = new_run(model, "Describe the four seasons.", settings, baseline=baseline)
        return [0.0, *(frame.seconds for frame in islice(denoise(model, run), _TIMED_PASSES))]

    wide, narrow, plain = (
        timed(WIDE_LOOKAHEAD),
        timed(Settings().lookahead),
        timed(1, baseline=True),
    )
    passes = (median(b - a for a, b in pairwise(times)) for times in (plain, narrow, wide))
    return Pace(plain[1], *passes)


def estimate(plan: Plan, orders: list[Order], pace: Pace) -> tuple[int, float]:
    """Passes and seconds, if every answer runs to its full length."""
    passes, seconds = 0, 0.0
    for order in orders:
        settings = plan.settings_for(order)
        count = math.ceil(settings.max_tokens * settings.steps_per_block / settings.block_length)
        narrow = settings.sampler == "verified" and settings.lookahead <= 3
        each = pace.narrow_pass if narrow and count * 3 > settings.max_tokens else pace.wide_pass
        if order.cell.sampler == BASELINE:
            count, each = settings.max_tokens, pace.baseline_pass
        elif settings.sampler == "verified":
            count = min(count, math.ceil(settings.max_tokens / _CHECKED_PACE))
        passes += count
        seconds += count * each + pace.prompt * (2 + settings.max_tokens / 50)  # scoring too
    return passes, seconds


def describe_estimate(plan: Plan, orders: list[Order], pace: Pace) -> str:
    passes, seconds = estimate(plan, orders, pace)
    duration = f"{seconds / 60:.0f} minutes" if seconds >= 90 else f"{math.ceil(seconds)} seconds"
    return f"{len(orders):,} answers: up to about {passes:,} passes, or {duration} on this machine."


def check_plan(model: Model, plan: Plan) -> None:
    """Finds a prompt that does not fit before any time is spent."""
    for order in {order.task: order for order in plan.orders()}.values():
        try:
            new_run(model, plan.prompt_for(order), plan.settings_for(order))
        except PlaygroundError as error:
            raise PlaygroundError(f"Prompt {order.task + 1}: {error}") from error


def run_sweep(model: Model, sweep: Sweep, cancel: Event) -> Iterator[Trial]:
    """Adds each remaining trial to `sweep`, and yields it. A cancelled trial is dropped."""
    plan = sweep.plan
    check_plan(model, plan)
    cells = len({order.cell for order in plan.orders()})
    kept_tasks = max(1, _KEPT_TOKENS // (cells * plan.settings.max_tokens))
    for index, order in enumerate(sweep.remaining()):
        is_baseline = order.cell.sampler == BASELINE
        run = new_run(model, plan.prompt_for(order), plan.settings_for(order), baseline=is_baseline)
        if index == 0:
            warm_up(model, run, cancel)
        list(denoise(model, run, cancel))
        if run.finish_reason == "cancelled":
            return
        reference = run.text if is_baseline else _baseline_text(sweep, order)
        trial = _score(model, plan, order, run, reference)
        keeps_run = order.task < kept_tasks and order.seed == plan.settings.seed
        sweep.trials.append(trial if keeps_run else replace(trial, run=None))
        yield sweep.trials[-1]


def _baseline_text(sweep: Sweep, order: Order) -> str:
    wanted = replace(order, cell=replace(order.cell, sampler=BASELINE, steps=0))
    return next(trial.text for trial in reversed(sweep.trials) if trial.order == wanted)


def _score(model: Model, plan: Plan, order: Order, run: Run, reference: str) -> Trial:
    task, text = plan.tasks[order.task], run.text
    return Trial(
        order=order,
        text=text,
        tokens=len(run.output_ids),
        passes=run.forward_passes,
        seconds=run.seconds,
        log_perplexity=log_perplexity(model, run),
        repetition=quality.repetition(run.output_ids),
        agreement=quality.agreement(text, reference),
        parses=quality.code_parses(text, run.finish_reason != "stop", bool(find_code(reference))),
        correct=quality.is_correct(text, task.answer) if task.answer else None,
        tests_pass=passes_tests(text, task) if plan.run_tests and task.tests else None,
        run=run,
    )


@torch.inference_mode()
def log_perplexity(model: Model, run: Run) -> float:
    """The answer's mean negative log-likelihood under the base model."""
    decoder, answer = model.base.decoder, run.output_ids
    ids, cache, total = run.prompt_ids + answer, decoder.new_cache(), 0.0
    with explain_out_of_memory("scoring an answer", "Shorten the prompts."):
        for start in range(0, len(ids) - 1, _SCORING_CHUNK):
            hidden = decoder.read(ids[:-1][start : start + _SCORING_CHUNK], cache)
            skipped = max(len(run.prompt_ids) - 1 - start, 0)
            if skipped < len(hidden):
                targets = ids[start + skipped + 1 : start + len(hidden) + 1]
                scores = decoder.logits(hidden[skipped:]).log_softmax(-1)
                total -= scores[range(len(targets)), targets].sum().item()
    return total / len(answer)
