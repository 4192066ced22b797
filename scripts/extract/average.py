"""Averages an extractor with one that was trained on from it: a model soup (arXiv 2203.05482).

The later one's factors grew out of the earlier one's, so they can be averaged as they stand.
"""

import argparse
from pathlib import Path

from engine.models.trained.adapter_files import (
    read_adapter_tensors,
    read_description,
    save_adapter,
)
from engine.runtime.lora import Lora


def main() -> None:
    """Writes the mean of the two, with the later one's description."""
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("earlier", "later", "output"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    earlier, later = read_description(arguments.earlier), read_description(arguments.later)
    if later.trainings[: len(earlier.trainings)] != earlier.trainings:
        parser.error(f"{arguments.later} was not trained on from {arguments.earlier}.")
    first, second = map(read_adapter_tensors, (arguments.earlier, arguments.later))
    mean = {name: (first[name].float() + second[name].float()) / 2 for name in second}
    arguments.output.mkdir(parents=True)
    save_adapter(arguments.output, Lora(mean), later)


if __name__ == "__main__":
    main()
