"""Finds code as models and people write it.

A CommonMark parser is too strict: it ends a fence in a list at the first line that is indented
too little, and knows neither a fence that shares a line with prose nor code with no fence.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from engine.checks.base.findings import LineIndex
from engine.checks.base.languages import guess_language, language_named
from engine.checks.base.strings import LANGUAGES_WITH_STRINGS, code_line_ends

_OPENING = re.compile(
    r"(?P<margin>[ \t>]*(?:(?:[-*+]|\d+[.)])[ \t]+)?)(?P<fence>`{3,}|~{3,})(?P<tag>[^`~]*)$"
)
_OPENING_AFTER_PROSE = re.compile(r"(?P<margin>[^`]*[:.] ?)(?P<fence>`{3,})(?P<tag>[\w+#]*)\s*$")
_KEYWORDS = (
    "and|as|assert|async|await|case|class|const|def|del|do|echo|elif|else|enum|except|export|fn|"
    "for|from|func|function|global|if|import|int|interface|let|long|package|print|private|pub|"
    "public|raise|return|static|struct|sudo|type|typedef|unsigned|use|using|var|void|while|with|"
    "SELECT|INSERT|UPDATE|DELETE|CREATE|ALTER|DROP|WITH|FROM|WHERE|GROUP|ORDER|HAVING|LIMIT|JOIN|"
    "INNER|LEFT|RIGHT|FULL|CROSS|ON|AND|OR|SET|VALUES|UNION|CASE|WHEN|ELSE|END"
)
_PROSE = re.compile(
    rf"(?!(?:{_KEYWORDS})\b)(?:"
    r"(?:[^\W\d][\w'’-]*[,.:!]? +){2}[\w`'\"*(]"  # opens with three words
    r"|[A-Z][\w'’ ,]*[.:!?]\s*$|[A-Z][a-z]+:? [^=]*$"  # a short sentence or a label
    r"|(?:[-*+]|\d+[.)]|#{2,}|>) |\*\*|`|[^\x00-\x7f])"  # Markdown, or another script
)


@dataclass(frozen=True)
class CodeBlock:
    """A block of code, with its place in the text that holds it."""

    code: str
    language: str  # empty if it has no tag and none could be guessed
    first_line: int  # of the code in the whole text, from 1
    margins: tuple[int, ...]  # characters cut from the start of each of its lines
    lines: range  # the text's lines that it takes up, fences included, from 0
    lead: str = ""  # what stands before the opening fence
    closed: bool = False
    ends_in_string: bool = False  # its closing fence stands in a string that is left open


def find_code(text: str, language: str = "") -> list[CodeBlock]:
    """Every block of a Markdown text; blocks with no tag are taken to be in `language`."""
    lines, starts = text.split("\n"), LineIndex(text).starts
    blocks: list[CodeBlock] = []
    prose_start = index = 0
    while index < len(lines):
        line = lines[index]
        if opening := _OPENING.match(line) or _OPENING_AFTER_PROSE.match(line):
            blocks += _bare_blocks(lines, range(prose_start, index), language)
            blocks.append(_FenceReader(text, lines, index, opening).read(starts, language))
            prose_start = index = blocks[-1].lines.stop
        else:
            index += 1
    return [*blocks, *_bare_blocks(lines, range(prose_start, len(lines)), language)]


def whole_file(text: str, language: str) -> CodeBlock:
    """A source file as one block."""
    count = text.count("\n") + 1
    return CodeBlock(text, language, 1, (0,) * count, range(count), closed=True)


class _FenceReader:
    """Reads the fenced block that opens on one line of a text."""

    def __init__(self, text: str, lines: list[str], at: int, opening: re.Match[str]) -> None:
        self.text, self.lines, self.at = text, lines, at
        self.lead, self.fence, self.tag = opening["margin"], opening["fence"], opening["tag"]

    def read(self, starts: list[int], language: str) -> CodeBlock:
        """The block, up to the first closing fence that is outside its strings and comments."""
        language = language_named(self.tag) or language
        last = self.closing_line(nests=language in ("markdown", "md"))
        block = self.block(last, language)
        if last is None or block.language not in LANGUAGES_WITH_STRINGS:
            return block
        for end in code_line_ends(self.text, starts[self.at + 1], block.language):
            index = bisect_right(starts, end) - 1
            if index == last:
                return block
            if index > last and self.closes(index):
                is_quoted = self.is_quoted(last, index, block.language)
                return self.block(index, block.language) if is_quoted else block
            if index > last and _OPENING.match(self.lines[index]):
                break
        return replace(block, ends_in_string=True)

    def line(self, index: int) -> str:
        quoted = self.lead.lstrip().startswith(">")
        return re.sub(r"^[ \t]*>+ ?", "", self.lines[index]) if quoted else self.lines[index]

    def closing_line(self, nests: bool) -> int | None:
        """The first closing fence. With `nests`, each inner block takes one for itself."""
        depth = 0
        for index in range(self.at + 1, len(self.lines)):
            if self.closes(index):
                if not depth:
                    return index
                depth -= 1
            elif nests and self.opens(index):
                depth += 1
        return None

    def opens(self, index: int) -> bool:
        opening = _OPENING.match(self.lines[index])
        return bool(opening and opening["fence"] == self.fence and opening["tag"].strip())

    def closes(self, index: int) -> bool:
        line = self.line(index).rstrip()
        before = line.rstrip(self.fence[0])
        if not line.endswith(self.fence) or self.fence in before:
            return False
        if not before.strip():  # a fence indented much further is part of the code
            return len(before) < len(self.lead) + 4
        if self.fence[0] != "`" or re.search(r"[#\"']\s*$|^\s*(#|//)", before):
            return False
        ends_comment = re.search(r"\s(#|//) ", before) and before.endswith(" ")
        return not ends_comment

    def is_quoted(self, first: int, last: int, language: str) -> bool:
        """Whether the fence on line `first` is part of a string, in a block that ends on `last`.

        If not, it closes the block, and a quote that was left open has run on into other text.
        """
        inner = [index for index in range(self.at + 1, last) if self.fence in self.lines[index]]
        if inner[0] == first and inner[1:] and self.opens(inner[1]):
            return False  # the next block begins
        # Prose has the plain quotes that end a string in these languages.
        return language not in ("bash", "rust") or len(inner) % 2 == 0

    def block(self, last: int | None, language: str) -> CodeBlock:
        """The block whose closing fence is on line `last`, or that is never closed."""
        stop = len(self.lines) if last is None else last + 1
        body = [self.line(index) for index in range(self.at + 1, stop)]
        cut = [len(self.lines[index]) - len(line) for index, line in enumerate(body, self.at + 1)]
        if last is not None:
            body[-1] = body[-1].rstrip().rstrip(self.fence[0])
            if not body[-1].strip():
                del body[-1], cut[-1]
        code, margins = _dedented(body, cut)
        language, lines = language or guess_language(code), range(self.at, stop)
        return CodeBlock(code, language, self.at + 2, margins, lines, self.lead, last is not None)


def _bare_blocks(lines: list[str], span: range, language: str) -> Iterator[CodeBlock]:
    for is_prose, group in groupby(_classify(lines, span), key=lambda pair: pair[1]):
        filled = [index for index, _ in group if lines[index].strip()]
        if is_prose or not filled:
            continue
        start, stop = filled[0], filled[-1] + 1
        guessed = guess_language("\n".join(lines[start:stop]))
        if not guessed:
            continue
        if guessed not in ("python", "bash"):  # then "# " starts a heading
            start = next((index for index in filled if not lines[index].startswith("# ")), stop)
        if start == stop:
            continue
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
