"""Gives a code block its verdict."""

import ast
import re
import warnings

from engine.checks.base.blocks import CodeBlock
from engine.checks.base.findings import Finding, Verdict
from engine.checks.code.parsers import PARSERS

_SESSION_PROMPT = re.compile(r"(>>>|\.\.\.)( |$)")


def check_block(block: CodeBlock, cut_off: bool = False) -> Finding:
    """`cut_off`: the text ran into the length limit, so an open block is merely unfinished."""
    language = block.language or ("python" if _reads_as_python(block.code) else "")

    def finding(verdict: Verdict, message: str, line: int = 1, column: int = 1) -> Finding:
        index = max(min(line, len(block.margins)) - 1, 0)
        margin = block.margins[index] if block.margins else 0
        first = block.first_line - (not block.margins)  # an empty block has only its fence
        return Finding(verdict, first + index, margin + column, message, "code", language or "code")

    unfinished = cut_off and not block.closed
    code, prompt_width = block.code, 0
    if language == "python" and code.lstrip().startswith(">>>"):
        typed = (line[4:] if _SESSION_PROMPT.match(line) else "" for line in code.split("\n"))
        code, prompt_width = "\n".join(typed), 4
    try:
        fault = PARSERS[language](code) if language in PARSERS else None
    except (RecursionError, MemoryError):
        return finding("unchecked", "nested too deeply to parse")
    if fault and not (unfinished and fault.wants_more):
        return finding("error", fault.message, fault.line, fault.column + prompt_width)
    if unfinished:
        return finding("unchecked", "cut off by the length limit", len(block.margins))
    if language not in PARSERS:
        reason = f"there is no parser for {language}" if language else "its language is unclear"
        return finding("unchecked", reason)
    return finding("ok", "parses") if code.strip() else finding("unchecked", "it is empty")


def _reads_as_python(code: str) -> bool:
    """Whether it parses and does something. A program's output often merely parses."""
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    foreign = re.search(r";\s*$|<-", code, re.MULTILINE)
    return not foreign and any(not isinstance(s, ast.Expr | ast.AnnAssign) for s in statements)
