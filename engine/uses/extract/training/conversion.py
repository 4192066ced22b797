"""Trains the extraction adapter, on made-up documents and on the user's labelled ones."""

import random
import re
from dataclasses import replace

from engine.checks.numerals import read_numerals
from engine.convert.training.encoder import EncoderTraining
from engine.convert.training.job import Conversion, TrainingMethod, split_examples
from engine.core.errors import PlaygroundError, notices
from engine.core.prompts import Task, read_tasks
from engine.models.encoder_weights import ENCODER_TYPE
from engine.models.tokenizer import Tokenizer
from engine.models.trained.adapter_files import (
    Training,
    read_description,
)
from engine.runtime.lora import Lora
from engine.uses.extract.adapter import (
    edition_of,
    extraction_adapter_shapes,
    read_extraction_adapter,
)
from engine.uses.extract.fields import FormField, Value, blanks_of, field_names, known_values
from engine.uses.extract.layout import FormLayout
from engine.uses.extract.training.examples import FormExample, made_up
from engine.uses.extract.training.templates import Fact
from engine.uses.extract.training.trainer import ExtractionRecipe, ExtractionTrainer, right_spans

EXTRACTION_DEFAULTS = {
    "sampler": "threshold",
    "threshold": 0.9,
    "steps": 2,
    "max_tokens": 16,
    "block_length": 16,
}
_KIND = "extraction"
_HELD_OUT = 24
_LONGEST_EXAMPLE = 1500  # tokens; training reads a document whole
_MOST_UNFOUND = 0.05  # of a file's values; more than that, and it is labelled in another way


def train_extraction_adapter(base_name: str, conversion: Conversion) -> Training:
    """Trains one for this masked LM, and saves it. The user's documents are not saved with it."""
    setup = EncoderTraining(
        base_name, conversion, ExtractionRecipe(), FormExample,
        kind=_KIND, window=ExtractionRecipe.window, defaults=EXTRACTION_DEFAULTS,
    )  # fmt: skip
    recipe, job, tokenizer = setup.recipe, setup.job, setup.tokenizer
    if conversion.earlier:
        earlier = read_description(conversion.earlier)
        recipe = job.recipe = replace(recipe, edition=edition_of(earlier), window=earlier.window)
        lora = read_extraction_adapter(conversion.earlier, setup.checkpoint, base_name)
    else:
        shapes = extraction_adapter_shapes(setup.checkpoint.config, recipe.rank)
        lora = Lora.untrained(shapes, recipe.seed)

    labelled = _labelled_examples(conversion, tokenizer, recipe.edition)
    with setup.encoder() as encoder:
        job.start(trainer := ExtractionTrainer(encoder, tokenizer, lora, recipe))
        # The user's own documents say most about how well it will serve them.
        learnt, held_out = split_examples(labelled, _HELD_OUT)
        held_out = held_out or [made_up(random.Random(n)) for n in range(_HELD_OUT)]
        training = job.train(0, (learnt, held_out))
    setup.save(trainer.lora, training)
    return training


METHOD = TrainingMethod(
    train=train_extraction_adapter,
    model_type=ENCODER_TYPE,
    adapter_kind=_KIND,
    needs_mode=True,
    options=("fields",),
    read_prompts=lambda path, options: read_tasks(
        path, field_names(options.get("fields")), options["column"]
    ),
)


def _labelled_examples(
    conversion: Conversion, tokenizer: Tokenizer, edition: int
) -> list[FormExample]:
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
        layout = FormLayout(tokenizer, example.document, example.blanks, edition)
        unfound += [
            f"{place} gives {fact.field.name[:60]!r} as {str(fact.value)[:60]!r}"
            for index, fact in enumerate(example.facts)
            if right_spans(layout, index, fact) is None
        ]
    if unfound:
        problem = (
            f"{len(unfound):,} values are not their document's own words or one of their field's "
            f"labels. {unfound[0]}."
        )
        if len(unfound) > _MOST_UNFOUND * sum(len(example.facts) for example in examples):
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
    if tokenizer.is_longer_than(task.prompt, _LONGEST_EXAMPLE):
        raise PlaygroundError(f"it has over {_LONGEST_EXAMPLE:,} tokens. Shorten it.")
    facts = [
        fact for field, value in known.items() for fact in _facts_of(task.prompt, field, value)
    ]
    return FormExample.of(task.prompt, facts)


def _facts_of(document: str, field: FormField, value: Value) -> list[Fact]:
    """Rows give a fact for each column. A cell is looked for beside its row's longest text."""
    if not (field.columns and isinstance(value, list)):
        return [Fact(field, value)]
    numerals, taken, after = read_numerals(document), set[tuple[int, int]](), 0
    found: dict[str, list[tuple[int, int]]] = {column.name: [] for column in field.columns}

    def spans_of(cell: object) -> list[tuple[int, int]]:
        spans = [span for span, numeral in numerals.items() if numeral.value == cell]
        if isinstance(cell, str):
            spans = [m.span() for m in re.finditer(rf"(?<!\w){re.escape(cell)}(?!\w)", document)]
        return [span for span in spans if span not in taken]

    def distance(span: tuple[int, int]) -> tuple[int, int]:
        between = document[min(span[0], after) : max(span[0], after)]
        return between.count("\n"), len(between)

    for row in value:
        cells = {name: cell for name, cell in row.items() if cell is not None}
        longest = max(cells.values(), key=lambda c: (isinstance(c, str), len(str(c))), default="")
        after = next((start for start, _ in spans_of(longest) if start >= after), after)
        for name, cell in cells.items():
            # A cell that is not there gets an empty span, and is reported as not found.
            found[name].append(span := min(spans_of(cell), key=distance, default=(0, 0)))
            taken.add(span)
    return [
        Fact(
            blank,
            [r[blank.name] for r in value if r[blank.name] is not None],
            tuple(found[blank.name]),
        )
        for blank in blanks_of([field])
    ]
