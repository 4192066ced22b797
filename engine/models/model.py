"""What every model has in common. Its weights come and go; the rest is light."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any
from weakref import WeakSet

import torch

from engine.errors import PlaygroundError, explain_out_of_memory
from engine.models.catalogue import Size
from engine.models.hub import Report
from engine.models.tokenizer import Tokenizer
from engine.runs import ModelIdentity
from engine.runtime.device import Placement, return_freed_memory
from engine.runtime.memory import free_bytes, needed_bytes, weight_bytes
from engine.settings import SAMPLERS, Settings

UNCHECKED_SAMPLERS = tuple(sampler for sampler in SAMPLERS if sampler != "verified")

_loaded: "WeakSet[Model]" = WeakSet()


class Model(ABC):
    """Where two models do not fit together, loading one unloads the other until it is next used."""

    identity: ModelIdentity
    tokenizer: Tokenizer
    context: int
    samplers: tuple[str, ...] = ()
    defaults = Settings()  # its authors' own
    chats = True
    fills_gaps = True
    sees_all = False  # every position of the canvas, to the right too
    has_prefix_cache = False
    writes_left_to_right = False
    prompt_shares_a_block = False

    def __init__(self, size: Size, placement: Placement) -> None:
        self.size = size
        self.placement = placement
        self._weights: Any = None
        self._retired = False

    @abstractmethod
    def read_weights(self, report: Report) -> Any: ...

    @property
    def device(self) -> torch.device:
        return self.placement.device

    @property
    def weights(self) -> Any:
        self.load()
        return self._weights

    @property
    def is_loaded(self) -> bool:
        return self._weights is not None

    def working(self) -> AbstractContextManager[None]:
        """To stand around each pass."""
        return nullcontext()

    def settings(self, **changes: Any) -> Settings:
        """The model's own defaults, with these changes."""
        return replace(self.defaults, **changes)

    def check(self, settings: Settings, baseline: bool = False) -> None:
        """Refuses what this model cannot do."""
        name = self.identity.name
        if baseline:
            if not self.writes_left_to_right:
                raise PlaygroundError(
                    f"{name} cannot be a left-to-right baseline. Choose a causal model."
                )
            return
        if not self.samplers:
            raise not_diffusion(name)
        if settings.sampler not in self.samplers:
            raise PlaygroundError(
                f"{name} cannot run the {settings.sampler} sampler. Choose "
                f"{', '.join(self.samplers)}."
            )
        if settings.prefix_cache and not self.has_prefix_cache:
            raise PlaygroundError(f"{name} has no approximate prefix cache. Turn it off.")

    def load(self, report: Report | None = None) -> None:
        if self.is_loaded:
            return
        name = self.identity.name
        if self._retired:
            raise PlaygroundError(f"The model was switched away from {name}. Try again.")
        needed = needed_bytes(self.size, self.placement)
        for other in _rivals_for(self.device):
            if sum(free_bytes(self.device).values()) < needed:
                other.unload()
        remedy = "Close other programs, or choose a smaller model or --precision."
        try:
            with explain_out_of_memory(f"loading {name}", remedy), torch.no_grad():
                self._weights = self.read_weights(report or (lambda *_: None))
        finally:
            return_freed_memory()
        _loaded.add(self)

    def unload(self) -> None:
        self._weights = None
        _loaded.discard(self)
        return_freed_memory()

    def retire(self) -> None:
        """Frees the weights for good, whoever still refers to the model."""
        self._retired = True
        self.unload()


def not_diffusion(name: str) -> PlaygroundError:
    return PlaygroundError(
        f"{name} writes left to right only. Run `convert --input {name} --output DIR`, then use "
        "--model DIR."
    )


def _rivals_for(device: torch.device) -> list[Model]:
    sharing = (model for model in list(_loaded) if model.device.type == device.type)
    return sorted(sharing, key=lambda model: -model.size.parameters)


def room_for_a_model(device: torch.device) -> float:
    """Bytes, if the models that are loaded gave way."""
    held = (weight_bytes(model.size, model.placement) for model in _rivals_for(device))
    return sum(free_bytes(device).values()) + sum(held)


def fits(size: Size, placement: Placement) -> bool:
    return needed_bytes(size, placement) <= room_for_a_model(placement.device)


def require_fit(name: str, size: Size, placement: Placement) -> None:
    if fits(size, placement):
        return
    device = placement.device
    smaller = [p for p in ("int8", "int4") if fits(size, Placement(device, p))]
    holder = "CPU" if device.type == "cpu" else "GPU"
    remedy = f"Use --precision {smaller[0]}" if smaller else "Close other programs"
    raise PlaygroundError(
        f"{name} is too large: in {placement.precision} it needs about "
        f"{needed_bytes(size, placement) / 1e9:,.1f} GB of memory, and the {holder} "
        f"has {room_for_a_model(device) / 1e9:,.1f} GB free. {remedy}, or choose a smaller model."
    )
