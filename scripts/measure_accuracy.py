"""How many GSM8K and MBPP test problems a chat model gets right, in its maths and code modes.

It runs the code that the model writes, with no sandbox, and so asks for --run-tests. At full steps
the answers are the baseline's, so it writes them left to right, many at a time.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import engine
from engine.convert.training.teacher import complete
from engine.core.modes import MODES
from engine.core.prompts import Task
from engine.measure.sweep.accuracy import mark
from engine.measure.sweep.code_tests import passes_tests
from scripts.public_prompts import data_parser, public_tasks

_BATCH = 25


def answers(model: Any, tasks: Sequence[Task], mode: str, most: int) -> Iterator[tuple[str, bool]]:
    """Each task's greedy answer, and whether it was cut off."""
    settings = model.settings(mode=mode, max_tokens=most)
    texts = (task.prompt + task.test_hint for task in tasks)
    prompts = [engine.new_run(model, text, settings, baseline=True).prompt_ids for text in texts]
    for start in range(0, len(prompts), _BATCH):
        with model.pass_context():
            batch = complete(model.base, prompts[start:][:_BATCH], most, math.inf, lambda: None)
        for ids in batch:
            yield model.tokenizer.decode(ids), ids[-1] not in model.tokenizer.end_ids


def main() -> None:
    """Runs the script."""
    parser = data_parser(__doc__, 100)
    parser.add_argument("name", choices=["gsm8k", "mbpp"])
    parser.add_argument("--max-tokens", type=int, help="the mode's own, if not given")
    parser.add_argument("--run-tests", action="store_true", help="run the model's code")
    parser.add_argument("--show", action="store_true", help="print each answer and its mark")
    arguments = parser.parse_args()
    is_code = arguments.name == "mbpp"
    if is_code and not arguments.run_tests:
        parser.error("Marking MBPP runs the model's code. Allow that with --run-tests.")
    tasks = public_tasks(arguments.data, arguments.name, arguments.count)
    model, mode = engine.load_model(arguments.model), "code" if is_code else "math"
    right = cut_off = 0
    written = answers(model, tasks, mode, arguments.max_tokens or MODES[mode].max_tokens)
    for task, (text, was_cut) in zip(tasks, written, strict=True):
        is_right = passes_tests(text, task) if is_code else mark(text, task, was_cut) == "right"
        right, cut_off = right + is_right, cut_off + was_cut
        if arguments.show:
            print(f"{task.prompt}\n{text}\n{'right' if is_right else 'wrong'}\n", flush=True)
    print(f"{arguments.model}, {arguments.name}: {right} of {len(tasks)} right, {cut_off} cut off")


if __name__ == "__main__":
    main()
