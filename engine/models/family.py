"""How a family of models introduces itself to the loader."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.core.errors import PlaygroundError
from engine.core.identity import ModelSize
from engine.models.hub import Report, model_folder
from engine.models.model import Model
from engine.runtime.device import Placement


@dataclass(frozen=True)
class ModelSource:
    """A model that has been found, but of which only config.json has been fetched."""

    name: str  # as the user gave it
    location: str  # of its large files: a hub id or a folder
    config: dict[str, Any]  # the fields of config.json
    adapter: Path | None
    report: Report | None = None

    @property
    def model_type(self) -> str:
        """The architecture, as config.json names it."""
        return str(self.config.get("model_type"))

    def download(self) -> Path:
        """The folder with all its files, which are downloaded if need be."""
        return model_folder(self.location, self.report)


@dataclass(frozen=True)
class Family:
    """One kind of model. A module in `families` lists those that it defines under `FAMILIES`."""

    name: str
    claims: Callable[[ModelSource], bool]
    size: Callable[[ModelSource], ModelSize]
    open: Callable[[ModelSource, Placement], Model[Any]]  # leaves the weights on disk
    needs_adapter: bool = False
    can_be_baseline: bool = False
    # For a model that cannot denoise: what to tell someone who wants it to.
    refusal: Callable[[ModelSource], PlaygroundError] | None = None
    # transformers has no use for our own int8, so a model that it runs changes its placement.
    runs_in: Callable[[Placement], Placement] = lambda placement: placement
