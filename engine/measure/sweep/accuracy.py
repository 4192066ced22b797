"""Whether an answer gives the expected result, as a person marking it would judge.

Numbers are read by the maths check's own reader. Where a person would have to think, the mark is
in doubt, and a sweep shows a range.
"""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any, Literal, NamedTuple

from engine.checks.maths.lexer import lex
from engine.checks.numerals import find_numerals
from engine.core.prompts import Task
from engine.core.words import LETTER

Mark = Literal["wrong", "in doubt", "right"]

_BEST_LAST: tuple[Mark, ...] = ("wrong", "in doubt", "right")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_ANNOUNCED = re.compile(r"^#### *(.+)|\\boxed\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}", re.M)
_ONE_UNIT = re.compile(r"\b(in|per|for|every|each|of|to) (1|one)(?= [a-z])")  # "in 1 hour"
_UNIT = re.compile(r"(?<=\d)\s?(?:[a-z]{1,2}(?:\^\{?[23]\}?|[²³])|(?:[mgslh]|°[CF]?)\b|°)")
_DECIMAL_COMMA = re.compile(r"(?<![\d,.])(\d+),(\d\d?)(?![\d,])")
_DENIAL = r"(?:(?:\b(?:not|never|neither|nor|or)|n['’]t) (?:\w+ )?|\bnon-)"
_WORD_AFTER = re.compile(r"[ $*}-]*(?!(?:in|is|of|and|or|to|so|per|left|each)\b)([A-Za-z]+)")
_ASKS_FOR_A_YEAR = re.compile(r"\b(?:when|(?:what|which) year)\b", re.IGNORECASE)
_YEAR = re.compile(r"(?<![\d.,$])(?:1\d|20)\d\d(?![.,]?\d)")
_PARTS_OF_A_SUM = ("number", "name", "operator", "open", "close")
_LONGEST_SENTENCE = 400  # characters, counted from its end


class _Number(NamedTuple):
    value: Any  # SymPy's
    factor: Any  # what a percent sign or a scale such as "million" multiplied it by
    unit: str  # the word after it, or its currency's

    def equals(self, other: "_Number") -> bool:
        from engine.checks.maths.values import equal

        return equal(self.value, other.value)

    def mark(self, wanted: "_Number") -> Mark:
        """25% is 0.25, and it is also the 25 of a file that left the sign out."""
        from engine.checks.maths.excuses import measures_in
        from engine.checks.maths.values import equal

        if not self.equals(wanted):
            is_written_alike = equal(self.value / self.factor, wanted.value / wanted.factor)
            if not (is_written_alike and 1 in (self.factor, wanted.factor)):
                return "wrong"
            if max(self.factor, wanted.factor) > 1:  # the question may have asked for millions
                return "in doubt"
        ours, theirs = measures_in([self.unit]), measures_in([wanted.unit])
        if ours and theirs:
            return "right" if ours == theirs else "wrong"
        is_other_thing = self.unit and wanted.unit and self.unit[:3] != wanted.unit[:3]
        return "in doubt" if is_other_thing else "right"


def mark(text: str, task: Task, cut_off: bool = False) -> Mark:
    """The best mark against any accepted answer. A number must be the answer's final one."""
    if cut_off:
        return "wrong"  # it never came to its end, whatever it had said so far
    if _words(text) and f" {_words(text)} " in f" {_words(task.prompt)} " and len(text.split()) > 3:
        return "wrong"  # it only echoes the question
    accepted = filter(None, (task.answer, *task.other_answers))
    return max((_mark(text, expected, task.prompt) for expected in accepted), key=_BEST_LAST.index)


def names(text: str, words: str) -> bool:
    """Whether the text holds these as whole words, whatever their capitals and accents."""
    wanted = _folded(words)
    start = f"(?<!{LETTER})" if re.match(LETTER, wanted) else ""
    end = rf"(?!{LETTER}|\+\+|#)" if re.match(LETTER, wanted[-1:]) else ""  # C is not C++
    return bool(re.search(start + re.escape(wanted) + end, _folded(text)))


def _folded(text: str) -> str:
    """Latin letters lose their accents. In other scripts a mark may make another letter."""
    spelled_out = unicodedata.normalize("NFKD", text.casefold().replace("’", "'"))
    return " ".join(re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", spelled_out).split())


def _mark(text: str, expected: str, prompt: str) -> Mark:
    wanted = expected.strip().rstrip(".!") or expected
    numbers = list(_numbers(wanted)) if len(wanted) <= _LONGEST_SENTENCE else []
    is_a_date = re.search(r"\d:\d|\d\w* [A-Z][a-z]", wanted)
    if len(numbers) == 1 and re.match(r"[-−$€£\\(.\d]", _in_digits(wanted)) and not is_a_date:
        return _mark_number(text, numbers[0], prompt)
    if wanted.lower() in ("yes", "no", "true", "false"):
        said = re.findall(r"\b(?:yes|no|true|false)\b", text.lower())
        if opening := re.match(r"\W*(yes|no|true|false)\s*(?:[,.!:*]|$)", text.lower()):
            return "right" if opening[1] == wanted.lower() else "wrong"
        return "in doubt" if wanted.lower() in said or not said else "wrong"
    if re.fullmatch(r"[A-J]", wanted):  # a choice, which the article "A" and the pronoun are not
        said = re.findall(r"(?<![\w'])([A-J])(?![\w'#]|\+\+| (?!is\b)[a-z])", text)
        return "wrong" if wanted not in said else "right" if {*said} == {wanted} else "in doubt"
    if not names(text, wanted):
        return "wrong"
    is_offered = names(prompt, wanted) and len(text.split()) > len(wanted.split()) + 2
    is_denied = re.search(_DENIAL + re.escape(_folded(wanted)), _folded(text))
    return "in doubt" if is_offered or is_denied else "right"


def _mark_number(text: str, wanted: _Number, prompt: str) -> Mark:
    if announced := _ANNOUNCED.findall(text):  # after the first ####, a model asks itself more
        text = next((hashed for hashed, _ in announced if hashed), announced[-1][1])
    text = _ONE_UNIT.sub("", text)
    parts = _SENTENCE_END.split(text if re.search(r"\d|\\pi", text) else _in_digits(text))
    sentences = [part[-_LONGEST_SENTENCE:] for part in parts if re.search(r"\d|\\pi", part)] or [""]
    given = [] if announced else list(_numbers(prompt[-4 * _LONGEST_SENTENCE :]))
    if _ASKS_FOR_A_YEAR.search(prompt) and _YEAR.fullmatch(str(wanted.value)) and "=" not in text:
        sentences = [" and ".join(_YEAR.findall(text)[:20])] if _YEAR.search(text) else sentences
        if re.search(_DENIAL + str(wanted.value), text):
            return "in doubt"
    last = _mark_sentence(sentences[-1], wanted, given)
    # With no working, the result may come first and a remark after it.
    if last == "wrong" and "=" not in text and not any(map(wanted.equals, given)):
        return "in doubt" if _mark_sentence(sentences[0], wanted, given) == "right" else "wrong"
    return last


def _mark_sentence(sentence: str, wanted: _Number, given: list[_Number]) -> Mark:
    """The numbers that the prompt gave count only if the sentence has no others."""
    _, equals, result = sentence.rpartition("=")
    found = list(_numbers(result)) or list(_numbers(sentence))
    new = [number for number in found if equals or not any(map(number.equals, given))]
    marks = {number.mark(wanted) for number in new or found}
    if marks <= {"wrong"} or ("wrong" in marks and " or " in sentence):
        return "wrong"
    is_denied = re.search(_DENIAL + r"\$?\d", result)
    is_plain = marks == {"right"} and (new or len(found) == 1) and not is_denied
    return "right" if is_plain else "in doubt"


def _numbers(text: str) -> Iterator[_Number]:
    """The value of each longest stretch that reads as a sum without variables."""
    from engine.checks.maths.expressions import Malformed, parse  # SymPy is slow to import
    from engine.checks.maths.values import Scope, Unreadable

    digits = text if re.search(r"\d", text) else _in_digits(text)
    source = "is " + _DECIMAL_COMMA.sub(r"\1.\2", digits)  # or a minus would be a list's marker
    lexemes, start = lex(_UNIT.sub(lambda unit: " " * len(unit[0]), source)), 0
    while start < len(lexemes):
        stop = start
        while stop < min(len(lexemes), start + 40) and lexemes[stop].kind in _PARTS_OF_A_SUM:
            stop += 1
        for end in range(stop, start, -1):
            with suppress(Malformed, Unreadable):
                value, last = parse(lexemes[start:end]).value(Scope({})), lexemes[end - 1]
                factor = Fraction(1, 100) if last.text == "%" else 10**last.scale
                word = _WORD_AFTER.match(source, last.end)
                unit = "dollar" if last.is_price else word[1].lower() if word else ""
                yield _Number(value, factor, unit)
                start = end - 1
                break
        start += 1


def _in_digits(text: str) -> str:
    for (start, stop), value in reversed(find_numerals(text).items()):
        text = f"{text[:start]}{value}{text[stop:]}" if text[start].isalpha() else text
    return text


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))
