"""Turns a hub id or a path into a complete local folder, using the network only when it must."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError
from tqdm import tqdm

from engine.core.errors import PlaygroundError, first_line
from engine.core.files import read_text
from engine.core.notices import notices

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
    return bool(name) and os.path.isdir(os.path.expanduser(name))  # noqa: PTH111, PTH112 - never raises


def is_on_disk(name: str) -> bool:
    return is_folder(name) or _cached(name) is not None


def model_folder(name: str, report: Report | None = None) -> Path:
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
        folder = _cached(name) or _download(name, [_CONFIG], lambda *_: None)
    if not (folder / _CONFIG).exists():
        raise PlaygroundError(
            f"Cannot get the {_CONFIG} of {name}. Check the name and the network, or choose a "
            "complete model folder."
        )
    return read_object(folder / _CONFIG)


def read_object(path: Path) -> dict[str, Any]:
    try:
        return {**json.loads(read_text(path))}
    except (ValueError, TypeError) as error:
        raise PlaygroundError(f"{path} is damaged. Download the model again.") from error


def weight_files(folder: Path) -> list[Path]:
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
    try:
        folder = Path(snapshot_download(name, allow_patterns=_WANTED, local_files_only=True))
    except HFValidationError as error:
        raise PlaygroundError(
            f"{name!r} is neither a folder nor a hub id. Give a model folder or owner/name."
        ) from error
    except OSError:
        return None
    return None if _missing_files(folder) else folder


def _download(name: str, patterns: list[str], report: Report | None) -> Path:
    bars = _reporting_bars(name, report) if report else None
    try:
        return Path(snapshot_download(name, allow_patterns=patterns, tqdm_class=bars))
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
            f"Could not download {name} ({first_line(error)}). Check the network, the spelling "
            "and free disk space, then try again; finished files are kept."
        ) from error


def _reporting_bars(name: str, report: Report) -> Any:
    """A stand-in for the hub's progress bars, which draws nothing."""

    class Bar(tqdm):
        def display(self, msg: str | None = None, pos: int | None = None) -> None:
            is_erasing = msg is not None
            if self.unit == "B" and self.total and self.n and not is_erasing:
                done = f"{self.n / 1e9:.2f} of {self.total / 1e9:.2f} GB"
                report(f"Downloading {name}: {done}", min(self.n / self.total, 1.0))

        def __init__(self, *arguments: Any, **options: Any) -> None:
            options.pop("name", None)
            super().__init__(*arguments, **options | {"disable": False, "leave": False})

    return Bar
