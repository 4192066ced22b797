"""The whole-canvas model's quality, order and speed, on topics that it was not trained on."""

import argparse
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from statistics import fmean, median

import engine
from engine import Model, Run
from engine.core.prompts import Task
from engine.core.schedules import SCHEDULES
from engine.core.settings import SWEEPABLE
from engine.decoding.classic.repeats import word_repetition
from engine.measure.race.runner import Rival, baseline_run, warm_up
from engine.measure.sweep.plan import Cell, parse_numbers, with_options
from engine.measure.sweep.quality import out_of_order
from engine.uses.chat import BUILTIN
from engine.uses.writing import BUILTIN_MASKED, story_topics


def describe(model: Model, judge: Model, tasks: Sequence[Task], runs: Sequence[Run]) -> str:
    """The measures of one setting. Perplexity is the judge's, as a geometric mean."""
    assert judge.judge
    nats = [judge.judge.log_perplexity(run) for run in runs]
    named = [str(task.answer) in run.text.lower() for task, run in zip(tasks, runs, strict=True)]
    return (
        f"perplexity {math.exp(fmean(value or 0 for value in nats)):.2f}, "
        f"repetition {fmean(word_repetition(run.text) for run in runs):.1%}, "
        f"names its topic {sum(named)} of {len(runs)}, "
        f"out of order {fmean(out_of_order(run) or 0 for run in runs):.0%}, "
        f"{fmean(run.tokens_per_pass for run in runs):.2f} tokens a pass, "
        f"{median(run.seconds for run in runs):.2f} s"
    )


def race(model: Model, judge: Model, tasks: Sequence[Task]) -> str:
    """At the defaults, against the judge writing left to right. The two take turns."""
    ratios: list[float] = []
    baselines = []
    for task in tasks:
        ours = engine.new_run(model, task.prompt, model.traits.defaults)
        theirs = baseline_run(model, Rival(judge), task.prompt, model.traits.defaults)
        for writer, run in ((model, ours), (judge, theirs)):
            if not ratios:
                warm_up(writer, run)
            list(engine.denoise(writer, run))
        ratios.append(ours.tokens_per_second / theirs.tokens_per_second)
        baselines.append(theirs)
    lead = f"{median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"
    return f"baseline: {describe(model, judge, tasks, baselines)}\nlead: {lead}"


def main() -> None:
    """Prints a line for each setting."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=BUILTIN_MASKED)
    parser.add_argument("--judge", default=BUILTIN)
    parser.add_argument("--topics", choices=("test", "tuning"), default="test")
    parser.add_argument("--limit", type=int, help="use only the first topics")
    parser.add_argument("--seeds", type=int, default=1, help="stories for each topic")
    parser.add_argument("--stories", type=int, default=0, help="print the first few")
    parser.add_argument("--race", type=int, default=0, help="time this many against the judge")
    parser.add_argument("--schedule", choices=SCHEDULES)
    for name in ("steps", "creativity", *SWEEPABLE):
        parser.add_argument(f"--{name.replace('_', '-')}", default="", metavar="LIST")
    arguments = parser.parse_args()
    model, judge = engine.load_model(arguments.model), engine.load_model(arguments.judge)
    tasks = story_topics(arguments.topics)[: arguments.limit] * arguments.seeds
    usual, options = with_options(model.traits.defaults, {n: vars(arguments)[n] for n in SWEEPABLE})
    usual = replace(usual, schedule=arguments.schedule or usual.schedule)
    for steps, creativity, option in product(
        parse_numbers(arguments.steps, int, "Steps") or [usual.steps_per_block],
        parse_numbers(arguments.creativity, float, "Creativity") or [usual.creativity],
        options,
    ):
        changes = Cell(usual.sampler, creativity, steps, option).changes
        settings = replace(usual, steps=steps, creativity=creativity, **changes)
        # One seed would give every story the same noise, and so much the same shape.
        seeded = [replace(settings, seed=number) for number in range(len(tasks))]
        runs = [engine.generate(model, t.prompt, s) for t, s in zip(tasks, seeded, strict=True)]
        print(f"{steps} steps, creativity {creativity:g} {option}".strip(), end=": ")
        print(describe(model, judge, tasks, runs), flush=True)
        for task, run in zip(tasks[: arguments.stories], runs, strict=False):
            print(f"- {task.prompt}: {run.text}")
    if arguments.race:
        print(race(model, judge, tasks[: arguments.race]))


if __name__ == "__main__":
    main()
