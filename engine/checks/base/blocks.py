"""Finds code as models and people write it.

A CommonMark parser will not do: it ends a fence in a list at the first line that is indented
too little, and knows neither a fence that shares a line with prose nor code with no fence.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from engine.checks.base.languages import guess_language, language_named

_OPENING = re.compile(
    r"(?P<margin>[ \t>]*(?:(?:[-*+]|\d+[.)])[ \t]+)?)(?P<fence>`{3,}|~{3,})(?P<tag>[^`~]*)$"
)
_OPENING_AFTER_PROSE = re.compile(r"(?P<margin>[^`]*[:.] ?)(?P<fence>`{3,})(?P<tag>[\w+#]*)\s*$")
_KEYWORDS = (
    "and|as|assert|async|await|case|class|const|def|del|do|echo|elif|else|enum|except|export|fn|"
    "for|from|func|function|global|if|import|int|interface|let|long|package|print|private|pub|"
    "public|raise|return|static|struct|sudo|type|typedef|unsigned|use|using|var|void|while|with"
)
_PROSE = re.compile(
    rf"(?!(?:{_KEYWORDS})\b)(?:"
    r"(?:[^\W\d][\w'’-]*[,.:!]? +){2}[\w`'\"*(]"  # opens with three words
    r"|[A-Z][\w'’ ,]*[.:!?]\s*$|[A-Z][a-z]+:? [^=]*$"  # a short sentence or a label
    r"|(?:[-*+]|\d+[.)]|#{2,}|>) |\*\*|`|[^\x00-\x7f])"  # Markdown, or another script
)


@dataclass(frozen=True)
class CodeBlock:
    code: str
    language: str  # empty if it has no tag and its look says nothing
    first_line: int  # of the code in the whole text, from 1
    margins: tuple[int, ...]  # characters cut from the start of each of its lines
    lines: range  # the text's lines that it takes up, fences included, from 0
    lead: str = ""  # what stands before the opening fence
    closed: bool = False


def find_code(text: str, language: str = "") -> list[CodeBlock]:
    """Every block of a Markdown text. `language` is that of blocks with no tag."""
    lines = text.split("\n")
    blocks: list[CodeBlock] = []
    prose_start = index = 0
    while index < len(lines):
        line = lines[index]
        if opening := _OPENING.match(line) or _OPENING_AFTER_PROSE.match(line):
            blocks += _bare_blocks(lines, range(prose_start, index), language)
            blocks.append(_fenced_block(lines, index, opening, language))
            prose_start = index = blocks[-1].lines.stop
        else:
            index += 1
    return [*blocks, *_bare_blocks(lines, range(prose_start, len(lines)), language)]


def whole_file(text: str, language: str) -> CodeBlock:
    count = text.count("\n") + 1
    return CodeBlock(text, language, 1, (0,) * count, range(count), closed=True)


def _fenced_block(lines: list[str], at: int, opening: re.Match[str], language: str) -> CodeBlock:
    lead, fence = opening["margin"], opening["fence"]
    quoted = lead.lstrip().startswith(">")
    body, originals, closed = [], [], False
    for original in lines[at + 1 :]:
        line = re.sub(r"^[ \t]*>+ ?", "", original) if quoted else original
        before = line.rstrip().rstrip(fence[0])
        if line.rstrip().endswith(fence) and fence not in before:
            # A fence indented much further belongs to the code, as in a docstring.
            closed = fence[0] == "`" if before.strip() else len(before) < len(lead) + 4
            closed = closed and not re.search(r"[#\"']\s*$|^\s*(#|//)", before)
        if not closed or before.strip():
            body.append(before if closed else line)
            originals.append(len(original) - len(line))
        if closed:
            stop = at + len(body) + (1 if before.strip() else 2)
            break
    else:
        stop = len(lines)
    code, margins = _dedented(body, originals)
    language = language_named(opening["tag"]) or language or guess_language(code)
    return CodeBlock(code, language, at + 2, margins, range(at, stop), lead, closed)


def _bare_blocks(lines: list[str], span: range, language: str) -> Iterator[CodeBlock]:
    for is_prose, group in groupby(_classify(lines, span), key=lambda pair: pair[1]):
        filled = [index for index, _ in group if lines[index].strip()]
        if is_prose or not filled:
            continue
        start, stop = filled[0], filled[-1] + 1
        guessed = guess_language("\n".join(lines[start:stop]))
        if not guessed:
            continue
        while guessed not in ("python", "bash") and re.match(r"# |\s*$", lines[start]):
            start += 1  # a heading
        code, margins = _dedented(lines[start:stop], [0] * (stop - start))
        followed = any(line.strip() for line in lines[stop:])
        yield CodeBlock(
            code, language or guessed, start + 1, margins, range(start, stop), closed=followed
        )


def _classify(lines: list[str], span: range) -> Iterator[tuple[int, bool]]:
    """Whether each line is prose. Inside a long string or comment, none is."""
    in_string = in_comment = False
    for index in span:
        line = lines[index]
        code_like = in_string or in_comment or line.rstrip().endswith((";", "{"))
        yield index, not code_like and bool(_PROSE.match(line))
        in_string ^= (line.count('"""') + line.count("'''")) % 2 == 1
        in_comment = (in_comment or line.lstrip().startswith("/*")) and "*/" not in line


def _dedented(lines: list[str], already_cut: list[int]) -> tuple[str, tuple[int, ...]]:
    shared = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
    margins = tuple(
        cut + min(shared, len(line)) for cut, line in zip(already_cut, lines, strict=True)
    )
    return "\n".join(line[shared:] for line in lines), margins
