"""Turns a hub id or a path into a complete local folder, using the network only when it must."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import constants

from engine.core.errors import PlaygroundError, notices
from engine.core.files import read_text
from engine.models.catalogue import PINNED_REVISIONS

Report = Callable[[str, float], None]  # what is going on, and the share of it that is done

_CONFIG = "config.json"
_WANTED = [
    _CONFIG,
    "generation_config.json",
    "model*.safetensors",
    "model.safetensors.index.json",
    "tokenizer*",
    "*_tokens*.json",
    "chat_template.jinja",
    "vocab.json",
    "vocab.txt",
    "merges.txt",
]


def is_folder(name: str) -> bool:
    """Whether `name` is a folder on this machine, and not a hub id."""
    return bool(name) and os.path.isdir(os.path.expanduser(name))  # noqa: PTH111, PTH112 - never raises


def is_on_disk(name: str) -> bool:
    """Whether all of the model's files are on this machine."""
    return is_folder(name) or _cached(name) is not None


def model_folder(name: str, report: Report | None = None) -> Path:
    """The folder with all its files, which are downloaded if need be."""
    if is_folder(name):
        return _complete(Path(name).expanduser())
    if folder := _cached(name):
        return folder
    notices.info(f"Downloading {name}; this happens once.")
    folder = _download(name, _WANTED, report)
    if missing := _missing_files(folder):
        raise PlaygroundError(
            f"The download of {name} lacks {missing[0]}. Check the network and try again, or "
            "choose a model in safetensors form."
        )
    return folder


def model_config(name: str) -> dict[str, Any]:
    """Fetches nothing but config.json, so that a model can be judged before its download."""
    if is_folder(name):
        folder = Path(name).expanduser()
    else:
        folder = _cached(name) or _download(name, [_CONFIG], None)
    if not (folder / _CONFIG).exists():
        raise PlaygroundError(
            f"Cannot get the {_CONFIG} of {name}. Check the name and the network, or choose a "
            "complete model folder."
        )
    return read_object(folder / _CONFIG)


def read_object(path: Path) -> dict[str, Any]:
    """Reads one of a model's JSON files."""
    try:
        return {**json.loads(read_text(path))}
    except (ValueError, TypeError) as error:
        raise PlaygroundError(f"{path} is damaged. Download the model again.") from error


def weight_files(folder: Path) -> list[Path]:
    """The one safetensors file, or its shards."""
    index = folder / "model.safetensors.index.json"
    if not index.exists():
        return [folder / "model.safetensors"]
    try:
        names = set(read_object(index)["weight_map"].values())
    except (KeyError, AttributeError) as error:
        raise PlaygroundError(f"{index} is damaged. Download the model again.") from error
    return [folder / name for name in sorted(names)]


def _complete(folder: Path) -> Path:
    if missing := _missing_files(folder):
        raise PlaygroundError(
            f"{folder} lacks {missing[0]}. Finish its download, or choose a complete model folder "
            "in safetensors form."
        )
    return folder


def _missing_files(folder: Path) -> list[str]:
    needed = [folder / _CONFIG, folder / "tokenizer_config.json", *weight_files(folder)]
    older_forms = (["vocab.json", "merges.txt"], ["vocab.txt"])
    if not any(all((folder / name).exists() for name in form) for form in older_forms):
        needed.append(folder / "tokenizer.json")
    return [path.name for path in needed if not path.exists()]


def _cached(name: str) -> Path | None:
    if revision := PINNED_REVISIONS.get(name):  # where the hub's docs say that it keeps a revision
        repository = f"models--{name.replace('/', '--')}"
        folder = Path(constants.HF_HUB_CACHE, repository, "snapshots", revision)
        if not _missing_files(folder):
            return folder
    # The hub's client is slow to import, so a cached start of a pinned model does without it.
    from engine.models.download import cached_folders

    folders = cached_folders(name, _WANTED)
    return next((folder for folder in folders if not _missing_files(folder)), None)


def _download(name: str, patterns: list[str], report: Report | None) -> Path:
    from engine.models.download import download

    return download(name, patterns, report)
