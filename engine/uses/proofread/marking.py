"""How a sweep marks a proofread text, whichever model wrote it."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from rapidfuzz.distance import Levenshtein

from engine.core.prompts import Task
from engine.core.runs import Run
from engine.core.settings import Settings
from engine.uses.proofread.text.language import first_fault, grammar_of, language_of
from engine.uses.proofread.text.units import PROSE
from engine.uses.use import Score

_LONGEST_NGRAM = 4
_TREEBANK_TOKEN = re.compile(r"can(?=not\b)|\w+(?=n't)|n't|'\w+|\w+(?:[-./]\w+)*|\.+|--|``|''|\S")


def right_answers(task: Task) -> list[str]:
    """A prompt with no known answer is taken to be sound."""
    return [task.answer, *task.other_answers] if task.answer else [task.prompt]


def gleu_counts(source: str, text: str, references: Sequence[str]) -> list[float]:
    """What GLEU (Napoles et al. 2016, arXiv 1605.02592) sums over a corpus.

    That is the two lengths, and for each size of n-gram its matches and its total. The paper
    averages over random draws of a reference, and this takes each count's mean over them.
    """
    given, written = _TREEBANK_TOKEN.findall(source), _TREEBANK_TOKEN.findall(text)
    rows = []
    for reference in map(_TREEBANK_TOKEN.findall, references):
        rows.append(row := [len(written), len(reference)])
        for size in range(1, _LONGEST_NGRAM + 1):
            old, new, right = (_ngrams(words, size) for words in (given, written, reference))
            wrong = Counter({ngram: count for ngram, count in old.items() if ngram not in right})
            row += [max((new & right).total() - (new & wrong).total(), 0), new.total()]
    return [fmean(column) for column in zip(*rows, strict=True)]


def gleu(counts: Sequence[float]) -> float:
    """From 0 to 1: n-grams that a reference has count for it, and mistakes that remain against."""
    if not all(counts):
        return 0.0
    length, reference_length, *ngrams = counts
    precisions = (matches / total for matches, total in zip(ngrams[::2], ngrams[1::2], strict=True))
    return math.exp(min(0, 1 - reference_length / length) + fmean(map(math.log, precisions)))


def _ngrams(words: Sequence[str], size: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(words[skip:] for skip in range(size)), strict=False))


def _gleu_of(run: Run, task: Task, settings: Settings) -> list[float] | None:
    if not task.answer or language_of(task.prompt) != PROSE:
        return None
    return gleu_counts(run.messages[-1].content, run.text, right_answers(task))


def _wrong_words(run: Run, task: Task, settings: Settings) -> list[float]:
    """The words that differ from the nearest right answer, and how many that has."""
    answers = (answer.split() for answer in right_answers(task))
    return min([Levenshtein.distance(run.text.split(), words), len(words)] for words in answers)


def _is_exact(run: Run, task: Task, settings: Settings) -> bool:
    return run.text.strip() in map(str.strip, right_answers(task))


def _parses(run: Run, task: Task, settings: Settings) -> bool | None:
    code = right_answers(task)[0]
    if (language := language_of(code)) == PROSE:
        return None
    return not first_fault(run.text, grammar_of(code, language))


SCORES = {
    "words_right": Score(
        "Words right",
        "The share of words that are as in the right answer. A prompt with no answer is taken to "
        "be sound, so there every edit counts against it.",
        _wrong_words,
        lambda share: f"{share:.1%} of words right",
        pooled=lambda counts: max(1 - counts[0] / max(counts[1], 1), 0.0),
    ),
    "exactly_right": Score(
        "Exactly right",
        "The share of texts that are the right answer, character for character.",
        _is_exact,
        lambda is_right: "exactly right" if is_right else "not exactly right",
    ),
    "gleu": Score(
        "GLEU",
        "How near the texts are to people's corrections, over all of them together.",
        _gleu_of,
        lambda score: f"GLEU {score:.0%}",
        pooled=gleu,
    ),
    "mended_code_parses": Score(
        "Mended code parses",
        "The share of programs that have no syntax error afterwards.",
        _parses,
        lambda parses: "parses" if parses else "does not parse",
    ),
}
