"""Where a model's weights live: loading them, making room, and falling back to a safer place."""

from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar
from weakref import WeakSet

import torch

from engine.core.errors import (
    NotFiniteError,
    PlaygroundError,
    explain_out_of_memory,
    first_line,
    notices,
)
from engine.core.identity import ModelSize
from engine.runtime.device import Placement, device_name, return_freed_memory
from engine.runtime.memory import free_bytes, needed_bytes, weight_bytes

Weights = TypeVar("Weights")

_loaded: "WeakSet[Residence[Any]]" = WeakSet()


class Residence(Generic[Weights]):
    """Where two models do not fit together, loading one unloads the other until it is next used."""

    def __init__(self, name: str, size: ModelSize, placement: Placement) -> None:
        self.name, self.size, self.placement = name, size, placement
        self.weights: Weights | None = None
        self._retired = False

    def load(
        self,
        read: Callable[[], Weights],
        try_out: Callable[[], None],
        suited: Callable[[Placement], Placement],
    ) -> None:
        """If reading or trying the weights fails, it moves to the next safer place that suits."""
        if self._retired:
            raise PlaygroundError(f"The model was switched away from {self.name}. Try again.")
        device, needed = self.placement.device, needed_bytes(self.size, self.placement)
        for other in _neighbours_on(device):
            if sum(free_bytes(device).values()) < needed:
                other.unload()
        while True:
            try:
                self._read_and_try(read, try_out)
                break
            except (RuntimeError, NotFiniteError) as error:
                self._fall_back(error, map(suited, self.placement.safer()))
        _loaded.add(self)

    def _read_and_try(self, read: Callable[[], Weights], try_out: Callable[[], None]) -> None:
        remedy = "Close other programs, or choose a smaller model or --precision."
        try:
            with explain_out_of_memory(f"loading {self.name}", remedy), torch.no_grad():
                self.weights = read()
            try_out()
        except BaseException:
            self.weights = None
            raise
        finally:
            return_freed_memory()

    def _fall_back(self, error: Exception, choices: Iterable[Placement]) -> None:
        """Moves to the first of `choices` that has room, or else raises `error`."""
        if not (safer := next((choice for choice in choices if fits(self.size, choice)), None)):
            raise error
        old, self.placement = self.placement, safer
        cause = "its numbers overflowed" if isinstance(error, NotFiniteError) else first_line(error)
        notices.warning(
            f"{self.name} did not run on {device_name(old.device)} in {old.precision} "
            f"({cause[:160]}), so it runs on {device_name(safer.device)} in {safer.precision}."
        )

    def unload(self) -> None:
        """Frees the weights until they are next needed."""
        self.weights = None
        _loaded.discard(self)
        return_freed_memory()

    def retire(self) -> None:
        """Frees the weights for good, whoever still refers to the model."""
        self._retired = True
        self.unload()


def _neighbours_on(device: torch.device) -> list[Residence[Any]]:
    sharing = (own for own in list(_loaded) if own.placement.device.type == device.type)
    return sorted(sharing, key=lambda own: -own.size.parameters)


def room_for_a_model(device: torch.device) -> float:
    """Bytes, if the models that are loaded gave way."""
    held = (weight_bytes(model.size, model.placement) for model in _neighbours_on(device))
    return sum(free_bytes(device).values()) + sum(held)


def fits(size: ModelSize, placement: Placement) -> bool:
    """Whether a model of this size could be loaded, if the others gave way."""
    return needed_bytes(size, placement) <= room_for_a_model(placement.device)


def require_fit(name: str, size: ModelSize, placement: Placement) -> None:
    """Refuses a model that is too large, and names a precision that would fit."""
    if fits(size, placement):
        return
    device = placement.device
    quantised = (Placement(device, precision) for precision in ("int8", "int4"))
    smaller = [p.precision for p in quantised if p.is_supported and fits(size, p)]
    holder = "CPU" if device.type == "cpu" else "GPU"
    remedy = f"Use --precision {smaller[0]}" if smaller else "Close other programs"
    raise PlaygroundError(
        f"{name} is too large: in {placement.precision} it needs about "
        f"{needed_bytes(size, placement) / 1e9:,.1f} GB of memory, and the {holder} "
        f"has {room_for_a_model(device) / 1e9:,.1f} GB free. {remedy}, or choose a smaller model."
    )
