"""How many fields the extraction model gets exactly right, and its lead over a baseline."""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median, quantiles
from threading import Event

import engine
from engine import Model, Run
from engine.core.prompts import Task, read_tasks
from engine.decoding.scheduler import run_inline
from engine.measure.race.runner import new_race, open_baseline, run_race
from engine.uses.extract import BUILTIN_EXTRACT, BUSINESS_TEXTS, EXTRACT, values_of
from engine.uses.extract.answers import marks
from engine.uses.extract.fields import known_values
from engine.uses.extract.tables import TableRow

_SHORT = range(45, 76)  # tokens, of the documents that are raced


def describe(tasks: Sequence[Task], runs: Sequence[Run], show_mistakes: bool = False) -> str:
    """The share of fields that are right: of all, and of each kind."""
    by_kind: dict[str, list[bool]] = defaultdict(list)
    for task, run in zip(tasks, runs, strict=True):
        known = known_values(task.answer)
        values = values_of(run, list(known))
        unsure = set(TableRow.of(run).unsure)
        for field, is_right in marks(values, known).items():
            kind = "absent" if known[field] is None else "choices" if field.labels else "values"
            for name in ("all", kind, *["marked unsure"] * (field.name in unsure)):
                by_kind[name].append(is_right)
            if show_mistakes and not is_right:
                doubt = " (unsure)" * (field.name in unsure)
                print(f"{field}: {values.get(field.name)!r}{doubt}, not {known[field]!r}")
    shares = (f"{name} {fmean(own):.1%} of {len(own)}" for name, own in sorted(by_kind.items()))
    return f"{', '.join(shares)}; {fmean(run.forward_passes for run in runs):.2f} passes"


def race(model: Model, tasks: Sequence[Task], baseline: str) -> str:
    """The two take turns, and each one's time includes reading the document."""
    rival, races = open_baseline(model, baseline, model.placement), []
    for task in tasks:
        settings = EXTRACT.settings_for_task(task, model.traits.defaults)
        races.append(new_race(model, rival, task.prompt, settings))
        list(run_inline(run_race(model, rival, races[-1], Event())))
    ours, theirs = [own.diffusion for own in races], [own.baseline for own in races]
    low, lead, high = quantiles(own.speedup or 0 for own in races)
    waits = [median(run.seconds for run in runs) for runs in (ours, theirs)]
    return (
        f"diffusion: {describe(tasks, ours)}\n{baseline}: {describe(tasks, theirs)}\n"
        f"lead {lead:.2f} ({low:.2f} to {high:.2f}), {waits[0]:.3f} s against {waits[1]:.3f} s"
    )


def main() -> None:
    """Prints a line for each file and step count."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=[BUSINESS_TEXTS])
    parser.add_argument("--model", default=BUILTIN_EXTRACT)
    parser.add_argument("--steps", type=int, nargs="+", help="default: the model's own")
    parser.add_argument("--mistakes", action="store_true", help="print each wrong field")
    parser.add_argument("--race", type=int, default=0, help="time this many of about 60 tokens")
    parser.add_argument("--baselines", nargs="+", default=["lookup", "same"])
    arguments = parser.parse_args()
    model = engine.load_model(arguments.model)
    for path in arguments.files:
        tasks = read_tasks(path)
        for steps in arguments.steps or [model.traits.defaults.steps]:
            settings = (
                EXTRACT.settings_for_task(task, model.settings(steps=steps)) for task in tasks
            )
            runs = list(
                map(engine.generate, [model] * len(tasks), (t.prompt for t in tasks), settings)
            )
            print(f"{path.name}, {steps} steps: {describe(tasks, runs, arguments.mistakes)}")
    short = [
        task
        for task in read_tasks(arguments.files[0])
        if len(model.tokenizer.encode_plain(task.prompt)) in _SHORT
    ]
    for baseline in arguments.baselines if arguments.race else ():
        print(
            race(model, short[:: max(len(short) // arguments.race, 1)][: arguments.race], baseline)
        )


if __name__ == "__main__":
    main()
