"""Text in, frames out. `__all__` is the public API; see docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING

from engine.actions.run_files import load_run, save_run
from engine.core.errors import PlaygroundError
from engine.core.frames import Frame, Token
from engine.core.messages import Message
from engine.core.runs import Run
from engine.core.settings import Settings

if TYPE_CHECKING:
    from engine.actions.generation import denoise, generate, new_run
    from engine.actions.loading import load_model
    from engine.measure.experiments import race, sweep
    from engine.models.model import Model

__all__ = [
    "Frame",
    "Message",
    "Model",
    "PlaygroundError",
    "Run",
    "Settings",
    "Token",
    "denoise",
    "generate",
    "load_model",
    "load_run",
    "new_run",
    "race",
    "save_run",
    "sweep",
]

# These import torch, which takes seconds, so they load on first use.
_HEAVY = {
    "Model": "engine.models.model",
    "load_model": "engine.actions.loading",
    "denoise": "engine.actions.generation",
    "generate": "engine.actions.generation",
    "new_run": "engine.actions.generation",
    "race": "engine.measure.experiments",
    "sweep": "engine.measure.experiments",
}


def __getattr__(name: str) -> object:
    if name not in _HEAVY:
        raise AttributeError(f"module 'engine' has no attribute {name!r}")
    return getattr(import_module(_HEAVY[name]), name)
