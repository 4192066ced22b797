"""One finding for each equals sign of a text, outside its code, and for each list of roots."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

from engine.checks.base.findings import Finding, LineIndex, Verdict
from engine.checks.maths.judge import judge
from engine.checks.maths.lexer import Lexeme, lex
from engine.checks.maths.roots import RootClaim, find_root_claims
from engine.checks.maths.sides import Equality, Side, find_equalities, one_line, right_side
from engine.checks.maths.solutions import check_solutions

_SENTENCE_END = re.compile(r"[.!?] +(?=[A-Z])|\n")
_SENTENCE_REACH = 400
_ASKS_TO_REWRITE = re.compile(r"^\W*(expand|simplify|factor(i[sz]e)?)\b", re.IGNORECASE)


def check_maths(
    text: str, prompt: str = "", cut_off: bool = False, end_given: bool = False
) -> list[Finding]:
    """The findings on a text's maths.

    With `cut_off`, a result at the very end is left out, since it may be half written. With
    `end_given`, it is checked, but the first digits of the right value are no error.
    """
    lexemes = lex(text)
    equalities = list(find_equalities(lexemes))
    claims = find_root_claims(lexemes, equalities) if "=" in prompt else []
    if cut_off and equalities and _ends_text(equalities[-1].right, lexemes):
        equalities.pop()
    if cut_off and claims and _ends_text(claims[-1].roots[-1], lexemes):
        last = claims.pop()
        claims += [replace(last, roots=last.roots[:-1])] if last.roots[:-1] else []

    results: dict[int, tuple[Verdict, str, str]] = {}  # by the offset of the sign
    subjects = {equality.sign.start: equality.source(text) for equality in equalities}
    if claims:
        sentences = [_sentence_around(text, claim.sign.start) for claim in claims]
        for claim, verdict, message in check_solutions(prompt, text, claims, sentences):
            results[claim.sign.start] = verdict, message, _subject(claim, text, subjects)
    rewriting = "=" not in prompt and bool(_ASKS_TO_REWRITE.search(prompt))
    for equality in equalities:
        if (at := equality.sign.start) not in results:
            ends_text = end_given and equality.right.lexemes[-1:] == lexemes[-1:]
            verdict, message = judge(equality, _sentence_around(text, at), rewriting, ends_text)
            if verdict == "error":
                verdict, message = _second_reading(equality, lexemes) or (verdict, message)
            results[at] = verdict, message, subjects[at]
    lines = LineIndex(text)
    return [
        Finding(verdict, *lines.locate(at), message, "math", subject)
        for at, (verdict, message, subject) in sorted(results.items())
    ]


def _second_reading(equality: Equality, lexemes: Sequence[Lexeme]) -> tuple[Verdict, str] | None:
    """A final "!" may be a factorial, and "Step 1 -" may be a label, if that makes it true.

    So may a scale that is written once stand for every amount, as in "3 + 4 = 7 million".
    """
    left, right = equality.left.lexemes, equality.right.lexemes
    if len({lexeme.scale for lexeme in (*left, *right)} - {0}) == 1:
        unscaled = replace(equality, left=_without_scale(left), right=_without_scale(right))
        if judge(unscaled, "")[0] != "error":
            return "unchecked", "its scale may be meant for every amount"
    before = bisect_left(lexemes, left[0].start, key=lambda lexeme: lexeme.start) - 1
    after = bisect_left(lexemes, right[-1].end, key=lambda lexeme: lexeme.start)
    if [(x.text, x.start) for x in lexemes[after : after + 1]] == [("!", right[-1].end)]:
        factorial = right_side([*right, replace(lexemes[after], kind="operator")])
        if judge(replace(equality, right=factorial), "")[0] == "ok":
            return "ok", "true, with its last sign as a factorial"
    is_numbered = len(left) > 2 and (left[0].kind, left[1].text) == ("number", "-")
    is_numbered &= before >= 0 and lexemes[before].kind == "word"
    if is_numbered and judge(replace(equality, left=right_side(left[2:])), "")[0] == "ok":
        return "unchecked", "its first number may be a label"
    return None


def _without_scale(lexemes: Sequence[Lexeme]) -> Side:
    return right_side(
        [replace(x, text=x.text.removesuffix(f"e{x.scale}")) if x.scale else x for x in lexemes]
    )


def _ends_text(side: Side, lexemes: Sequence[Lexeme]) -> bool:
    return side.lexemes[-1:] in ([], lexemes[-1:], lexemes[-2:-1])


def _subject(claim: RootClaim, text: str, subjects: dict[int, str]) -> str:
    if len(claim.roots) == 1 and claim.sign.start in subjects:
        return subjects[claim.sign.start]
    return one_line(text[claim.start : claim.end].replace("$", ""))


def _sentence_around(text: str, at: int) -> str:
    before = _SENTENCE_END.split(text[max(at - _SENTENCE_REACH, 0) : at])[-1]
    return before + _SENTENCE_END.split(text[at : at + _SENTENCE_REACH])[0]
