"""Converts a masked LM: a teacher writes short pieces, and an adapter learns to denoise them."""

import json
import lzma
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path

import torch

from engine.convert.training.job import Conversion, TrainingJob
from engine.core.errors import PlaygroundError
from engine.core.files import write_atomically
from engine.models.causal_lm import CausalLm, load_causal_lm
from engine.models.encoder_weights import encoder_checkpoint, load_encoder
from engine.models.hub import model_folder
from engine.models.tokenizer import Tokenizer
from engine.models.trained.adapter_files import (
    WRITING_DEFAULTS,
    Description,
    Training,
    read_description,
)
from engine.runtime.backends import backend_of
from engine.runtime.lora import Lora
from engine.uses.writing.adapter import (
    MaskedAdapter,
    masked_adapter_shapes,
    read_masked_adapter,
)
from engine.uses.writing.training.examples import WritingExample, batch_size_for, write_short_pieces
from engine.uses.writing.training.trainer import MaskedRecipe, MaskedTrainer

# The curriculum's examples travel with the adapter, so that training can go on anywhere.
EXAMPLES_FILE = "examples.jsonl.xz"


def train_masked_adapter(base_name: str, conversion: Conversion) -> Training:
    """Trains a whole-canvas adapter for this masked LM, and saves it."""
    conversion.refuse_other_loss()
    folder = model_folder(base_name)
    checkpoint, tokenizer = encoder_checkpoint(folder, base_name), Tokenizer(folder)
    recipe, fingerprint = MaskedRecipe(), checkpoint.fingerprint
    if earlier := conversion.earlier:
        description, adapter = (
            read_description(earlier),
            read_masked_adapter(earlier, checkpoint, base_name),
        )
        recipe = replace(
            recipe.for_further_training(), rank=description.rank, seed=len(description.trainings)
        )
    else:
        description = Description(
            base_name,
            fingerprint,
            recipe.rank,
            recipe.longest_canvas,
            [],
            "masked",
            WRITING_DEFAULTS,
        )
        lora = Lora.untrained(masked_adapter_shapes(checkpoint.config, recipe.rank), recipe.seed)
        adapter = MaskedAdapter(lora, torch.empty(0, dtype=torch.int64))

    job = TrainingJob(conversion, recipe, WritingExample, fingerprint, description.trainings)
    if earlier:
        known = set(job.file.examples)
        job.file.add([example for example in _read_examples(earlier) if example not in known])
    with torch.no_grad():
        encoder = load_encoder(checkpoint, tokenizer, conversion.placement, lambda *_: None)
    encoder = backend_of(encoder.device).encoder(encoder, "training")
    with encoder.pass_context():
        job.start(trainer := MaskedTrainer(encoder, tokenizer, adapter, recipe))
        job.write(_Teacher(recipe, conversion, job.file.examples), recipe.teacher)
        training = job.train(trainer.widen_vocabulary(job.file.examples))

    own = set(conversion.prompts)  # an adapter is shared, so they and their texts stay out of it
    kept = (example for example in job.file.examples if example.request not in own)
    lines = "".join(json.dumps(asdict(example)) + "\n" for example in kept)
    write_atomically(conversion.output / EXAMPLES_FILE, lzma.compress(lines.encode()))
    trainings = [*description.trainings, training]
    trainer.adapter.save(
        conversion.output, replace(description, base_model=base_name, trainings=trainings)
    )
    job.finish()
    return training


class _Teacher:
    """Writes batches of examples. The user's requests fill every other one, while they last."""

    def __init__(
        self, recipe: MaskedRecipe, conversion: Conversion, known: Sequence[WritingExample]
    ) -> None:
        self._recipe, self._placement, self._known = recipe, conversion.placement, known
        asked = {example.request for example in known}
        self._requests = [own for own in dict.fromkeys(conversion.prompts) if own not in asked]
        self._batches = 0

    @cached_property
    def _model(self) -> CausalLm:
        """Loaded when first needed, which a resumed training may never do."""
        return load_causal_lm(self._recipe.teacher, self._placement, packed=True)

    def __call__(self, seconds: float, on_step: Callable[[], None]) -> list[WritingExample]:
        self._batches += 1
        size = batch_size_for(seconds) if self._batches % 2 else 0
        requests, self._requests = self._requests[:size], self._requests[size:]
        seed = f"{self._recipe.seed} {len(self._known)} {self._batches}"
        return write_short_pieces(self._model, requests, seed, seconds, on_step)


def _read_examples(folder: Path) -> list[WritingExample]:
    path = folder / EXAMPLES_FILE
    try:
        lines = lzma.decompress(path.read_bytes()).splitlines() if path.exists() else []
        return [WritingExample(**json.loads(line)) for line in lines]
    except (lzma.LZMAError, ValueError, TypeError) as error:
        raise PlaygroundError(f"{path} is damaged. Restore it, or delete it.") from error
