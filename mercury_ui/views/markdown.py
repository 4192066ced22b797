"""A model's Markdown as HTML that is safe to insert: tags stay text, and nothing is fetched.

Code and formulas are lifted out first, by the same finders that the checks use, and put back
where Markdown left their placeholders.
"""

import re
import unicodedata
from collections.abc import Sequence
from html import escape
from itertools import pairwise
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token

from engine.checks.base.blocks import find_code
from engine.checks.base.findings import Finding, LineIndex
from engine.checks.maths.spans import find_spans, hide_code
from mercury_ui.views.code import render_code

_LINK = '<a href="{}" target="_blank" rel="noopener noreferrer">'
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"  # noncharacters, which Unicode keeps for such private use
_PLACEHOLDER = re.compile(f"{_OPEN}(\\d+){_CLOSE}")
_TIMES = re.compile(r"(?<=[\d)])\*{1,2}(?=[\d($])")  # "2*3*4" has no emphasis
_UNSAFE = re.compile(f"[{_OPEN}{_CLOSE}\0\ud800-\udfff]")
_LINE_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)


def _link_open(renderer: Any, tokens: Sequence[Token], index: int, *_: object) -> str:
    return _LINK.format(escape(str(tokens[index].attrs["href"])))


def _image_as_link(renderer: Any, tokens: Sequence[Token], index: int, *_: object) -> str:
    image = tokens[index]
    address = escape(str(image.attrs["src"]))
    return f"{_LINK.format(address)}[image: {escape(image.content) or address}]</a>"


def _is_cjk(character: str) -> bool:
    return unicodedata.east_asian_width(character) in ("W", "F", "H") and character < "\U0001f000"


def _emphasis(state: StateInline, silent: bool) -> bool:
    """CommonMark's rule, except that bold needs no space next to Chinese, Japanese or Korean."""
    start = state.pos
    if not emphasis.tokenize(state, silent):
        return False
    before = state.src[start - 1] if start else " "
    after = state.src[state.pos] if state.pos < state.posMax else " "
    if state.src.startswith("**", start) and (_is_cjk(before) or _is_cjk(after)):
        for delimiter in state.delimiters[start - state.pos :]:
            delimiter.open |= not after.isspace() and unicodedata.category(after) != "Pe"
            delimiter.close |= not before.isspace() and unicodedata.category(before) != "Ps"
    return True


def _breaks_in_cells(state: StateCore) -> None:
    """A table's cell has no other way to break a line than <br>."""
    for opening, cell in pairwise(state.tokens):
        if opening.type not in ("td_open", "th_open"):
            continue
        children = []
        for child in cell.children or []:
            first, *rest = _LINE_BREAK.split(child.content if child.type == "text" else "")
            children.append(child.copy(content=first) if rest else child)
            for line in rest:
                children += [Token("hardbreak", "br", 0), child.copy(content=line)]
        cell.children = children


# Entities and <autolinks> are off so that "&lt;" and "<std::string>" appear as typed.
_parser = MarkdownIt("commonmark", {"html": False, "breaks": True})
_parser.enable(["table", "strikethrough"]).disable(["fence", "entity", "autolink", "reference"])
_parser.inline.ruler.at("emphasis", _emphasis)
_parser.core.ruler.after("inline", "breaks_in_cells", _breaks_in_cells)
_parser.add_render_rule("link_open", _link_open)
_parser.add_render_rule("image", _image_as_link)


def render_markdown(text: str, findings: Sequence[Finding] = ()) -> str:
    """The text as HTML, with each code finding shown on the block that it points into."""
    prose, line_starts = hide_code(text), LineIndex(text).starts
    cuts: list[tuple[int, int, str, str]] = []  # start, end, Markdown around "{}", HTML

    by_line = {finding.line - 1: finding for finding in findings if finding.kind == "code"}
    for block in find_code(text):
        finding = next((by_line[line] for line in block.lines if line in by_line), None)
        start, end = line_starts[block.lines.start] + len(block.lead), line_starts[block.lines.stop]
        indent = re.sub(r"[^>\s]", " ", block.lead) if len(block.lead) < 12 else ""
        cuts.append((start, end - 1, f"{{}}\n{indent}", render_code(block, finding)))
    for span in find_spans(prose):
        source, tex = text[span.start : span.end], text[span.tex_start : span.tex_end]
        kind = "math display" if span.display else "math"
        attribute = f'data-tex="{escape(tex)}"' if span.closed else ""
        html = f'<span class="{kind}" {attribute}>{escape(source)}</span>'
        cuts.append((span.start, span.end, "{}", html))
    cuts += [(*times.span(), "{}", times[0]) for times in _TIMES.finditer(prose)]

    parts: list[str] = []
    lifted: list[str] = []
    offset, text = 0, _UNSAFE.sub("\ufffd", text)
    for start, end, around, html in sorted(cuts):
        if start >= offset:
            parts += [text[offset:start], around.format(f"{_OPEN}{len(lifted)}{_CLOSE}")]
            lifted.append(_UNSAFE.sub("\ufffd", html))
            offset = end
    rendered = _parser.render("".join(parts) + text[offset:])
    # An address is percent-encoded, so no placeholder is left inside an attribute.
    return _PLACEHOLDER.sub(lambda match: lifted[int(match[1])], rendered)
