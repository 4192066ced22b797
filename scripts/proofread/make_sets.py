"""Writes the prompt files that docs/figures.md sweeps: `python -m scripts.proofread.make_sets`.

They are made from public data, and from the same noise that training uses.
"""

import argparse
import json
import lzma
import random
import zlib
from pathlib import Path

from engine.uses.proofread.noise import noise_for
from engine.uses.proofread.text.lexicon import shipped_lexicon
from engine.uses.proofread.text.units import PYTHON

HELD_OUT_EVERY = 20  # of the published documents, by a hash of their names. None is trained on.
RACED_PARAGRAPHS = 16  # each of about 150 tokens
MBPP_TEST_IDS = range(11, 511)


def main() -> None:
    """Runs the script."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prose", type=Path, help="JSON Lines, compressed: document and text")
    parser.add_argument("mbpp", type=Path, help="sanitized-mbpp.json")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()

    rows = map(json.loads, lzma.decompress(arguments.prose.read_bytes()).splitlines())
    held_out = [row for row in rows if not zlib.crc32(row["document"].encode()) % HELD_OUT_EVERY]
    random.Random(1).shuffle(held_out)
    sets = {"published": [{"prompt": row["text"]} for row in held_out]}
    sets["paragraphs"] = [
        row for row in sets["published"] if 115 <= len(row["prompt"].split()) < 130
    ]
    del sets["paragraphs"][RACED_PARAGRAPHS:]
    sets |= {"sound": [], "slips": [], "renames": []}
    for task in json.loads(arguments.mbpp.read_bytes()):
        if task["task_id"] in MBPP_TEST_IDS:
            code, generator = task["code"].replace("\r", "").strip(), random.Random(task["task_id"])
            slips, rename = (
                noise_for(code, PYTHON, shipped_lexicon(), generator) for _ in range(2)
            )
            slips.add(3)
            rename.change_one_thing()
            sets["sound"].append({"prompt": code})
            sets["slips"].append({"prompt": slips.result()[0], "answer": code})
            for pin in rename.pins:
                sets["renames"].append(
                    {"prompt": rename.result()[0], "answer": rename.text, "pin": pin}
                )
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name, prompts in sets.items():
        lines = "".join(json.dumps(prompt) + "\n" for prompt in prompts)
        (arguments.output / f"{name}.jsonl").write_text(lines, "utf-8")


if __name__ == "__main__":
    main()
