"""Trains the proofreading adapter on clean text. The mistakes are made as it goes."""

import ast
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from engine.convert.training.encoder import EncoderTraining
from engine.convert.training.job import Conversion, TrainingMethod, split_examples
from engine.core.errors import PlaygroundError
from engine.core.files import read_text
from engine.core.prompts import Task, read_tasks
from engine.models.encoder_weights import ENCODER_TYPE
from engine.models.trained.adapter_files import DESCRIPTION_FILE, WEIGHTS_FILE, Training
from engine.runtime.lora import Lora
from engine.uses.proofread import MOST_STEPS
from engine.uses.proofread.adapter import KIND, adapter_shapes, read_adapter
from engine.uses.proofread.text.lexicon import LEXICON_FILE, Lexicon, shipped_lexicon
from engine.uses.proofread.text.units import PROSE, WINDOW_UNITS, split_units
from engine.uses.proofread.training.examples import Passage, passages_of
from engine.uses.proofread.training.trainer import ProofreadingRecipe, ProofreadingTrainer

# With more steps than these, little changes: most texts need two or three.
DEFAULTS = {"sampler": "threshold", "threshold": 0.4, "steps": 8}
_HELD_OUT = 240
_TABLE_ENDINGS = (".jsonl", ".json", ".csv", ".tsv", ".xlsx", ".xls", ".ods")
_JARGON_FREQUENCY = 3.5  # on the Zipf scale: common enough to be suggested


def train_proofreader(base_name: str, conversion: Conversion) -> Training:
    """Trains one for this masked LM. Of the text, only its words are saved with it."""
    passages = [passage for text in conversion.prompts for passage in passages_of(text)]
    if len(passages) < 2:
        raise PlaygroundError(
            "A proofreader learns from clean text. Give --prompts a file of it, with at least a "
            "few paragraphs or functions."
        )
    setup = EncoderTraining(
        base_name, conversion, ProofreadingRecipe(), Passage, kind=KIND,
        window=max(most for _, most in WINDOW_UNITS.values()),
        defaults=DEFAULTS | {"max_tokens": MOST_STEPS, "block_length": MOST_STEPS},
    )  # fmt: skip
    learnt, held_out = split_examples(passages, _HELD_OUT)
    if earlier := conversion.earlier:
        lora = read_adapter(earlier, setup.checkpoint, base_name)
        lexicon = with_jargon(Lexicon.read(earlier / LEXICON_FILE), passages)
        others = [passage for text in _library_texts() for passage in passages_of(text)]
        learnt += random.Random(0).choices(others, k=len(learnt) // 2) if others else []
    else:
        shapes = adapter_shapes(setup.checkpoint.config, setup.recipe.rank)
        lora, lexicon = Lora.untrained(shapes, setup.recipe.seed), shipped_lexicon()
    with setup.encoder() as encoder:
        trainer = ProofreadingTrainer(encoder, setup.tokenizer, lora, lexicon, setup.recipe)
        setup.job.start(trainer)
        training = setup.job.train(0, (learnt, held_out))
    lexicon.save(conversion.output / LEXICON_FILE)
    setup.save(trainer.lora, training)
    return training


def with_jargon(lexicon: Lexicon, passages: Sequence[Passage]) -> Lexicon:
    """The lexicon with the words and names that stand in these passages more than once."""
    counts: dict[str, Counter[str]] = {name: Counter() for name in (PROSE, *lexicon.names)}
    for passage in passages:
        units = split_units(passage.text, passage.language)
        counts[passage.language].update(unit.word for unit in units if unit.kind == "word")
    lower_counts = Counter(word.lower() for word in counts[PROSE].elements())
    new = {word for word in counts[PROSE] if lower_counts[word.lower()] > 1 and word.isalpha()}
    new = {word for word in new if word.lower() not in lexicon.words}
    proper = sorted(word for word in new if word.lower() not in new)
    return replace(
        lexicon,
        words=lexicon.words | {word.lower(): _JARGON_FREQUENCY for word in sorted(new)},
        capitals=[*lexicon.capitals, *proper],
        only_capitals=[*lexicon.only_capitals, *map(str.lower, proper)],
        misspellings={k: v for k, v in lexicon.misspellings.items() if lower_counts[k] < 2},
        names={
            language: [*dict.fromkeys([*names, *(n for n, c in counts[language].items() if c > 1)])]
            for language, names in lexicon.names.items()
        },
    )


def _library_texts() -> Iterator[str]:
    """Short functions and docstrings of Python's own, so that further training forgets neither."""
    for name in ("calendar", "difflib", "heapq", "shutil", "statistics", "textwrap", "turtle"):
        path = Path(ast.__file__).with_name(f"{name}.py")
        for node in ast.parse(read_text(path)).body if path.is_file() else ():
            if isinstance(node, ast.FunctionDef) and (docstring := ast.get_docstring(node)):
                yield " ".join(docstring.partition("\n\n")[0].split())
                node.body = node.body[1:] or [ast.Pass()]
                yield ast.unparse(node)


METHOD = TrainingMethod(
    train=train_proofreader,
    model_type=ENCODER_TYPE,
    adapter_kind=KIND,
    needs_mode=True,
    files=(DESCRIPTION_FILE, WEIGHTS_FILE, LEXICON_FILE),
    read_prompts=lambda path, _: (
        read_tasks(path)
        if path.suffix.lower() in _TABLE_ENDINGS
        else [Task(read_text(path, 10**8))]
    ),
)
