"""A sweep: what to try, and the trials so far. It opens without its model."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice, product
from typing import Any, TypeVar

from pydantic import with_config

from engine.actions.run_files import AnyRun
from engine.core.declarations import SAMPLERS
from engine.core.documents import JSON_RULES, ShownInNotebooks
from engine.core.errors import PlaygroundError
from engine.core.identity import ModelIdentity
from engine.core.prompts import Task
from engine.core.settings import RETIRED, SWEEPABLE, Settings
from engine.core.words import counted
from engine.uses import use_of
from engine.uses.use import Use

FORMAT = "mercury-playground-sweep"

BASELINE = "baseline"  # stands in a sampler's place
DEFAULT_TOKENS = 56
MARKED_TOKENS = 384  # an answer that is cut off is wrong, so one that is marked gets room to end
DEFAULT_SEEDS = 2
BENCH_TOKENS = 128
MOST_TRIALS = 20_000
# Every sweep varies these, whatever other options it has. Each has an example of a list.
SWEPT_AXES = {"steps": "4, 8, 16", "creativity": "0, 0.7", "sampler": "confidence, margin"}

Number = TypeVar("Number", int, float)


def _parse_option(name: str, word: str) -> Any:
    kind = SWEEPABLE[name].kind
    return bool(("off", "on").index(word)) if kind is bool else kind(word)


def with_options(settings: Settings, lists: Mapping[str, str]) -> tuple[Settings, tuple[str, ...]]:
    """Reads each option's list, and returns the settings and the combinations to sweep.

    An option with one value goes into the settings, which the baseline shares.
    """
    swept = []
    for name, text in lists.items():
        words = text.lower().replace(",", " ").split()
        try:
            values = [_parse_option(name, word) for word in words]
        except ValueError as error:
            label, example = SWEEPABLE[name].label, SWEEPABLE[name].sweep_example
            raise PlaygroundError(f"{label} is {text!r}. Give a list such as {example}.") from error
        if len(values) == 1:
            settings = replace(settings, **{name: values[0]})
        elif values:
            swept.append([f"{name}={word}" for word in words])
    return settings, tuple(map(" ".join, islice(product(*swept), MOST_TRIALS + 1)))


def usual_steps(use: Use) -> str:
    """The list of step counts that a sweep of this model starts from."""
    return ", ".join(map(str, use.sweeps.steps))


def usual_tokens(use: Use) -> int:
    """The answer length that a sweep of this model starts from."""
    return use.limits.defaults.max_tokens if use.has_one_block else DEFAULT_TOKENS


def parse_steps(text: str, settings: Settings) -> tuple[int, ...]:
    """Reads a list of step counts. Any beyond the block length counts as the block length."""
    return tuple(min(steps, settings.block_length) for steps in parse_numbers(text, int, "Steps"))


def parse_numbers(text: str, kind: Callable[[str], Number], name: str) -> tuple[Number, ...]:
    """A list with commas or spaces between its numbers."""
    try:
        return tuple(map(kind, text.replace(",", " ").split()))
    except ValueError as error:
        example = "4, 8, 16" if kind is int else "0, 0.7"
        raise PlaygroundError(f"{name} is {text!r}. Give a list such as {example}.") from error


@dataclass(frozen=True, order=True)
class Cell:
    """One combination of settings in a sweep. The baseline's cell has 0 steps."""

    sampler: str
    creativity: float
    steps: int
    options: str = ""  # those that the sweep varies, such as "top_p=0.9 cooling=1"

    @property
    def series(self) -> str:
        """The sampler and the options, which name the cell's curve in a chart."""
        return f"{self.sampler} {self.options}".strip()

    @property
    def changes(self) -> dict[str, Any]:
        """The cell's options, as changes to the settings."""
        pairs = (option.split("=") for option in self.options.split())
        return {name: _parse_option(name, value) for name, value in pairs if name not in RETIRED}


@dataclass(frozen=True)
class TrialKey:
    """Which answer a trial is: a prompt, a seed and a cell."""

    task: int
    seed: int
    cell: Cell


@dataclass(frozen=True)
class SweepPlan:
    """The prompts, and the settings to try on each."""

    tasks: tuple[Task, ...]
    settings: Settings
    steps: tuple[int, ...]
    creativities: tuple[float, ...]
    samplers: tuple[str, ...]
    seeds: int  # counted up from the settings' seed
    run_tests: bool = False
    options: tuple[str, ...] = ("",)
    marked_tokens: int = 0  # the answer length where the result is known, if that is longer

    def __post_init__(self) -> None:
        for name in ("steps", "creativities", "samplers", "options"):
            if not getattr(self, name):
                raise PlaygroundError(f"The sweep has no {name}. Choose at least one.")
            object.__setattr__(self, name, tuple(dict.fromkeys(getattr(self, name))))
        if not isinstance(self.seeds, int) or self.seeds < 1:
            raise PlaygroundError(f"Seeds is {self.seeds!r}. Choose a whole number from 1 up.")
        sizes = map(len, (self.tasks, self.steps, self.creativities, self.samplers, self.options))
        if math.prod(sizes) * self.seeds > MOST_TRIALS:
            raise PlaygroundError(
                f"That is more than {MOST_TRIALS:,} answers. Use fewer prompts, seeds or settings."
            )
        for sampler, creativity, steps in product(self.samplers, self.creativities, self.steps):
            replace(self.settings, sampler=sampler, creativity=creativity, steps=steps)
        for options in self.options:
            try:
                replace(self.settings, **Cell(BASELINE, 0, 0, options).changes)
            except (KeyError, ValueError) as error:
                raise PlaygroundError(f"The options {options!r} are unknown.") from error

    def orders(self) -> list[TrialKey]:
        """Every trial of the plan, in the order of running.

        A prompt's baseline comes first and then all its cells, so that a partial sweep is a fair
        one.
        """
        orders = []
        for index, task, creativity in product(
            range(self.seeds), range(len(self.tasks)), self.creativities
        ):
            # With no randomness, a second seed would only repeat the first.
            varies = index == 0 or creativity > 0
            samplers = [s for s in self.samplers if varies or SAMPLERS[s].has_random_order]
            cells = [
                Cell(sampler, creativity, steps, options)
                for sampler, options, steps in product(samplers, self.options, self.steps)
            ]
            cells = [Cell(BASELINE, creativity, 0), *cells] if cells else []
            orders += [TrialKey(task, self.settings.seed + index, cell) for cell in cells]
        return orders

    def settings_for(self, order: TrialKey) -> Settings:
        """The settings that give this trial's answer."""
        task = self.tasks[order.task]
        length = self.marked_tokens if task.answer or (task.tests and self.run_tests) else 0
        settings = replace(
            self.settings,
            mode=task.mode or self.settings.mode,
            seed=order.seed,
            creativity=order.cell.creativity,
            max_tokens=max(self.settings.max_tokens, length),
        )
        if order.cell.sampler == BASELINE:
            return settings
        cell = order.cell
        return replace(settings, sampler=cell.sampler, steps=cell.steps, **cell.changes)

    def prompt_for(self, order: TrialKey) -> str:
        """The prompt that the model gets in this trial."""
        task = self.tasks[order.task]
        return task.prompt + (task.test_hint if self.run_tests else "")


@with_config(JSON_RULES)
@dataclass(frozen=True)
class Trial:
    """One answer, and its measures."""

    order: TrialKey
    text: str
    tokens: int | None  # a remote server may not tell
    passes: int | None
    seconds: float
    log_perplexity: float | None  # None without a local baseline to score it
    repetition: float | None  # None where the answer is no text
    agreement: float | None  # None where the baseline is not expected to agree
    parses: bool | None
    correct: bool | None
    tests_pass: bool | None
    run: AnyRun | None  # kept for a few prompts only, or the file would not stay small
    cut_off: bool | None = None  # at the answer length. Version 1 did not say
    in_doubt: bool = False  # it is not counted as correct, but might be
    scores: dict[str, bool | float] = field(default_factory=dict)  # those that its use declares
    counts: dict[str, list[float]] = field(default_factory=dict)  # behind those that are pooled


@with_config(JSON_RULES)
@dataclass(frozen=True, repr=False)
class Sweep(ShownInNotebooks):
    """A plan, and the trials of it that are done."""

    plan: SweepPlan
    model: ModelIdentity
    trials: list[Trial] = field(default_factory=list)
    baseline: ModelIdentity | None = None  # None is the model's own base

    def __post_init__(self) -> None:
        if not {trial.order for trial in self.trials} <= set(self.plan.orders()):
            raise ValueError("a trial is not in the plan")
        if any(
            t.seconds <= 0 or t.passes == 0 or (t.log_perplexity or 0) > 100 for t in self.trials
        ):
            raise ValueError("a trial's figures are out of range")

    def __repr__(self) -> str:
        extent = (
            f"{counted(len(self.trials), 'answer')} to {counted(len(self.plan.tasks), 'prompt')}"
        )
        return f"<Sweep of {self.model.name}: {extent}, at steps {self.plan.steps}>"

    def upgraded(self) -> "Sweep":
        """The sweep as this release would have marked it.

        Version 1 counted steps beyond the block length. Up to version 3, an answer that was cut
        off could be unmarked, or right.
        """
        longest, trials = self.plan.settings.block_length, {}
        is_marked = "accuracy" in use_of(self.model).sweeps.measures
        for trial in self.trials:
            cell = replace(trial.order.cell, steps=min(trial.order.cell.steps, longest))
            order = replace(trial.order, cell=cell)
            trials[order] = replace(trial, order=order)
            if is_marked and trial.cut_off and self.plan.tasks[order.task].answer:
                trials[order] = replace(trials[order], correct=False, in_doubt=False)
        plan = replace(self.plan, steps=tuple(min(steps, longest) for steps in self.plan.steps))
        return replace(self, plan=plan, trials=list(trials.values()))

    def remaining(self) -> list[TrialKey]:
        """The trials that are still to run, in order."""
        done = {trial.order for trial in self.trials}
        return [order for order in self.plan.orders() if order not in done]
