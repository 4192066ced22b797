"""What every kind of training shares: the optimiser's steps, and checkpoints to resume from."""

import json
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Generic, TypeVar

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor
from torch.optim import Optimizer

from engine.convert.training.muon import Muon
from engine.core.errors import PlaygroundError
from engine.core.files import write_atomically

ExampleT = TypeVar("ExampleT")
Piece = TypeVar("Piece")
Result = TypeVar("Result")

_EXTRA = "notes."  # the prefix of a trainer's own tensors in a checkpoint
_MOMENTS = {torch.optim.AdamW: ("exp_avg", "exp_avg_sq"), Muon: ("momentum_buffer",)}


@dataclass(frozen=True)
class Recipe:
    """The numbers that shape any training. Each kind adds its own, and saves them all."""

    seed: int = 0
    writing_share: float = 0.33  # of the time budget; the rest is training
    learning_rate: float = 1e-3
    betas: tuple[float, float] = (0.9, 0.98)
    muon_learning_rate: float | None = None  # with one, Muon trains the LoRA, without decay
    muon_momentum: float = 0.85
    weight_decay: float = 0.0
    gradient_clip: float = 1.0
    warmup_steps: int = 20
    decay_share: float = 0.6  # of the training time, over which the rate falls linearly to zero


@dataclass
class Tally:
    """How much work a training has done, in all the commands that resumed it."""

    writing_seconds: float = 0.0
    training_seconds: float = 0.0
    steps: int = 0
    window_rows: int = 0  # positions that the loss was taken at
    examples_seen: int = 0


class Trainer(ABC, Generic[ExampleT]):
    """Trains named tensors with AdamW, or with Muon. A subclass supplies the loss."""

    def __init__(self, parameters: dict[str, Tensor], recipe: Recipe) -> None:
        self.tally = Tally()
        self.parameters = {name: tensor.requires_grad_() for name, tensor in parameters.items()}
        self._schedule = recipe
        self._optimisers = _optimisers_for(parameters, recipe)

    @abstractmethod
    def step(self, examples: Sequence[ExampleT], share_done: float) -> None:
        """Learns from the next few examples. `share_done` of the time sets the learning rate."""

    @abstractmethod
    def evaluate(self, held_out: Sequence[ExampleT]) -> list[float]:
        """Accuracies on examples that are never trained on."""

    def extra_state(self) -> dict[str, Tensor]:
        """What a checkpoint must hold besides the parameters and the optimiser."""
        return {}

    def restore_extra_state(self, state: dict[str, Tensor]) -> None:
        """Takes back what `extra_state` gave."""

    def gradients(self, loss: Tensor) -> list[Tensor]:
        """The gradient of `loss` for each parameter. Several threads may ask at once."""
        found = torch.autograd.grad(loss, list(self.parameters.values()), materialize_grads=True)
        return [gradient.contiguous() for gradient in found]  # as the fused optimiser assumes

    def update(self, gradients: Iterable[Sequence[Tensor]], share_done: float) -> None:
        """Takes one step along the sum of these gradients."""
        recipe, parameters = self._schedule, self.parameters.values()
        for part in gradients:
            for parameter, gradient in zip(parameters, part, strict=True):
                parameter.grad = (
                    gradient if parameter.grad is None else parameter.grad.add_(gradient)
                )
        torch.nn.utils.clip_grad_norm_(parameters, recipe.gradient_clip)
        warmup = (self.tally.steps + 1) / recipe.warmup_steps
        decay = (1 - share_done) / recipe.decay_share
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * min(1.0, warmup, decay)
            optimiser.step()
            optimiser.zero_grad()
        self.tally.steps += 1

    def next_example(self, count: int) -> int:
        """The index of the next of `count` examples, which are shuffled anew for each epoch."""
        epoch, place = divmod(self.tally.examples_seen, count)
        self.tally.examples_seen += 1
        generator = random.Random(f"{self._schedule.seed} {epoch} {count}")
        return generator.sample(range(count), count)[place]

    def save(self, path: Path) -> None:
        """Writes a checkpoint."""
        tensors = {_EXTRA + key: rows for key, rows in self.extra_state().items()}
        for name, parameter, optimiser in self._with_optimisers():
            tensors[name] = parameter.detach().cpu()
            if state := optimiser.state.get(parameter):
                tensors |= {f"{name}.{key}": state[key].cpu() for key in _MOMENTS[type(optimiser)]}
        metadata = {"tally": json.dumps(asdict(self.tally))}
        write_atomically(path, safetensors.torch.save(tensors, metadata))

    @torch.no_grad()
    def restore(self, path: Path) -> None:
        """Goes back to a checkpoint."""
        try:
            with safetensors.safe_open(path, "pt") as file:
                self.tally = Tally(**json.loads(file.metadata()["tally"]))
                stored = {key: file.get_tensor(key).clone() for key in list(file.keys())}
            self.restore_extra_state(
                {k.removeprefix(_EXTRA): t for k, t in stored.items() if k.startswith(_EXTRA)}
            )
            for name, parameter, optimiser in self._with_optimisers():
                parameter.copy_(stored[name])
                # They are missing before the first step, or if another optimiser took the steps.
                moments = _MOMENTS[type(optimiser)]
                if f"{name}.{moments[0]}" in stored:
                    state = {moment: stored[f"{name}.{moment}"] for moment in moments}
                    state["step"] = torch.tensor(float(self.tally.steps))
                    optimiser.state[parameter] = {
                        key: value.to(parameter.device) for key, value in state.items()
                    }
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise PlaygroundError(
                f"The checkpoint {path} is damaged. Delete it to start this conversion afresh."
            ) from error

    def _with_optimisers(self) -> Iterator[tuple[str, Tensor, Optimizer]]:
        for optimiser in self._optimisers:
            group = optimiser.param_groups[0]
            for name, parameter in zip(group["param_names"], group["params"], strict=True):
                yield name, parameter, optimiser


def _optimisers_for(parameters: dict[str, Tensor], recipe: Recipe) -> list[Optimizer]:
    named, decay = list(parameters.items()), recipe.weight_decay

    def adamw(tensors: list[tuple[str, Tensor]]) -> Optimizer:
        rate = recipe.learning_rate
        return torch.optim.AdamW(tensors, rate, recipe.betas, weight_decay=decay, fused=True)

    if recipe.muon_learning_rate is None:
        return [adamw(named)]
    updates = {name: tensor for name, tensor in named if name.startswith("layers.")}
    muon = Muon(list(updates.items()), recipe.muon_learning_rate, recipe.muon_momentum)
    return [muon, adamw([(name, tensor) for name, tensor in named if name not in updates])]


def parallel_map(
    workers: int, work: Callable[[Piece], Result], pieces: Sequence[Piece]
) -> Iterator[Result]:
    """Does the work on threads. Results keep their order, so sums over them are repeatable."""
    if workers == 1:
        yield from map(work, pieces)
        return
    with ThreadPoolExecutor(workers) as pool:
        yield from pool.map(work, pieces)
