"""Turns a hub id or a path into a complete local folder, using the network only when it must."""

import json
import sys
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError

from engine.errors import PlaygroundError, first_line

_WANTED = [
    "config.json",
    "generation_config.json",
    "model*.safetensors",
    "model.safetensors.index.json",
    "tokenizer*",
    "*_tokens*.json",
    "chat_template.jinja",
    "vocab.json",
    "merges.txt",
]


def model_folder(name: str) -> Path:
    if (folder := Path(name).expanduser()).is_dir():
        if missing := _missing_files(folder):
            raise PlaygroundError(
                f"{folder} lacks {missing[0]}. Choose a complete model folder in safetensors form."
            )
        return folder
    return _cached(name) or _download(name)


def weight_files(folder: Path) -> list[Path]:
    index = folder / "model.safetensors.index.json"
    if not index.exists():
        return [folder / "model.safetensors"]
    try:
        names = set(json.loads(index.read_bytes())["weight_map"].values())
    except (ValueError, KeyError, TypeError) as error:
        raise PlaygroundError(f"{index} is damaged. Download the model again.") from error
    return [folder / name for name in sorted(names)]


def _missing_files(folder: Path) -> list[str]:
    needed = [folder / "config.json", folder / "tokenizer_config.json", *weight_files(folder)]
    if not all((folder / name).exists() for name in ("vocab.json", "merges.txt")):
        needed.append(folder / "tokenizer.json")
    return [path.name for path in needed if not path.exists()]


def _cached(name: str) -> Path | None:
    try:
        folder = Path(snapshot_download(name, allow_patterns=_WANTED, local_files_only=True))
    except HFValidationError as error:
        raise PlaygroundError(
            f"{name!r} is neither a folder nor a hub id. Give a model folder or owner/name."
        ) from error
    except OSError:
        return None
    return None if _missing_files(folder) else folder


def _download(name: str) -> Path:
    print(f"Downloading {name}; this happens once.", file=sys.stderr)
    try:
        folder = Path(snapshot_download(name, allow_patterns=_WANTED))
    except GatedRepoError as error:
        raise PlaygroundError(
            f"{name} is gated. Accept its terms on huggingface.co, then run `hf auth login`."
        ) from error
    except RepositoryNotFoundError as error:
        raise PlaygroundError(
            f"There is no folder or public model named {name}. Check the spelling."
        ) from error
    except Exception as error:  # the hub's HTTP clients share no base class
        raise PlaygroundError(
            f"Could not download {name} ({first_line(error)}). Check the network and free disk "
            "space, then try again; finished files are kept."
        ) from error
    if missing := _missing_files(folder):
        raise PlaygroundError(
            f"The download of {name} lacks {missing[0]}. Check the network and try again, or "
            "choose a model in safetensors form."
        )
    return folder
