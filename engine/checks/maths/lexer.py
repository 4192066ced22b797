"""Cuts prose and LaTeX into one stream of lexemes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from engine.checks.maths.spans import find_spans, hide_code

# A "word" or a "stop" (punctuation) ends an expression. Next to an "unknown" symbol or command,
# the expression may be only part of a larger one.
LexemeKind = Literal[
    "number", "letter", "name", "operator", "open", "close", "equals", "word", "stop", "unknown"
]

FUNCTIONS = frozenset({"sin", "cos", "tan", "ln", "log", "exp", "sqrt", "abs"})
_NAMES = FUNCTIONS | {"frac", "binom", "pi", "sum", "prod", "int"}
_GREEK = frozenset({"alpha", "beta", "gamma", "theta", "lambda", "mu", "phi", "sigma", "omega"})
_SPELLINGS = {
    **dict.fromkeys(("×", "·", "⋅", "∗", "\\times", "\\cdot", "\\ast", "\\*"), "*"),
    **dict.fromkeys(("−", "–"), "-"),
    **dict.fromkeys(("\\dfrac", "\\tfrac", "\\cfrac"), "\\frac"),
    **{"\\div": "÷", "\\%": "%", "\\pm": "±", "\\approx": "≈", "π": "\\pi", "√": "\\sqrt"},
    **{"**": "^", "^\\circ": "°", "^{\\circ}": "°", "＝": "=", "\\lvert": "|", "\\rvert": "|"},
    **{"\\degree": "°", "º": "°", "％": "%", "∈": "\\in", "\\{": "{", "\\}": "}"},
}
_SKIPPED = re.compile(
    r"[$€£¥&~]|\\[$,;:! ]|\\(left|right|[bB]igg?[lr]?|boxed|displaystyle|mathbf|limits|nonumber)"
    r"|\\(begin|end)\{(align|aligned|equation|gather|split|cases)\*?\}"
)
_STOPS = re.compile(
    r"[.,;:?\n\"“”，。：；、✓✔✅]|=>|->|[→⇒]|\\\\"
    r"|\\(q?quad|[Rr]ightarrow|Longrightarrow|implies|iff|therefore|checkmark)"
)
_LEXEME = re.compile(
    r"(?P<odd>\b0(?:x[\dA-Fa-f]{2,}|x[A-Fa-f]|b[01]+|o[0-7]+)\b|\d+(?::\d+)+|\d+(?:\.\d+){2,}|\.\d+(?:\.\.\.|…)|\d++\.\d+(?:\.\.\.|…)"
    r"|\d++\.\d*+\\(?:overline|bar|dot)|[=!<>+*/-]=+|\.\.\.)"
    r"|(?P<number>(?:\d{1,3}(?:(?:,|\{,\}|\\,|,\\!)\d{3})+(?!\d)|\d+)(?:\.\d+)?(?:[eE][-+]?\d+)?"
    r"|(?<![\w.)])\.\d+)"
    r"|\\(?:text\w*|mathrm|mbox)\s*\{(?P<text>[^{}]*)\}"
    r"|(?P<letters>[A-Za-zÀ-ÖØ-öø-ÿ]+(?:['’][a-z]+)?)"
    r"|\\(?:begin|end)\{\w+\*?\}|\^\\circ|\^\{\\circ\}|\\[a-zA-Z]+|\\.|\*\*|=>|->|\n|\S",
    re.ASCII,
)
_LIST_MARKER = re.compile(r"^[ \t>#]*(?:[-*+•]|\d+[.)])[ \t]+(?![-+*/=×] |x [^=])", re.MULTILINE)
# Bold text holds no second opening mark. That keeps the search linear when none is closed.
_BOLD_OPENS = r"(?<![\w)])\*\*(?=\S)"
_BOLD = re.compile(
    rf"{_BOLD_OPENS}((?:(?!{_BOLD_OPENS}[\w(]).){{1,1000}}?)(?<=\S)\*\*(?![\w(])", re.ASCII
)
_SCALE_WORDS = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SCALE_LETTERS = {"k": 3, "m": 6, "mn": 6, "b": 9, "bn": 9, "t": 12, "tn": 12}
_MONEY_WITH_SCALE = re.compile(r"[$€£¥]\d[\d.,]*(?:[kKMBT]|[mb]n?|tn)\b")
_TABLE_ROW = re.compile(r"^[ \t]*\|.*\|[ \t\r]*$", re.MULTILINE)
_CELL_BREAK = re.compile(r"(?<!\S)\|(?!\S)|<br ?/?>", re.IGNORECASE)


@dataclass(frozen=True)
class Lexeme:
    """A number, symbol or word, with its offsets in the text."""

    kind: LexemeKind
    text: str
    start: int
    end: int
    latex: bool = False
    is_price: bool = False  # a number with a dollar sign
    scale: int = 0  # of an amount such as "$4.2M": the power of ten that its text ends with

    @property
    def ends_value(self) -> bool:
        """Whether a value can end with this lexeme."""
        return self.kind in ("number", "letter", "close") or self.text in ("%", "!", "°", "pi")


def lex(text: str) -> list[Lexeme]:
    """The lexemes of a Markdown text, outside its code."""
    prose = hide_code(text)
    plain = _without_markdown(prose)
    lexemes: list[Lexeme] = []
    offset = 0
    for span in find_spans(prose):
        lexemes += _lex(plain, offset, span.start, latex=False)
        edge = Lexeme("stop" if span.closed else "unknown", "$", span.start, span.start)
        inner = _lex(prose, span.tex_start, span.tex_end, latex=True)
        lexemes += [edge, *inner, replace(edge, start=span.end, end=span.end)]
        offset = span.end
    lexemes += _lex(plain, offset, len(plain), latex=False)
    return _read_letters(_read_scales(prose, _join_continuations(lexemes)))


def _without_markdown(prose: str) -> str:
    """Blanks list markers and bold marks, and turns cell borders into stops. Offsets are kept."""
    prose = _LIST_MARKER.sub(lambda marker: " " * len(marker[0]), prose)
    prose = _TABLE_ROW.sub(
        lambda row: _CELL_BREAK.sub(lambda border: "?".ljust(len(border[0])), row[0]), prose
    )
    return _BOLD.sub(r"  \1  ", prose)


def _lex(text: str, start: int, end: int, latex: bool) -> Iterator[Lexeme]:
    for match in _LEXEME.finditer(text, start, end):
        at, until = match.span()
        written = _SPELLINGS.get(match[0], match[0])
        if match["number"]:
            digits, is_price = re.sub(r"[,{}\\!]", "", written), at > start and text[at - 1] == "$"
            yield Lexeme("number", digits, at, until, latex, is_price)
        elif match["text"] is not None:
            words = match["text"].replace("/", " per ").split()
            yield from (Lexeme("word", word.lower(), at, until, latex) for word in words)
        elif match["letters"] and written not in _NAMES - {"sum", "prod", "int", "frac"}:
            if len(written) == 1 or (latex and len(written) == 2):
                yield from (Lexeme("letter", c, n, n + 1, latex) for n, c in enumerate(written, at))
            else:
                yield Lexeme("word", written.lower(), at, until, latex)
        elif written in ("²", "³"):
            yield Lexeme("operator", "^", at, at, latex)
            yield Lexeme("number", "2" if written == "²" else "3", at, until, latex)
        elif not (
            _SKIPPED.fullmatch(written) or (written.isspace() and (latex or written != "\n"))
        ):
            yield Lexeme(_kind_of(written), written.lstrip("\\"), at, until, latex)


def _kind_of(written: str) -> LexemeKind:
    name = written.removeprefix("\\")
    if name in _NAMES:
        return "name"
    if name in _GREEK:
        return "letter"
    if _STOPS.fullmatch(written):
        return "stop"
    if len(written) != 1:
        return "unknown"
    classes: dict[LexemeKind, str] = {
        "operator": "+-*/÷^_%!±°|",
        "open": "([{",
        "close": ")]}",
        "equals": "=≈",
    }
    fallback: LexemeKind = "word" if written >= "\u2e80" and written.isalpha() else "unknown"
    return next((kind for kind, members in classes.items() if written in members), fallback)


def _join_continuations(lexemes: list[Lexeme]) -> list[Lexeme]:
    """Drops the line breaks and formula edges that stand next to an equals sign."""
    joined: list[Lexeme] = []
    for lexeme in lexemes:
        if lexeme.kind == "equals":
            while joined and _is_break(joined[-1]):
                joined.pop()
        if not (
            lexeme.text == "$" and _is_break(lexeme) and joined and joined[-1].kind == "equals"
        ):
            joined.append(lexeme)
    return joined


def _is_break(lexeme: Lexeme) -> bool:
    return lexeme.kind == "stop" and lexeme.text in ("\n", "$", "")


def _read_scales(prose: str, lexemes: list[Lexeme]) -> list[Lexeme]:
    """Makes one number of "4.2 million", and of "4.2M" in a line that writes money that way.

    Elsewhere "5k" may be five times k, and "4m" four metres.
    """
    read: list[Lexeme] = []
    for lexeme in lexemes:
        number, name = read[-1] if read else lexeme, lexeme.text.lower()
        scale = _SCALE_WORDS.get(name, 0)
        if name in _SCALE_LETTERS and number.end == lexeme.start:
            before, after = (
                prose[max(lexeme.end - 200, 0) : lexeme.end],
                prose[lexeme.end : lexeme.end + 200],
            )
            line = before.rpartition("\n")[2] + after.partition("\n")[0]
            if _MONEY_WITH_SCALE.search(line) and (number.is_price or not lexeme.latex):
                scale = _SCALE_LETTERS[name]
        if scale and number.kind == "number" and "e" not in number.text.lower():
            read[-1] = replace(number, text=f"{number.text}e{scale}", end=lexeme.end, scale=scale)
        else:
            read.append(lexeme)
    return read


def _read_letters(lexemes: list[Lexeme]) -> list[Lexeme]:
    """In prose, "x" and "of" may mean times, "a" may be a word, and "!" may end a sentence."""
    read = list(lexemes)
    edge = Lexeme("stop", "\n", -1, -1)
    for index, lexeme in enumerate(lexemes):
        before = read[index - 1] if index else edge
        after = lexemes[index + 1] if index + 1 < len(lexemes) else edge
        glued = before.end == lexeme.start, lexeme.end == after.start
        if lexeme.text in ("x", "X", "of", "times") and after.kind in ("number", "open"):
            follows = before.ends_value or (before.kind == "word" and lexeme.kind == "letter")
            if lexeme.text == "of":
                follows = before.text == "%" or (index > 1 and lexemes[index - 2].text == "/")
            if follows and (after.kind == "number" or not (any(glued) or lexeme.latex)):
                read[index] = replace(lexeme, kind="operator", text="*")
        elif lexeme.latex:
            continue
        elif lexeme.text in ("a", "A", "I") and after.kind == "word" and not glued[0]:
            read[index] = replace(lexeme, kind="word")
        elif lexeme.text == "!" and after.kind not in ("equals", "operator", "close"):
            read[index] = replace(lexeme, kind="stop")
    return read
