"""The share of fresh puzzles that the Sudoku model solves, by steps and in reading order."""

import argparse
from statistics import fmean

import engine
from engine.measure.sweep.plan import parse_numbers
from engine.uses.sudoku import SUDOKU, puzzles


def main() -> None:
    """Prints a line for each number of givens."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SUDOKU.shipped.name)
    parser.add_argument("--count", type=int, default=200, help="puzzles for each line")
    parser.add_argument("--givens", default="36,30,25", metavar="LIST")
    parser.add_argument("--steps", default="1,2,4,8,12,81", metavar="LIST")
    parser.add_argument("--no-baseline", action="store_true")
    arguments = parser.parse_args()
    model = engine.load_model(arguments.model)
    lanes = {f"{n} steps": (n, False) for n in parse_numbers(arguments.steps, int, "Steps")}
    lanes |= {} if arguments.no_baseline else {"reading order": (1, True)}
    for givens in parse_numbers(arguments.givens, int, "Givens"):
        results = []
        for name, (steps, baseline) in lanes.items():
            settings = model.settings(steps=steps)
            runs = [
                engine.generate(model, task.prompt, settings, baseline=baseline)
                for task in puzzles(givens, arguments.count)
            ]
            solved, passes = fmean(r.solved or 0 for r in runs), fmean(len(r.frames) for r in runs)
            results.append(f"{name} {solved:.1%} in {passes:.1f} passes")
        print(f"{givens} givens: {'; '.join(results)}", flush=True)


if __name__ == "__main__":
    main()
