"""A race, a sweep, or runs side by side, each from one call."""

from collections.abc import Sequence
from dataclasses import replace
from threading import Event

from engine.actions.generation import decode, new_run
from engine.core.frames import Frame
from engine.core.messages import Message
from engine.core.prompts import Task
from engine.core.runs import Run
from engine.core.settings import Settings
from engine.decoding.scheduler import Work, run_inline
from engine.measure.race.result import Race
from engine.measure.race.runner import new_race, open_baseline, run_race, warm_up
from engine.measure.side_by_side import SideBySide, variations
from engine.measure.sweep.plan import DEFAULT_SEEDS, MARKED_TOKENS, Sweep, SweepPlan, usual_tokens
from engine.measure.sweep.prompt_sets import prompt_set, usual_set
from engine.measure.sweep.runner import new_sweep, run_sweep
from engine.models.model import Model, Responder


def race(
    model: Model,
    prompt: str | Sequence[Message],
    settings: Settings | None = None,
    *,
    baseline_model: str = "",
) -> Race:
    """Races diffusion against the baseline on one prompt, as the `compare` command does."""
    rival = open_baseline(model, baseline_model, model.placement)
    found = new_race(model, rival, prompt, settings or model.settings())
    list(run_inline(run_race(model, rival, found, Event())))
    return found


def sweep(
    model: Model,
    prompts: str | Sequence[str | Task] | None = None,
    settings: Settings | None = None,
    *,
    steps: Sequence[int] = (),
    creativity: Sequence[float] = (),
    sampler: Sequence[str] = (),
    seeds: int = DEFAULT_SEEDS,
    baseline_model: str = "",
) -> Sweep:
    """Runs a sweep, as the command does. Without prompts, it takes the model's usual set."""
    use, start = model.use, settings or model.settings(max_tokens=usual_tokens(model.use))
    listed = [prompts] if isinstance(prompts, str) else prompts or prompt_set(usual_set(use))
    plan = SweepPlan(
        tuple(Task(prompt) if isinstance(prompt, str) else prompt for prompt in listed),
        start,
        tuple(min(count, start.block_length) for count in steps or use.sweeps.steps),
        tuple(creativity or [start.creativity]),
        tuple([sampler] if isinstance(sampler, str) else sampler or [start.sampler]),
        seeds,
        marked_tokens=MARKED_TOKENS if settings is None and use.chats else 0,
    )
    rival = open_baseline(model, baseline_model, model.placement)
    found = new_sweep(model, rival, plan)
    list(run_inline(run_sweep(model, rival, found, Event())))
    return found


def new_side_by_side(model: Model, prompt: str, settings: Settings, varies: str) -> SideBySide:
    """Makes the runs to show side by side, with no frames yet. Bad input fails here."""
    settings = model.use.with_fixed_lengths(settings)
    changes = variations(model.use, settings, varies)
    return SideBySide(
        varies, [new_run(model, prompt, replace(settings, **change)) for change in changes]
    )


def run_side_by_side(
    model: Responder, side_by_side: SideBySide, cancel: Event
) -> Work[Run | Frame]:
    """Decodes one run after another, so that each is timed alone."""
    warm_up(model, side_by_side.runs[0], cancel)
    for run in side_by_side.runs:
        yield from decode(model, run, cancel, from_start=True)
