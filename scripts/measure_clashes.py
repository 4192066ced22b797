"""How many tokens clash with their own pass: in a form, a story and a Sudoku."""

import argparse
from statistics import fmean

import engine
from engine.measure.insights import measure_clashes
from engine.measure.sweep.prompt_sets import prompt_set, usual_set


def main() -> None:
    """Prints a line for each model and step count, over the prompts of its usual sweep."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", nargs="*", default=["builtin-extract", "builtin-masked", "sudoku"]
    )
    parser.add_argument("--steps", type=int, nargs="+", default=[2])
    parser.add_argument("--count", type=int, default=8)
    arguments = parser.parse_args()
    for model in map(engine.load_model, arguments.models):
        use = model.traits.use
        for steps in arguments.steps:
            counts = []
            for seed, task in enumerate(prompt_set(usual_set(use))[: arguments.count]):
                settings = use.settings_for_task(task, model.settings(steps=steps, seed=seed))
                run = engine.generate(model, task.prompt, settings)
                list(measure_clashes(model, run))
                written = {*map(run.group_of, run.canvas().settled.keys() - run.pinned.keys())}
                counts.append((len(run.insights.clashes or ()), len(written)))
            clashes, values = map(fmean, zip(*counts, strict=True))
            print(f"{model.identity.name}, {steps} steps: {clashes:.1f} of {values:.1f} clash")


if __name__ == "__main__":
    main()
