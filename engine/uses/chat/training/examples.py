"""Training text without a data set: the model writes questions, then answers them."""

import random
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from engine.convert.training.teacher import complete, sampling
from engine.core.messages import Message
from engine.models.causal_lm import CausalLm
from engine.uses.chat.training.recipe import DrafterRecipe

# How the model's own questions begin. Repeats weight the mix toward code and maths.
_OPENINGS = (
    *("Write a function to", "Write a python function to") * 7,
    *("Write a Python function that", "Write a function that", "Develop a Python program"),
    *("Write a JavaScript function", "Write a program", "Implement", "Solve", "Solve for x:"),
    *("Calculate", "If a", "Explain", "Explain how", "Describe", "What is", "What are", "Why"),
    *("How do I", "How can", "Compare", "List", "Give me", "Write a short story", "Write a poem"),
    *("Write an email", "Write a", "Imagine you are", "Can you", "Suggest", "Translate", "", ""),
)
_QUESTION_TOKENS = 36
_QUESTION_TEMPERATURE = 0.9
_BRIEF_SHARE = 0.6  # are cut to one sentence: people say less than the model does


@dataclass(frozen=True)
class ChatExample:
    """A question, and the base model's own answer to it."""

    question: str
    prompt_ids: list[int]
    answer_ids: list[int]


def write_chat_examples(
    base: CausalLm,
    recipe: DrafterRecipe,
    known: Sequence[ChatExample],
    prompts: Sequence[str],
    seconds: float,
    on_step: Callable[[], None],
) -> list[ChatExample]:
    """One batch of new examples. Unused `prompts` fill up to half; the model asks the rest."""
    started = time.monotonic()
    generator = random.Random(f"{recipe.seed} {len(known)} {seconds}")
    asked = {example.question for example in known}
    # A short budget is better spent on a few whole answers than on many first words.
    batch = max(4, min(recipe.writing_batch, int(seconds)))
    unused = [prompt for prompt in dict.fromkeys(prompts) if prompt not in asked]
    questions = generator.sample(unused, min(len(unused), batch // 2))

    openings = generator.choices(_OPENINGS, k=batch - len(questions))
    starts = [base.tokenizer.encode_open_question(opening) for opening in openings]
    choose = sampling(_QUESTION_TEMPERATURE, generator.getrandbits(63))
    endings = complete(base, starts, _QUESTION_TOKENS, started + seconds / 2, on_step, choose)
    for opening, ending in zip(openings, endings, strict=True):
        question = opening + base.tokenizer.decode(ending)
        if ending[-1] not in base.tokenizer.end_ids:  # cut short: keep its whole sentences
            question = question[: max(map(question.rfind, ".?")) + 1] or question
        if generator.random() < _BRIEF_SHARE:
            question = re.split(r"(?<=[.?])\s", question, maxsplit=1)[0]
        questions.append(question.strip())

    encoded = {
        question: base.tokenizer.encode_chat([Message("user", question)])
        for question in questions
        if question and question not in asked
    }
    encoded = {q: ids for q, ids in encoded.items() if len(ids) <= recipe.longest_prompt}
    if not encoded:
        return []
    prompt_ids = list(encoded.values())
    answers = complete(base, prompt_ids, recipe.longest_answer, started + seconds, on_step)
    examples = [ChatExample(*fields) for fields in zip(encoded, prompt_ids, answers, strict=True)]
    generator.shuffle(examples)
    return [example for example in examples if len(example.answer_ids) > 1]
