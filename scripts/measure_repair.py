"""How often Repair mends a broken low-step answer, beside regenerating it at the same cost."""

from itertools import count, islice
from threading import Event

import engine
from engine import Model, Run, Settings
from engine.actions.revision import first_fault, is_mended, repair, repair_settings
from engine.decoding.scheduler import run_inline
from scripts.public_prompts import data_parser, public_tasks


def regenerates(model: Model, broken: Run, passes: int) -> bool:
    """Whole new answers, with Repair's settings, until one parses or `passes` are spent."""
    seeds = count(101)
    while passes > 0:
        run = engine.new_run(model, broken.messages, repair_settings(model, broken, next(seeds)))
        passes -= len(list(islice(engine.denoise(model, run), passes)))
        if is_mended(run):
            return True
    return False


def main() -> None:
    """Prints how many broken answers each way mended."""
    parser = data_parser(__doc__, 20)
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--max-tokens", type=int, default=128)
    arguments = parser.parse_args()
    model = engine.load_model(arguments.model)
    settings = Settings(mode="code", steps=arguments.steps, max_tokens=arguments.max_tokens)
    results = []
    for task in public_tasks(arguments.data, "mbpp", arguments.count):
        broken = engine.generate(model, task.prompt, settings)
        if first_fault(broken) is None:
            continue
        items = list(run_inline(repair(model, broken, Event(), count(1).__next__)))
        attempts = [item for item in items if isinstance(item, Run)]
        passes = sum(attempt.forward_passes for attempt in attempts)
        results.append((is_mended(attempts[-1]), regenerates(model, broken, passes), passes))
        print("repaired, regenerated, passes:", *results[-1], flush=True)
    repaired, regenerated, passes = (sum(result[n] for result in results) for n in range(3))
    print(f"{len(results)} of {arguments.count} were broken, and each way had {passes} passes")
    print(f"Repair mended {repaired}; regeneration mended {regenerated}")


if __name__ == "__main__":
    main()
