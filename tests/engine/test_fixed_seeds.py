"""Fixed seeds give the ids and pass counts that they always have.

To compare two checkouts on other models, run this file with each on PYTHONPATH, and the arguments
PRECISION MODEL...
"""

import json
import sys
from pathlib import Path

import pytest

import engine

ANSWERS = json.loads(Path(__file__).with_name("fixed_seeds.json").read_bytes())

VARIATIONS = (
    {},
    {"steps": 3},
    {"steps": 5, "creativity": 0.8, "seed": 3, "cooling": 0.5, "top_p": 0.9},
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


@pytest.mark.parametrize("family", ANSWERS)
def test_fixed_seeds_give_the_same_ids_and_passes(family):
    folder = Path(__file__).parents[1] / "fixtures" / family
    model = engine.load_model(str(folder), device="cpu", precision="float32")
    assert answers(model) == ANSWERS[family]


if __name__ == "__main__":
    precision, *names = sys.argv[1:]
    found = {Path(n).name: answers(engine.load_model(n, precision=precision)) for n in names}
    print(json.dumps(found, separators=(",", ":")))
