"""What is known of a model without its weights."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import model_validator

# What a model's frames hold:
#   "masks": tokens that take the place of masks, until an end token or the answer length.
#   "random tokens": the same, but its noise is tokens too.
#   "whole": tokens on a canvas of a fixed length, which is denoised all at once.
#   "grid": the same, with Sudoku cells.
#   "chunks": pieces of text from a server.
CanvasKind = Literal["masks", "random tokens", "whole", "grid", "chunks"]

# Files of version 1 did not say, but their family did.
_VERSION_1_CANVASES = {"diffusion-gemma": "random tokens", "remote": "chunks"}


@dataclass(frozen=True)
class ModelIdentity:
    """Which model made a run, and on what. It is saved with the run."""

    name: str
    family: str
    base_model: str
    base_fingerprint: str
    adapter_fingerprint: str | None
    device: str
    precision: str
    canvas: CanvasKind = "masks"
    parameters: int = 0  # 0 where it is not known

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, saved: Any) -> Any:
        if not isinstance(saved, dict):
            return saved
        return {"canvas": _VERSION_1_CANVASES.get(str(saved.get("family")), "masks")} | saved

    @property
    def is_remote(self) -> bool:
        """Whether it runs on another server, which tells neither its tokens nor its passes."""
        return self.canvas == "chunks"

    @property
    def has_fixed_canvas(self) -> bool:
        """Whether an answer is complete once the canvas is full, with no end token."""
        return self.canvas in ("whole", "grid")


@dataclass(frozen=True)
class ModelSize:
    """How many weights a model has."""

    parameters: float
    matrices: float  # those of the parameters that int8 and int4 shrink
