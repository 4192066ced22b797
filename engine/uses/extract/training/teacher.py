"""A chat model writes documents from made-up records, so that their labels are known."""

import random
import time
from collections.abc import Callable

from engine.convert.training.teacher import complete, sampling
from engine.core.messages import Message
from engine.models.causal_lm import CausalLm
from engine.uses.extract.training.examples import FormExample
from engine.uses.extract.training.templates import Fact, templates

_BATCH = 48
_FACTS = 5
_LONGEST = 110  # of the teacher's tokens
_TEMPERATURE = 0.5
_SHOWN = [
    Message("system", "You write short business texts, in prose, and copy each fact exactly."),
    Message(
        "user",
        "Write a short delivery note.\ndriver: Ola Berg\ngoods: 6 oak doors\ndelivery day: 4 May",
    ),
    Message("assistant", "Good news: your 6 oak doors are coming on 4 May. Ola Berg will drive."),
]


def write_documents(
    teacher: CausalLm, seed: str, seconds: float, on_step: Callable[[], None]
) -> list[FormExample]:
    """One batch. A fact that the teacher left out or reworded is not asked for."""
    generator, records, prompts = random.Random(seed), [], []
    for template in generator.choices(templates(), k=max(4, min(_BATCH, int(seconds)))):
        _, facts = template.fill(generator)
        texts = [fact for fact in generator.sample(facts, len(facts)) if not fact.field.labels]
        given = [fact for fact in texts if fact.value is not None][:_FACTS]
        lines = "".join(f"\n{fact.field.name}: {fact.value}" for fact in given)
        request = Message("user", f"Write a short {template.kind}.{lines}")
        prompts.append(teacher.tokenizer.encode_chat([*_SHOWN, request]))
        records.append(given)
    choose = sampling(_TEMPERATURE, generator.getrandbits(63))
    answers = complete(teacher, prompts, _LONGEST, time.monotonic() + seconds, on_step, choose)
    documents = (teacher.tokenizer.decode(answer).strip() for answer in answers)
    return [
        FormExample.of(document, kept)
        for document, record in zip(documents, records, strict=True)
        if len(kept := _stated(document, record)) >= 3 and "[" not in document
    ]


def _stated(document: str, record: list[Fact]) -> list[Fact]:
    return [fact for fact in record if str(fact.value) in document]
