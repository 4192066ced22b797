"""Averages the stages of one extraction training, which reads new texts better than any of them.

Each stage must have been trained on from another. This is weight averaging (arXiv 1803.05407).
"""

import argparse
from pathlib import Path

import torch

from engine.models.trained.adapter_files import (
    read_adapter_tensors,
    read_description,
    save_adapter,
)
from engine.runtime.lora import Lora


def main() -> None:
    """Writes the mean, under the last stage's description, which lists every training."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="+", type=Path, help="adapter folders, the latest last")
    parser.add_argument("--output", type=Path, required=True, help="a new folder")
    arguments = parser.parse_args()
    stages = [read_adapter_tensors(folder) for folder in arguments.stages]
    mean = {name: torch.stack([own[name].float() for own in stages]).mean(0) for name in stages[0]}
    arguments.output.mkdir(parents=True)
    save_adapter(arguments.output, Lora(mean), read_description(arguments.stages[-1]))


if __name__ == "__main__":
    main()
