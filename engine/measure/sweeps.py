"""A sweep: what to try, and the trials so far. It opens without its model."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import product
from typing import TypeVar

from pydantic import with_config

from engine.documents import JSON_RULES
from engine.errors import PlaygroundError
from engine.files import ASSETS
from engine.prompts import Task
from engine.runs import ModelIdentity, Run
from engine.settings import Settings

FORMAT = "mercury-playground-sweep"
VERSION = 1

BASELINE = "baseline"  # stands in a sampler's place
DEFAULT_STEPS = (2, 6, 10, 13, 16, 32)
DEFAULT_TOKENS = 56
DEFAULT_SEEDS = 2
PROMPT_SETS = ("quick", "mixed", "code", "math", "chat")
MOST_TRIALS = 20_000

Number = TypeVar("Number", int, float)


def prompt_set(name: str) -> list[Task]:
    """`quick` is the first of each kind, and `mixed` the first two."""
    kinds = json.loads((ASSETS / "sweep-prompts.json").read_bytes())
    count = {"quick": 1, "mixed": 2}.get(name)
    chosen = {name: kinds[name]} if count is None else {k: v[:count] for k, v in kinds.items()}
    return [Task(**fields, mode=mode) for mode, tasks in chosen.items() for fields in tasks]


def first(tasks: list[Task], limit: int | None) -> list[Task]:
    if limit is not None and (not isinstance(limit, int) or limit < 1):
        raise PlaygroundError(f"The prompt limit is {limit!r}. Choose a whole number from 1 up.")
    return tasks[:limit]


def parse_numbers(text: str, kind: Callable[[str], Number], name: str) -> tuple[Number, ...]:
    try:
        return tuple(map(kind, text.replace(",", " ").split()))
    except ValueError as error:
        example = "4, 8, 16" if kind is int else "0, 0.7"
        raise PlaygroundError(f"{name} is {text!r}. Give a list such as {example}.") from error


@dataclass(frozen=True, order=True)
class Cell:
    """One point of the sweep. The baseline's has 0 steps."""

    sampler: str
    creativity: float
    steps: int


@dataclass(frozen=True)
class Order:
    task: int
    seed: int
    cell: Cell


@dataclass(frozen=True)
class Plan:
    tasks: tuple[Task, ...]
    settings: Settings
    steps: tuple[int, ...]
    creativities: tuple[float, ...]
    samplers: tuple[str, ...]
    seeds: int  # counted up from the settings' seed
    run_tests: bool = False

    def __post_init__(self) -> None:
        for name in ("steps", "creativities", "samplers"):
            if not getattr(self, name):
                raise PlaygroundError(f"The sweep has no {name}. Choose at least one.")
            object.__setattr__(self, name, tuple(dict.fromkeys(getattr(self, name))))
        if not isinstance(self.seeds, int) or self.seeds < 1:
            raise PlaygroundError(f"Seeds is {self.seeds!r}. Choose a whole number from 1 up.")
        sizes = map(len, (self.tasks, self.steps, self.creativities, self.samplers))
        if math.prod(sizes) * self.seeds > MOST_TRIALS:
            raise PlaygroundError(
                f"That is more than {MOST_TRIALS:,} answers. Use fewer prompts, seeds or settings."
            )
        for sampler, creativity, steps in product(self.samplers, self.creativities, self.steps):
            replace(self.settings, sampler=sampler, creativity=creativity, steps=steps)

    def orders(self) -> list[Order]:
        """A prompt's baseline first, then all its cells, so that a partial sweep is a fair one."""
        orders = []
        for index, task, creativity in product(
            range(self.seeds), range(len(self.tasks)), self.creativities
        ):
            # Without chance, a second seed would only repeat the first.
            samplers = [s for s in self.samplers if index == 0 or creativity > 0 or s == "random"]
            cells = [
                Cell(sampler, creativity, steps) for sampler in samplers for steps in self.steps
            ]
            cells = [Cell(BASELINE, creativity, 0), *cells] if cells else []
            orders += [Order(task, self.settings.seed + index, cell) for cell in cells]
        return orders

    def settings_for(self, order: Order) -> Settings:
        mode = self.tasks[order.task].mode or self.settings.mode
        settings = replace(
            self.settings, mode=mode, seed=order.seed, creativity=order.cell.creativity
        )
        if order.cell.sampler == BASELINE:
            return settings
        return replace(settings, sampler=order.cell.sampler, steps=order.cell.steps)

    def prompt_for(self, order: Order) -> str:
        task = self.tasks[order.task]
        return task.prompt + (task.test_hint if self.run_tests else "")


@with_config(JSON_RULES)
@dataclass(frozen=True)
class Trial:
    order: Order
    text: str
    tokens: int
    passes: int
    seconds: float
    log_perplexity: float
    repetition: float
    agreement: float
    parses: bool | None
    correct: bool | None
    tests_pass: bool | None
    run: Run | None  # kept for a few prompts only, or the file would not stay small


@with_config(JSON_RULES)
@dataclass(frozen=True)
class Sweep:
    plan: Plan
    model: ModelIdentity
    trials: list[Trial] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not {trial.order for trial in self.trials} <= set(self.plan.orders()):
            raise ValueError("a trial is not in the plan")
        if any(min(t.seconds, t.passes) <= 0 or t.log_perplexity > 100 for t in self.trials):
            raise ValueError("a trial's figures are out of range")

    def remaining(self) -> list[Order]:
        done = {trial.order for trial in self.trials}
        return [order for order in self.plan.orders() if order not in done]
