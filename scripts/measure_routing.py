"""How many prompts that are no short writing are caught, and how many true ones are interrupted."""

import argparse
import random
from collections import Counter
from pathlib import Path

from engine.core.prompts import read_tasks
from engine.uses.writing import story_topics
from engine.uses.writing.routing import better_mode
from engine.uses.writing.training.curriculum import curriculum


def main() -> None:
    """Prints a line for each file, and for the writer's own kinds of request."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="of prompts that should be caught")
    sets = {path.name: [t.prompt for t in read_tasks(path)] for path in parser.parse_args().files}
    sets["story topics"] = [t.prompt for part in ("test", "tuning") for t in story_topics(part)]
    generator, taught = random.Random(0), curriculum()
    sets["the writer's own kinds"] = [
        generator.choice(kind.phrasings).format(taught.draw_topic(kind, generator))
        for kind in (taught.draw_kind(generator) for _ in range(1000))
    ]
    for name, prompts in sets.items():
        modes = Counter(found[0] for found in map(better_mode, prompts) if found)
        print(f"{name}: {modes.total() / len(prompts):.1%} of {len(prompts)} caught, {dict(modes)}")


if __name__ == "__main__":
    main()
