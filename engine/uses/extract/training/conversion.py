"""Trains the extraction adapter, on made-up documents and on the user's labelled ones."""

from functools import cache

from engine.convert.training.encoder import EncoderTraining
from engine.convert.training.job import Conversion, TrainingMethod, split_examples
from engine.core.errors import PlaygroundError, notices
from engine.core.prompts import Task, read_tasks
from engine.models.causal_lm import load_causal_lm
from engine.models.encoder_weights import ENCODER_TYPE
from engine.models.tokenizer import Tokenizer
from engine.models.trained.adapter_files import (
    Training,
)
from engine.runtime.lora import Lora
from engine.uses.extract.adapter import (
    extraction_adapter_shapes,
    read_extraction_adapter,
)
from engine.uses.extract.fields import LONGEST_DOCUMENT, field_names, known_values
from engine.uses.extract.layout import FormLayout
from engine.uses.extract.training.examples import FormExample
from engine.uses.extract.training.teacher import write_documents
from engine.uses.extract.training.templates import Fact
from engine.uses.extract.training.trainer import ExtractionRecipe, ExtractionTrainer

EXTRACTION_DEFAULTS = {
    "sampler": "threshold",
    "threshold": 0.9,
    "steps": 2,
    "max_tokens": 16,
    "block_length": 16,
}
_KIND = "extraction"
_HELD_OUT = 80
_MOST_UNFOUND = 0.05  # of a file's values; more than that, and it is labelled in another way


def train_extraction_adapter(base_name: str, conversion: Conversion) -> Training:
    """Trains one for this masked LM, and saves it. The user's documents are not saved with it."""
    setup = EncoderTraining(
        base_name, conversion, ExtractionRecipe(), FormExample,
        kind=_KIND, window=LONGEST_DOCUMENT, defaults=EXTRACTION_DEFAULTS,
    )  # fmt: skip
    recipe, job, tokenizer = setup.recipe, setup.job, setup.tokenizer
    labelled = _labelled_examples(conversion, tokenizer)
    if conversion.earlier:
        lora = read_extraction_adapter(conversion.earlier, setup.checkpoint, base_name)
    else:
        shapes = extraction_adapter_shapes(setup.checkpoint.config, recipe.rank)
        lora = Lora.untrained(shapes, recipe.seed)

    teacher = cache(lambda: load_causal_lm(recipe.teacher, conversion.placement, packed=True))
    with setup.encoder() as encoder:
        job.start(trainer := ExtractionTrainer(encoder, tokenizer, lora, recipe))
        if recipe.writing_share:
            job.write(
                lambda seconds, on_step: write_documents(
                    teacher(), str(job.seconds), seconds, on_step
                ),
                recipe.teacher,
            )
            teacher.cache_clear()
        # The user's own documents say most about how well it will serve them.
        learnt, held_out = split_examples(labelled or job.file.examples, _HELD_OUT)
        learnt += job.file.examples if labelled else []
        training = job.train(0, (learnt, held_out))
    setup.save(trainer.lora, training)
    return training


METHOD = TrainingMethod(
    train=train_extraction_adapter,
    model_type=ENCODER_TYPE,
    adapter_kind=_KIND,
    needs_mode=True,
    options=("fields",),
    read_prompts=lambda path, options: read_tasks(path, field_names(options.get("fields"))),
)


def _labelled_examples(conversion: Conversion, tokenizer: Tokenizer) -> list[FormExample]:
    """The rows of --prompts. Whatever cannot be learnt from is refused before any training."""
    examples, unfound = [], []
    for number, task in enumerate(conversion.tasks, 1):
        place = f"Document {number:,}"
        try:
            examples.append(
                example := _example_of(task, conversion.options.get("fields"), tokenizer)
            )
        except PlaygroundError as error:
            raise PlaygroundError(f"{place}: {error}") from error
        layout = FormLayout(tokenizer, example.document, example.form)
        unfound += [
            f"{place} gives {fact.field.name[:60]!r} as {str(fact.value)[:60]!r}"
            for index, fact in enumerate(example.facts)
            if fact.value is not None and not layout.spans_of(index, fact.value)
        ]
    if unfound:
        problem = (
            f"{len(unfound):,} values are not their document's own words or one of their field's "
            f"labels. {unfound[0]}."
        )
        if len(unfound) > _MOST_UNFOUND * sum(len(example.values) for example in examples):
            raise PlaygroundError(
                f"{problem} Copy each value as it is written, and give a choice's labels in "
                "--fields, such as 'urgency: low|high'."
            )
        notices.warning(f"{problem} Those are left out.")
    return examples


def _example_of(task: Task, fields: str | None, tokenizer: Tokenizer) -> FormExample:
    known = known_values(task.answer, fields)
    if not known:
        raise PlaygroundError(
            'it has no values to learn from. Give it an "answer" such as {"total": "$40"}, or a '
            "column for each of --fields."
        )
    if tokenizer.is_longer_than(task.prompt, LONGEST_DOCUMENT):
        raise PlaygroundError(f"it has over {LONGEST_DOCUMENT:,} tokens. Shorten it.")
    return FormExample.of(task.prompt, [Fact(*pair) for pair in known.items()], is_own=True)
