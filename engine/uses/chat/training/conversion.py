"""Converts a chat model: it writes its own examples, and an adapter learns to draft them."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from torch import Tensor

from engine.convert.training.job import Conversion, TrainingJob, TrainingMethod, split_examples
from engine.core.errors import PlaygroundError
from engine.models.causal_lm import load_causal_lm
from engine.models.trained.adapter_files import (
    Description,
    Training,
    read_description,
    save_adapter,
)
from engine.runtime.backends import backend_of
from engine.uses.chat.adapter import BUILTIN_ADAPTER, picker_extras, picker_tensors, read_lora
from engine.uses.chat.training.examples import ChatExample, write_chat_examples
from engine.uses.chat.training.picking import fit_picker
from engine.uses.chat.training.recipe import DrafterRecipe
from engine.uses.chat.training.trainer import DrafterTrainer, new_lora

# These share the built-in model's tokenizer, so its picker and its answers can start them off.
_BUILTIN_KIN = "HuggingFaceTB/SmolLM2-"


def train_drafter(base_name: str, conversion: Conversion) -> Training:
    """Trains an adapter for this chat model, and saves it."""
    base = load_causal_lm(base_name, conversion.placement)
    if not base.tokenizer.has_chat_template:
        raise PlaygroundError(f"{base_name} has no chat template. Choose an instruct model.")

    matrices = [matrix for layer in base.decoder.layers for matrix in layer.projections.values()]
    recipe = DrafterRecipe(loss=conversion.loss).for_weights(sum(m.shape.numel() for m in matrices))
    if earlier := conversion.earlier:
        description = read_description(earlier)
        lora = read_lora(earlier, description, base)
        picker: Mapping[str, Tensor] = picker_tensors(earlier)
        recipe = replace(recipe, rank=description.rank, seed=len(description.trainings))
    else:
        widest = max(recipe.window_widths)
        description = Description(base_name, base.fingerprint, recipe.rank, widest, [])
        lora = new_lora(base.decoder, recipe)
        picker = picker_tensors(BUILTIN_ADAPTER) if base_name.startswith(_BUILTIN_KIN) else {}

    job = TrainingJob(conversion, recipe, ChatExample, base.fingerprint, description.trainings)
    examples = job.file.examples
    trainee = backend_of(base.decoder.device).decoder(base.decoder, "training")
    base = replace(
        base, decoder=backend_of(base.decoder.device).decoder(base.decoder, "wide passes")
    )

    def write_batch(seconds: float, on_step: Callable[[], None]) -> list[ChatExample]:
        return write_chat_examples(base, recipe, examples, conversion.prompts, seconds, on_step)

    with trainee.pass_context():
        job.start(trainer := DrafterTrainer(trainee, lora, recipe, base.decoder))
        job.write(write_batch, base_name)
        training = job.train(sum(len(example.answer_ids) for example in examples))
        learnt, notes = split_examples(examples)[0], trainer.extra_state()
        picker = fit_picker(learnt, notes, recipe, picker, set(conversion.prompts))

    trainings = [*description.trainings, training]
    description = replace(description, base_model=base_name, trainings=trainings)
    save_adapter(conversion.output, trainer.lora, description, picker_extras(picker))
    job.finish()
    return training


METHOD = TrainingMethod(train=train_drafter, model_type=None, adapter_kind="drafter")
