"""The set-up that every conversion of ModernBERT shares."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from engine.convert.training.job import Conversion, TrainingJob
from engine.convert.training.trainer import ExampleT, Recipe
from engine.models.encoder_weights import encoder_checkpoint, load_encoder
from engine.models.hub import model_folder
from engine.models.tokenizer import Tokenizer
from engine.models.trained.adapter_files import (
    Description,
    Training,
    read_description,
    save_adapter,
)
from engine.runtime.backends import backend_of
from engine.runtime.encoder import Encoder
from engine.runtime.lora import Lora

RecipeT = TypeVar("RecipeT", bound=Recipe)


class EncoderTraining(Generic[RecipeT, ExampleT]):
    """Opens the base model, starts or continues an adapter's description, and saves the result."""

    def __init__(
        self,
        base_name: str,
        conversion: Conversion,
        recipe: RecipeT,
        example: Callable[..., ExampleT],
        *,
        kind: str,
        window: int,
        defaults: Mapping[str, Any],
    ) -> None:
        """The recipe must have `rank` and `for_further_training()`.

        `example` is the dataclass of one example. The rest describes a new adapter.
        """
        conversion.refuse_other_loss()
        folder, self._base_name = model_folder(base_name), base_name
        self.checkpoint, self.tokenizer = encoder_checkpoint(folder, base_name), Tokenizer(folder)
        fingerprint = self.checkpoint.fingerprint
        chosen: Any = recipe
        if conversion.earlier:
            described = read_description(conversion.earlier)
            seed = len(described.trainings)
            chosen = replace(chosen.for_further_training(), rank=described.rank, seed=seed)
        else:
            described = Description(
                base_name, fingerprint, chosen.rank, window, [], kind, {**defaults}
            )
        self.recipe: RecipeT = chosen
        self._description = described
        cache_name = f"{fingerprint[:8]}-{kind}"
        self.job = TrainingJob(conversion, self.recipe, example, cache_name, described.trainings)

    @contextmanager
    def encoder(self) -> Iterator[Encoder]:
        """Loads the base model, and keeps it ready for training passes."""
        placement = self.job.conversion.placement
        with torch.no_grad():
            encoder = load_encoder(self.checkpoint, self.tokenizer, placement, lambda *_: None)
        encoder = backend_of(encoder.device).encoder(encoder, "training")
        with encoder.pass_context():
            yield encoder

    def save(
        self, lora: Lora, training: Training, extras: Mapping[str, Tensor] | None = None
    ) -> None:
        """Writes the adapter with this training added to its record, and removes the checkpoint."""
        trainings = [*self._description.trainings, training]
        description = replace(self._description, base_model=self._base_name, trainings=trainings)
        save_adapter(self.job.conversion.output, lora, description, extras)
        self.job.finish()
