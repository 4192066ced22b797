"""How a family of models introduces itself to the loader."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.core.errors import PlaygroundError
from engine.core.identity import ModelSize
from engine.models.hub import Report, model_folder
from engine.models.model import Model
from engine.models.trained.adapter_files import adapter_fingerprint, read_description
from engine.models.weights import Checkpoint
from engine.runtime.device import Placement
from engine.uses.use import Use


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

    @property
    def adapter_kind(self) -> str | None:
        """What its adapter is for, if it has one."""
        return read_description(self.adapter).kind if self.adapter else None

    def serving(self, use: Use, **changes: Any) -> Use:
        """Returns the use as this model serves it, with its adapter's defaults if it has one."""
        if self.adapter:
            changes["defaults"] = read_description(self.adapter).settings(self.adapter)
        return use.served_by(self.name, **changes)

    def fingerprints(self, checkpoint: Checkpoint) -> dict[str, Any]:
        """The parts of a `ModelIdentity` that say which weights these are."""
        return {
            "base_model": self.location,
            "base_fingerprint": checkpoint.fingerprint,
            "adapter_fingerprint": adapter_fingerprint(self.adapter) if self.adapter else None,
        }

    def download(self) -> Path:
        """The folder with all its files, which are downloaded if need be."""
        return model_folder(self.location, self.report)


@dataclass(frozen=True)
class Family:
    """One kind of model. A use's `family.py` lists those that it has under `FAMILIES`."""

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
