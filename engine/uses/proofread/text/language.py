"""Tells prose from code, and asks a parser whether code is sound."""

import re
import textwrap

from engine.checks.code.parsers import PARSERS, Fault
from engine.checks.code.variants import excuse_for
from engine.uses.proofread.text.units import JAVASCRIPT, PROSE, PYTHON

_CODE_LINE = re.compile(
    r"""(?x) ^\s*(?:
        (?:def|class|function|const|let|var|import|from|elif|async)\ [\w{*].*[(=:;{.]
      | (?:import\ [\w., ]+|from\ [\w.]+\ import\ .*|return\b[^.]*|else:?|try:?|pass|break;?)\s*$
      | (?:if|for|while|with|except)\b(?:\ ?\(|.*(?:[=<>]|\ %\ |\w[(\[])|(?:\ \S+){1,4}:\s*$)
      | [\w.$\[\]]+(?:,\ ?\w+)*(?::\ [\w\[\], |]+)?\ ?[-+*/|]?=(?!.*\w\.\ [A-Z])
      | (?i:select\ .*\ from\ \w+.*(?:=|;\s*$|(?:order|group)\ by)|create\ table\ \w+\ ?\()
      | .*(?:&&|\|\||=>)\s*$ | (?:class|def)\ \w+:?\s*$
      | [\w.$]+\((?!.*\w\.\ [A-Z]).*[^.!?\s]\s*$
      | [\])}]+[;,]?\s*$ | .*[{]\s*$ | .*[)\]];\s*$ | \S+(?:\ \S+)?;\s*$
    )"""
)
# Among indented lines, these tell code whose keywords are misspelt.
_CODE_SIGN = re.compile(r"\w[(\[_]\w|=|\):\s*$|^\s+ret\w+ ")
_PROSE_SIGN = re.compile(r"(?:[A-Za-z]+,? ){5}|^\s*[-*•] |`")
_NEUTRAL_LINE = re.compile(r"""\s*(?:$|\#|//|/?\*|@\w|["'`]|[\w"']+:\ .*,$|\S+$)""")
_LINK = re.compile(r"\b(?:https?://|www\.)[^\s\"']+")
_LONG_COMMENT = re.compile(r'(?s)""".*?"""|\'\'\'.*?\'\'\'|/\*.*?\*/')
_SIGNS = {
    PYTHON: re.compile(r"\b(?:def|elif|self|None|True|False|print|range|len|in|not)\b|:\s*$", re.M),
    JAVASCRIPT: re.compile(r"\b(?:function|const|let|var|this|console)\b|=>|===|[{;]\s*$", re.M),
}


def language_of(text: str) -> str:
    """Prose, unless most lines read as code. Any code but Python counts as JavaScript."""
    lines = _LINK.sub("link", _LONG_COMMENT.sub("", text)).splitlines()
    is_indented = any(line.startswith((" ", "\t")) and line.strip() for line in lines)
    code = other = 0
    for line in (line[:300] for line in lines):
        is_garbled = is_indented and _CODE_SIGN.search(line) and not _PROSE_SIGN.search(line)
        if is_garbled or _CODE_LINE.match(line):
            code += 1
        elif not _NEUTRAL_LINE.match(line):
            other += 1
    if not code or code < other or "```" in text:
        return PROSE
    if re.match(_OTHER_GRAMMARS["sql"], text):
        return JAVASCRIPT
    if re.search(r"^\s*def \w+ ?\(.*:\s*$", text, re.M):  # however many semicolons it has
        return PYTHON
    return max(_SIGNS, key=lambda language: len(_SIGNS[language].findall(text)))


# Languages that the model never saw, by signs that JavaScript and prose do not have.
_OTHER_GRAMMARS = {
    "cpp": r"^\s*#\s*include\b|\bstd::|^(?:int|void|double|float|char|bool) \*?\w+\(",
    "java": r"\b(?:public|private) (?:static|class|void|int|String)\b|System\.out",
    "rust": r"\bfn \w+\(|\blet mut\b",
    "go": r"\bfunc [\w(]|^package \w+$",
    "typescript": r"\w: (?:string|number|boolean)\b|^(?:export )?interface \w",
    "sql": r"(?i)\A\s*(?:select|create table) ",
    "json": r'\A\s*\[?\s*\{\s*"',
}


def grammar_of(code: str, language: str) -> str:
    """The parser that judges this code."""
    others = () if language == PYTHON else _OTHER_GRAMMARS.items()
    return next((name for name, signs in others if re.search(signs, code, re.M)), language)


def first_fault(code: str, grammar: str) -> Fault | None:
    """The first syntax error. A sound part of a larger program has none."""
    fault = PARSERS[grammar](code)
    if fault and grammar == PYTHON and code[:1].isspace():
        fault = PARSERS[grammar](code := textwrap.dedent(code.replace("\r\n", "\n")))
    return None if not fault or isinstance(excuse_for(code, grammar, fault), str) else fault
