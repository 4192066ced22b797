"""Where a model's weights live: loading them, making room, and falling back to a safer place."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar
from weakref import WeakSet

import torch

from engine.core.errors import (
    NotFiniteError,
    OutOfMemoryError,
    PlaygroundError,
    explain_out_of_memory,
    first_line,
    notices,
)
from engine.core.identity import ModelSize
from engine.runtime.device import Placement, choose_placement, device_name, return_freed_memory
from engine.runtime.memory import free_bytes, needed_bytes, total_bytes, weight_bytes
from engine.runtime.timings import least_seconds, remembered

Weights = TypeVar("Weights")

LARGE = 2e9  # parameters: beyond this, any GPU that holds a model beats the CPU
_TIMED_PASSES = 6
_CAUSES: dict[type, str] = {NotFiniteError: "its numbers overflowed", OutOfMemoryError: "no room"}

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
        try_out: Callable[[int], None],
        suited: Callable[[Placement], Placement],
    ) -> None:
        """If reading or trying the weights fails, it moves to the next safer place that suits.

        `try_out` runs as many passes as it is given.
        """
        if self._retired:
            raise PlaygroundError(f"The model was switched away from {self.name}. Try again.")
        if self.placement.is_automatic and self.placement.device.type == "mps":
            self.placement = self._quicker(suited(choose_placement("cpu")), read, try_out)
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
            except OutOfMemoryError as error:  # another program took the room after we had looked
                can_move = self.placement.is_automatic and self.placement.device.type != "cpu"
                self._fall_back(error, [suited(choose_placement("cpu"))] if can_move else [])
        _loaded.add(self)

    def _quicker(
        self, on_cpu: Placement, read: Callable[[], Weights], try_out: Callable[[int], None]
    ) -> Placement:
        """An Apple GPU is slow to start each operation, so our kernels may beat it."""
        on_gpu = self.placement
        if self.size.parameters > LARGE or not fits(self.size, on_cpu):
            return on_gpu

        def seconds(placement: Placement) -> float:
            self.placement = placement
            try:
                self._read_and_try(read, try_out)
                return least_seconds([lambda: try_out(_TIMED_PASSES)], repeats=3)[0]
            except (RuntimeError, NotFiniteError, OutOfMemoryError):
                return math.inf
            finally:
                self.unload()

        question = f"Is the CPU quicker than {on_gpu.precision} on the GPU for {self.name}?"
        is_quicker = remembered(question, lambda: seconds(on_cpu) < seconds(on_gpu))
        return on_cpu if is_quicker else on_gpu

    def _read_and_try(self, read: Callable[[], Weights], try_out: Callable[[int], None]) -> None:
        remedy = "Close other programs, or choose a smaller model or --precision."
        try:
            with explain_out_of_memory(f"loading {self.name}", remedy), torch.no_grad():
                self.weights = read()
            try_out(1)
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
        cause = _CAUSES.get(type(error)) or first_line(error)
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
    sharing = (other for other in list(_loaded) if other.placement.device.type == device.type)
    return sorted(sharing, key=lambda other: -other.size.parameters)


def room_for_a_model(device: torch.device) -> float:
    """Bytes, if the models that are loaded gave way."""
    held = (weight_bytes(model.size, model.placement) for model in _neighbours_on(device))
    return sum(free_bytes(device).values()) + sum(held)


def fits(size: ModelSize, placement: Placement) -> bool:
    """Whether a model of this size could be loaded, if the others gave way."""
    return needed_bytes(size, placement) <= room_for_a_model(placement.device)


def place_with_room(
    name: str,
    size: ModelSize,
    placement: Placement,
    suited: Callable[[Placement], Placement] = lambda placement: placement,
) -> Placement:
    """This placement, or the CPU's if the GPU that we chose is too full.

    A model that fits neither is refused, with a remedy that works. So is a large one that would
    fit the GPU quantised, because on the CPU it would take minutes for an answer.
    """
    if fits(size, suited(placement)):
        return placement
    device, on_cpu = placement.device, choose_placement("cpu")
    quantised = (Placement(device, precision) for precision in ("int8", "int4"))
    smaller = [option.precision for option in quantised if fits(size, suited(option))]
    holder, has_cpu_room = "CPU" if device.type == "cpu" else "GPU", fits(size, suited(on_cpu))
    shortage = (
        f"in {suited(placement).precision} it needs about "
        f"{needed_bytes(size, suited(placement)) / 1e9:,.1f} GB of memory, and the {holder} "
        f"has {room_for_a_model(device) / 1e9:,.1f} GB free"
    )
    can_move = holder == "GPU" and has_cpu_room
    if can_move and placement.is_automatic and not (smaller and size.parameters > LARGE):
        notices.warning(f"{name} runs on the CPU: {shortage}.")
        return on_cpu
    least = needed_bytes(size, suited(placement))
    remedies = [f"use --precision {precision}" for precision in smaller[:1]]
    remedies += ["use --device cpu"] if can_move else []
    if not remedies and least <= total_bytes(device):
        remedies = ["close other programs"]
    remedy = ", or ".join([*remedies, "choose a smaller model"])
    raise PlaygroundError(f"{name} is too large: {shortage}. {remedy[0].upper()}{remedy[1:]}.")
