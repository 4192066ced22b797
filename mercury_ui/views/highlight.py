"""Pygments, reduced to the few styles that assets/page/code.css has colours for."""

from functools import lru_cache

from pygments import token as kinds
from pygments.lexer import Lexer
from pygments.lexers import TextLexer, get_lexer_by_name
from pygments.util import ClassNotFound

from engine.checks.base.blocks import CodeBlock

_STYLES = {
    kinds.Comment.Preproc: "keyword",
    kinds.Comment: "comment",
    kinds.Keyword: "keyword",
    kinds.Operator.Word: "keyword",
    kinds.String: "string",
    kinds.Number: "number",
    kinds.Name.Function: "name",
    kinds.Name.Class: "name",
    kinds.Name.Builtin: "name",
    kinds.Name.Decorator: "name",
    kinds.Name.Tag: "name",
}


@lru_cache(maxsize=32)
def _lexer(language: str) -> Lexer:
    try:
        return get_lexer_by_name(language)
    except ClassNotFound:
        return TextLexer()


@lru_cache(maxsize=32)  # only the last block of a live answer changes
def styled_lines(block: CodeBlock) -> list[list[tuple[str, str]]]:
    """For each line of the block, each character with its style."""
    styles = [""] * len(block.code)
    for start, kind, text in _lexer(block.language).get_tokens_unprocessed(f"{block.code}\n"):
        style = next((style for parent, style in _STYLES.items() if kind in parent), "")
        styles[start : start + len(text)] = [style] * len(text)
    lines: list[list[tuple[str, str]]] = [[]]
    for character, style in zip(block.code, styles, strict=False):
        if character == "\n":
            lines.append([])
        else:
            lines[-1].append((character, style))
    return lines
