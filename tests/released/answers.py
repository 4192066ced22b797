"""Prints the ids and pass counts of fixed seeds, using only what release e86b542 offered.

`answers.json` is what that release printed for the fixtures. To compare two checkouts on another
model, run `python tests/released/answers.py MODEL` with each on PYTHONPATH.
"""

import json
import sys
from pathlib import Path

import engine

TESTS = Path(__file__).parents[1]
VARIATIONS = (
    {},
    {"steps": 3},
    {"steps": 5, "creativity": 0.8, "seed": 3, "cooling": 0.5, "top_p": 0.9},
    {"steps": 4, "refine": 2, "lookahead": 8},
    {"steps": 4, "schedule": "cosine", "end_last": True, "creativity": 0.4},
)


def answers(model, samplers=None):
    found = {}
    for sampler in samplers or model.samplers:
        for changes in VARIATIONS:
            settings = model.settings(sampler=sampler, block_length=8, max_tokens=16, **changes)
            run = engine.generate(model, "Name a colour.", settings)
            found[f"{sampler} {changes}"] = [run.forward_passes, *run.output_ids]
    return found


if __name__ == "__main__":
    print(json.dumps(answers(engine.load_model(sys.argv[1]), sys.argv[2:])))
