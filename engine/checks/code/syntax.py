"""Gives a code block its verdict."""

import ast
import re
import warnings

from engine.checks.base.blocks import CodeBlock
from engine.checks.base.findings import Finding, Verdict
from engine.checks.code.parsers import PARSERS, Fault
from engine.checks.code.variants import excuse_for

# In a terminal session, these start the lines that were typed. The other lines are output.
_SESSION_PROMPTS = {
    "python": (">>>", re.compile(r"(>>>|\.\.\.)( |$)")),
    "bash": ("$ ", re.compile(r"[$>] ")),
}


def check_block(block: CodeBlock, cut_off: bool = False, end_given: bool = False) -> Finding:
    """The finding on one block.

    With `cut_off`, the text ran into the length limit, so an open block is unfinished. With
    `end_given`, the model did not choose where the text ends, so an open block may be.
    """
    language = block.language or ("python" if _reads_as_python(block.code) else "")

    def finding(verdict: Verdict, message: str, line: int = 1, column: int = 1) -> Finding:
        index = max(min(line, len(block.margins)) - 1, 0)
        margin = block.margins[index] if block.margins else 0
        first = block.first_line - (not block.margins)  # an empty block has only its fence
        return Finding(verdict, first + index, margin + column, message, "code", language or "code")

    code, prompt_width = _typed_lines(block.code, language)
    try:
        outcome = _parse(code, language)
    except (RecursionError, MemoryError):
        return finding("unchecked", "nested too deeply to parse")
    if isinstance(outcome, Fault):
        is_open = not block.closed or block.ends_in_string
        if not (is_open and outcome.wants_more and (cut_off or end_given)):
            return finding("error", outcome.message, outcome.line, outcome.column + prompt_width)
        if not cut_off:
            return finding("unchecked", "it may be unfinished", len(block.margins))
    if isinstance(outcome, Fault) or (cut_off and not block.closed):
        return finding("unchecked", "cut off by the length limit", len(block.margins))
    return finding("unchecked", outcome) if outcome else finding("ok", "parses")


def _parse(code: str, language: str) -> Fault | str:
    """The code's fault, or why it cannot be checked, or an empty string if it parses."""
    if not code.strip():
        return "it is empty"
    if language not in PARSERS:
        return f"there is no parser for {language}" if language else "its language is unclear"
    fault = PARSERS[language](code)
    return excuse_for(code, language, fault) if fault else ""


def _typed_lines(code: str, language: str) -> tuple[str, int]:
    """A session's code without its prompts and output, and the prompt's width."""
    if language not in _SESSION_PROMPTS:
        return code, 0
    first, prompt = _SESSION_PROMPTS[language]
    if not code.lstrip().startswith(first):
        return code, 0
    width, typed = len(first.strip()) + 1, [""]
    for line in code.split("\n"):
        continues = typed[-1].endswith("\\")
        typed.append(line[width:] if prompt.match(line) else line if continues else "")
    return "\n".join(typed[1:]), width


def _reads_as_python(code: str) -> bool:
    """Whether it parses and has a statement. A program's output often parses as expressions."""
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    foreign = re.search(r";\s*$|<-", code, re.MULTILINE)
    return not foreign and any(not isinstance(s, ast.Expr | ast.AnnAssign) for s in statements)
