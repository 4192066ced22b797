"""Training text without a data set: a small chat model, the teacher, writes short pieces."""

import random
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from torch import Tensor

from engine.convert.training.teacher import Choose, complete, sampling
from engine.core.messages import Message
from engine.measure.sweep.quality import word_stems
from engine.models.causal_lm import CausalLm
from engine.uses.writing.training.curriculum import curriculum

_SYSTEM = Message("system", "You write short, simple prose.")
_BATCH = 64  # texts of one kind, after one sample. Larger batches make for less variety.
_TEMPERATURE = 0.55  # docs/converting.md says how a cooler teacher fared
_LONGEST = 124  # of the teacher's tokens
_SHORTEST = 20
_NO_REPEAT = 4  # the teacher never writes the same run of this many tokens twice
_SENTENCE_ENDS = (".", "!", "?", '."', '!"')
_NOT_PROSE = re.compile(r"[\[\]*#_<>|]|\d\. |sentence|\bAI assistant|^(Sure|Here|I'm sorry)", re.I)


@dataclass(frozen=True)
class WritingExample:
    """A request as a user might put it, and the text that answers it."""

    request: str
    text: str


def batch_size_for(seconds: float) -> int:
    """A short budget is better spent on a few whole texts than on many first words."""
    return max(4, min(_BATCH, int(seconds)))


def write_short_pieces(
    teacher: CausalLm,
    requests: Sequence[str],
    seed: str,
    seconds: float,
    on_step: Callable[[], None],
) -> list[WritingExample]:
    """One batch of examples: for these requests or, with none, for one kind in the curriculum."""
    generator, course = random.Random(seed), curriculum()
    if requests:
        chats = [[_SYSTEM, Message("user", request)] for request in requests]
    else:
        kind = course.draw_kind(generator)
        sample = generator.choice(kind.samples)
        shown = [
            _SYSTEM,
            Message("user", kind.instruction.format(sample.topic)),
            Message("assistant", sample.text),
        ]
        topics = [course.draw_topic(kind, generator) for _ in range(batch_size_for(seconds))]
        chats = [[*shown, Message("user", kind.instruction.format(topic))] for topic in topics]
        requests = [generator.choice(kind.phrasings).format(topic) for topic in topics]
    prompts = [teacher.tokenizer.encode_chat(chat) for chat in chats]
    choose = _without_repeats(sampling(_TEMPERATURE, generator.getrandbits(63)))
    answers = complete(teacher, prompts, _LONGEST, time.monotonic() + seconds, on_step, choose)
    return [
        WritingExample(request, text)
        for request, answer in zip(requests, answers, strict=True)
        if len(answer) >= _SHORTEST
        and (text := tidy(teacher.tokenizer.decode(answer)))
        and keeps_to_request(request, text)
    ]


def tidy(written: str) -> str | None:
    """The text up to its last whole sentence, or None if it is not plain prose or verse."""
    text = re.sub(r" *\n\n\s*", " ", written.strip())
    text = re.sub(r" *\n *", "\n", text)
    if text.startswith('"') and text.endswith('"') and text.count('"') == 2:
        text = text[1:-1]
    end = max((text.rfind(mark) + len(mark) for mark in _SENTENCE_ENDS if mark in text), default=0)
    text = text[:end]
    return text if text and not _NOT_PROSE.search(text) and text.count('"') % 2 == 0 else None


def keeps_to_request(request: str, text: str) -> bool:
    """False if the text strays from its topic, or borrows from a sample shown to the teacher."""
    asked, written = word_stems(request) - _template_stems(), word_stems(text)
    borrowed = (written - asked) & _sample_stems()
    return not borrowed and 2 * len(asked & written) >= min(len(asked), 6)


@cache
def _template_stems() -> set[str]:
    """The words of a request that say what kind of text is wanted, and not what it is about."""
    kinds = curriculum().kinds.values()
    return word_stems(" ".join(phrasing for kind in kinds for phrasing in kind.phrasings))


@cache
def _sample_stems() -> set[str]:
    return word_stems(" ".join(curriculum().sample_names))


def _without_repeats(choose: Choose) -> Choose:
    """A student copies its teacher's repetition and makes it worse, so none is allowed."""

    def choose_anew(logits: Tensor, written: Sequence[list[int]]) -> Tensor:
        for row, ids in enumerate(written):
            tail = ids[1 - _NO_REPEAT :]
            for start in range(len(ids) - len(tail)):
                if ids[start : start + len(tail)] == tail:
                    logits[row, ids[start + len(tail)]] = -1e4
        return choose(logits, written)

    return choose_anew
