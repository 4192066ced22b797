"""Whether an answer gives the expected result, as a person marking it would judge.

Numbers are read by the maths check's own reader. Where a person would have to think, the mark is
in doubt, and a sweep shows a range.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from engine.checks.maths.lexer import lex
from engine.checks.numerals import find_numerals
from engine.core.prompts import Task

Mark = Literal["wrong", "in doubt", "right"]

_BEST_LAST: tuple[Mark, ...] = ("wrong", "in doubt", "right")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_ANNOUNCED = re.compile(r"^#### *(.+)|\\boxed\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}", re.M)
_ONE_UNIT = re.compile(r"\b(in|per|for|every|each|of|to) (1|one)(?= [a-z])")  # "in 1 hour"
_UNIT = re.compile(r"(?<=\d)\s?(?:[a-z]{1,2}(?:\^\{?[23]\}?|[²³])|(?:[mgslh]|°[CF]?)\b|°)")
_DECIMAL_COMMA = re.compile(r"(?<![\d,.])(\d+),(\d\d?)(?![\d,])")
_DENIAL = r"\b(?:not|never|n['’]t|neither|nor|or) (?:\w+ )?"
_PARTS_OF_A_SUM = ("number", "name", "operator", "open", "close")
_LONGEST_SENTENCE = 400  # characters, counted from its end


class _Number(NamedTuple):
    value: Any  # SymPy's
    is_percentage: bool

    def equals(self, other: "_Number") -> bool:
        """25% is 0.25, and it is also the 25 of a file that left the sign out."""
        from engine.checks.maths.values import equal

        ours, theirs = (own.value * (100 if own.is_percentage else 1) for own in (self, other))
        return equal(self.value, other.value) or equal(ours, theirs)


def mark(text: str, task: Task, cut_off: bool = False) -> Mark:
    """The best mark against any accepted answer. A number must be the answer's final one."""
    if _words(text) and f" {_words(text)} " in f" {_words(task.prompt)} " and len(text.split()) > 3:
        return "wrong"  # it only echoes the question
    accepted = filter(None, (task.answer, *task.other_answers))
    return max((_mark(text, own, task.prompt, cut_off) for own in accepted), key=_BEST_LAST.index)


def names(text: str, words: str) -> bool:
    """Whether the text holds these as whole words."""
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(words.lower())}(?![a-z0-9])", text.lower()))


def _mark(text: str, expected: str, prompt: str, cut_off: bool) -> Mark:
    wanted = expected.strip().rstrip(".!") or expected
    numbers = list(_numbers(wanted)) if len(wanted) <= _LONGEST_SENTENCE else []
    is_a_date = re.search(r"\d:\d|\d\w* [A-Z][a-z]", wanted)
    if len(numbers) == 1 and re.match(r"[-−$€£\\(.\d]", _in_digits(wanted)) and not is_a_date:
        return _mark_number(text, numbers[0], prompt, cut_off)
    if wanted.lower() in ("yes", "no", "true", "false"):
        said = re.findall(r"\b(?:yes|no|true|false)\b", text.lower())
        if opening := re.match(r"\W*(yes|no|true|false)\s*(?:[,.!:*]|$)", text.lower()):
            return "right" if opening[1] == wanted.lower() else "wrong"
        return "in doubt" if wanted.lower() in said or not said else "wrong"
    if re.fullmatch(r"[A-J]", wanted):  # a choice, which the article "A" and the pronoun are not
        said = re.findall(r"(?<![\w'])([A-J])(?![\w']| (?!is\b)[a-z])", text)
        return "wrong" if wanted not in said else "right" if {*said} == {wanted} else "in doubt"
    if not names(text, wanted):
        return "wrong"
    is_offered = names(prompt, wanted) and len(text.split()) > len(wanted.split()) + 2
    is_denied = re.search(_DENIAL + re.escape(wanted.lower()), text.lower())
    return "in doubt" if is_offered or is_denied else "right"


def _mark_number(text: str, wanted: _Number, prompt: str, cut_off: bool) -> Mark:
    if announced := _ANNOUNCED.findall(text):  # after the first ####, a model asks itself more
        text = next((own for own, _ in announced if own), announced[-1][1])
    elif cut_off:
        return "wrong"  # it never came to its result
    text = _ONE_UNIT.sub("", text)
    parts = _SENTENCE_END.split(text if re.search(r"\d|\\pi", text) else _in_digits(text))
    sentence = next((part for part in reversed(parts) if re.search(r"\d|\\pi", part)), "")
    _, equals, result = sentence[-_LONGEST_SENTENCE:].rpartition("=")
    found = list(_numbers(result)) or list(_numbers(sentence[-_LONGEST_SENTENCE:]))
    given = [] if equals or announced else list(_numbers(prompt[-4 * _LONGEST_SENTENCE :]))
    new = [number for number in found if not any(map(number.equals, given))]
    matches = [number.equals(wanted) for number in new or found]
    if not any(matches) or (not all(matches) and " or " in sentence):
        return "wrong"
    is_plain = (
        all(matches) and (new or len(found) == 1) and not re.search(_DENIAL + r"\$?\d", result)
    )
    return "right" if is_plain else "in doubt"


def _numbers(text: str) -> Iterator[_Number]:
    """The value of each longest stretch that reads as a sum without variables."""
    from engine.checks.maths.expressions import Malformed, parse  # SymPy is slow to import
    from engine.checks.maths.values import Scope, Unreadable

    plain = _DECIMAL_COMMA.sub(
        r"\1.\2", _UNIT.sub(" ", text if re.search(r"\d", text) else _in_digits(text))
    )
    lexemes, start = lex(f"is {plain}"), 0  # or a minus would be a list's marker
    while start < len(lexemes):
        stop = start
        while stop < min(len(lexemes), start + 40) and lexemes[stop].kind in _PARTS_OF_A_SUM:
            stop += 1
        for end in range(stop, start, -1):
            with suppress(Malformed, Unreadable):
                value = parse(own := lexemes[start:end]).value(Scope({}))
                yield _Number(value, own[-1].text == "%")
                start = end - 1
                break
        start += 1


def _in_digits(text: str) -> str:
    for (start, stop), value in reversed(find_numerals(text).items()):
        text = f"{text[:start]}{value}{text[stop:]}" if text[start].isalpha() else text
    return text


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))
