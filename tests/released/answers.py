"""Prints the ids and pass counts of fixed seeds, using only what release e86b542 offered.

`answers.json` is what that release printed for the fixtures. To compare two checkouts on other
models, run `python tests/released/answers.py PRECISION MODEL...` with each on PYTHONPATH.
"""

import json
import sys
from pathlib import Path

import engine

VARIATIONS = (
    {},
    {"steps": 3},
    {"steps": 5, "creativity": 0.8, "seed": 3, "cooling": 0.5, "top_p": 0.9},
    {"steps": 4, "refine": 2, "lookahead": 8},
    {"steps": 4, "schedule": "cosine", "end_last": True, "creativity": 0.4},
)


def answers(model):
    found = {}
    for sampler in model.samplers:
        for changes in VARIATIONS:
            settings = model.settings(sampler=sampler, block_length=8, max_tokens=16, **changes)
            run = engine.generate(model, "Name a colour.", settings)
            found[f"{sampler} {changes}"] = [run.forward_passes, *run.output_ids]
    return found


if __name__ == "__main__":
    precision, *names = sys.argv[1:]
    found = {Path(n).name: answers(engine.load_model(n, precision=precision)) for n in names}
    print(json.dumps(found, separators=(",", ":")))
