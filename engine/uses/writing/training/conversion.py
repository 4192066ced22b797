"""Converts a masked LM: a teacher writes short pieces, and an adapter learns to denoise them."""

import json
import lzma
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import torch

from engine.convert.training.encoder import EncoderTraining
from engine.convert.training.job import Conversion, TrainingMethod
from engine.core.errors import PlaygroundError
from engine.core.files import write_atomically
from engine.models.causal_lm import CausalLm, load_causal_lm
from engine.models.encoder_weights import ENCODER_TYPE
from engine.models.trained.adapter_files import (
    DESCRIPTION_FILE,
    WEIGHTS_FILE,
    Training,
)
from engine.runtime.lora import Lora
from engine.uses.writing import ADAPTER_KIND, WRITING_DEFAULTS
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
    recipe = MaskedRecipe()
    setup = EncoderTraining(
        base_name, conversion, recipe, WritingExample,
        kind=ADAPTER_KIND, window=recipe.longest_canvas, defaults=WRITING_DEFAULTS,
    )  # fmt: skip
    recipe, job = setup.recipe, setup.job
    if earlier := conversion.earlier:
        adapter = read_masked_adapter(earlier, setup.checkpoint, base_name)
        known = set(job.file.examples)
        job.file.add([example for example in _read_examples(earlier) if example not in known])
    else:
        shapes = masked_adapter_shapes(setup.checkpoint.config, recipe.rank)
        adapter = MaskedAdapter(Lora.untrained(shapes, recipe.seed), torch.empty(0).long())

    with setup.encoder() as encoder:
        job.start(trainer := MaskedTrainer(encoder, setup.tokenizer, adapter, recipe))
        job.write(_Teacher(recipe, conversion, job.file.examples), recipe.teacher)
        training = job.train(trainer.widen_vocabulary(job.file.examples))

    private = set(conversion.prompts)  # an adapter gets shared, so the user's texts stay out of it
    kept = (example for example in job.file.examples if example.request not in private)
    lines = "".join(json.dumps(asdict(example)) + "\n" for example in kept)
    write_atomically(conversion.output / EXAMPLES_FILE, lzma.compress(lines.encode()))
    setup.save(trainer.adapter.lora, training, trainer.adapter.extras)
    return training


METHOD = TrainingMethod(
    train=train_masked_adapter,
    model_type=ENCODER_TYPE,
    adapter_kind=ADAPTER_KIND,
    files=(DESCRIPTION_FILE, WEIGHTS_FILE, EXAMPLES_FILE),
)


class _Teacher:
    """Writes batches of examples. The user's requests fill every other one, while they last."""

    def __init__(
        self, recipe: MaskedRecipe, conversion: Conversion, known: Sequence[WritingExample]
    ) -> None:
        self._recipe, self._placement, self._known = recipe, conversion.placement, known
        asked = {example.request for example in known}
        self._requests = [text for text in dict.fromkeys(conversion.prompts) if text not in asked]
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
