"""The Sudoku network on disk: `model.safetensors` beside its description, `config.json`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import safetensors.torch
from pydantic import Field
from safetensors import SafetensorError

from engine.core.documents import decode_fields, read_fields
from engine.core.errors import PlaygroundError
from engine.core.files import write_atomically
from engine.models.trained.adapter_files import Training
from engine.uses.sudoku.network import SudokuNetwork

FORMAT = SUDOKU_TYPE = "mercury-playground-sudoku"
VERSION = 1
_CONFIG_FILE, SUDOKU_WEIGHTS = "config.json", "model.safetensors"


@dataclass(frozen=True)
class SudokuConfig:
    """The network's shape, and how it was trained."""

    width: Annotated[int, Field(ge=1, le=1024)]
    layers: Annotated[int, Field(ge=1, le=256)]
    trainings: list[Training]


def save_sudoku(folder: Path, network: SudokuNetwork, config: SudokuConfig) -> None:
    """Writes both files."""
    tensors = {name: tensor.cpu() for name, tensor in network.state_dict().items()}
    write_atomically(folder / SUDOKU_WEIGHTS, safetensors.torch.save(tensors))
    fields = {"format": FORMAT, "version": VERSION, "model_type": SUDOKU_TYPE, **asdict(config)}
    write_atomically(folder / _CONFIG_FILE, (json.dumps(fields, indent=2) + "\n").encode())


def read_sudoku_config(folder: Path) -> SudokuConfig:
    """Reads the network's description, without its weights."""
    path = folder / _CONFIG_FILE
    return decode_fields(SudokuConfig, read_fields(path, {FORMAT: VERSION}), path)


def read_sudoku(folder: Path) -> SudokuNetwork:
    """Reads the network onto the CPU."""
    config, path = read_sudoku_config(folder), folder / SUDOKU_WEIGHTS
    network = SudokuNetwork(config.width, config.layers)
    try:
        network.load_state_dict(safetensors.torch.load(path.read_bytes()))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise PlaygroundError(
            f"{path} is missing or damaged. Restore it, or run `convert --input sudoku` again."
        ) from error
    return network
