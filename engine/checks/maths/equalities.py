"""One finding for each equals sign of a text, outside its code."""

import re

from engine.checks.base.findings import Finding, line_and_column
from engine.checks.maths.judge import judge
from engine.checks.maths.lexer import lex
from engine.checks.maths.sides import Equality, find_equalities
from engine.checks.maths.solutions import check_solutions

_SENTENCE_END = re.compile(r"[.!?] +(?=[A-Z])|\n")
_SENTENCE_REACH = 400
_ASKS_TO_REWRITE = re.compile(r"^\W*(expand|simplify|factor(i[sz]e)?)\b", re.IGNORECASE)


def check_maths(text: str, prompt: str = "", cut_off: bool = False) -> list[Finding]:
    """`cut_off`: the text ends abruptly, so its last number may be half written."""
    lexemes = lex(text)
    equalities = list(find_equalities(lexemes))
    if (
        cut_off
        and equalities
        and equalities[-1].right.lexemes[-1:] in ([], lexemes[-1:], lexemes[-2:-1])
    ):
        equalities.pop()
    sentences = [_sentence_around(text, equality) for equality in equalities]
    solutions = check_solutions(prompt, equalities, sentences) if "=" in prompt else {}
    rewriting = "=" not in prompt and bool(_ASKS_TO_REWRITE.search(prompt))
    findings = []
    for index, (equality, sentence) in enumerate(zip(equalities, sentences, strict=True)):
        verdict, message = solutions.get(index) or judge(equality, sentence, rewriting)
        line, column = line_and_column(text, equality.sign.start)
        findings.append(Finding(verdict, line, column, message, "math", equality.source(text)))
    return findings


def _sentence_around(text: str, equality: Equality) -> str:
    at = equality.sign.start
    before = _SENTENCE_END.split(text[max(at - _SENTENCE_REACH, 0) : at])[-1]
    return before + _SENTENCE_END.split(text[at : at + _SENTENCE_REACH])[0]
