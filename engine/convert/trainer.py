"""The optimiser's side of a conversion: steps, and checkpoints to resume from."""

import json
import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open

from engine.convert.examples import Example
from engine.convert.objective import (
    distillation_loss,
    draw_noised_windows,
    draw_windows,
    score_entropy_loss,
)
from engine.convert.recipe import Recipe
from engine.errors import PlaygroundError
from engine.files import write_atomically
from engine.models.adapter import lora_shapes
from engine.runtime.decoder import Decoder
from engine.runtime.lora import MASK_EMBEDDING, Lora

_MOMENTS = ("exp_avg", "exp_avg_sq")


@dataclass
class Tally:
    writing_seconds: float = 0.0
    training_seconds: float = 0.0
    steps: int = 0
    window_rows: int = 0
    examples_seen: int = 0


def new_lora(decoder: Decoder, recipe: Recipe) -> Lora:
    """An adapter that changes nothing yet; its mask is the mean embedding."""
    noise = torch.Generator().manual_seed(recipe.seed)
    tensors = {
        name: torch.randn(shape, generator=noise) / shape[1] ** 0.5
        if name.endswith(".a")
        else torch.zeros(shape)
        for name, shape in lora_shapes(decoder, recipe.rank).items()
    }
    tensors[MASK_EMBEDDING] = decoder.embedding.mean(0, dtype=torch.float32)
    return Lora(tensors)


class Trainer:
    def __init__(self, decoder: Decoder, lora: Lora, recipe: Recipe) -> None:
        self.decoder = decoder
        self.recipe = recipe
        self.tally = Tally()
        self.lora = lora.to(decoder.device, torch.float32)
        self._parameters = [tensor.requires_grad_() for tensor in self.lora.tensors.values()]
        self._head_weight = decoder.head.dense_weight()
        self._optimiser = torch.optim.AdamW(
            self._parameters, betas=recipe.betas, weight_decay=0.0, fused=True
        )

    def working_lora(self) -> Lora:
        """The float32 parameters in the decoder's own type."""
        return self.lora.to(self.decoder.device, self.decoder.dtype)

    @torch.enable_grad()
    def step(self, examples: Sequence[Example], share_done: float) -> None:
        recipe, tally = self.recipe, self.tally
        chance = random.Random(f"{recipe.seed} {tally.steps}")
        rows = 0
        while rows < recipe.rows_per_step:
            example = self._next_example(examples)
            student = self.decoder, self._head_weight, self.working_lora()
            if recipe.loss == "score-entropy":
                windows, times = draw_noised_windows(example, recipe, chance)
                loss = score_entropy_loss(*student, example, windows, times)
            else:
                windows = draw_windows(example, recipe, chance)
                loss = distillation_loss(*student, example, windows, recipe)
            (loss / recipe.rows_per_step).backward()
            rows += sum(len(window.tokens) for window in windows)
        torch.nn.utils.clip_grad_norm_(self._parameters, recipe.gradient_clip)
        warmup, decay = (
            (tally.steps + 1) / recipe.warmup_steps,
            (1 - share_done) / recipe.decay_share,
        )
        self._optimiser.param_groups[0]["lr"] = recipe.learning_rate * min(1.0, warmup, decay)
        self._optimiser.step()
        self._optimiser.zero_grad()
        tally.steps += 1
        tally.window_rows += rows

    def _next_example(self, examples: Sequence[Example]) -> Example:
        epoch, place = divmod(self.tally.examples_seen, len(examples))
        self.tally.examples_seen += 1
        order = random.Random(f"{self.recipe.seed} {epoch} {len(examples)}")
        return order.sample(examples, len(examples))[place]

    def save(self, path: Path) -> None:
        tensors = {}
        for name, parameter in self.lora.tensors.items():
            tensors[name] = parameter.detach().cpu()
            if state := self._optimiser.state.get(parameter):
                tensors |= {f"{name}.{moment}": state[moment].cpu() for moment in _MOMENTS}
        metadata = {"tally": json.dumps(asdict(self.tally))}
        write_atomically(path, safetensors.torch.save(tensors, metadata))

    @torch.no_grad()
    def restore(self, path: Path) -> None:
        try:
            with safe_open(path, "pt") as file:
                self.tally = Tally(**json.loads(file.metadata()["tally"]))
                for name, parameter in self.lora.tensors.items():
                    parameter.copy_(file.get_tensor(name))
                    if self.tally.steps:
                        state = {m: file.get_tensor(f"{name}.{m}") for m in _MOMENTS}
                        state["step"] = torch.tensor(float(self.tally.steps))
                        self._optimiser.state[parameter] = {
                            key: value.to(parameter.device, copy=True)
                            for key, value in state.items()
                        }
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise PlaygroundError(
                f"The checkpoint {path} is damaged. Delete it to start this conversion afresh."
            ) from error
